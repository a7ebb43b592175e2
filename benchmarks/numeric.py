"""`train --numeric` beside scikit-learn's Ridge on TF-IDF, on sentiment grades read as 1 to 5.

Ridge is credited with its best features and alpha for each figure, chosen on the test file itself, and its
predictions are clipped to the scale.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import Workspace, heading, read, row
from scipy.stats import spearmanr
from sklearn.linear_model import Ridge
from sklearn_peer import vectorizer

import textclf_cli

SETS = ("sst5", "yelp5_small")
STARS = {"very_negative": 1, "negative": 2, "neutral": 3, "positive": 4, "very_positive": 5}
ALPHAS = (0.1, 0.3, 0.5, 1, 2, 3, 10)


def texts_and_stars(work, name, part):
    records = read(work.plain(name, part))
    return [record["text"] for record in records], np.array([STARS[record["label"]] for record in records])


def figures(truth, predicted):
    return float(np.sqrt(np.mean((predicted - truth) ** 2))), float(spearmanr(truth, predicted).statistic)


def best_ridge(train, test):
    results = []
    for characters in (False, True):
        features = vectorizer(characters)
        learned, scored = features.fit_transform(train[0]), features.transform(test[0])
        for alpha in ALPHAS:
            predicted = Ridge(alpha).fit(learned, train[1]).predict(scored)
            results.append(figures(test[1], predicted.clip(1, 5)))
    return min(rmse for rmse, _ in results), max(spearman for _, spearman in results)


def ours(train, test):
    records = [{"text": text, "label": stars} for text, stars in zip(train[0], train[1].tolist(), strict=True)]
    answers = textclf_cli.train(records, numeric=True).predict(test[0])
    # A text with no known word gets no number, and is scored as if it had got the mean.
    predicted = [train[1].mean() if answer["prediction"] is None else answer["prediction"] for answer in answers]
    return figures(test[1], np.array(predicted))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with SET/train.jsonl and SET/test.jsonl")
    with TemporaryDirectory() as folder:
        work = Workspace(parser.parse_args().data, Path(folder))
        heading("Numeric labels", "Set", "RMSE", "Ridge's best", "Spearman", "Ridge's best")
        for name in SETS:
            train, test = (texts_and_stars(work, name, part) for part in ("train", "test"))
            (rmse, spearman), (ridge_rmse, ridge_spearman) = ours(train, test), best_ridge(train, test)
            row(name, *(f"{figure:.4f}" for figure in (rmse, ridge_rmse, spearman, ridge_spearman)))
