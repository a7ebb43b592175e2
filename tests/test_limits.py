"""The stated limits, and input that ends too soon or never."""

import gzip
import os
import resource
import subprocess
import unicodedata
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import COMMAND, ENVIRONMENT, jsonl, parse, textclf, topic_rows
from hypothesis import given
from hypothesis import strategies as st

from textclf_cli.core.unicode import composed

SOUP = b'{"text":"cheese soup"}\n'


def capped():
    """One gigabyte, and a time that only a slowdown of many times would pass, however busy the machine."""
    resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (8, 8))


CAPPED = {"preexec_fn": capped, "env": {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}}


def nested(levels, inner=b"0"):
    return b'{"text":"cheese soup","deep":%s%s%s}\n' % (b"[" * (levels - 1), inner, b"]" * (levels - 1))


@pytest.mark.parametrize("jobs", [1, 2])
def test_nesting_has_one_limit_whatever_the_thread_or_the_neighbours(model, jobs):
    brackets_in_text = b'{"text":"soup \\\\\\"%s"}\n' % (b"[{" * 600)
    wide = b'{"text":"soup","pairs":[%s[]]}\n' % (b"[]," * 600)
    for name, neighbour in {"usual": SOUP, "lenient": b'{"text":"soup","n":NaN}\n'}.items():
        Path(name).write_bytes(neighbour + nested(900) + nested(901) + brackets_in_text + wide)
    result = textclf("predict", "-m", model, "-j", jobs, "usual", "lenient", "--rejects", "bad")
    assert result.column("prediction") == ["food"] * 8
    rejects = parse(Path("bad").read_bytes())
    assert [(reject["line"], "900 levels" in reject["error"]) for reject in rejects] == [(3, True)] * 2


@pytest.mark.parametrize("source", ["jsonl", "json"])
def test_convert_has_the_same_limit_of_nesting(source):
    deepest = nested(900, rb'"\ud83d"')
    result = textclf("convert", "--from", source, stdin=deepest + nested(901), status=65)
    assert result.stdout.startswith(deepest) and ":2: the record is nested past the limit of 900" in result.stderr


@pytest.mark.parametrize(
    ("command", "start", "repeated"),
    [
        ("tokenize", b'{"text":"', b"soup " * 200_000),
        ("train -o m", b"", gzip.compress(b"soup " * 200_000)),
        ("convert", gzip.compress(b'{"text":"'), gzip.compress("😀".encode() * 250_000)),
        ("convert --from json", b'[{"numbers":[', b"1," * 500_000),
        ("convert --from csv", b'text,label\n"', (b"soup " * 200 + b'\n","') * 1000),
        ("tokenize --vocab /dev/stdin rows", b"", b"soup\n" * 200_000),
    ],
    ids=["line", "gzip", "convert-gzip", "json-value", "csv-row", "vocabulary"],
)
def test_endless_input_is_refused_in_little_memory(command, start, repeated):
    Path("rows").write_bytes(SOUP)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "bufsize": 0}
    options = CAPPED | pipes | {"env": ENVIRONMENT | CAPPED["env"]}
    with subprocess.Popen([*COMMAND, *command.split()], **options) as process:
        with suppress(BrokenPipeError):
            process.stdin.write(start)
            while True:
                process.stdin.write(repeated)
        said = process.stderr.read()
    assert process.returncode == 65 and b"over the limit of" in said, said


def test_convert_reads_json_values_that_span_many_reads():
    rows = [{"text": 'a \\"]} ' * 300_000, "n": [1] * 9}, {"text": "b"}]
    assert textclf("convert", stdin=b"[%s]" % b",".join(jsonl(rows).splitlines())).records == rows


def test_too_many_labels_are_refused_in_little_memory():
    rows = [{"text": f"word{index}", "label": index // 2} for index in range(20_002)]
    assert "over the limit of 10,000" in textclf("train", "-o", "m", stdin=rows, status=65, **CAPPED).stderr


@pytest.mark.parametrize("command", ["train", "tokenize", "convert"])
def test_a_cut_off_record_fails_the_run_even_under_rejects(command):
    rows = jsonl(topic_rows(30))
    result = textclf(command, "-o", "out", "--rejects", "bad", stdin=rows + b'{"text":"a }', status=65)
    assert "<stdin>:31: the input ends in the middle of this record" in result.stderr and os.listdir() == []
    assert "rejected 1 of 31" in textclf(command, "-o", "out", "--rejects", "bad", stdin=rows + b"{oops}").stderr


def test_a_table_cut_off_within_a_quote_fails_even_under_rejects():
    textclf("convert", "-o", "out", "--rejects", "bad", stdin=b'text,label\nsoup,a\n"cheese, and', status=65)
    assert os.listdir() == []


def test_a_rejects_file_that_cannot_be_written_whole_does_not_replace_the_old_one():
    Path("bad").write_text("old")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    result = textclf("tokenize", "--rejects", "bad", stdin=SOUP + b"oops\n" * 99, status=74, preexec_fn=limit)
    assert "bad: File too large" in result.stderr and Path("bad").read_text() == "old"


def test_a_long_run_of_marks_takes_linear_time():
    (token,) = textclf("tokenize", stdin=[{"text": "e" + "\u0301\u0323" * 300_000}], **CAPPED).record["tokens"]
    assert token == "\u1eb9" + "\u0323" * 299_999 + "\u0301" * 300_000


@given(st.text("ae\u0301\u0323\u0345\u0f73\u0344é한\u1100\u1161\ud83d\udc80", min_size=1), st.integers(1, 150))
def test_composing_in_pieces_changes_no_result(text, times):
    assert composed(text * times) == unicodedata.normalize("NFC", text * times)
