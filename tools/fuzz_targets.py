"""What fuzz.py runs. A target makes one input from its seed, and raises TextclfError if that is refused."""

import hashlib
import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import fuzz_inputs as make
import numpy as np
import safetensors.numpy
from fuzz_commands import commands, folders, networks, side_files
from fuzz_fasttext import fasttext
from fuzz_inputs import SAVED, linear_models, maybe_compressed, written
from fuzz_tables import columnar, labels, restored_types, workbooks

from textclf_cli.augmentation.augmenter import Augmenter
from textclf_cli.augmentation.methods import Settings, make_methods
from textclf_cli.augmentation.reader import Reader
from textclf_cli.commands.app import command_module
from textclf_cli.core.runtime import Runtime
from textclf_cli.data import piece_learning
from textclf_cli.data.inputs import Inputs, source_hashes
from textclf_cli.data.near_duplicates import sources_of
from textclf_cli.data.shingles import wording_hashes
from textclf_cli.data.training_sketch import seen_in_training, sketch_of
from textclf_cli.evaluation.traffic import observe
from textclf_cli.explanation.explainer import Explainer
from textclf_cli.io.batch import FastSchema, LineBatch, ObjectBatch
from textclf_cli.io.blocks import LineBlock
from textclf_cli.io.decoding import encode_lines
from textclf_cli.io.editing import with_value
from textclf_cli.io.filtering import with_fields
from textclf_cli.io.lines_kernel import NESTING_LIMIT
from textclf_cli.io.ownership import FieldSet, OwnedFields
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.linear.feature_spec import FeatureSpec
from textclf_cli.models.linear.settings import LONGEST_NGRAM
from textclf_cli.models.model import Model, load_model
from textclf_cli.operations.drift import drift_report
from textclf_cli.text import pieces
from textclf_cli.text.keys import word_keys
from textclf_cli.text.tokenizer import Tokenizer, TokenizerSettings, make_tokenizer
from textclf_cli.text.vector_files import Vectors, encode_vectors, read_vectors
from textclf_cli.training.retraining import options_like

RUNTIME = Runtime(jobs=1, device="cpu")


def plain(line: bytes) -> Any:
    """The standard parser's reading. Numbers stay text, so that a change of spelling shows and NaN equals itself."""
    return json.loads(line.decode(), parse_int=str, parse_float=str, parse_constant=str, strict=False)


def depth(value: Any) -> int:
    levels, level = 0, [value]
    while level := [one for one in level if isinstance(one, dict | list)]:
        levels, level = levels + 1, [inner for one in level for inner in (one.values() if type(one) is dict else one)]
    return levels


def records(chance: Random) -> None:
    """Exactly the lines that the standard parser reads are good, and editing them updates a dictionary."""
    lines = [make.json_line(chance, make.record(chance)) for _ in range(chance.randint(1, 3))]
    if chance.random() < 0.03:
        levels = NESTING_LIMIT + chance.randint(-2, 1)
        lines.append(lines[0][:-1] + b',"deep":' + b"[" * levels + b"]" * levels + b"}")
    data = make.damaged(chance, b"\n".join(lines)) + b"\n"
    lines = list(filter(None, (line.removeprefix(b"\xef\xbb\xbf").strip(b" \t\r") for line in data.split(b"\n"))))
    expected = []
    for line in lines:
        try:
            expected += [found] if isinstance(found := plain(line), dict) and depth(found) <= NESTING_LIMIT else []
        except (ValueError, RecursionError):
            continue
    batch = LineBatch(LineBlock.of(data), FastSchema(["text"], ["a", "id"]))
    found_texts = batch.column("text")
    output = with_fields(batch, OwnedFields((FieldSet(("a", "id")),), overwrite=True), [{"a": "new"}] * batch.size)
    assert len(expected) + len(batch.rejects()) == len(lines)
    for found, old in zip(batch.good(found_texts), expected, strict=True):
        assert not isinstance(found, str) or found == old.get("text", found), "the text is misread"
    for line, old in zip(output.split(b"\n")[:-1], expected, strict=True):
        new = {key: value for key, value in old.items() if key not in ("a", "id")} | {"a": "new"}
        assert list(plain(line).items()) == list(new.items())
        key = chance.choice(list(new))
        assert plain(with_value(line, key, b'"edited"')) == new | {key: "edited"}


@cache
def piece_model() -> bytes:
    return piece_learning.learn([make.text(Random(seed)) for seed in range(40)], "unigram", 200, keep_case=True)


@cache
def tokenizers() -> list[Tokenizer]:
    settings = [TokenizerSettings(name, keep_case) for name in ("word", "char") for keep_case in (False, True)]
    return [*map(make_tokenizer, settings), pieces.from_bytes(piece_model())]


