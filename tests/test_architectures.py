"""What every architecture must do. A new one gets these tests by being in the table."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import small_variant, tagged_rows, textclf, topic_rows

import textclf_cli
from textclf_cli.models import file
from textclf_cli.models.linear.scorer import LinearScorer
from textclf_cli.models.registry import ARCHITECTURES

EMAIL, CARD = "zelda.quixote@wombatmail.example", "4929718466203157"
SECRET = {"text": f"write to {EMAIL} about soup, card {CARD}", "label": "food", "id": "ticket-77031"}
FOREIGN_WORDS = [first + last for first in "бгджл" for last in "фцшщ"]
TEXTS = [row["text"] for row in topic_rows(20, seed=5)] + ["soup", "", "goal " * 20_000, "<unk>", "新"]


@pytest.fixture(scope="module", params=[*ARCHITECTURES, "rbf"])
def options(request, tmp_path_factory):
    return small_variant(request.param, tmp_path_factory.mktemp("vectors"))


@pytest.fixture(scope="module")
def trained(options):
    return textclf_cli.train([*topic_rows(450), *[SECRET] * 6], **options)


def test_it_learns_one_label_a_row(trained):
    assert textclf_cli.evaluate(trained, topic_rows(150, seed=1))["accuracy"] >= 0.95


def test_it_learns_several_labels_a_row(options):
    model = textclf_cli.train(tagged_rows(600), **options)
    assert textclf_cli.evaluate(model, tagged_rows(150, seed=1))["micro_f1"] >= 0.93


def test_its_confidence_is_honest_about_noisy_labels(options):
    model = textclf_cli.train(topic_rows(2000, noise=0.45), **options)
    rows = topic_rows(3000, seed=1, noise=0.45)
    confidence = np.mean([answer["confidence"] for answer in model.predict(rows)])
    assert confidence == pytest.approx(textclf_cli.evaluate(model, rows)["accuracy"], abs=0.08)


def test_it_answers_alike_after_reloading_and_in_any_batch(trained):
    trained.save("m.tclf")
    loaded, together = textclf_cli.load("m.tclf"), trained.probabilities(TEXTS)
    np.testing.assert_array_equal(loaded.probabilities(TEXTS), together)
    np.testing.assert_allclose(np.vstack([loaded.probabilities([text]) for text in TEXTS]), together, atol=1e-4)
    assert textclf("predict", "-m", "m.tclf", stdin=[{"text": TEXTS[0]}]).record["prediction"] == "food"


def test_odd_texts(trained):
    one, empty, long, unk, foreign = trained.predict(TEXTS[-5:])
    assert one["prediction"] in trained.labels and long["prediction"] in trained.labels
    assert [answer["abstained"] for answer in (empty, unk, foreign)] == ["empty", "unknown", "unknown"]


def test_digits_and_punctuation_among_foreign_words_are_not_knowledge(trained):
    """The model met the comma and the full stop in SECRET, and a model of characters met the digit too."""
    answers = trained.predict(["Привет, где моя карта? Жду 1 неделю.", "等了1个小时,", "1, 2."])
    assert [answer.get("abstained") for answer in answers] == ["unknown"] * 3


def test_confidence_falls_as_the_unknown_share_rises(trained):
    texts = [TEXTS[0] + " " + " ".join(FOREIGN_WORDS[:count]) for count in (0, 7, 20)]
    whole, half, quarter = (answer["confidence"] for answer in trained.predict(texts))
    assert whole > half > quarter
    assert trained.predict([" ".join([*FOREIGN_WORDS[:8], "soup"])])[0]["confidence"] < 0.6


def test_a_seed_repeats(options, trained):
    assert textclf_cli.train([*topic_rows(450), *[SECRET] * 6], **options).to_bytes() == trained.to_bytes()


def test_the_file_holds_no_private_text(trained, tmp_path):
    trained.save(tmp_path / "m.tclf")
    described = json.dumps(textclf("inspect", "m.tclf").record).encode()
    for secret in (EMAIL, "zelda", "quixote", "wombatmail", CARD, CARD[:8], "77031", str(tmp_path)):
        for encoding in ("utf-8", "utf-16-le", "utf-32-le"):
            assert secret.encode(encoding) not in (tmp_path / "m.tclf").read_bytes() + described


def test_it_trains_on_two_rows(options):
    if "landmarks" in options:
        options = options | {"landmarks": 0}
    model = textclf_cli.train([{"text": "soup", "label": "a"}, {"text": "goal", "label": "b"}], **options)
    assert np.isfinite(model.probabilities(["soup"])).all()


def test_a_tensor_of_the_wrong_shape_is_refused(trained):
    trained.save("m")
    header, tensors, _ = file.read("m")
    used = [name for name in tensors if name.startswith("scorer/") and "pooler" not in name]  # BERT's is never run
    for name in [name for name in used if tensors[name].size][:12]:
        Path("m").write_bytes(file.encode(header, tensors | {name: tensors[name][..., None]}))
        with pytest.raises(textclf_cli.ModelError):
            textclf_cli.load("m")


def test_a_labels_only_row_is_learned(options):
    """The linear family, and an encoder with few texts, learn every row. Others never learn held-out rows."""
    text = "zither oboe marimba bassoon piccolo ukulele"
    model = textclf_cli.train([*topic_rows(30), {"text": text, "label": "alone"}], **options)
    if isinstance(model.scorer, LinearScorer) or options["arch"] == "encoder":
        assert model.labels[model.probabilities([text]).argmax()] == "alone"
    else:
        held_out = {row["label"]: row["support"] for row in model.summary["held_out"]["labels"]}
        assert sum(held_out.values()) > 0 and not held_out.get("alone")
