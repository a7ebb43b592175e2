#!/usr/bin/env bash
# Goes through a week of the scripts in unattended/, on made-up traffic.
set -euo pipefail
examples=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# Jumbled copies stand in for real tickets. Their mark is dropped, so that they count as such.
traffic() {
    textclf augment -q --swap 0.2 --dropout 0.3 --dropout-with delete --copies 4 --no-original --seed "$1" \
        "$examples/tickets.jsonl" | sed 's/,"augmented":.*/}/'
}
awk '{ sub(/^[{]/, "{\"id\": " NR ", "); print }' "$examples/tickets.jsonl" >history.jsonl
traffic 1 >recent.jsonl
traffic 2 >gold.jsonl
mkdir inbox
traffic 3 >inbox/2027-01-01.jsonl

textclf train -q history.jsonl -o router.tclf >/dev/null
textclf calibrate -q -m router.tclf --precision 0.9 recent.jsonl -o router.tclf
bash "$examples/unattended/nightly.sh" .
cat stats.json

textclf audit --id id history.jsonl >corrections.jsonl # someone would now check these labels
bash "$examples/unattended/weekly.sh" .
bash "$examples/unattended/smoke_test.sh" router.tclf gold.jsonl gates.xml
cat train.json
