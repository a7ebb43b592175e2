"""Models survive pickle, deepcopy, joblib and worker processes. Kernel objects refuse them."""

import copy
import importlib
import multiprocessing
import pickle
import tracemalloc
from dataclasses import replace
from pathlib import Path

import joblib
import pytest
from helpers import ROOT, small_variant, topic_rows

import textclf_cli
from textclf_cli.models.registry import ARCHITECTURES

TEXTS = ["soup and bread", "a late goal", ""]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("name", [*ARCHITECTURES, "rbf"])
def test_a_model_that_has_predicted_can_be_copied_and_sent(name, tmp_path):
    options = small_variant(name, tmp_path)
    if name in ("boe", "rnn", "cnn", "vdcnn"):
        options["epochs"] = 1
    model = textclf_cli.train(topic_rows(30), device="cpu", **options)
    expected = model.predict(TEXTS, top=3)
    joblib.dump(model, "m.joblib")
    for other in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model), joblib.load("m.joblib")):
        assert other.predict(TEXTS, top=3) == expected
        assert (other.summary, other.device, other.to_bytes()) == (model.summary, "cpu", model.to_bytes())
    with multiprocessing.get_context("fork").Pool(1) as pool:
        (answers,) = pool.map_async(model.predict, [TEXTS]).get(timeout=60)
    assert [answer["prediction"] for answer in answers] == [answer["prediction"] for answer in expected]


@pytest.mark.parametrize("path", sorted((ROOT / "tests/saved_models").glob("*.tclf"))[:1], ids=lambda path: path.stem)
def test_a_copy_of_a_released_model_describes_its_file(path):
    model = textclf_cli.load(path)
    assert copy.deepcopy(model).describe() == model.describe()  # a cascade's promise names the file's checksum


def test_no_kernel_class_has_cythons_pickling(model):
    for path in (ROOT / "textclf_cli").rglob("*_kernel.py"):
        module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        assert {name for name in vars(module) if name.startswith("__pyx_unpickle_")} <= {"__pyx_unpickle_Enum"}
    softmax = textclf_cli.load(model).header.calibration.softmax
    for protocol in range(pickle.HIGHEST_PROTOCOL + 1):
        with pytest.raises(TypeError, match="pickle"):
            pickle.dumps(softmax, protocol)


def test_bytes_are_a_model_file(model):
    assert textclf_cli.from_bytes(model.read_bytes()).describe() == textclf_cli.load(model).describe()
    with pytest.raises(textclf_cli.ModelError, match="damaged"):
        textclf_cli.from_bytes(model.read_bytes()[:-1])


def test_saving_and_loading_hold_one_extra_copy(model):
    size = 4_000_000
    large = replace(textclf_cli.load(model), sketch=bytes(size))
    tracemalloc.start()
    try:
        large.save("m")
        saving = tracemalloc.get_traced_memory()[1]
        tracemalloc.reset_peak()
        textclf_cli.load("m")
        loading = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert Path("m").stat().st_size > size and saving < 1.2 * size and loading < 2.2 * size
