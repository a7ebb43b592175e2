"""nb, maxent and svm beside scikit-learn's. As a script, `ARCH TRAIN TEST`, it is that peer."""

import json
import sys
from collections import Counter

import numpy as np
from common import TEXTCLF, heading, read, row, run, seconds

OPTIONS = {"nb": ["--delta", 1], "maxent": [], "svm": []}


def peer(arch, texts, labels, test_texts, **tokenizing):
    from sklearn import linear_model, naive_bayes, svm
    from sklearn.feature_extraction import text

    vectorizer = (text.CountVectorizer if arch == "nb" else text.TfidfVectorizer)(ngram_range=(1, 2), **tokenizing)
    estimators = {
        "nb": naive_bayes.MultinomialNB(),
        "maxent": linear_model.LogisticRegression(C=10, tol=1e-6 if tokenizing else 1e-4, max_iter=1000),
        "svm": svm.LinearSVC(),
    }
    return estimators[arch].fit(vectorizer.fit_transform(texts), labels).predict(vectorizer.transform(test_texts))


def benchmark(work):
    from textclf_cli.text.tokenizer import WORDS

    columns = "Accuracy", "Agreement", "textclf, s", "scikit-learn, s", "Times as fast"
    heading("Training and predicting, against scikit-learn", "Set", "`--arch`", *columns)
    model = work.folder / "classical.tclf"
    for name in ("trec", "mr", "imdb"):
        paths = work.plain(name, "train"), work.plain(name, "test")
        train, test = map(read, paths)
        tokens = [WORDS.tokens([record["text"] for record in records]) for records in (train, test)]
        for arch, options in OPTIONS.items():
            commands = [
                [TEXTCLF, "train", "-q", "--arch", arch, *options, "--min-count", 1, paths[0], "-o", model],
                [TEXTCLF, "predict", "-m", model, paths[1]],
                [sys.executable, __file__, arch, *paths],
            ]
            training, predicting, theirs = seconds(commands, repeats=1)
            ours = np.array([json.loads(line)["prediction"] for line in run(*commands[1]).splitlines()])
            same = {"tokenizer": list, "lowercase": False, "token_pattern": None}
            expected = peer(arch, tokens[0], [record["label"] for record in train], tokens[1], **same)
            shares = (f"{100 * (ours == other).mean():.1f}" for other in ([r["label"] for r in test], expected))
            total = training + predicting
            row(name, arch, *shares, f"{total:.2f}", f"{theirs:.2f}", f"{theirs / total:.1f}")


if __name__ == "__main__":
    training, testing = read(sys.argv[2]), read(sys.argv[3])
    texts, test_texts = ([record["text"] for record in records] for records in (training, testing))
    print(Counter(peer(sys.argv[1], texts, [record["label"] for record in training], test_texts)))
