#!/usr/bin/env bash
# Labels every file in DIR/inbox that is not labelled yet, then looks for drift. Silent when all is well.
set -euo pipefail
cd "$1"

textclf predict -m router.tclf --output-dir labelled --stats stats.json \
    --rejects rejects.jsonl --max-rejects 1% inbox/*.jsonl

files=(inbox/*.jsonl) # named by date, so the last is the newest
textclf drift -m router.tclf --baseline recent.jsonl --rejects /dev/null -q -o drift.json "${files[@]: -1}"
