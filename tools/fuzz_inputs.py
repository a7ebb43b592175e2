"""Makes up awkward texts, values and records, and damages bytes, JSON and tensors."""

import bz2
import gzip
import json
import lzma
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

SAVED = sorted((Path(__file__).resolve().parent.parent / "tests" / "saved_models").glob("*.tclf"))
WORDS = ["soup", "cheese", "goal", "referee", "hotel", "ferry", "the", "a", "Good", "BIG", "car", "hot dog"]
# Each meets a rule of the tokenizer, the augmenter or JSON.
ODD_TEXT = [
    *" \t\n\r\0\x1f\x85\xa0\xad\u2028\u200b\u200d\ufe0f\ufeff\uffff\U0010ffff\ud83d\udc80",
    *"'’\"\\-.,:/@#<>[]{}İßǆﬃﷺ㌀½é한中文ไทย👩🇫🇷▁\u0301\u0323\u0345\u0f73\u1100\u1161",
    *["<unk>", "<UNK>", "<unk", "don't", "3.50", "a@b.c", "http://x.y/z", "__label__", "\u0301\u0323" * 20, "x" * 300],
]
ODD_BYTES = [
    *(bytes([byte]) for byte in b'\0\xff\x80\r\n\t "\\,;:|{}[]-09'),
    *[b"\xef\xbb\xbf", b"\xed\xa0\xbd", b"\r\n", b'""', b"NaN", b"1e999", b"null", b"\\ud83d", b"9" * 30, b"\xff" * 9],
    *[b'{"textclf_failed":', b"\x1f\x8b", b"[" * 1000, b"9" * 5000],
]
ODD_NUMBERS = [0, 1, -1, 2, 3, 9, 1000, 2**31, 2**63, 10**30, 10**400, 0.5, -0.0, 1e-45, 1e38, 1e300, np.nan, np.inf]
KEYS = ["text", "Text", "label", "id", "a", "a.b", "b", "prediction", "confidence", "tokens", "tokenizer", "augmented"]


def written(data: bytes, name: str = "input") -> str:
    Path(name).unlink(missing_ok=True)  # some file systems flush a file that is overwritten
    Path(name).write_bytes(data)
    return name


def text(chance: Random) -> str:
    def piece() -> str:
        kind = chance.random()
        if kind < 0.5:
            return chance.choice(WORDS) + " "
        return chance.choice(ODD_TEXT) if kind < 0.9 else chr(chance.randrange(chance.choice([0x3400, 0x20000])))

    if chance.random() < 0.1:  # the worst case for scratch space is one thing many times
        return piece() * chance.choice([1, 63, 127, 128, 129, 300])
    return "".join(piece() for _ in range(chance.choice([0, 1, 2, 5, 12, 40])))


def text_or_tokens(chance: Random) -> str | list[str]:
    return text(chance) if chance.random() < 0.8 else [text(chance)[:9] for _ in range(chance.randrange(5))]


def value(chance: Random, depth: int = 2) -> Any:
    match chance.randrange(6 if depth else 4):
        case 0:
            return chance.choice([None, True, False, "", [], {}])
        case 1 | 2:
            return chance.choice(ODD_NUMBERS)
        case 3:
            return text(chance)[:30]
        case 4:
            return [value(chance, depth - 1) for _ in range(chance.randrange(4))]
    return {key: value(chance, depth - 1) for key in chance.sample(KEYS, chance.randrange(4))}


def record(chance: Random) -> dict[str, Any]:
    usual = {"text": text_or_tokens(chance), "label": chance.choice(["food", "sport", "travel"])}
    return usual | {key: value(chance) for key in chance.sample(KEYS, chance.choice([0, 0, 1, 3]))}


def json_line(chance: Random, fields: Any) -> bytes:
    separators = chance.choice([(",", ":"), (", ", ": "), (" ,\t", "\r: ")])
    line = json.dumps(fields, ensure_ascii=chance.random() < 0.3, separators=separators)
    return line.encode(errors="backslashreplace")


def damaged(chance: Random, data: bytes) -> bytes:
    for _ in range(chance.choice([0, 1, 1, 1, 2, 5])):
        at = chance.randint(0, len(data))
        end = at + chance.choice([1, 1, 2, 8, 40])
        match chance.randrange(9):
            case 0:
                data = data[:at]
            case 1:
                data = data[:at] + data[end:]
            case 2:
                data = data[:at] + data[at:end] * chance.choice([2, 50]) + data[end:]
            case 3 | 4:
                data = data[:at] + chance.randbytes(1) + data[at + 1 :]
            case _:
                data = data[:at] + chance.choice(ODD_BYTES) + data[at + chance.randrange(2) :]
    return data


def altered(chance: Random, old: Any) -> Any:
    """JSON with one value, at any depth, replaced or left out."""
    if not (old and isinstance(old, dict | list)) or chance.random() < 0.1:
        return chance.choice(ODD_NUMBERS) if type(old) in (int, float) and chance.random() < 0.8 else value(chance)
    new = old.copy()
    key = chance.choice(list(old) if isinstance(old, dict) else range(len(old)))
    if chance.random() < 0.15:
        del new[key]
    else:
        new[key] = not old[key] if type(old[key]) is bool and chance.random() < 0.7 else altered(chance, old[key])
    return new


def altered_tensor(chance: Random, tensor: NDArray[Any]) -> NDArray[Any]:
    match chance.randrange(8):
        case 0:
            return tensor[: chance.choice([0, 1, -1])]
        case 1:
            return tensor[..., : chance.choice([0, -1])]
        case 2:
            return chance.choice([tensor[::-1], tensor.T, tensor[None], np.concatenate([tensor, tensor])])
        case 3:
            return np.zeros(tensor.shape, chance.choice([tensor.dtype, np.int64, np.uint8, np.float64, bool]))
    changed = tensor.copy()
    limits = np.finfo(tensor.dtype) if tensor.dtype.kind == "f" else np.iinfo(tensor.dtype)
    extreme = chance.choice([0, 1, limits.min, limits.max, limits.max // 2, limits.max // 2 - 200 * (limits.max > 400)])
    at = chance.randrange(tensor.size or 1)
    changed.reshape(-1)[chance.choice([slice(None), slice(-1, None), slice(at, at + 1)])] = extreme
    return changed


def maybe_compressed(chance: Random, data: bytes) -> bytes:
    compress = chance.choice(
        [lambda data: gzip.compress(data, mtime=0), bz2.compress, lambda d: lzma.compress(d, preset=0)]
    )
    return damaged(chance, compress(data) if chance.random() < 0.1 else data)


@cache
def linear_models() -> list[Path]:
    return [path for path in SAVED if b'"scorer/network' not in path.read_bytes()]
