#!/usr/bin/env bash
# Retrains in DIR, and replaces the router only with a model that keeps its precision and is no worse.
#
# It learns from history.jsonl, then corrections.jsonl, then the files in corrections/, which may have any format.
# If the router was trained with --id, a record replaces an earlier one with the same id.
#
# recent.jsonl and gold.jsonl are samples of real traffic, in which rows that are out of scope have the router's
# none label. Such rows may instead be in out-of-scope.jsonl. If they go missing, `calibrate` stops the script.
set -euo pipefail
shopt -s nullglob
cd "${1:?usage: weekly.sh DIR}"
candidate=candidate.$$.tclf
trap 'rm -f "$candidate"' EXIT

training=(history.jsonl)
if [ -e corrections.jsonl ]; then training+=(corrections.jsonl); fi
training+=(corrections/[!~]*) # not Excel's lock files
calibration=(recent.jsonl)
if [ -e out-of-scope.jsonl ]; then calibration+=(--out-of-scope out-of-scope.jsonl); fi

textclf train -q --like router.tclf "${training[@]}" -o "$candidate" >train.json
textclf calibrate -q -m "$candidate" "${calibration[@]}" -o "$candidate" >calibrate.json
# The gate's rows are neither learned from nor calibrated on.
textclf eval -q -m "$candidate" --against router.tclf gold.jsonl --html gate.html -o gate.json
mv "$candidate" router.tclf
