"""`convert`, and the hint that other commands give for the files that it reads."""

import csv
import gzip
import io
import os
from pathlib import Path

import pytest
from helpers import jsonl, on_terminal, parse, start, textclf, topic_rows

TABLE = 'id,text,label\n007,"Hi, café\nbye",a\n8,"say ""x""",b\n'
ROWS = [{"id": "007", "text": "Hi, café\nbye", "label": "a"}, {"id": "8", "text": 'say "x"', "label": "b"}]
MARK = b'{"textclf_failed":'


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(files)


def test_spreadsheet_exports():
    semicolons = 'id;text;label\r\n007;"Hi, café\nbye";a\r\n8;"say ""x""";b'
    forms = [
        TABLE,
        "\ufeff" + TABLE,
        semicolons,
        "sep=;\r\n" + semicolons,
        semicolons.replace(";", "\t"),
        semicolons.replace("\r\n", "\r"),
        "Tickets,,\n,,\n" + TABLE,
        "# Exported: Monday, 9:00\n" + TABLE,
        TABLE.replace("a\n", "a\n\n,,\n  \n") + ",,\n",
        TABLE.replace("id,text,label", "id , text,label "),
        'id, text, label\n007, "Hi, café\nbye", a\n8, "say ""x""", b\n',
        semicolons.replace("\r\n", ";\r\n"),
        gzip.compress(TABLE.encode()),
    ]
    files = write({f"{at}{suffix}": form for at, form in enumerate(forms) for suffix in (".csv", "")})
    result = textclf("convert", *files, "-", stdin=(TABLE + "\ufeff" + TABLE).encode())
    assert result.records == ROWS * (len(files) + 2)
    assert "6.csv: took line 3 for the header" in result.stderr and "<stdin>:5: skipped" in result.stderr


def test_headers_with_other_names():
    long = "word " * 40_000
    tables = {
        "By,Ann,\n,,\nbody,team,place\nhi,a,x\n": {"body": "hi", "team": "a", "place": "x"},
        "By,Ann,\nid,body,team\n1,hi,a\n": {"id": "1", "body": "hi", "team": "a"},
        ",body,kind\n0,hi,text\n": {"column_1": "0", "body": "hi", "kind": "text"},
        "body,kind\nhi,text\n": {"body": "hi", "kind": "text"},
        "When,How was your stay?\n2026-01-02,ok\n": {"When": "2026-01-02", "How was your stay?": "ok"},
        "a,a,a_2,\n1,2,3,4\n": {"a": "1", "a_3": "2", "a_2": "3", "column_4": "4"},
        f"text\n{long}\n": {"text": long},
    }
    files = write({f"{at}.csv": table for at, table in enumerate(tables)})
    assert textclf("convert", *files).records == list(tables.values())


@pytest.mark.parametrize(
    ("data", "line", "option", "last"),
    [
        (b"spam\twin now\nham\tsee you\nspam\tfree\n", 1, "--columns label,text", {"label": "spam", "text": "free"}),
        (b"yes,ham\nno,ham\n", 1, "--columns text,label", {"text": "no", "label": "ham"}),
        (b"name,2025\nsoup,3\n", 1, "--header 1", {"name": "soup", "2025": "3"}),
        (b"Input,Output\ntext,label\nhi,a\n", 1, "--header 2", {"text": "hi", "label": "a"}),
        (b"a,id;c\nd,e;f\n", 1, "--delimiter ;", {"a,id": "d,e", "c": "f"}),
        (b"text,label\nhi,a\ncaf\xe9,b\n", 3, "--encoding cp1252", {"text": "café", "label": "b"}),
        (TABLE.encode("utf-16-le"), 1, "--encoding utf-16-le", ROWS[1]),
        (b'text\tlabel\n"Up" is good\ta\n', 2, "--no-quotes", {"text": '"Up" is good', "label": "a"}),
        (b'text,label\n"a\nb",c\nhi\n', 4, "--pad", {"text": "hi", "label": ""}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubt_stops_the_run_and_names_the_option_that_settles_it(data, line, option, last):
    message = textclf("convert", stdin=data, status=65).stderr
    assert message.startswith(f"textclf: <stdin>:{line}: ") and option.split()[0] in message
    assert textclf("convert", *option.split(), stdin=data).records[-1] == last


def test_a_bad_row_stops_the_run_or_is_set_aside():
    write({"in.csv": TABLE + "9,one, two,c\n10,z,d\n"})
    stopped = textclf("convert", "in.csv", status=65)
    assert 'in.csv:5: the row ["9", "one", " two", "c"] has 4 cells, not 3' in stopped.stderr
    assert stopped.stdout.endswith(MARK) and parse(stopped.stdout.removesuffix(MARK)) == ROWS
    assert textclf("convert", "in.csv", "--rejects", "bad").column("id") == ["007", "8", "10"]
    (reject,) = parse(Path("bad").read_bytes())
    assert (reject["file"], reject["line"], reject["record"]) == ("in.csv", 5, "9,one, two,c")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'text,label\n"hi,a\nbye,b\n', ":2: a cell opens a quote"),
        (b'[{"text":"a"},\n{"text":"b"}', ":2: not JSON at the end of the line (the array is never closed)"),
        (b'{"text":"a"}\n' + MARK, "earlier stage"),
        (b"__label__a hi\n" + MARK, "earlier stage"),
        (b"PK\x03\x04\x14\x00", "cut off"),
    ],
    ids=["quote", "array", "mark", "mark-after-text", "xlsx"],
)
def test_input_that_is_not_whole_fails_even_under_rejects(data, message):
    assert message in textclf("convert", "--rejects", "bad", "-o", "out", stdin=data, status=65).stderr
    assert not os.path.exists("out")


