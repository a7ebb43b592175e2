#!/usr/bin/env bash
# Trains a ticket router, labels an inbox with it, and gates on its accuracy.
set -euo pipefail
examples=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

echo "== Train on 70 labelled tickets"
head -n 70 "$examples/tickets.jsonl" | textclf train -o "$work/router.tclf"

echo "== Label the inbox, and abstain when unsure"
textclf predict -m "$work/router.tclf" --min-confidence 0.6 "$examples/inbox.jsonl"

echo "== Score the other 20 tickets; the status is 1 if accuracy is under 60%"
tail -n 20 "$examples/tickets.jsonl" | textclf eval -m "$work/router.tclf" --min accuracy=0.6
