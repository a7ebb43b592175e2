"""`label`: what each key does, what reaches the file, and the terminal itself."""

import io
import signal
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers import jsonl, parse, tagged_rows, textclf, topic_rows, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from pseudo_terminal import CTRL_C, CTRL_D, ENTER, LEFT, Terminal
from rich.console import Console

import textclf_cli
from textclf_cli.core.runtime import Runtime
from textclf_cli.display.label_form import Form
from textclf_cli.display.label_screen import screen_lines
from textclf_cli.errors import DataError, UsageError
from textclf_cli.io.journal import open_journal
from textclf_cli.io.reading import open_inputs
from textclf_cli.io.rejects import Rejects
from textclf_cli.operations.label import Action, LabellingOptions, label

TEXTS = [{"text": "soup and bread"}, {"text": "the goal and the referee"}, {"text": "hotel by the airport"}]


@pytest.fixture(scope="module")
def model():
    return textclf_cli.train(topic_rows(150), jobs=1)


def run(model, records, keys, screens=None, size=(80, 24), **options):
    """Presses the keys, which are set apart by spaces, and then stops. Returns the records of the output."""
    waiting = iter(keys.split())

    def ask(question):
        form = Form(question)
        while True:
            if screens is not None:
                console = Console(file=io.StringIO(), width=size[0], height=size[1])
                screens.append("\n".join(line.plain for line in screen_lines(form, console)))
            key = next(waiting, None)
            reply = Action.QUIT if key is None else form.press(key.replace("<space>", " "))
            if reply is not None:
                return reply

    Path("in.jsonl").write_bytes(records if isinstance(records, bytes) else jsonl(records))
    label(model, open_inputs(["in.jsonl"]), "gold", nullcontext(ask), LabellingOptions(**options), Rejects(), Runtime())
    return parse(Path("gold").read_bytes())


@pytest.mark.parametrize(
    ("keys", "labels"),
    [
        ("<enter> <enter> <enter>", ["food", "sport", "travel"]),
        ("1 7 1", ["food", "sport"]),
        ("R a V <enter>", ["travel"]),
        ("s p o <down> <enter> s p o <enter>", ["spo", "spo"]),
        ("q 3 <enter> / 2 f a <enter> x <backspace> <enter>", ["q3", "2fa", "travel"]),
        ("x y <escape> <enter> <tab> -", ["food", "none"]),
        ("<enter> <tab> <left> <left> <left> t <enter>", ["travel"]),
        ("+ 1 t r <enter> <enter> <space> <enter>", [["food", "travel"], "sport"]),
    ],
)
def test_keys(model, keys, labels):
    assert [record["label"] for record in run(model, TEXTS, keys)] == labels


def test_several_labels_start_from_the_models():
    tagger = textclf_cli.train(tagged_rows(300), jobs=1)
    records = [{"text": "soup bread goal coach"}, {"text": "soup bread"}, {"text": "hotel visa"}]
    answers = [record["label"] for record in run(tagger, records, "<enter> 1 s p <enter> <enter> -")]
    assert [sorted(answer) for answer in answers] == [["food", "sport"], ["sport"], []]


def test_a_label_of_zero_starts_ticked_like_any_other():
    tagger = textclf_cli.train([{"text": "soup", "label": [0]}, {"text": "goal", "label": [1]}], jobs=1)
    assert run(tagger, [{"text": "soup", "label": 0}], "<enter>")[0]["label"] == [0]


def test_without_a_model_labels_come_from_names_and_earlier_answers():
    names = [f"team {number}" for number in range(300)]
    assert run(None, TEXTS, "<enter> 2 / 2 9 9 <enter>", label_names=names)[1]["label"] == "team 299"
    assert [record["label"] for record in run(None, TEXTS, "2")] == ["team 1", "team 299", "team 299"]


def test_labels_that_are_digits_are_their_own_keys():
    assert [record["label"] for record in run(None, TEXTS, "0 5", label_names=["5", "0"])] == ["0", "5"]


def test_records_stay_as_they_were_written(model):
    lines = b'{"n": 1.10, "text": "soup \\u00e9",  "Label": null}\n{"text":"goal","label":"food","big":1e999}\n'
    run(model, lines, "<enter> s <enter>")
    assert Path("gold").read_bytes() == (
        b'{"n": 1.10, "text": "soup \\u00e9",  "Label": "food"}\n'
        b'{"text":"goal","label":"sport","big":1e999,"audited_label":"food"}\n'
    )


def test_a_rerun_asks_only_for_the_rest_even_among_equal_texts(model):
    records = [{"id": 1, "text": "soup"}, {"id": 2, "text": "soup"}, {"text": "goal"}, {"text": "goal"}]
    run(model, records, "<tab> <enter> <enter>")
    marked = [record | {"picked_as": "uncertain"} for record in records]
    assert [record.get("id") for record in run(model, marked, "<enter> " * 4)] == [2, None, 1, None]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["1", "2", "<tab>", "<left>"]), max_size=12))
def test_the_file_always_holds_just_the_answers_that_stand(keys):
    Path("gold").unlink(missing_ok=True)
    passed = []
    for key in keys:
        passed = passed[:-1] if key == "<left>" else [*passed, key]
    records = [{"text": f"text {number}"} for number in range(13)]
    expected = [records[at] | {"label": "ab"[int(key) - 1]} for at, key in enumerate(passed) if key != "<tab>"]
    assert run(None, records, " ".join(keys), label_names=["a", "b"]) == expected


