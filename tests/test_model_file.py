import hashlib
import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
import safetensors
from helpers import ROOT, on_terminal, parse, textclf

import textclf_cli
from textclf_cli.models import file

SAVED = sorted((ROOT / "tests" / "saved_models").glob("*.tclf"))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_released_model_still_gives_its_answers(path):
    expected = parse(path.with_suffix(".jsonl").read_bytes())
    actual = textclf("predict", "-m", path, "--top", 3, stdin=[{"text": row["text"]} for row in expected]).records
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours["prediction"], ours.get("abstained")) == (theirs["prediction"], theirs.get("abstained"))
        probabilities = [{item["label"]: item["probability"] for item in row["top"]} for row in (ours, theirs)]
        assert probabilities[0] == pytest.approx(probabilities[1], abs=1e-4)


def test_every_format_has_a_saved_model():
    assert {textclf_cli.load(path).describe()["format"] for path in SAVED} == set(range(1, file.FORMAT + 1))


def test_the_unicode_table_is_frozen():
    table = (ROOT / "textclf_cli/text/alphabet.safetensors").read_bytes()
    assert hashlib.sha256(table).hexdigest()[:16] == "e7959fa29964b5d8"


def test_it_is_a_safetensors_file(model):
    with safetensors.safe_open(model, "numpy") as opened:
        assert json.loads(opened.metadata()["textclf"])["labels"] == ["food", "sport", "travel"]
        assert opened.get_tensor("scorer/weights").shape[1] == 3


def test_inspect(model):
    record = textclf("inspect", model).record
    assert (record["arch"], record["labels"], record["format"]) == ("linear", ["food", "sport", "travel"], 2)
    assert record["profile"]["label_rows"] == [100] * 3 and record["bytes"] == model.stat().st_size
    assert "profile.rows" in on_terminal("inspect", model)


def test_any_flipped_bit_or_cut_is_refused(model):
    data = model.read_bytes()
    for at in [*range(200), *range(200, len(data), 97)]:
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]):
            Path("m").write_bytes(damaged)
            with pytest.raises(textclf_cli.ModelError):
                textclf_cli.load("m")


def test_other_files_and_newer_formats_are_refused_clearly(model):
    assert "not a textclf model" in textclf("predict", "-m", "/dev/zero", status=65).stderr
    Path("m").write_bytes(model.read_bytes().replace(b'format\\":2', b'format\\":9'))
    assert "upgrade textclf" in textclf("inspect", "m", status=65).stderr


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("keys", lambda keys: keys[::-1]),
        ("keys", lambda keys: keys.astype(np.int64)),
        ("weights", lambda weights: weights[:-1]),
        ("weights", lambda weights: weights[:, :2]),
        ("steps", lambda steps: steps | 0x7F80),
        ("bias", lambda bias: bias * np.nan),
        ("labels", lambda labels: labels[:2]),
        ("multi_label", lambda _: True),
        ("settings", lambda settings: settings | {"coverage": {"symbols": "never", "unknown_weight": 0}}),
        ("arch", lambda _: "future"),
        ("tokenizer", lambda tokenizer: msgspec.structs.replace(tokenizer, version=99)),
    ],
)
def test_an_inconsistent_file_with_a_right_checksum_is_refused(model, name, change):
    header, tensors, _ = file.read(model)
    if f"scorer/{name}" in tensors:
        tensors[f"scorer/{name}"] = change(tensors[f"scorer/{name}"])
    else:
        header = msgspec.structs.replace(header, **{name: change(getattr(header, name))})
    Path("m").write_bytes(file.encode(header, tensors))
    with pytest.raises(textclf_cli.ModelError):
        textclf_cli.load("m")


@pytest.mark.parametrize(
    ("part", "changes"),
    [
        ("profile", {"rows": 0}),
        ("profile", {"label_rows": [1, 2]}),
        ("profile", {"signals": {"rows": 1, "tails": {"long": [1, 2]}}}),
        ("training", {"options": None}),
        ("settings", {"\ud83d": 1}),
        ("calibration", {"scales": [1e300] * 3}),
        ("calibration", {"bend": 1e300}),
    ],
)
def test_a_header_that_a_later_command_would_trip_over_is_refused(model, part, changes):
    header, tensors, _ = file.read(model)
    old = getattr(header, part)
    new = old | changes if isinstance(old, dict) else msgspec.structs.replace(old, **changes)
    Path("m").write_bytes(file.encode(msgspec.structs.replace(header, **{part: new}), tensors))
    with pytest.raises(textclf_cli.ModelError, match="its header is in"):
        textclf_cli.load("m")
