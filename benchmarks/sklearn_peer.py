"""The scikit-learn peer. As a script it trains on a file: the process that `train` is timed against."""

import sys

from common import cleaned, read
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_union
from sklearn.svm import LinearSVC


def vectorizer(characters):
    words = TfidfVectorizer(preprocessor=cleaned, token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    return make_union(words, grams) if characters else words


if __name__ == "__main__":
    records = read(sys.argv[1])
    features = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(r["text"] for r in records)
    LinearSVC().fit(features, [record["label"] for record in records])
