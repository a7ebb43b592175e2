"""The kernels that read and write JSON, against Python's parser and against the answers as dicts."""

import json
import random

import pytest
from helpers import topic_rows
from hypothesis import given
from hypothesis import strategies as st

import textclf_cli
from textclf_cli.data.inputs import Inputs
from textclf_cli.io.batch import FastSchema, LineBatch
from textclf_cli.io.blocks import LineBlock
from textclf_cli.io.decoding import encode_lines
from textclf_cli.models.answer_lines import AnswerLines
from textclf_cli.models.file import PrecisionTarget
from textclf_cli.text.tokenizer import WORDS

SCHEMA = FastSchema(["text", "é"], ["old"])
SOUND = rb'{"a": [1, -0.5e+3, true, {"old": null}, []], "text":"x\n\u00e9\ud83d\ude00\/ long","\u00e9":false, "b": {}}'
ODD_BYTES = b'{}[]",:\\ \t\r\x00\x1f\x7f01-+.eEunadDFg'


def columns_of(data):
    columns = LineBatch(LineBlock.of(data), SCHEMA).columns
    return columns and list(map(list, columns))


def expected_columns(line):
    def refuse(constant):
        raise ValueError(constant)

    try:
        record = json.loads(line.decode(), parse_constant=refuse)
    except ValueError:
        return None
    fits = isinstance(record, dict) and {"text", "é"} <= record.keys() and "old" not in record
    return [[record["text"]], [record["é"]]] if fits else None


def test_a_damaged_line_is_read_as_python_reads_it():
    chance, read = random.Random(0), 0
    for _ in range(10_000):
        line = bytearray(SOUND)
        for _ in range(chance.choice([1, 1, 2, 3])):
            at = chance.randrange(len(line))
            line[at : at + chance.choice([0, 1, 1, 4])] = chance.choices(ODD_BYTES, k=chance.choice([0, 1, 1]))
        expected = expected_columns(line)
        assert columns_of(bytes(line)) == expected, line
        read += expected is not None
    assert 500 < read < 9500


TEXTS = st.text(st.characters() | st.sampled_from('"\\\n/ !#]\ud800\udc00'))


@given(
    st.lists(st.tuples(TEXTS, TEXTS | st.integers() | st.lists(st.text(), max_size=2), TEXTS), min_size=1, max_size=3),
    st.booleans(),
)
def test_fields_are_decoded_however_they_are_spelt(rows, escaped):
    records = [{key + "?": key, "é": other, "text": text} for text, other, key in rows]
    lines = [json.dumps(record, ensure_ascii=escaped).encode(errors="backslashreplace") for record in records]
    expected = [[json.loads(line)[name] for line in lines] for name in ("text", "é")]
    assert columns_of(b"\r\n".join(lines)) == expected
    packed = LineBatch(LineBlock.of(b"\n".join(lines)), SCHEMA).columns[0]
    assert WORDS.tokens(packed[1:]) == WORDS.tokens(expected[0][1:])


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ('{"text":"a","é":1,"t\\u0065xt":"last"}', [["last"], [1]]),
        ('{"text":"a","é":1,"\\u006fld":0}', None),
        ('{"text":"a","é":1}\n{"text":"a"}', None),
        ('{"text":"a","é":1}{"text":"a","é":1}', None),
        ('{"text":"a","é":1,"x":{}\n{}}', None),
        ('{"text":"a}\n{","é":1}', None),
        ('{"text":"a","é":1e999}', None),
    ],
)
def test_each_line_must_fit_by_itself(data, expected):
    assert columns_of(data.encode()) == expected


@pytest.mark.parametrize("min_confidence", [0, 0.8])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"labels": [1.5, 'a"\n\u2028', "\ud800"]},
        {"none_label": "food"},
        {"promise": PrecisionTarget(0.9, 0.9, True, [0.5, 0.99, 1])},
    ],
)
def test_answers_as_lines_are_the_encoded_answers(model, changes, min_confidence):
    loaded = textclf_cli.load(model).with_header(**changes)
    words = " ".join(row["text"] for row in topic_rows(200)).split()
    chance = random.Random(0)
    inputs = Inputs(["", "zzzz", *(" ".join(chance.sample(words, chance.randint(1, 4))) for _ in range(1000))])
    lines = AnswerLines(loaded, min_confidence).encode(inputs)
    assert lines == encode_lines(loaded.answer(inputs, min_confidence=min_confidence))
