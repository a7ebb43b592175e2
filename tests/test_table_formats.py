"""Every command reads and writes tables: CSV, JSON, Parquet, Arrow and workbooks."""

import csv
import datetime
import gzip
import io
import json
import shlex
import zipfile
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from helpers import jsonl, textclf, topic_rows
from hypothesis import given
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.errors import DataError, UsageError
from textclf_cli.io.batch import FastSchema
from textclf_cli.io.formats.table_output import TableWriter
from textclf_cli.io.reading import open_inputs
from textclf_cli.io.rejects import Rejects
from textclf_cli.io.writing import open_output
from textclf_cli.operations.predict import PredictOptions, Predictor, predict, predict_shards

ROWS = topic_rows(30)
TYPED = pa.table(
    {
        "when": pa.array([1_600_000_000_123_456_789, None, 0], pa.timestamp("ns", "UTC")),
        "text": ["cheese soup", "a late goal", ""],
        "price": pa.array([Decimal("1.10"), Decimal("12345678901234567890.01"), None], pa.decimal128(30, 2)),
        "small": pa.array([1, 2, 3], pa.uint8()),
        "share": pa.array([0.1, None, 2], pa.float32()),
        "kind": pa.array(["a", "b", "a"]).dictionary_encode(),
        "blob": [b"\xff\x00", b"ok", None],
        "meta": [{"tags": ["x"], "day": datetime.date(2020, 1, 2)}, None, {"tags": None, "day": None}],
        "counts": pa.array([[("a", 1)], [], None], pa.map_(pa.string(), pa.int32())),
    },
    metadata={"owner": "us"},
)


def read(*paths, wanted=("text", "label"), notices=None):
    """The records of some files, or the error about the first bad one."""
    records = []
    for batch in open_inputs(paths, (notices if notices is not None else []).append).batches(FastSchema(wanted)):
        records += batch.records
        Rejects().take(batch.size, batch.rejects())
    return records


def write(path, *batches):
    with open_output(path) as output:
        for rows in batches:
            output.write(rows)
    return path


def run_predict(model, sources, output, **options):
    predictor = Predictor(textclf_cli.load(model), PredictOptions(**options))
    with open_output(output) as writer:
        return predict(predictor, open_inputs(sources), writer, Rejects(), jobs=2)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_formats_mix_in_one_run():
    workbook("a.xlsx", Tickets=[["Text", "Label"], *(row.values() for row in ROWS[:10])])
    Path("b.csv.gz").write_bytes(gzip.compress(Path(write("b.csv", ROWS[10:15])).read_bytes()))
    pq.write_table(pa.Table.from_pylist(ROWS[15:20]), "c")
    files = ["a.xlsx", "b.csv.gz", "-", write("d.ods", ROWS[20:25]), write("e.jsonl", ROWS[25:])]
    textclf("train", *files, "-o", "mixed.tclf", stdin=Path("c").read_bytes())
    texts = [row["text"] for row in ROWS]
    assert textclf_cli.load("mixed.tclf").predict(texts) == textclf_cli.train(ROWS).predict(texts)


@pytest.mark.parametrize(
    "content",
    [
        "text,label\nsoup,a\n",
        '[\n{"text":"soup"}\n]',
        json.dumps({"text": "soup"}, indent=2),
        "__label__a soup\n",
        "soup\n",
        '{"text":"soup"}\r{"text":"goal"}\r',
        '{"text":{"0":"soup","1":"goal"},"label":{"0":"a","1":"b"}}',
    ],
)
def test_text_formats_are_told_by_content(content):
    Path("in.txt").write_text(content, newline="")
    assert read("in.txt")[0]["text"] == "soup"


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("in.jsonl", "oops\n", 1),
        ("in", "404 Not Found\n", 1),
        ("in.txt", 'oops\nand more\nand more\n{"text":"soup"}\n', 1),
        ("in", 'xt":"soup","label":"a"}\n', 1),
        ("in", "{'text': 'soup', 'label': 'a'}\n{'text': 'goal', 'label': 'b'}\n", 1),
        ("in", '{"text":"soup","label":"a"},\n{"text":"goal","label":"b"},\n', 1),
        ("in.txt", "a line of a log\n" * 300 + '{"text":"soup"}\n', 301),
    ],
)
def test_damaged_jsonl_is_never_plain_text(name, content, line):
    Path(name).write_text(content)
    try:
        records = read(name)
    except DataError as error:
        assert str(error).startswith(f"{name}:{line}: ")
    else:
        assert [record["text"] for record in records] == ["soup", "goal"]


