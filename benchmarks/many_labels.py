"""Training with hundreds of labels: cooking beside napkinXC, and a few long texts.

As a script it is the peer, which trains on a file and, given a second one in place of -, prints its precision at 1.
"""

import random
import resource
import sys

from common import TEXTCLF, cleaned, heading, read, row, run, seconds, write

LONG_TEXTS, LABELS_A_GROUP = 1000, 25


def napkin(folder, train_path, test_path):
    from napkinxc.models import PLT
    from sklearn.feature_extraction.text import TfidfVectorizer

    train = read(train_path)
    names = sorted({label for record in train for label in record["label"]})
    ids = {name: id for id, name in enumerate(names)}
    features = TfidfVectorizer(preprocessor=cleaned, token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True)
    model = PLT(folder, threads=2)
    model.fit(features.fit_transform(r["text"] for r in train), [[ids[label] for label in r["label"]] for r in train])
    if test_path != "-":
        test = read(test_path)
        found = model.predict(features.transform(r["text"] for r in test), top_k=1)
        print(precision_at_1([names[best] for (best,) in found], test))


def precision_at_1(labels, records):
    return 100 * sum(label in record["label"] for label, record in zip(labels, records, strict=True)) / len(records)


def long_texts(work):
    """Long posts, with each newsgroup cut at random into labels of about two rows."""
    chance = random.Random(0)
    posts = [record for record in read(work.plain("newsgroups20", "train")) if 1500 < len(record["text"]) < 9000]
    posts = chance.sample(posts, LONG_TEXTS)
    rows = [post | {"label": f"{post['label']}-{chance.randrange(LABELS_A_GROUP)}"} for post in posts]
    return write(work.folder / "long-texts.jsonl", rows), len({record["label"] for record in rows})


def cpu_seconds(command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def benchmark(work):
    import textclf_cli

    heading("Hundreds of labels", "Job", "Seconds on two cores", "CPU seconds", "Precision at 1")
    train, test, model = work.plain("cooking", "train"), work.plain("cooking", "test"), work.folder / "many.tclf"
    training = [TEXTCLF, "train", "-q", "--labels-as-is", "-j", 2, "-o", model]
    peer = [sys.executable, __file__, work.folder / "napkin", train]
    ours, theirs = seconds([[*training, train], [*peer, "-"]])
    loaded, records = textclf_cli.load(model), read(test)
    found = precision_at_1([loaded.labels[id] for id in loaded.probabilities(records).argmax(axis=1)], records)
    row("cooking", f"{ours:.2f}", f"{cpu_seconds([*training, train]):.1f}", f"{found:.1f}")
    row("cooking, napkinXC", f"{theirs:.2f}", f"{cpu_seconds([*peer, '-']):.1f}", f"{float(run(*peer, test)):.1f}")
    path, labels = long_texts(work)
    (ours,) = seconds([[*training, path]])
    row(f"{LONG_TEXTS:,} long texts, {labels} labels", f"{ours:.2f}", f"{cpu_seconds([*training, path]):.1f}", "")


if __name__ == "__main__":
    napkin(*sys.argv[1:])
