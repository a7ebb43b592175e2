#!/usr/bin/env bash
# Goes through a week of the scripts in unattended/, on made-up traffic.
set -euo pipefail
examples=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

# Writes COUNT tickets of random words, from a SEED. A quarter are out of scope, and have the label "other".
traffic() {
    awk -v count="$1" -v seed="$2" '
        function any(list, words, size) { size = split(list, words); return words[int(rand() * size) + 1] }
        BEGIN {
            srand(seed)
            topics["billing"] = "invoice refund charge card fee receipt payment discount"
            topics["delivery"] = "parcel courier tracking depot shipment driver customs box"
            topics["account"] = "password login profile username email admin locked code"
            topics["other"] = "weather football recipe holiday jobs joke music horoscope"
            filler = "please my the about again today still help with our why wrong"
            for (row = 1; row <= count; row++) {
                label = any("billing delivery account other")
                text = any(filler)
                for (word = 1; word <= 3; word++) text = text " " any(topics[label]) " " any(filler)
                printf "{\"id\": \"%d-%d\", \"text\": \"%s\", \"label\": \"%s\"}\n", seed, row, text, label
            }
        }'
}
traffic 300 1 >history.jsonl
traffic 400 2 >recent.jsonl
traffic 400 3 >gold.jsonl
mkdir inbox

textclf train -q --id id --none-label other history.jsonl -o router.tclf >/dev/null
textclf calibrate -q -m router.tclf --precision 0.9 recent.jsonl -o router.tclf
bash "$examples/unattended/nightly.sh" . # nothing has come in yet
traffic 200 4 >inbox/2027-01-01.jsonl
bash "$examples/unattended/nightly.sh" .
cat stats.json

textclf audit --id id history.jsonl >corrections.jsonl # someone would now check these labels
bash "$examples/unattended/weekly.sh" .
bash "$examples/unattended/smoke_test.sh" router.tclf gold.jsonl gates.xml
cat train.json
