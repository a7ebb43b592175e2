import pytest
from helpers import textclf


def test_top_lists_the_likeliest_first(model):
    record = textclf("predict", "-m", model, "--top", 9, stdin=[{"text": "soup bread and goal"}]).record
    assert [item["label"] for item in record["top"]] == ["food", "sport", "travel"]
    assert record["top"][0]["probability"] == record["confidence"]
    assert sum(item["probability"] for item in record["top"]) == pytest.approx(1, abs=1e-5)


def test_abstentions(model):
    texts = ["cheese soup dinner", "the soup goal hotel", " ", "привет"]
    sure, unsure, empty, unknown = textclf(
        "predict", "-m", model, "--min-confidence", 0.95, stdin=[{"text": text} for text in texts]
    ).records
    assert list(sure) == ["text", "prediction", "confidence"] and sure["prediction"] == "food"
    assert (unsure["prediction"], unsure["abstained"]) == (None, "low_confidence")
    assert unsure["guess"] in ("food", "sport", "travel") and unsure["confidence"] < 0.95
    assert empty == {"text": " ", "prediction": None, "confidence": None, "abstained": "empty"}
    assert unknown == {"text": "привет", "prediction": None, "confidence": None, "abstained": "unknown"}


def test_a_misspelt_word_is_read_by_its_letters(model):
    assert textclf("predict", "-m", model, stdin=[{"text": "passports"}]).record["prediction"] == "travel"


def test_multi_label_fields_are_parallel_lists(tagger):
    rows = [{"text": "the soup bread with a goal coach"}, {"text": "we was really about the"}]
    both, neither = textclf("predict", "-m", tagger, stdin=rows).records
    assert sorted(both["prediction"]) == ["food", "sport"]
    assert len(both["confidence"]) == 2 and both["confidence"][0] >= both["confidence"][1] > 0.5
    assert (neither["prediction"], neither["confidence"]) == ([], [])
    unsure = textclf("predict", "-m", tagger, "--min-confidence", 1, stdin=rows).records
    assert [(r["prediction"], r["guess"]) for r in unsure] == [(None, both["prediction"]), (None, [])]


def test_keep_selects_records(model, tagger):
    rows = [{"text": text} for text in ("soup bread", "goal coach", "hotel visa", "")]
    for path in (model, tagger):
        kept = textclf("predict", "-m", path, "--keep", "Food", "--keep", "travel", stdin=rows)
        assert kept.column("text") == ["soup bread", "hotel visa"]
    assert '"sport"' in textclf("predict", "-m", model, "--keep", "sprot", status=2).stderr


def test_no_input_is_no_output(model):
    assert textclf("predict", "-m", model).stdout == b""


def test_cuda_is_declined_once(model):
    assert textclf("predict", "-m", model, "--device", "cuda:1", stdin=[{"text": "a"}]).stderr.count("CPU") == 1


@pytest.mark.parametrize(
    "options",
    [["--top", 0], ["--min-confidence", 90], ["--min-confidence", "nan"], ["--device", "gpu"], ["--max-rejects", 1]],
)
def test_wrong_usage(model, options):
    assert options[0] in textclf("predict", "-m", model, *options, status=2).stderr
