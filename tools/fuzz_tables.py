"""Fuzz targets for Parquet, Arrow, workbooks, and the shapes that labels come in."""

import io
import json
import zipfile
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

import fuzz_inputs as make
import pyarrow as pa
import pyarrow.parquet as pq

import textclf_cli
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.io.batch import FastSchema, ObjectBatch
from textclf_cli.io.filtering import with_fields
from textclf_cli.io.inputs import read_files
from textclf_cli.io.label_values import Label, as_label_list, label_key
from textclf_cli.io.ownership import FieldSet, OwnedFields
from textclf_cli.io.writing import Target, make_writer

MERGED_CELL = b'<table:table-cell table:number-rows-spanned="3" '
ROWS = [
    {"text": f"{word} today", "label": ["food", "sport"][n % 2], "id": n, "tags": [word] * (n % 3), "a": {"b": n / 2}}
    for n, word in enumerate(make.WORDS)
]


@cache
def sound_file(target: Target) -> bytes:
    data = bytearray()
    writer = make_writer(target, data.extend)
    writer.write(ROWS)
    writer.finish()
    return bytes(data)


@cache
def arrow_files() -> list[bytes]:
    table = pa.Table.from_pylist(ROWS)
    parquet, stream = io.BytesIO(), io.BytesIO()
    pq.write_table(table, parquet, row_group_size=5, compression="none", write_page_index=True, store_schema=False)
    with pa.ipc.new_stream(stream, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table, max_chunksize=5)
    return [sound_file("parquet"), sound_file("arrow"), parquet.getvalue(), stream.getvalue()]


def overwritten(chance: Random, data: bytes) -> bytes:
    """Changes a few bytes in place. Any shift would spoil all the offsets, and stop the reader at its first check."""
    changed = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 5])):
        changed[chance.randrange(len(data))] = chance.choice([0, 1, 0x7F, 0xFF, chance.randrange(256)])
    return bytes(changed)


def columnar(chance: Random) -> None:
    """Adds a column to a damaged Parquet or Arrow file, as `predict` does."""
    damage = overwritten if chance.random() < 0.8 else make.damaged
    path = make.written(damage(chance, chance.choice(arrow_files())), "input.parquet")
    writer = make_writer(chance.choice(["parquet", "parquet", "arrow", "jsonl"]), len)
    for batch in read_files([path], FastSchema(["text"]), lambda notice: None):
        batch.column("text")
        writer.write(with_fields(batch, OwnedFields((FieldSet(("new",)),)), [{"new": 1}] * batch.size))
    writer.finish()


def restored_types(chance: Random) -> None:
    """Bytes and maps that go through JSON, as in `pick`, come out as they were."""
    cells = [chance.choice([None, chance.randbytes(3), make.text(chance).encode(errors="replace")]) for _ in range(5)]
    maps = pa.array([[(row, cell)] for row, cell in enumerate(cells)], pa.map_(pa.int8(), pa.binary()))
    pq.write_table(pa.table({"cell": pa.array(cells, pa.binary()), "map": maps}), "typed.parquet")
    output = io.BytesIO()
    writer = make_writer("parquet", output.write, ["typed.parquet"])
    writer.write(textclf_cli.convert("typed.parquet")[::-1])
    writer.finish()
    assert pq.read_table(output).to_pylist() == pq.read_table("typed.parquet").to_pylist()[::-1]


def workbooks(chance: Random) -> None:
    """Damages one member of an xlsx or ods file, and packs it again so that its checksum is right."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(sound_file(chance.choice(["xlsx", "ods"])))) as old:
        sheet = next(name for name in old.namelist() if name.endswith(("sheet1.xml", "content.xml")))
        victim = sheet if chance.random() < 0.7 else chance.choice(old.namelist())
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                member = old.read(name).replace(b"<table:table-cell ", MERGED_CELL, chance.randrange(9))
                new.writestr(name, make.damaged(chance, member) if name == victim else member)
    data = overwritten(chance, packed.getvalue()) if chance.random() < 0.2 else packed.getvalue()
    textclf_cli.convert(Path(make.written(data, "input.xlsx")))


def shaped(chance: Random, shape: int) -> Any:
    """Some labels in one of the shapes that exports have."""
    names = ["food", "sport", "travel"]
    labels = chance.sample(names, chance.choice([0, 1, 1, 2]))
    flags = [int(name in labels) for name in names]
    scores = dict(zip(names, flags, strict=True))
    shapes = [labels, flags, scores, {"choices": labels}, "|".join(labels), sum(flags), round(chance.random() * 5, 1)]
    return shapes[shape % len(shapes)]


def labels(chance: Random) -> None:
    """Each row ends up with a label, a list of labels or none, unless the row or the whole column is refused."""
    shape, printed = chance.randrange(7), chance.choice([None, None, repr, json.dumps])
    cells = [shaped(chance, shape) for _ in range(chance.choice([1, 4, 12]))]
    cells[0] = make.altered(chance, cells[0])
    if printed:
        cells = [printed(cell) for cell in cells]
        cells[-1] = make.damaged(chance, cells[-1].encode(errors="replace")).decode(errors="replace")
    records = [{"label": cell, "b": chance.choice([0, 1, "yes", None])} for cell in cells]
    records[0][chance.choice(["answer", "is_correct", "a"])] = chance.choice(["reject", make.value(chance)])
    options = [
        {"label": chance.choice(["label.0", "label.food", ["label", "b"]])},
        {"label_names": ["food", "sport", "travel"]},
        {"label_separator": chance.choice("|, ")},
        {"label_scores": chance.choice(["best", 0.5])},
        {"unlabelled": chance.choice(["-1", "[]", "answer=reject"])},
        {"labels_as_is": True},
    ]
    chosen = {name: value for option in chance.sample(options, chance.randrange(3)) for name, value in option.items()}
    reader = LabelReader(LabelOptions(**chosen), numeric=chance.random() < 0.1)
    batch = ObjectBatch(records, 1)
    read = batch.good(reader.read(batch))
    settled = reader.settle(read, lambda notice: None)
    reader.advice()
    assert [row is None for row in settled] == [row is None for row in read]
    for row in settled:
        for label in as_label_list(row):
            assert isinstance(label, Label) and label_key(label)