@pytest.mark.parametrize(
    "content",
    [
        '{"text":"soup"}\n'.encode("utf-16"),
        "text,label\nsoup,café\n".encode("cp1252"),
        b"text,label,note\nsoup,a\ngoal,b,x\nwin,b,y\n",
    ],
)
def test_a_file_that_needs_an_option_gets_a_convert_line_that_works(content):
    Path("-it's $x").write_bytes(content)
    with pytest.raises(DataError) as error:
        read("-it's $x")
    assert textclf(*shlex.split(str(error.value).split("`")[1])[1:]).column("text")[0] == "soup"


def test_errors_name_the_sources_own_line_or_row(model):
    Path("in.csv").write_text('text,label\n"two\nlines",a\n\nsoup,a,b,c\ngoal,b\n')
    workbook("in.xlsx", Sheet=[["Export"], [], ["text", "prediction"], ["soup", "mine"]])
    pq.write_table(pa.table({"text": ["a", "b", "c"], "prediction": [None, None, "x"]}), "in.parquet", row_group_size=2)
    textclf("predict", "-m", model, "in.csv", "in.xlsx", "in.parquet", "--rejects", "bad.csv")
    places = [(row["file"], row["line"]) for row in csv.DictReader(io.StringIO(Path("bad.csv").read_text()))]
    assert places == [("in.csv", "5"), ("in.xlsx", "4"), ("in.parquet", "3")]


def test_a_workbook_as_people_save_it():
    rows = [
        ["Tickets of March"],
        [],
        [None, "text", "label", "id", "seen", "sum"],
        [None, "soup", 1, "007", datetime.datetime(2024, 3, 1, 9, 30), 1.5],
        [],
        [None, 404, 2.0, True, datetime.date(2024, 3, 2)],
    ]
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Read me", "Ask Kim"])
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Data")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        sheet.write_formula("F6", "=F4*2", value=3)
        sheet.write_column("B7", ["goal", "win"])
        sheet.merge_range("C7:C8", "sport")
    notices = []
    first, second, *merged = read("in.xlsx", notices=notices)
    assert first == {"text": "soup", "label": 1, "id": "007", "seen": "2024-03-01T09:30:00", "sum": 1.5}
    assert second == {"text": 404, "label": 2, "id": True, "seen": "2024-03-02", "sum": 3}
    assert type(second["label"]) is int
    assert [record["label"] for record in merged] == ["sport", "sport"]
    assert 'read the sheet "Data", and left out ["Notes"]' in notices[0] and "row 3" in notices[1]


def test_two_sheets_of_records_stop_the_run():
    workbook("in.xlsx", **{"May": [["text"], ["soup"]], "Kim's June": [["text"], ["goal"]]})
    with pytest.raises(DataError) as error:
        read("in.xlsx")
    line = shlex.split(str(error.value).split("`")[3])
    assert line == ["textclf", "convert", "--sheet", "Kim's June", "in.xlsx"]
    assert textclf_cli.convert("in.xlsx", sheet="Kim's June") == [{"text": "goal"}]
    with pytest.raises(UsageError, match="only --sheet"):
        textclf_cli.convert("in.xlsx", delimiter=";")


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_text_in_a_workbook_stays_text(suffix):
    texts = ["=1+1", "007", "http://example.com", "<r>x</r>", " two  spaces\nand a line ", "a<b&c", "TRUE", "1e5"]
    records = [{"text": text, "id": 10**19 + 1, "n": 2.5, "tags": ["a", "b"], "ok": False} for text in texts]
    path = write(f"out.{suffix}", records)
    assert read(path) == [record | {"id": "10000000000000000001"} for record in records]
    archive = zipfile.ZipFile(path)
    assert not any(b"<f>" in archive.read(name) or b"formula" in archive.read(name) for name in archive.namelist())


def test_a_text_too_long_for_xlsx_is_not_cut():
    with pytest.raises(DataError, match="32,767"):
        write("out.xlsx", [{"text": "a" * 40_000}])
    assert not Path("out.xlsx").exists()


def test_parquet_values_as_json():
    pq.write_table(TYPED, "in.parquet")
    first, second, _ = textclf("convert", "in.parquet").stdout.decode().splitlines()
    assert first == (
        '{"when":"2020-09-13T12:26:40.123456789Z","text":"cheese soup","price":1.10,"small":1,"share":0.1,"kind":"a",'
        '"blob":"/wA=","meta":{"tags":["x"],"day":"2020-01-02"},"counts":{"a":1}}'
    )
    assert '"price":12345678901234567890.01' in second


