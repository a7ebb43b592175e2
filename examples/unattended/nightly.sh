#!/usr/bin/env bash
# Labels every file in DIR/inbox that is not labelled yet, then looks for drift. Silent when all is well.
set -euo pipefail
shopt -s nullglob
cd "${1:?usage: nightly.sh DIR}"
[ -d inbox ] || { echo "$PWD has no inbox folder" >&2; exit 1; }

rm -f stats.json drift.json # last night's must not pass for tonight's
files=(inbox/[!~]*) # of any format, but not Excel's lock files
[ "${#files[@]}" -gt 0 ] || exit 0 # with no file, textclf would read standard input

textclf predict -q -m router.tclf --output-dir labelled --stats stats.json \
    --rejects rejects.jsonl --max-rejects 1% "${files[@]}"

newest=/dev/null
for file in "${files[@]}"; do # they are named by date
    if [ -f "$file" ]; then newest=$file; fi
done
if grep -q '[^[:space:]]' "$newest"; then
    # The baseline must be all of ordinary traffic, so it includes the rows that weekly.sh lets you keep apart.
    earlier=(recent.jsonl)
    if [ -e out-of-scope.jsonl ]; then earlier+=(out-of-scope.jsonl); fi
    awk 1 "${earlier[@]}" | # unlike cat, it ends each file's last line
        textclf drift -m router.tclf --baseline - --rejects /dev/null -q -o drift.json "$newest"
fi