def check_tokenizer(chance: Random, tokenizer: Tokenizer) -> None:
    texts = [make.text_or_tokens(chance) for _ in range(chance.randint(1, 3))]
    for text, tokens, spans in zip(texts, tokenizer.tokens(texts), tokenizer.spans(texts), strict=True):
        length = len(text if isinstance(text, str) else " ".join(text))
        assert all(0 <= start <= end <= length for start, end in spans.tolist())
        assert len(tokens) == len(spans) or not isinstance(text, str)
    design = FeatureSpec(chance.randint(1, LONGEST_NGRAM), *(chance.random() < 0.5 for _ in range(5)))
    stop_keys = np.unique(word_keys(tokenizer, chance.sample(make.WORDS, chance.randrange(3))))
    inputs = Inputs(
        texts, [[make.text(chance)] * chance.randrange(3) for _ in texts] if chance.random() < 0.3 else None
    )
    sizes, keys = design.features(tokenizer, stop_keys, inputs, chance.random() < 0.5).all_keys()
    alone = design.features(tokenizer, stop_keys, inputs[-1:]).all_keys()[1]
    assert keys[sizes[:-1].sum() :].tolist() == alone.tolist(), "a text's features depend on its neighbours"
    source_hashes(texts)


def texts(chance: Random) -> None:
    check_tokenizer(chance, chance.choice(tokenizers()))


WRAPPING = [
    "Hi ",
    "Dear Mary-Jane Lee",
    "RE: ",
    "[EXT]",
    " - ",
    " -- ",
    "\n",
    "\n> ",
    ", ",
    ". ",
    "Regards ",
    "ticket 4821 ",
]


def wordings(chance: Random) -> None:
    """Near-duplicates do not depend on the order of the texts, and a sketch knows every text that has a wording."""
    pieces = [*WRAPPING, *(make.text(chance)[:40] for _ in range(6))]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(9))) for _ in range(chance.randint(1, 6))]
    assert sources_of(texts)[0].tolist() == sources_of(texts[::-1])[0].tolist()[::-1]
    hashes = wording_hashes(texts)
    assert seen_in_training(sketch_of(hashes, None), texts).mask[hashes != 0].all()


def sentencepiece(chance: Random) -> None:
    # Most of the file is the normaliser's table. Its vocabulary and settings are at the start.
    data, cut = piece_model(), chance.choice([3000, 3000, 3000, None])
    extra = chance.choice([b"", b"", b"\x7b\x08\x01\x7c", b"\x10\x01", b"\x15abcd", chance.randbytes(3)])
    data = make.damaged(chance, data[:cut]) + (data[cut:] if cut else b"") + extra
    tokenizer = pieces.from_file(written(data))
    check_tokenizer(chance, tokenizer)
    tokenizer.vocabulary()


@cache
def saved_model(path: Path) -> Model:
    return load_model(str(path), RUNTIME)


def use_model(chance: Random, model: Model, finite: bool = True) -> None:
    fields = model.header.text_fields
    rows = [
        dict.fromkeys(model.header.feature_fields, "x") | {fields[0]: text}
        for text in ("cheese soup at the hotel", make.text_or_tokens(chance))
    ]
    answers = model.predict(rows, top=2)
    explainer = Explainer(
        model, fields, method=chance.choice(["auto"] * 3 + ["occlusion"]), running=chance.random() < 0.1
    )
    answers += explainer.explain(ObjectBatch(rows, 1))[0] if chance.random() < 0.5 else []
    json.dumps(answers, allow_nan=not finite)
    encode_lines([*answers, model.describe()])
    if chance.random() < 0.3:
        drift_report(model, observe(model, fields, [ObjectBatch(rows, 1)], Rejects(), 1), None, None)
        options_like(model, {}, {})


def scoring(chance: Random) -> None:
    use_model(chance, saved_model(chance.choice(linear_models())))


def models(chance: Random) -> None:
    """Changes a saved model's header, tensors or layout, and makes its checksum right again."""
    data = chance.choice(SAVED).read_bytes()
    size = 8 + int.from_bytes(data[:8], "little")
    header, tensors = json.loads(json.loads(data[8:size])["__metadata__"]["textclf"]), safetensors.numpy.load(data)
    start = {"format": header.pop("format"), "sha256": "0" * len(header.pop("sha256"))}
    name, part = chance.choice(sorted(tensors)), chance.choice(["settings", "settings", "calibration", "profile"])
    match kind := chance.randrange(10):
        case 0 | 1 | 2:
            header[part] = make.altered(chance, header[part])
        case 3 | 4:
            header = changed if isinstance(changed := make.altered(chance, header), dict) else {}
        case 5 | 6 | 7:
            tensors[name] = np.ascontiguousarray(make.altered_tensor(chance, tensors[name]))
        case 8:
            del tensors[name]
    data = safetensors.numpy.save(tensors, {"textclf": json.dumps(start | header, separators=(",", ":"))})
    if kind == 9:
        data = make.damaged(chance, data[:size]) + data[size:]
    data = data.replace(b"0" * 64, hashlib.sha256(data).hexdigest().encode(), 1)
    finite = kind not in (5, 6, 7, 9)  # huge weights of the right shape may overflow, but must do no other harm
    with np.errstate(all="raise" if finite else "ignore", under="ignore"):
        use_model(chance, load_model(written(data), RUNTIME), finite)


