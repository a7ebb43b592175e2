"""The file of label names, and names that say nothing."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf_cli.data.label_names import (
    LabelName,
    as_words,
    check_names,
    find_codes,
    parse_label_names,
    read_label_names,
)
from textclf_cli.errors import DataError
from textclf_cli.semisupervised.name_vectors import name_vectors


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_untidy_file(tmp_path, encoding):
    lines = ["café", "", " billing:  refunds: and fees ", "ENTY:food", "tech:", "cafe\u0301: coffee", "billing"]
    (tmp_path / "names").write_bytes("\r\n".join([*lines, '"area: docs": the manual']).encode(encoding))
    assert read_label_names(tmp_path / "names") == [
        ("café", "coffee"),
        ("billing", "refunds: and fees"),
        ("ENTY:food", ""),
        ("tech", ""),
        ("area: docs", "the manual"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "# Our teams\n```text\n- billing: invoices, refunds\n- account\n```",
        "  billing: invoices, refunds,\n  account;\n;;",
        "billing\tinvoices, refunds\naccount\t",
        '"billing"\tinvoices, refunds\n"account",',
        '{\n  "billing": "invoices,\\nrefunds",\n  "account": ""\n}',
    ],
)
def test_lists_as_people_type_and_paste_them(text):
    assert parse_label_names(text, "names") == [("billing", "invoices, refunds"), ("account", "")]


@pytest.mark.parametrize(
    "labels",
    [["#billing", "-1", "*", "-"], ["arts, crafts", "toys, games"], ["(0,5)", "(5,10)"], ["age", "name"], ["7"]],
)
def test_odd_labels_stay_as_they_are(labels):
    for text in "\n".join(labels), json.dumps(labels):
        assert [name.label for name in parse_label_names(text, "names")] == labels


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n\n", "has no labels"),
        (b"a\n: lost", "line 2: there is no label"),
        (b"area: docs\narea: tests", 'line 2: "area" has a second description.*double quotes'),
        (b"caf\xe9", "not UTF-8"),
        (b'"a\\b\\c"', "JSON string"),
        (b"Label,Description\nbilling,invoices", "line 1.*a heading"),
        (b"Categories:\nbilling", "a heading"),
        (b'billing,"invoices, refunds"\naccount,logins', "a row of a table"),
        (b"billing, account, delivery", "several labels"),
        (b"billing: invoices and\n  refunds", "line 2 is indented"),
        (b'{"billing": 0, "account": 1}', "not a list of labels"),
        (None, "cannot read"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "names").write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_label_names(tmp_path / "names")


@given(st.text(min_size=1).map(str.strip).filter(bool))
def test_any_label_can_be_written_in_quotes(label):
    assert parse_label_names(f"{json.dumps(label)}: about it", "names") == [(label, "about it")]


@pytest.mark.parametrize("label", ["cardNotWorking", "CARD_NOT_WORKING", "card-not.working", "CARDNotWorking"])
def test_names_become_words(label):
    assert as_words(label) == "card not working"


def test_codes_are_told_from_words():
    codes = ["Q3", "0", "LABEL_1", "class B", "-1", "A", "team 1", "team 2", "??"]
    words = ["HR", "2FA", "B2B", "好", "cat", "plan_b", "type", "covid19", "C++", "C#"]
    assert find_codes(codes + words) == [True] * len(codes) + [False] * len(words)


def test_a_code_needs_a_description_or_rows():
    said = []
    with pytest.raises(DataError, match=r'"Q3".*add a description'):
        check_names([LabelName("billing"), LabelName("Q3")], (), said.append)
    check_names([LabelName("Q3", "refunds"), LabelName("Q4")], {"Q4"}, said.append)
    assert not said


def test_one_code_among_many_words_is_only_noted():
    said = []
    check_names([LabelName("w2"), *(LabelName(letter * 2) for letter in "abcdefghij")], (), said.append)
    assert len(said) == 1 and '"w2"' in said[0]


def test_only_what_has_meaning_is_embedded():
    def embed(texts):
        return np.array([[word in text for word in ("late fee", "refunds", "q3", "other")] for text in texts], "f4")

    names = [LabelName("lateFee"), LabelName("Q3", "refunds"), LabelName("Q4"), LabelName("other")]
    assert name_vectors(names, embed, "other").tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0] * 4, [0] * 4]
