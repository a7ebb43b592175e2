"""A first record is not taken for a header, and cells keep their values and types on the way through a command."""

import datetime
import json
import zipfile
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import python_calamine
from helpers import tagged_rows, textclf, topic_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from test_table_formats import TYPED, read, workbook, write

import textclf_cli
from textclf_cli import DataError
from textclf_cli.io.writing import open_output

SENTENCES = "".join(f"{row['text']},{row['label']}\n" for row in topic_rows(30))


def converted(table):
    Path("in.csv").write_text(table)
    return textclf_cli.convert("in.csv")


@pytest.mark.parametrize(
    "table",
    [
        "win now,spam\nsee you,ham\n",
        "win now,spam\n" + SENTENCES,
        "order status,shipping\nhello,greeting\n" + SENTENCES,
        "thanks,praise\nhello,greeting\n" + SENTENCES,
        "hello\nthanks\nbye\n",
        "Where is my parcel today?,NA\nThe soup was cold again,2\nAll was well with it,5\n",
    ],
)
def test_a_first_row_that_could_be_a_record_stops_the_run(table):
    with pytest.raises(DataError, match=r"--columns .* --header 1"):
        converted(table)


def test_so_it_does_in_a_workbook_and_through_the_command():
    with pytest.raises(DataError, match="--header 1"):
        textclf_cli.convert(workbook("in.xlsx", Sheet=[["win now", "spam"], ["see you", "ham"]]))
    table = b"win now,spam\nsee you,ham\n"
    assert "could be a record" in textclf("convert", "--from", "csv", stdin=table, status=65).stderr
    assert textclf("convert", "--columns", "text,label", stdin=table).column("text") == ["win now", "see you"]


@pytest.mark.parametrize(
    "table",
    [
        "body,kind\nsee you,ham\n",
        "v1,v2\nham,see you\n",
        "ticketBody,team_name\nhi,a\n",
    ],
)
def test_an_evident_header_needs_no_option(table, caplog):
    assert list(converted(table)[0]) == table.split("\n")[0].split(",") and caplog.text == ""


@pytest.mark.parametrize(
    "header", ["Betreff,Abteilung", "Texto del cliente,Categoría", "complaint,product", "文本,标签"]
)
@pytest.mark.parametrize("rows", [SENTENCES, "hello,greeting\n" + 3 * SENTENCES])
def test_an_unusual_header_that_is_unlike_the_records_is_taken_and_pointed_out(header, rows, caplog):
    assert list(converted(f"{header}\n{rows}")[0]) == header.split(",") and "for the header; if" in caplog.text


def test_a_row_that_has_the_names_in_the_options_is_the_header():
    Path("in.csv").write_text("was gesagt,zu gruppe\nhallo du,a|b\nja gut,c\n")
    assert textclf_cli.convert("in.csv", label="zu gruppe", label_separator="|")[0]["zu gruppe"] == ["a", "b"]


@settings(max_examples=60)
@given(st.lists(st.text("'=@-+5 a\"\\\t", min_size=1).filter(str.strip), min_size=1, max_size=4))
def test_cells_that_look_like_formulas_come_back_from_csv(texts):
    records = [{"text": text, "label": "-ve", "@timestamp": "'-'"} for text in texts]
    assert read(write("out.csv", records)) == records


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_dates_are_date_cells_in_a_workbook(suffix):
    spelt = ["2024-03-01", "2024-03-01T09:30:05", "2024-03-01T09:30:05.250000", "2024-02-30", "2024-03-01T09:30:05Z"]
    records = [{"text": "soup", "seen": seen} for seen in spelt]
    assert read(write(f"out.{suffix}", records)) == records
    sheet = python_calamine.load_workbook(f"out.{suffix}").get_sheet_by_index(0, load_merged_cells=False)
    cells = [row[1] for row in sheet.to_python()[1:]]
    assert cells[:2] == [datetime.date(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30, 5)] and cells[3:] == spelt[3:]


def test_a_label_that_is_merged_downwards_in_ods_is_in_each_row():
    write("plain.ods", [{"text": text, "label": label} for text, label in zip("abc", ["x", None, None], strict=True)])
    cell = b'office:value-type="string"><text:p>x<'
    with zipfile.ZipFile("plain.ods") as plain, zipfile.ZipFile("merged.ods", "w") as merged:
        for name in plain.namelist():
            merged.writestr(name, plain.read(name).replace(cell, b'table:number-rows-spanned="2" ' + cell))
    assert [record["label"] for record in read("merged.ods")] == ["x", "x", None]


def test_the_only_table_among_notes_is_read():
    path = workbook("in.xlsx", About=[["Exported on Monday"]], Chats=[["Body", "Team"], ["soup", "a"], ["goal", "b"]])
    assert read(path)[0] == {"Body": "soup", "Team": "a"}


