"""The joined model of `--arch encoder`: its blend, its rule for skipping the encoder, distance and explanations."""

import dataclasses
from unittest import mock

import msgspec
import numpy as np
import pytest
from helpers import TOPICS, topic_rows, write_encoder
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.models.architecture import Scores
from textclf_cli.models.calibration import USUAL_SCALE
from textclf_cli.models.encoder import onnx_runner
from textclf_cli.models.encoder.blend import HeldOutScores, fit_blend
from textclf_cli.models.encoder.distance import fit_distance
from textclf_cli.models.encoder.network import TrainableHead
from textclf_cli.models.encoder.occlusion import _adding_up
from textclf_cli.models.encoder.pieces import Pieces

SURE, UNSURE = " ".join(TOPICS["food"]), "soup goal"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def joined(folder):
    """Some rows are ambiguous, so that some texts need the encoder."""
    pairs = [(one, other) for one in TOPICS["food"] for other in TOPICS["sport"]]
    mixed = [{"text": f"{a} {b}", "label": ("food", "sport")[len(a + b) % 2]} for a, b in pairs]
    model = textclf_cli.train(topic_rows(500) + mixed, arch="encoder", encoder=folder, freeze=True, device="cpu")
    return textclf_cli.from_bytes(model.to_bytes(), device="cpu")


def simulated(rows, encoder_skill, multi_label=False, seed=0):
    """Two scorers with independent noise. A part whose skill is s gives log-odds when multiplied by s."""
    random = np.random.default_rng(seed)
    truth = random.random((rows, 4)) < 0.3 if multi_label else np.eye(4)[random.integers(4, size=rows)]
    ones = np.ones(rows, np.int32)
    linear, encoder = (
        Scores((skill * truth + random.normal(size=truth.shape)).astype(np.float32), ones, ones, ones == 0)
        for skill in (3, encoder_skill)
    )
    return HeldOutScores(linear, encoder, truth.astype(np.float32), np.ones(rows), multi_label)


def mixed_by(mix, held):
    return mix.linear * held.linear.values + mix.encoder * held.encoder.values + mix.bias


def test_the_blend_finds_each_parts_worth_and_drops_a_useless_encoder():
    useful, useless = (fit_blend(simulated(20_000, skill), may_skip=False) for skill in (1.5, 0))
    assert (useful.joined.linear, useful.joined.encoder) == pytest.approx(
        (3 / USUAL_SCALE, 1.5 / USUAL_SCALE), rel=0.06
    )
    assert 0 <= useless.joined.encoder < 0.02 and useful.skip_from is None


def test_an_encoder_that_adds_nothing_leaves_linears_own_scores():
    held = simulated(600, 0)
    blend = fit_blend(held, may_skip=True)
    assert not blend.needs_encoder(held.linear).any()
    np.testing.assert_array_equal(mixed_by(blend.alone, held), held.linear.values)


def test_a_multi_label_blend_is_a_logistic_regression():
    held = simulated(20_000, 1.5, multi_label=True)
    mix = fit_blend(held, may_skip=False).joined
    reference = LogisticRegression(C=1e6).fit(held.features()[:2].reshape(2, -1).T, held.truth.ravel())
    expected = np.append(reference.coef_, reference.intercept_) / USUAL_SCALE
    assert (mix.linear, mix.encoder, mix.bias) == pytest.approx(expected, rel=0.02)


def test_skipping_costs_little_on_new_rows_and_both_paths_are_calibrated():
    blend, new = fit_blend(simulated(3000, 2), may_skip=True), simulated(100_000, 2, seed=1)
    sent = blend.needs_encoder(new.linear)
    whole = mixed_by(blend.joined, new)
    scores = np.where(sent[:, None], whole, mixed_by(blend.alone, new))
    right, could_be = (new.truth[np.arange(len(sent)), values.argmax(axis=1)] for values in (scores, whole))
    assert 0 < could_be.mean() - right.mean() <= 0.002 and 0.1 < sent.mean() < 0.4
    powers = np.exp(USUAL_SCALE * scores)
    confidences = powers.max(axis=1) / powers.sum(axis=1)
    for path in (sent, ~sent):
        assert confidences[path].mean() == pytest.approx(right[path].mean(), abs=0.015)


def test_few_rows_prove_no_rule_for_skipping():
    assert fit_blend(simulated(100, 2), may_skip=True).skip_from is None


@pytest.mark.parametrize("count", [3, 4])
def test_labels_with_one_text_do_not_take_the_encoder_out_of_the_blend(folder, count):
    model = textclf_cli.train(topic_rows(count), arch="encoder", encoder=folder, device="cpu")
    rows = topic_rows(60, seed=9)
    right = [answer["prediction"] == row["label"] for answer, row in zip(model.predict(rows), rows, strict=True)]
    assert np.mean(right) > 0.8  # linear alone knows too few words, and gets half


def test_few_texts_in_a_script_foreign_to_the_encoder_are_left_to_linear(folder, caplog):
    def in_cyrillic(rows):
        letters = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абвгдежзийклмнопрстуфхцчшщ")
        return [row | {"text": row["text"].translate(letters)} for row in rows]

    textclf_cli.train(topic_rows(24), arch="encoder", encoder=folder, freeze=True)
    assert "multilingual" not in caplog.text
    rows, test = in_cyrillic(topic_rows(24)), in_cyrillic(topic_rows(90, seed=1))
    joined, linear = textclf_cli.train(rows, arch="encoder", encoder=folder, freeze=True), textclf_cli.train(rows)
    assert "multilingual" in caplog.text and joined.summary["encoded_share"] == 0
    assert textclf_cli.evaluate(joined, test)["accuracy"] == textclf_cli.evaluate(linear, test)["accuracy"]


