#!/usr/bin/env bash
# Fails a build whose MODEL does badly on GOLD, and writes a JUnit REPORT.
set -euo pipefail
[ $# -eq 3 ] || { echo "usage: smoke_test.sh MODEL GOLD REPORT" >&2; exit 2; }

textclf eval -m "$1" "$2" --junit "$3" -o /dev/null \
    --min rows=100 --min answered_precision=0.85 --min coverage=0.5 --min recall:billing=0.5