@pytest.mark.parametrize("output", ["out.parquet", "out.arrow"])
@pytest.mark.parametrize("keep", [(), ("sport",)])
def test_other_columns_keep_their_types_and_are_not_decoded(model, monkeypatch, output, keep):
    from textclf_cli.io.tables import arrow_batch

    decoded = set()
    values = arrow_batch.python_values
    monkeypatch.setattr(arrow_batch, "python_values", lambda cells, *more: decoded.add(cells.type) or values(cells))
    pq.write_table(TYPED, "in.parquet", row_group_size=2)
    counts = run_predict(model, ["in.parquet"], output, keep=keep, top=2)
    table = pq.read_table(output) if output == "out.parquet" else pa.ipc.open_file(output).read_all()
    expected = pq.read_table("in.parquet").slice(1, 1) if keep else pq.read_table("in.parquet")
    assert table.select(TYPED.column_names).drop(["kind"]) == expected.drop(["kind"])
    assert table["kind"].to_pylist() == expected["kind"].to_pylist()
    assert table["prediction"].to_pylist() == (["sport"] if keep else ["food", "sport", None])
    assert table["abstained"].to_pylist() == ([None] if keep else [None, None, "empty"])
    assert table.schema.metadata[b"owner"] == b"us"
    assert decoded == {pa.string()} and counts["written"] == len(table)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "parquet", "arrow", "xlsx", "ods"])
def test_textclfs_fields_survive_and_are_its_own(model, suffix):
    rows = [{"text": "cheese soup", "tags": ["a", "b c"]}, {"text": "", "tags": []}]
    run_predict(model, [write("in.jsonl", rows)], "out.jsonl", top=2)
    run_predict(model, ["in.jsonl"], f"once.{suffix}", top=2)
    run_predict(model, [f"once.{suffix}"], f"twice.{suffix}", top=2)

    def filled(path):
        return [{name: value for name, value in row.items() if value not in (None, "")} for row in read(path)]

    assert filled(f"once.{suffix}") == filled(f"twice.{suffix}") == filled("out.jsonl")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_augmented_and_tokens_survive(suffix):
    copies = textclf_cli.augment(ROWS[:4], dropout=0.3)
    back = read(write(f"copies.{suffix}", copies))
    assert [row.get("augmented") for row in back] == [row.get("augmented") for row in copies]
    assert len(textclf_cli.augment(back, dropout=0.3)) == len(textclf_cli.augment(copies, dropout=0.3))
    tokenized = textclf_cli.tokenize(ROWS[:2], counts=True, offsets=True)
    assert read(write(f"tokens.{suffix}", tokenized)) == tokenized


def test_a_users_cells_stay_as_typed():
    Path("in.csv").write_text('text,confidence,prediction,meta\nsoup,0.50,high,"{""a"":1}"\n[1],007,,[x]\n')
    assert read("in.csv") == list(csv.DictReader(io.StringIO(Path("in.csv").read_text())))


def test_late_and_mixed_fields_in_parquet():
    batches = [[{"n": 1, "any": "a", "o": {"a": 1}}], [{"n": 1.5, "any": [2], "o": {"b": "2020-01-02"}, "late": True}]]
    table = pq.read_table(write("out.parquet", *batches))
    assert table.schema.types[0::2] == [pa.float64(), pa.struct({"a": pa.int64(), "b": pa.string()})]
    assert [(row["any"], row["late"]) for row in read("out.parquet")] == [("a", None), ([2], True)]


def test_hugging_face_labels_get_their_names(model):
    def shard(path, names):
        label = {"names": names, "_type": "ClassLabel"}
        metadata = {"huggingface": json.dumps({"info": {"features": {"label": label, "tags": {"feature": label}}}})}
        pq.write_table(pa.table({"text": ["a", "b"], "label": [1, -1], "tags": [[0, 1], []]}, metadata=metadata), path)
        return path

    assert [(row["label"], row["tags"]) for row in read(shard("a.parquet", ["x", "y"]))] == [
        ("y", ["x", "y"]),
        (None, []),
    ]
    run_predict(model, ["a.parquet"], "one.parquet")
    assert pq.read_table("one.parquet")["label"].to_pylist() == [1, -1] and read("one.parquet")[0]["label"] == "y"
    run_predict(model, ["a.parquet", shard("b.parquet", ["y", "x"])], "both.parquet")
    assert [row["label"] for row in read("both.parquet")] == ["y", None, "x", None]


def test_output_dir_keeps_each_shards_format(model):
    pq.write_table(pa.table({"text": ["a late goal"]}), "part-0")
    pq.write_table(pa.table({"text": ["cheese soup"]}), "b.parquet")
    Path("c.json").write_bytes(jsonl(ROWS[:1] * 2))
    paths = ["part-0", "b.parquet", "c.json", write("d.csv", ROWS)]
    predict_shards(Predictor(textclf_cli.load(model), PredictOptions(keep=["food"])), paths, "out", Rejects(), 2)
    assert len(pq.read_table("out/part-0")) == 0 and pq.read_schema("out/part-0") == pq.read_schema("out/b.parquet")
    assert not Path("out/c.json").read_text().startswith("[")
    assert Path("out/d.csv").read_text().startswith("text,label,prediction,confidence\n")


