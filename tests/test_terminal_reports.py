"""What `train` and `calibrate` show to a person."""

from helpers import topic_rows

import textclf_cli
from textclf_cli.display.reports import show_calibration, show_fields, show_summary


def test_train_names_its_thin_labels(capsys):
    model = textclf_cli.train([*topic_rows(60), {"text": "easel and brush", "label": "art"}])
    show_summary(model.summary | {"model": "m", "bytes": 1})
    assert "Too few rows to learn well: art" in capsys.readouterr().out


def test_fields_are_shown_without_the_notation_of_json(capsys):
    show_fields({"a": [], "b": None, "c": ["x", 1], "d": True})
    assert capsys.readouterr().out.split() == ["a", "none", "b", "none", "c", "x,", "1", "d", "yes"]


def test_a_number_for_each_label_is_shown_as_a_range(capsys):
    show_fields({"same": [1 / 3] * 40, "varied": [0.5, -1.0, 2.0], "outer": {"inner": {"a": None}}})
    shown = " ".join(capsys.readouterr().out.split())
    assert shown == "same 0.333333 for all varied -1.0 to 2.0 outer.inner a none"


def test_calibrate_shows_only_the_figures_that_apply(model, capsys):
    summary = textclf_cli.calibrate(model, topic_rows(200, 1), precision=0.9).summary | {"model": "m"}
    show_calibration(summary | {"coverage": 0.5, "labels_never_given": ["[art]"], "with_fallback": {"passed_on": 0.25}})
    shown = " ".join(capsys.readouterr().out.split())
    assert "precision 0.9" in shown and "in scope 50.0% decided by the fallback 25.0%" in shown and ": [art]" in shown
    assert "out of scope" not in shown and "Too few" not in shown
