import pytest

from textclf_cli import DataError
from textclf_cli.data.labels import LabelSet, count_spellings
from textclf_cli.io.label_values import as_labelling


def resolve(values, case="auto", known=()):
    labellings, label_set, said = list(map(as_labelling, values)), LabelSet(known), []
    label_set.add(count_spellings(labellings), case, said.append)
    return [label_set.labels[id] for id in label_set.number(labellings).ids], said


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([" a", "a ", "a"], ["a"] * 3),
        (["é", "é", "e\u0301"], ["é"] * 3),
        ([1, 1, 1.0, "1"], [1] * 4),
        (["1", "1", 1], ["1"] * 3),
        ([1.0, 1.0, "1.0"], [1.0] * 3),
        (["01", "1", "1.10", "1.1"], ["01", "1", "1.10", "1.1"]),
        (["1.0", "1.0", "1.00", "1", "2.0", "007", "7"], ["1", "1", "1", "1", "2.0", "007", "7"]),
        ([True, 1, False, 0], [True, 1, False, 0]),
        ([None, float("nan"), " ", "a"], ["a"]),
        ([["a", "a", None, "b"], []], ["a", "b"]),
    ],
)
def test_spellings(values, expected):
    assert repr(resolve(values)) == repr((expected, []))


def test_a_rare_case_variant_is_merged_with_one_notice():
    labels, said = resolve(["spam"] * 9 + ["Spam", "ham"])
    assert labels == ["spam"] * 10 + ["ham"]
    assert len(said) == 1 and '"Spam" as "spam"' in said[0]


def test_common_case_variants_need_a_decision():
    values = ["US"] * 5 + ["us"] * 4
    with pytest.raises(DataError, match=r"--label-case fold.*--label-case keep"):
        resolve(values)
    assert resolve(values, "fold") == (["US"] * 9, [])
    assert resolve(values, "keep") == (values, [])


def test_a_models_labels_keep_their_spelling_and_stay_apart():
    assert resolve(["SPAM", "SPAM"], known=["spam"])[0] == ["spam", "spam"]
    assert resolve(["US", "us"], known=["US", "us"]) == (["US", "us"], [])


@pytest.mark.parametrize("value", [{"a": 1}, [["a"]], float("inf")])
def test_other_values_are_bad(value):
    with pytest.raises(DataError, match="the label is"):
        as_labelling(value)
