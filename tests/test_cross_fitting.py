"""Fine-tuning an encoder on few texts."""

import random
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from helpers import topic_rows, write_encoder

import textclf_cli
from textclf_cli.core.runtime import ignore
from textclf_cli.models.encoder import cross_fitting, learner
from textclf_cli.models.encoder.embedded import Embedded
from textclf_cli.models.encoder.transformers_model import fetch

ROWS = topic_rows(30)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("encoder"))


def train(rows, folder, **options):
    return textclf_cli.train(rows, arch="encoder", encoder=folder, device="cpu", precision="fp32", jobs=1, **options)


def watched_training(rows, folder, **options):
    """The model, the rows and result of each run of fine-tuning, and what cross-fitting returned."""
    runs, returned, fine_tune = [], [], cross_fitting.fine_tune

    def watched_run(*arguments, **named):
        runs.append((arguments[4], fine_tune(*arguments, **named)))
        return runs[-1][1]

    def watched_cross_fit(*arguments):
        returned.append(cross_fitting.cross_fit(*arguments))
        return returned[-1]

    with (
        mock.patch.object(cross_fitting, "fine_tune", watched_run),
        mock.patch.object(learner, "cross_fit", watched_cross_fit),
    ):
        return train(rows, folder, **options), runs, returned[0][0] if returned else None


@pytest.mark.parametrize(
    ("count", "options", "runs", "frozen"),
    [
        (7, {}, 0, True),
        (8, {}, 3, False),
        (8, {"freeze": True}, 0, True),
        (8, {"patience": 2}, 3, False),
        (4, {"freeze": False}, 3, False),
        (30, {"freeze": False, "patience": 2, "epochs": 1}, 0, False),
    ],
    ids=str,
)
def test_the_number_of_texts_and_freeze_choose_the_method(folder, caplog, count, options, runs, frozen):
    model, made, _ = watched_training(ROWS[:count], folder, **options)
    assert (len(made), model.summary["frozen"]) == (runs, frozen)
    assert ("--patience to apply, pass --no-freeze" in caplog.text) == (options == {"patience": 2})


def test_the_files_of_options_that_do_not_apply_are_left_alone(folder):
    Path("state").write_text("of another run")
    train(ROWS, folder, checkpoint="state", log="log")
    assert Path("state").read_text() == "of another run" and not Path("log").exists()


def test_the_model_has_the_mean_of_the_copies_weights(folder):
    model, runs, _ = watched_training(ROWS, folder)
    before = fetch(str(folder), ignore)[0].weights
    after = textclf_cli.from_bytes(model.to_bytes()).scorer.encoder.pretrained.weights
    for name, found in after.items():
        expected = np.mean([tuned.pretrained.weights[name].astype(float) for _, tuned in runs], axis=0)
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-7)
    assert any(not np.array_equal(before[name], after[name]) for name in after)


def test_a_rows_vector_is_from_the_copy_that_never_saw_it_moved_to_the_models_centre(folder):
    with mock.patch.object(Embedded, "of", wraps=Embedded.of) as embedded:
        _, runs, result = watched_training(ROWS, folder, learning_rate=0.01)
    _, *copies = (call.args for call in embedded.call_args_list)
    texts = list(copies[0][1].data.inputs.texts)
    centre = result.encoder.embed(texts).mean(axis=0)
    for (training, tuned), (copy, *_) in zip(runs, copies, strict=True):
        unseen = [text not in training.inputs.texts for text in texts]
        vectors = copy.embed(texts)
        assert copy.pretrained.weights is tuned.pretrained.weights and 8 <= sum(unseen) <= 12
        np.testing.assert_allclose(result.vectors[unseen], (vectors - vectors.mean(axis=0) + centre)[unseen], atol=1e-5)


def test_labels_that_were_only_learned_by_heart_do_not_look_learned(folder):
    chance = random.Random(0)
    rows = [row | {"label": chance.choice("ab")} for row in topic_rows(60)]
    model = train(rows, folder, epochs=10, learning_rate=0.02)
    assert model.summary["held_out"]["accuracy"] < 0.65
    assert np.mean([answer["confidence"] for answer in model.predict(topic_rows(60, seed=4))]) < 0.65


def test_copies_of_a_text_stay_in_its_fold_and_do_not_make_training_long(folder, monkeypatch):
    monkeypatch.setattr(cross_fitting, "MOST_ROWS", 24)
    originals = ROWS[:12]
    _, runs, _ = watched_training(list(textclf_cli.augment(originals, copies=8, keyboard=0.2)), folder)
    for training, _ in runs:
        assert set(Counter(training.sources.tolist()).values()) == {2}
    learned = Counter(text for training, _ in runs for text in training.inputs.texts)
    assert all(learned[row["text"]] == 2 for row in originals)