def test_json_keeps_its_numbers_as_written():
    line = rb'{"id":12345678901234567890123,"n":[1.10,1E999,NaN,-0],"text":"a \ud83d"}'
    pretty = line.replace(b"{", b"{\n  ").replace(b',"', b',\n  "').replace(b"}", b"\n}")
    files = write({"a": b"[" + line + b"," + line + b"]", "b": pretty + b"\n" + pretty, "c": line + b"\r" + line})
    assert textclf("convert", *files).stdout == (line + b"\n") * 6


def test_fasttext_and_plain_lines():
    files = write({"a": "__label__x hi  you\n__label__x bye __label__y\nnone\n", "b.txt": "Hi, you\n\n[ok], a\rb\r\n"})
    result = textclf("convert", *files)
    labelled = [{"text": "hi  you", "label": "x"}, {"text": "bye", "label": ["x", "y"]}]
    assert result.records == [*labelled, {"text": "none"}, {"text": "Hi, you"}, {"text": "[ok], a\rb"}]
    assert result.stderr == ""
    assert textclf("convert", "--from", "lines", stdin=b"a,b\nc,d\n").column("text") == ["a,b", "c,d"]


def test_a_folder_of_classes():
    write({"all/d/pos/1.txt": "good\nfilm\n", "all/d/neg/2": "bad", "all/d/neg/.DS_Store": b"\xff", "all/d/README": ""})
    result = textclf("convert", "all/d")
    assert result.records == [
        {"text": "bad", "label": "neg", "file": "neg/2"},
        {"text": "good\nfilm", "label": "pos", "file": "pos/1.txt"},
    ]
    assert "README" in result.stderr
    assert "which level" in textclf("convert", "all", status=65).stderr
    assert textclf("split", "--folds", 2, "all/d").column("file") == ["neg/2", "pos/1.txt"]


def test_a_delimited_label_becomes_a_list():
    result = textclf("convert", "--label", "tags", "--label-separator", "|", stdin=b"text,Tags\na,x | y\nb,x\nc,\n")
    assert result.column("Tags") == [["x", "y"], ["x"], []]


def test_csv_has_every_field_and_no_formula():
    lines = b'{"a":"=1+1","b":-1.10}\n{"b":"-5","@c":{"d":[1.0]},"a":null}\n{"a":" +cmd","b":"x\\ry"}\n'
    textclf("convert", "-o", "out.csv.gz", stdin=lines)
    written = gzip.decompress(Path("out.csv.gz").read_bytes())
    assert written == b'a,b,\'@c\n\'=1+1,-1.10,\n,-5,"{""d"":[1.0]}"\n\' +cmd,"x\ry",\n'


def test_fasttext_output():
    rows = [{"t": "a\nb", "label": "x y"}, {"t": 7, "label": [1, True]}, {"t": "c"}, {"t": "d", "label": "x_y"}]
    rows.append({"t": "e __label__z"})
    result = textclf("convert", "--to", "fasttext", "--text", "t", "--rejects", "bad", stdin=rows)
    assert result.stdout == b"__label__x_y a b\n__label__1 __label__true 7\nc\n"
    assert [reject["line"] for reject in parse(Path("bad").read_bytes())] == [4, 5]


def test_a_terminal_gets_no_escape_codes():
    write({"in": jsonl([{"text": "\x1b[2J"}])})
    assert on_terminal("convert", "in", "--to", "csv").split() == ["text", r"\x1b[2J"]


def test_a_slow_pipe_gets_each_record_at_once():
    with start("convert") as process:
        for word in (b"x", b"y"):
            process.stdin.write(b"__label__a %s\n" % word)
            process.stdin.flush()
            assert process.stdout.readline() == b'{"text":"%s","label":"a"}\n' % word


@pytest.mark.parametrize("options", ["--encoding hex", "--delimiter ab", "--pad --from json", "--text body"])
def test_wrong_usage(options):
    assert options.split()[0] in textclf("convert", *options.split(), status=2).stderr


def test_an_export_trains():
    table = io.StringIO()
    csv.writer(table, delimiter=";").writerows([["Text", "Label"], *(row.values() for row in topic_rows(60))])
    converted = textclf("convert", stdin=table.getvalue().encode("utf-8-sig")).stdout
    textclf("train", "-o", "m.tclf", stdin=converted)
    assert textclf("predict", "-m", "m.tclf", stdin=[{"text": "cheese soup"}]).record["prediction"] == "food"