def test_shards_have_one_schema_even_with_no_rows(model):
    pq.write_table(pa.table({"text": pa.array([], pa.string())}), "a.parquet")
    pq.write_table(pa.table({"text": ["cheese soup"]}), "b.parquet")
    pq.write_table(pa.table({"text": ["cheese soup", ""]}), "c.parquet")
    names = ["a.parquet", "b.parquet", "c.parquet"]
    for into in None, "answer":
        predictor = Predictor(textclf_cli.load(model), PredictOptions(into=into, top=2))
        predict_shards(predictor, names, str(into), Rejects(), 1)
        first, second, third = (pq.read_schema(f"{into}/{name}") for name in names)
        assert first == second == third


def test_sparks_far_dates_stay_as_they_are():
    pq.write_table(pa.table({"until": [datetime.datetime(9999, 12, 31)]}), "in.parquet", flavor="spark")
    assert read("in.parquet") == [{"until": "9999-12-31T00:00:00"}]


def test_xlsx_keeps_every_digit_of_a_number():
    rows = [{"text": "soup", "number": number} for number in (0.1 + 0.2, 1e-7, 2.5e300, -3)]
    assert read(write("out.xlsx", rows)) == rows


def test_a_json_file_is_an_array_or_one_report():
    assert json.loads(Path(write("out.json", jsonl(ROWS[:1]), b"", jsonl(ROWS[1:]))).read_text()) == ROWS
    assert json.loads(Path(write("report.json", [{"rows": 1}])).read_text()) == {"rows": 1}
    assert json.loads(Path(write("none.json")).read_text()) == []


@pytest.mark.parametrize("name", ["out.xls", "out.orc", "out.ft"])
def test_jsonl_is_never_written_under_another_formats_name(name):
    with pytest.raises(UsageError):
        write(name, ROWS)
    assert not Path(name).exists()


TEXTS = st.text('ab/é😀 ,"\t\r\n\\\x01\x1f{}').map(lambda text: "x" + text)
VALUES = st.none() | st.integers() | st.booleans() | TEXTS | st.lists(TEXTS | st.dictionaries(TEXTS, TEXTS), max_size=2)


@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "ab", 'é"', "b,"]), VALUES, min_size=1), min_size=1), st.booleans()
)
def test_csv_is_what_pythons_reader_expects(records, escaped):
    written = bytearray()
    writer = TableWriter(written.extend, ",")
    for record in records:
        writer.write(json.dumps(record, ensure_ascii=escaped, separators=(",", ":")).encode() + b"\n")
    writer.finish()

    def cell(value):
        if value is None or isinstance(value, str):
            return value or ""
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))

    header, *rows = csv.reader(io.StringIO(written.decode(), newline=""))
    assert header == list(dict.fromkeys(name for record in records for name in record))
    assert rows == [[cell(record.get(name)) for name in header] for record in records]


def test_python_functions_take_the_path_of_a_table():
    model = textclf_cli.train(Path(write("in.xlsx", ROWS)))
    path = Path(write("in.parquet", ROWS))
    assert textclf_cli.predict(model, path) == textclf_cli.predict(model, ROWS)
    assert model.predict(path) == model.predict(ROWS)
    assert textclf_cli.split(path) == textclf_cli.split(ROWS)


def test_rows_are_selected_from_string_views(model):
    table = pa.table({"text": pa.array(["cheese soup", "a late goal"], pa.string_view())})
    with pa.ipc.new_stream("in.arrow", table.schema) as stream:
        stream.write_table(table)
    run_predict(model, ["in.arrow"], "out.parquet", keep=["sport"])
    assert pq.read_table("out.parquet")["text"].to_pylist() == ["a late goal"]


@pytest.mark.parametrize("header", [["Message", "Team"], ["What went wrong, in your own words?", "Team"]])
def test_a_row_that_names_the_commands_fields_is_the_header(header):
    records = [dict(zip(header, row.values(), strict=True)) for row in ROWS]
    for path in (write("in.csv", records), write("in.xlsx", records)):
        notices = []
        assert read(path, wanted=header, notices=notices) == records and notices == []


def test_one_record_of_lists_is_a_table_only_in_a_json_file(model):
    record = {"text": ["cheese", "goal"], "label": ["food", "sport"]}
    for name in ("one.jsonl", "one.json"):
        Path(name).write_text(json.dumps(record) + "\n")
    assert textclf("predict", "-m", model, stdin=[record]).column("text") == [["cheese", "goal"]]
    assert textclf("predict", "-m", model, "one.jsonl", "one.json").column("text") == [record["text"], "cheese", "goal"]
