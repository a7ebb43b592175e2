"""The table of a linear model's weights, against sums in float64."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Barrier, Lock

import numpy as np
import pytest

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.data.labelled_rows import Task
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.perfect_hash_kernel import FIRST_MULTIPLIER, PerfectHash
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.text.tokenizer import WORDS

NO_KEYS = np.zeros(0, np.uint32)
SPEC = FeatureSpec()


def keys_of(text):
    return SPEC.features(WORDS, NO_KEYS, Inputs([text])).all_keys()[1]


def from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32).astype(float)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("labels", [2, 3, 4, 5, 8, 67])
def test_scores_are_the_normalised_sums_of_the_known_rows(labels, sparse):
    chance = np.random.default_rng(labels)
    texts = [" ".join(f"w{n}" for n in chance.integers(2000, size=size)) for size in (0, 1, 4, 5, 9, 256, 257, 3000)]
    keys = np.unique(np.concatenate([keys_of(text) for text in texts]))[::2].copy()
    outputs = 1 if labels == 2 else labels
    weights = chance.integers(-127, 128, (len(keys), outputs)).astype(np.int8) * (chance.random((len(keys), 1)) < 0.9)
    scales, squares = chance.integers(0x3A00, 0x3C00, (2, len(keys))).astype(np.uint16)
    bias = chance.random(outputs, np.float32)
    scorer = LinearScorer(Task(WORDS, labels, False), SPEC, True, NO_KEYS, keys, weights, scales, squares, bias)
    if sparse:
        rows, columns = np.nonzero(weights)
        sizes = np.bincount(rows, minlength=len(keys)).astype(np.uint16)
        scorer = replace(scorer, weights=weights[rows, columns], sizes=sizes, labels=columns.astype(np.uint16))
    scores = scorer.scores(Inputs(texts))
    for text, values, known in zip(texts, scores.values, scores.known, strict=True):
        rows = np.isin(keys, keys_of(text))
        norm = np.sqrt(from_bfloat16(squares[rows]).sum()) or 1
        expected = from_bfloat16(scales[rows]) @ weights[rows] / norm + bias
        assert known == rows.sum() and values[:outputs] == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize(
    "keys",
    [
        NO_KEYS,
        np.arange(5000),
        np.arange(256) << 24,
        np.arange(5000) * pow(FIRST_MULTIPLIER, -1, 1 << 32),  # these all fall into one bucket at first
    ],
)
def test_keys_that_are_not_random_get_slots_too(keys):
    assert len(keys) < PerfectHash(keys.astype(np.uint32)).slots < 2 * len(keys) + 20


def test_a_repeated_key_is_refused():
    with pytest.raises(AssertionError, match="distinct"):
        PerfectHash(np.array([7, 7], np.uint32))


def test_the_sums_of_unseen_words_do_not_depend_on_earlier_texts(model):
    """The cache must tell apart words with one hash, with one start, and with the same low bits in each letter."""
    stem = "cheese" * 3
    odd = [["soupy"], ["\0soupy"], stem, stem + "goal", "soup\U0001d7a0\U00010428", "soup\u0428", "SOUPY soupy 2soupy"]
    chance = np.random.default_rng(0)
    words = ["".join(letters) for letters in chance.choice(list("cheesoupgal"), (50_000, 6))]  # more than it holds
    texts = odd + [" ".join(words[at : at + 50]) for at in range(0, len(words), 50)] + odd
    scorer = textclf_cli.load(model).scorer
    assert scorer.spec.char_ngrams
    together = scorer.scores(Inputs(texts)).values
    for row in [*range(len(odd)), *range(-len(odd) - 5, 0)]:
        assert together[row].tolist() == replace(scorer).scores(Inputs([texts[row]])).values[0].tolist()
    assert together[0].tolist() != together[1].tolist()


def unseen_texts(seed):
    words = ["".join(letters) for letters in np.random.default_rng(seed).choice(list("cheesoupgal"), (2000, 6))]
    return Inputs([" ".join(words[at : at + 20]) for at in range(0, len(words), 20)])


@pytest.mark.parametrize(("texts", "most_bytes"), [(1, 1e6), (100, 8e6)])
def test_memory_does_not_grow_with_the_threads_that_have_used_a_model(model, texts, most_bytes):
    scorer, inputs = replace(textclf_cli.load(model).scorer), unseen_texts(0)[:texts]
    in_turn, all_done = Lock(), Barrier(8)

    def score(_):
        with in_turn:
            scorer.scores(inputs)
        all_done.wait()

    tracemalloc.start()
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(score, range(8)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < most_bytes


def test_threads_that_share_a_model_get_the_scores_of_one_that_has_no_cache(model):
    scorer, batches = textclf_cli.load(model).scorer, [unseen_texts(seed) for seed in range(4)]
    fresh = replace(scorer)
    expected = [[fresh.scores(Inputs([text])).values[0].tolist() for text in batch.texts] for batch in batches]
    with ThreadPoolExecutor(4) as threads:
        assert [scores.values.tolist() for scores in threads.map(scorer.scores, batches * 10)] == expected * 10
