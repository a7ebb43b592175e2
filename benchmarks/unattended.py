"""Calibration, the gate, drift and the audit, on banking77, clinc150 and curekart."""

import json
import random
import subprocess
from statistics import mean

from common import ENVIRONMENT, TEXTCLF, heading, read, row, run, seconds


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def fails(*command, records):
    done = subprocess.run([TEXTCLF, *map(str, command)], input=lines(records), capture_output=True, env=ENVIRONMENT)
    assert done.returncode in (0, 1), done.stderr
    return done.returncode


def benchmark(work):
    heading("Running unattended", "Check", "Result")
    train, test = (read(work.plain("banking77", part)) for part in ("train", "test"))
    model, other = work.folder / "banking77.tclf", work.folder / "other.tclf"
    run(TEXTCLF, "train", "-o", model, stdin=lines(train))
    chance = random.Random(0)

    reports = []
    for _ in range(50):
        rows = chance.sample(test, len(test))
        run(TEXTCLF, "calibrate", "-m", model, "--precision", 0.95, "-o", other, stdin=lines(rows[::2]))
        reports.append(json.loads(run(TEXTCLF, "eval", "-m", other, stdin=lines(rows[1::2]))))
    met, coverage = sum(r["answered_precision"] >= 0.95 for r in reports), mean(r["coverage"] for r in reports)
    row(
        "banking77, calibrated for 0.95 on half of test, scored on the rest",
        f"met in {met} of 50; coverage {coverage:.1%}",
    )

    other.unlink()
    run(TEXTCLF, "train", work.plain("clinc150", "train"), "-o", other)
    run(TEXTCLF, "calibrate", "-m", other, work.plain("clinc150", "dev"), "--precision", 0.97, "-o", other)
    report = json.loads(run(TEXTCLF, "eval", "-m", other, work.plain("clinc150", "test")))
    foreign = map(json.loads, run(TEXTCLF, "predict", "-m", other, work.plain("clinc150", "oos")).splitlines())
    figures = f"precision {report['answered_precision']:.3f}; coverage {report['coverage']:.1%}"
    row(
        "clinc150, calibrated for 0.97 on dev",
        f"{figures}; {mean(r['prediction'] is not None for r in foreign):.1%} of oos answered",
    )

    other.unlink()

    def gate(records, seed):
        run(TEXTCLF, "train", "--seed", seed, "-o", other, stdin=lines(records))
        return fails("eval", "-m", other, "--against", model, records=test)

    labels = sorted({record["label"] for record in train})
    caught = sum(gate([r for r in train if r["label"] != label], 0) for label in chance.sample(labels, 5))
    row("Gate: one label destroyed", f"caught {caught} of 5")
    row("Gate: retrains that differ in seed", f"passed {20 - sum(gate(train, seed) for seed in range(1, 21))} of 20")
    drift(work, model, test, labels, chance)
    pair(work, model, train, test)
    out_of_scope(work)

    flipped = {
        at: chance.choice([x for x in labels if x != train[at]["label"]])
        for at in chance.sample(range(len(train)), len(train) // 20)
    }
    noisy = work.folder / "noisy.jsonl"
    noisy.write_bytes(lines(r | {"id": at, "label": flipped.get(at, r["label"])} for at, r in enumerate(train)))
    first = [json.loads(line)["id"] for line in run(TEXTCLF, "audit", "-q", noisy).splitlines()[:500]]
    auditing, training = seconds([[TEXTCLF, "audit", "-q", noisy], [TEXTCLF, "train", noisy, "-o", other]])
    figures = f"{sum(at in flipped for at in first) / 500:.1%} of the first 500 are flipped"
    row("`audit`, 5% of banking77's labels flipped", f"{figures}; {auditing / training:.1f} times as long as `train`")


def drift(work, model, test, labels, chance):
    clinc, baseline = read(work.plain("clinc150", "test")), work.folder / "baseline.jsonl"
    alarms = {}
    for _ in range(20):
        rows, label = chance.sample(test, 2000), chance.choice(labels)
        baseline.write_bytes(lines(rows[1000:]))
        surge = chance.choices([record for record in test if record["label"] == label], k=140)
        batches = {"a normal batch": rows[:1000], "10% clinc150": rows[:900] + chance.sample(clinc, 100)}
        batches["one label at 15%, made of repeats"] = rows[:860] + surge
        batches["a normal batch, with two bursts of 30 repeats"] = rows[:940] + surge[:2] * 30
        for name, batch in batches.items():
            counts = alarms.setdefault(name, [0, 0])
            counts[0] += fails("drift", "-m", model, "--baseline", baseline, records=batch)
            counts[1] += fails("drift", "-m", model, records=batch)
    for name, (with_baseline, without) in alarms.items():
        row(f"Drift in 1,000 rows: {name}", f"alarms in {with_baseline} of 20 with a baseline, {without} without")


def halves(records, seed):
    shuffled = random.Random(seed).sample(records, len(records))
    return lines(shuffled[::2]), lines(shuffled[1::2])


def pair(work, fallback, train, test, halvings=20):
    first, calibrated = work.folder / "third.tclf", work.folder / "pair.tclf"
    run(TEXTCLF, "train", "-o", first, stdin=lines(train[::3]))
    reports = []
    for seed in range(halvings):
        recent, gold = halves(test, seed)
        run(
            TEXTCLF,
            "calibrate",
            "-m",
            first,
            "--fallback",
            fallback,
            "--precision",
            0.97,
            "-o",
            calibrated,
            stdin=recent,
        )
        answered = run(TEXTCLF, "predict", "-m", calibrated, "--fallback", fallback, stdin=gold)
        reports.append(json.loads(run(TEXTCLF, "eval", stdin=answered)))
    row("banking77, a model of a third of the rows and its fallback, calibrated for 0.97", kept(reports, 0.97))


def out_of_scope(work, halvings=20):
    model, calibrated = work.folder / "curekart.tclf", work.folder / "wary.tclf"
    run(TEXTCLF, "train", work.plain("curekart", "train"), "-o", model)
    options, reports = ["--precision", 0.8, "--none-label", "NO_NODES_DETECTED"], []
    for seed in range(halvings):
        recent, gold = halves(read(work.plain("curekart", "test")), seed)
        run(TEXTCLF, "calibrate", "-m", model, *options, "-o", calibrated, stdin=recent)
        reports.append(json.loads(run(TEXTCLF, "eval", "-m", calibrated, stdin=gold)))
    row("curekart, calibrated for 0.8 with `--none-label`", kept(reports, 0.8))


def kept(reports, target):
    precisions = [report["answered_precision"] for report in reports]
    met, coverage = sum(precision >= target for precision in precisions), mean(r["coverage"] for r in reports)
    return f"met in {met} of {len(reports)}; precision {mean(precisions):.3f}; coverage {coverage:.1%}"
