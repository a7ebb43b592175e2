#!/usr/bin/env bash
# Trains a ticket router, gates on its accuracy, labels an inbox with it, and explains an answer.
set -euo pipefail
examples=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

step() { printf '\n== %s\n' "$1"; }

step "Train on 290 support tickets, labelled account, billing or delivery"
head -n 290 "$examples/tickets.jsonl" | textclf train -o "$work/router.tclf" >/dev/null

step "Score 100 other tickets; the status is 1 if accuracy is under 85%"
tail -n 100 "$examples/tickets.jsonl" | textclf eval -m "$work/router.tclf" --min accuracy=0.85

step "Label an inbox, and refuse what is unclear, empty or in a foreign language"
textclf predict -m "$work/router.tclf" --min-confidence 0.8 "$examples/inbox.jsonl"

step "Explain an answer: the words for and against it"
grep parcel "$examples/inbox.jsonl" | textclf explain -m "$work/router.tclf" --items 4