def typed_table():
    table = TYPED.take([0, 1, 2] * 10).drop(["text", "kind"])
    more = {
        "image": [{"bytes": b"\x89PNG" + bytes([row]), "path": None} for row in range(30)],
        "word": [b"spam", b"\xb2\x96\xa7", None] * 10,  # the first would be valid base64
        "by_id": pa.array([[(7, "a")], [(8, None), (9, "b")], None] * 10, pa.map_(pa.int32(), pa.string())),
        "took": pa.array(range(30), pa.duration("ms")),
        "row": range(30),
        "text": [row["text"] for row in topic_rows(30)],
    }
    for name, values in more.items():
        table = table.append_column(name, pa.array(values))
    return table


@pytest.mark.parametrize(
    "command", [("augment", "--dropout", 0.5), ("pick", "-n", 20, "--encoder", "none"), ("audit",)]
)
def test_parquet_keeps_its_types_and_cells(command):
    table = typed_table()
    if command == ("audit",):
        table = table.append_column("label", pa.array(["sport", *[row["label"] for row in topic_rows(30)[1:]]]))
        table = pa.concat_tables([table, table.slice(0, 9).set_column(13, "label", pa.array(["other"] * 9))])
    pq.write_table(table, "in.parquet", row_group_size=7)
    textclf(*command, "in.parquet", "-o", "out.parquet")
    names = [name for name in table.column_names if name not in ("text", "label")]
    written = pq.read_table("out.parquet", columns=names)
    assert len(written) >= 9 and written == pq.read_table("in.parquet", columns=names).take(written["row"])


def test_altered_text_stays_bytes_and_decimals_are_never_swapped():
    prices = [Decimal("12345678901234567890.01"), Decimal("12345678901234567890.02")]
    pq.write_table(pa.table({"text": [b"cheese soup", b"late goal"], "price": prices}), "in.parquet")
    with open_output("out.parquet", inputs=["in.parquet"]) as output:
        output.write([{"text": text, "price": float(prices[1])} for text in ("cheese soup", "spam")])
    assert pq.read_table("out.parquet").to_pydict() == {
        "text": [b"cheese soup", b"spam"],
        "price": [float(prices[1])] * 2,
    }


def test_parts_are_parquet_if_asked_and_replace_older_ones():
    pq.write_table(typed_table(), "in.parquet")
    assert "pass --to parquet" in textclf("split", "--output-dir", "out", "in.parquet").stderr
    assert sorted(path.name for path in Path("out").glob("t*")) == ["test.jsonl", "train.jsonl"]
    textclf("split", "--output-dir", "out", "--seed", 1, "--to", "parquet", stdin=Path("in.parquet").read_bytes())
    assert sorted(path.name for path in Path("out").glob("t*")) == ["test.parquet", "train.parquet"]
    parts = [pq.read_table(f"out/{name}.parquet") for name in ("train", "test")]
    assert list(map(len, parts)) == [24, 6] and pa.concat_tables(parts).sort_by("row") == pq.read_table("in.parquet")


def test_repeated_columns_of_labels_are_all_read():
    rows = tagged_rows(90)
    lines = [",".join([row["text"], *row["label"], "", ""][:3]) for row in rows]
    Path("jira.csv").write_text("\n".join(["text,Labels,Labels", *lines]))
    with pytest.raises(DataError, match="--label Labels --label Labels_2 to read them all"):
        textclf_cli.train(Path("jira.csv"), label="Labels")
    model = textclf_cli.train(Path("jira.csv"), label=["Labels", "Labels_2"])
    assert model.predict(rows) == textclf_cli.train([row for row in rows if row["label"]]).predict(rows)
    assert textclf_cli.evaluate(model, Path("jira.csv"))["micro_f1"] == 1
    Path("own.csv").write_text("\n".join(["text,intent,intent_2", *lines]))
    assert len(textclf_cli.split(Path("own.csv"), label="intent")) == len(rows)
    with pytest.raises(DataError, match="--label Labels --label Labels_2"):
        table = [line.split(",") for line in ["text,Labels,Labels", *lines]]
        textclf_cli.split(Path(workbook("jira.xlsx", Sheet=table)), label="Labels")
    with pytest.raises(DataError, match="both labels"):
        textclf_cli.train(
            [{"text": "soup", "q1": "x", "q2": ""}, {"text": "goal", "q1": "", "q2": "maybe"}], label=["q1", "q2"]
        )


@pytest.mark.parametrize(
    ("text", "encoding", "hint"), [("café crème", "cp1252", "cp1252"), ("外卖很好", "gb18030", "NAME")]
)
def test_another_script_is_not_taken_for_western_text(text, encoding, hint):
    Path("in.csv").write_text(f"text,label\n{text},a\n", encoding)
    with pytest.raises(DataError, match=f"`textclf convert --encoding {hint} in.csv`"):
        read("in.csv")


def test_parts_in_two_formats_never_lie_side_by_side():
    rows = "".join(f"{json.dumps(row)}\n" for row in topic_rows(30)).encode()
    textclf("split", "--output-dir", "out", stdin=rows)
    assert "another format" in textclf("split", "--output-dir", "out", "--to", "arrow", stdin=rows, status=2).stderr
    assert "--to is for --output-dir" in textclf("split", "--to", "arrow", stdin=rows, status=2).stderr