def test_only_a_text_that_needs_the_encoder_starts_it(joined):
    model = textclf_cli.from_bytes(joined.to_bytes(), device="cpu")
    with mock.patch.object(onnx_runner, "Session", side_effect=onnx_runner.Session) as session:
        assert model.predict([SURE, ""])[0]["prediction"] == "food" and not session.called
        model.predict([UNSURE])
        assert session.call_count == 1


def test_a_result_depends_on_its_record_alone(joined):
    texts = [SURE, UNSURE, "", "zzz", *(row["text"] for row in topic_rows(20, seed=3))]
    np.testing.assert_array_equal(joined.probabilities(texts), np.vstack([joined.probabilities([t]) for t in texts]))


@pytest.mark.parametrize("option", ["encode_all", "numeric"])
def test_these_models_send_every_text_through_the_encoder(folder, option):
    stars = {"food": 1, "sport": 3, "travel": 5}
    rows = [row | {"label": stars[row["label"]]} for row in topic_rows(300)]
    model = textclf_cli.train(rows, arch="encoder", encoder=folder, freeze=True, **{option: True})
    assert model.summary["encoded_share"] == 1 and model.predict([SURE])[0]["prediction"] == pytest.approx(1, abs=0.3)


def test_explanations_add_up_on_both_paths_and_the_base_is_that_of_no_words(joined):
    texts = [SURE, UNSURE, "soup and bread goal", "qq zz soup " * 30 + "goal"]
    assert set(joined.scorer.blend.needs_encoder(joined.scorer.linear.scores(Inputs(texts)))) == {False, True}
    for each in textclf_cli.explanations(joined, texts, items=0):
        total = each["base"] + sum(item["weight"] for item in each["explanation"])
        assert total == pytest.approx(each["margin"], abs=1e-3)
    part, inputs = dataclasses.replace(joined.scorer.encoder_scorer, coverage=None), Inputs([SURE, UNSURE])
    found = part.attribute(inputs, np.array([0, 0]), np.array([1, 1]), by_occlusion=True)
    (blank,) = part.scores(Inputs([""])).values
    np.testing.assert_allclose(found.base, blank[0] - blank[1], atol=1e-3)


def test_what_occlusion_misses_goes_to_the_words_on_its_side():
    assert _adding_up(np.array([1.0, 3.0, -2.0]), total=10).tolist() == [3, 9, -2]


def test_the_distance_is_mahalanobis_and_keeps_no_single_text():
    random = np.random.default_rng(0)
    labels = np.append(np.arange(4000) % 2, 2)
    vectors = (random.normal(size=(4001, 2)) * [1, 2] + np.array([[0, 0], [20, 0], [50, 50]])[labels]).astype("f")
    distance = fit_distance(vectors, labels)
    assert len(distance.means) == 2  # the third label has one text
    # Shrinking the variances 1 and 4 by a tenth towards their mean gives 1.15 and 3.85.
    found = np.exp(distance.of(np.array([[3, 0], [20, 6]], np.float32)))
    assert found == pytest.approx([3 / 1.15**0.5, 6 / 3.85**0.5], rel=0.05)
    assert fit_distance(vectors[:50], labels[:50]) is None


def test_the_labels_means_cannot_be_subtracted_from_a_mean_of_all_texts(folder):
    """With such a mean in the head, the difference would be the rare label's text."""
    rare = {"text": "zebra quartz jinx", "label": "rare"}
    scorer = textclf_cli.train([*topic_rows(330), rare], arch="encoder", encoder=folder, device="cpu").scorer
    means = scorer.distance.means @ np.linalg.inv(scorer.distance.whitening)
    difference = 331 * scorer.encoder_scorer.head.centre - 110 * means.sum(axis=0)
    assert np.linalg.norm(difference - scorer.encoder.embed([rare["text"]])[0]) > 1


def test_a_trained_head_scores_alike_without_its_centre():
    head = TrainableHead(width=2, labels=1).requires_grad_(False)
    head.weight[:], head.bias[:], head.centre[:], head.spread[:] = 3, 1, 0.5, 2
    saved = head.to_numpy()
    assert not saved.centre.any()
    assert saved.scores(np.array([[1, 2]], np.float32)).item() == pytest.approx((0.5 + 1.5) / 2 * 3 + 1)


def test_a_far_text_loses_confidence_and_keeps_its_label(joined):
    scorer = dataclasses.replace(joined.scorer, blend=msgspec.structs.replace(joined.scorer.blend, skip_from=None))
    models = [dataclasses.replace(joined, scorer=s) for s in (scorer, dataclasses.replace(scorer, distance=None))]
    (usual, far), (usual_without, far_without) = (
        m.predict([topic_rows(1, seed=9)[0], {"text": "xq " * 9 + "soup"}]) for m in models
    )
    assert usual["confidence"] == pytest.approx(usual_without["confidence"], abs=0.02)
    assert far["prediction"] == far_without["prediction"] and far["confidence"] < far_without["confidence"] - 0.05


@given(st.lists(st.sampled_from(["soup", "goal", "visa", " " * 150]), max_size=30), st.integers(6, 12))
def test_a_long_text_is_read_by_its_head_and_tail(joined, parts, max_length):
    pieces = Pieces(joined.scorer.encoder.pretrained.tokenizer, max_length, tail_share=0.25)
    text = " ".join(["oven", *parts, "coach"])
    ids, spans, cut = pieces.encode(text)
    read = [text[start:end] for start, end in spans[1:-1]]
    assert len(ids) <= max_length and (np.diff(spans[1:-1].ravel()) >= 0).all()
    assert (read[0], read[-1]) == ("oven", "coach") and (cut or read == text.split())
    assert [pieces.tokenizer.id_to_token(id).removeprefix("##") for id in ids] == ["[CLS]", *read, "[SEP]"]
