"""fuzz.py's target for `import`: damaged fastText files, and altered models made of sound ones."""

import json
import struct
import sys
from functools import cache
from pathlib import Path
from random import Random

import fuzz_inputs as make
import msgspec
import numpy as np

from textclf_cli import Model, explanations, import_fasttext, load
from textclf_cli.models import file

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from fasttext_files import LOSS_NUMBERS, TinyModel, numbered_labels

EDGE_NUMBERS = [-(2**31), -1, 0, 1, 2, 3, 4, 11, 100, 101, 255, 2**16, 2**28, 2**31 - 1]
HEADER_BYTES = 92


@cache
def tiny_file(seed: int) -> bytes:
    chance = Random(seed)
    quantise = chance.random() < 0.5
    return TinyModel(
        loss=chance.choice(list(LOSS_NUMBERS)),
        labels=numbered_labels(chance.choice([2, 3, 20])),
        dim=chance.choice([1, 2, 5, 17]),
        word_ngrams=chance.randint(1, 3),
        minn=chance.randint(0, 2),
        maxn=chance.randint(0, 4),
        buckets=chance.choice([1, 33]),
        kept=chance.choice([-1, 0, 1]) if quantise else -1,
        quantise=quantise,
        norms=chance.random() < 0.5,
        quantise_output=chance.random() < 0.5,
    ).data


def with_odd_number(chance: Random, data: bytes) -> bytes:
    """Random damage seldom hits a size, so this aims at the header and the first matrix's."""
    at = chance.choice([chance.randrange(0, HEADER_BYTES, 4), chance.randrange(min(len(data) - 4, 700))])
    return data[:at] + struct.pack("<i", chance.choice(EDGE_NUMBERS)) + data[at + 4 :]


def altered_model(chance: Random, model: Model) -> bytes:
    header, tensors = model.header, model.scorer.tensors()
    if chance.random() < 0.5:
        name = chance.choice(sorted(header.settings))
        value = chance.choice([*EDGE_NUMBERS, *LOSS_NUMBERS, True, False, None])
        header = msgspec.structs.replace(header, settings=header.settings | {name: value})
    else:
        name = chance.choice([name for name in sorted(tensors) if tensors[name].size])
        tensors[name] = make.altered_tensor(chance, tensors[name])
    return file.encode(header, {f"scorer/{name}": tensor for name, tensor in tensors.items()})


def written(name: str, data: bytes) -> str:
    Path(name).unlink(missing_ok=True)  # some file systems flush a file that is overwritten
    Path(name).write_bytes(data)
    return name


def fasttext(chance: Random) -> None:
    """A file that is accepted makes a model that loads, and gives finite answers and explanations."""
    data = tiny_file(chance.randrange(40))
    alter = chance.random() < 0.25
    if not alter:
        data = chance.choice([make.damaged, with_odd_number])(chance, data)
    model = import_fasttext(written("input", data))
    path = written("model", altered_model(chance, model) if alter else model.to_bytes())
    texts = ["the soup 中文", make.text_or_tokens(chance)]
    with np.errstate(all="ignore" if alter else "raise", under="ignore"):  # altered weights may overflow
        model = load(path)
        json.dumps([model.predict(texts, top=2), explanations(model, texts)], allow_nan=alter)