def test_a_record_that_the_output_holds_without_a_label_is_still_asked(model):
    write_jsonl("gold", [{"text": "soup"}])
    assert run(model, [{"text": "soup"}], "<enter>") == [{"text": "soup"}, {"text": "soup", "label": "food"}]


def test_a_test_sample_is_labelled_blind(model):
    screens = []
    assert run(model, [TEXTS[1] | {"picked_as": "random"}], "<enter> 1", screens)[0]["label"] == "food"
    assert "%" not in screens[0] and "for testing" in screens[0]


def test_corrections_from_audit_win_without_ids():
    rows = [*topic_rows(90), {"text": "soup cheese oven pepper", "label": "sport"}]
    corrections = run(None, textclf_cli.audit(rows, jobs=1)[0], "<enter>")
    summary = textclf_cli.train(corrections + rows, jobs=1).summary
    assert (corrections[0]["label"], summary["rows"], summary["superseded"]) == ("food", 91, 1)


@pytest.mark.parametrize("size", [(80, 24), (40, 12)])
def test_a_long_text_is_shown_in_pages_that_fit(model, size):
    screens = []
    run(model, [{"text": "first " + "长 word\n\n" * 50_000}], "<page-down>", screens, size)
    assert "first" in screens[0] and "first" not in screens[1] and "PgDn" in screens[1]
    assert all(len(screen.split("\n")) <= size[1] for screen in screens)


def test_the_output_is_mended_or_left_alone():
    Path("gold").write_bytes(b'{"text":"soup and bread","label":"a"}\n{"text":"the go')
    assert [record["label"] for record in run(None, TEXTS, "1")] == ["a", "a"]
    with open_journal("gold", print), pytest.raises(UsageError, match="another run"):
        run(None, TEXTS, "1")
    Path("gold").write_bytes(b"my notes")
    with pytest.raises(DataError, match="gold:1"):
        run(None, TEXTS, "1")
    assert Path("gold").read_bytes() == b"my notes"


def test_at_a_terminal_an_answer_survives_kill_and_a_rerun_resumes(model):
    model.save("m")
    records = jsonl([*TEXTS, {"text": "soup \x1b]0;title\x07 [bold]x[/bold]"}])
    with Terminal("label", "-m", "m", "-o", "gold", stdin=records) as terminal:
        terminal.wait_for("Why food")
        terminal.press(f"{ENTER}2{LEFT}\x1b[200~spo\r\x1b[201~")
        terminal.wait_for("spo▏")
        terminal.press(ENTER)
        terminal.wait_for("Record 3 of 4")
        terminal.process.kill()
    assert [record["label"] for record in parse(Path("gold").read_bytes())] == ["food", "sport"]
    with Terminal("label", "-o", "gold", stdin=records) as terminal:
        terminal.wait_for("Record 3 of 4")
        terminal.press(f"café{ENTER}")
        terminal.wait_for("soup \\x1b]0;title\\x07 [bold]x[/bold]")
        terminal.press(CTRL_D)
        assert terminal.status() == 0 and terminal.is_restored
        assert b"\x1b]0" not in terminal.shown and "run this again for the other 1" in terminal.screen
    assert parse(Path("gold").read_bytes())[2] == TEXTS[2] | {"label": "café"}


def test_the_python_function_asks_at_the_terminal_and_resumes():
    Path("gold").write_bytes(jsonl([{"text": "soup", "label": "food"}]))
    script = "import textclf_cli; print(textclf_cli.label(['soup', 'goal', 'ferry'], 'gold'))"
    with Terminal("-c", script, program=[sys.executable]) as terminal:
        terminal.wait_for("Record 2 of 3")
        terminal.press(f"sport{ENTER}{CTRL_D}")
        assert terminal.status() == 0 and terminal.is_restored
        assert "{'labelled': 1, 'skipped': 0, 'left': 1, 'labelled_before': 1}" in terminal.screen
    assert parse(Path("gold").read_bytes())[1:] == [{"text": "goal", "label": "sport"}]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_restores_the_terminal(number):
    with Terminal("label", "-o", "gold", write_jsonl("in", TEXTS)) as terminal:
        terminal.wait_for("Record 1 of 3")
        if number == signal.SIGINT:
            terminal.press(CTRL_C)
        else:
            terminal.process.send_signal(number)
        assert terminal.status() == 128 + number and terminal.is_restored


def test_it_needs_a_terminal_and_a_plain_file():
    assert "terminal" in textclf("label", "-o", "gold", stdin=TEXTS, status=2, start_new_session=True).stderr
    assert "plain JSONL" in textclf("label", "-o", "gold.csv", stdin=TEXTS, status=2).stderr
    assert not list(Path().glob("gold*"))


def test_a_numeric_model_takes_numbers():
    rows = [row | {"label": 10 * len(row["label"]) + at % 3 / 2} for at, row in enumerate(topic_rows(150))]
    first, second = run(
        textclf_cli.train(rows, numeric=True, jobs=1), TEXTS, "<enter> x <enter> <escape> - 1 . 5 <enter>"
    )
    assert first["label"] == pytest.approx(40, abs=3) and second["label"] == -1.5


def test_yes_or_no_columns_are_all_written():
    (record,) = run(None, TEXTS, "2 n e w <enter> <escape> <enter>", label=["urgent", "angry"])
    assert record == TEXTS[0] | {"urgent": 0, "angry": 1}
