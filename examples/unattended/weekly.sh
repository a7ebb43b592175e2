#!/usr/bin/env bash
# Retrains in DIR, and replaces the router only with a model that is calibrated and no worse.
set -euo pipefail
cd "$1"
candidate=candidate.$$.tclf
trap 'rm -f "$candidate"' EXIT

textclf train -q --like router.tclf --id id history.jsonl corrections.jsonl -o "$candidate" >train.json
textclf calibrate -m "$candidate" recent.jsonl -o "$candidate" >calibrate.json
# The gate's rows are neither learned from nor calibrated on.
textclf eval -m "$candidate" --against router.tclf gold.jsonl --html gate.html -o gate.json
mv "$candidate" router.tclf
