"""What `train` and `calibrate` show to a person."""

from helpers import topic_rows

import textclf_cli
from textclf_cli.display.reports import show_fields, show_summary


def test_train_names_its_thin_labels(capsys):
    model = textclf_cli.train([*topic_rows(60), {"text": "easel and brush", "label": "art"}])
    show_summary(model.summary | {"model": "m", "bytes": 1})
    assert "Too few rows to learn well: art" in capsys.readouterr().out


def test_fields_are_shown_without_the_notation_of_json(capsys):
    show_fields({"a": [], "b": None, "c": ["x", 1], "d": True})
    assert capsys.readouterr().out.split() == ["a", "none", "b", "none", "c", "x,", "1", "d", "yes"]