def vectors(chance: Random) -> None:
    words = [word.replace(" ", "_") for word in chance.sample(make.WORDS, 4)]
    values = np.array([[chance.gauss() for _ in range(3)] for _ in words], np.float32)
    parts = list(encode_vectors(Vectors(words, values), binary=chance.random() < 0.4))
    found = read_vectors(written(maybe_compressed(chance, b"".join(parts[chance.random() < 0.3 :]))))
    assert len(found.words) == len(found.values) and np.isfinite(found.values).all()
    found.for_tokenizer(tokenizers()[0])


THESAURI = [
    "# groups\ngood, fine; nice\nbig|large\tvast\ncar，auto\nhot dog, wiener\n中文, 汉语\n".encode(),
    b"ISO8859-1\ngood|2\n(adj)|fine|nice|bad (antonym)\n(noun)|use\nhot dog|1\n-|wiener\ncar|1\n-|v\xe9hicule|auto\n",
]


def augmenting(chance: Random) -> None:
    """With a damaged thesaurus. No record may be lost, and a copy differs only in its text and its mark."""
    names = [chance.choice(["synonyms", "insert"]), chance.choice(["swap", "dropout", "punctuation"])]
    settings = Settings(dict.fromkeys(names, 0.7), dropout_with=chance.choice(["unk", "delete"]))
    settings.thesaurus_path = written(make.damaged(chance, chance.choice(THESAURI)))
    augmenter = Augmenter(Reader(), make_methods(settings))
    lines = [make.json_line(chance, {"id": id, "text": make.text_or_tokens(chance)}) for id in range(2)]
    output = augmenter.process(LineBatch(LineBlock.of(b"\n".join(lines)), augmenter.reader.shape)).split(b"\n")[:-1]
    assert [line for line in output if "augmented" not in plain(line)] == lines


DOCUMENTS = [
    'text,label\r\n"soup, hot\nand ""good""",food\r\ngoal,sport\r\n中文,\r\n',
    "sep=;\nExport\n\nid;Text;Text;\n1;soup;a;\n2;goal;b;x\n",
    "food\tthe soup was good today\nsport\ta goal\nfood\tcheese\n",
    '[\n {"text": "soup \\ud83d", "n": [1.10, NaN, {"a": null}]},\n "goal"\n]\n{"text": 1}',
    '{"text":"soup","label":"a|b"}\n{"text":["goal"],"label":[1,true],"id":12345678901234567890}\n',
    "__label__food cheese soup\ngoal __label__a __label__b\nplain\n",
    'win now,spam\n\'=1+1,\'@a\n"\'-""b",NA\nsee you,ham\n',
    '{"columns":["text","label"],"index":[4,7],"data":[["soup","food"],["goal",null]]}',
    'text,prediction,confidence,tags\nsoup,food,0.5,"[""a"",""b""]"\n"a \\"goal\\"",,,[]\n',
]


def convert(chance: Random) -> None:
    encoding = chance.choice(["utf-8"] * 6 + ["utf-16", "gb18030", "utf-7"])
    data = maybe_compressed(chance, chance.choice(DOCUMENTS).encode(encoding))
    options = [
        {"source_format": chance.choice(["csv", "tsv", "json", "jsonl", "fasttext", "lines"])},
        {"to": chance.choice(["csv", "fasttext"])},
        {"columns": "label,text"},
        {"header": chance.randint(1, 4)},
        {"no_quotes": True, "pad": True},
        {"label_separator": "|"},
        {"rejects": os.devnull},
    ]
    chosen = {name: value for option in chance.sample(options, chance.randrange(3)) for name, value in option.items()}
    with open(written(b"", "output"), "rb") as output:  # by its descriptor, which spares a sync for each input
        chosen |= {"encoding": encoding, "output": f"/dev/fd/{output.fileno()}"}
        command_module("convert").command([written(data)], **chosen)
        assert "to" in chosen or all(isinstance(plain(line), dict) for line in output)


class Target(NamedTuple):
    run: Callable[[Random], None]
    per_mille: int  # of all inputs


TARGETS = {
    "records": Target(records, 200),
    "texts": Target(texts, 170),
    "wordings": Target(wordings, 30),
    "scoring": Target(scoring, 50),
    "models": Target(models, 100),
    "vectors": Target(vectors, 80),
    "sentencepiece": Target(sentencepiece, 30),
    "augmenting": Target(augmenting, 50),
    "convert": Target(convert, 139),
    "columnar": Target(columnar, 20),
    "restored-types": Target(restored_types, 4),
    "workbooks": Target(workbooks, 1),  # each starts a process
    "labels": Target(labels, 40),
    "fasttext": Target(fasttext, 50),
    "commands": Target(commands, 25),
    "side-files": Target(side_files, 7),
    "folders": Target(folders, 3),
    "networks": Target(networks, 1),
}
