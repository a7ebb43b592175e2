"""The screen of `textclf label`. Signs say all that the colours do, and a record's text is only ever text."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from rich.console import Console
from rich.text import Text

from textclf_cli.data.label_marks import labelling_key
from textclf_cli.display.explanations import weight_style, with_weights
from textclf_cli.display.keyboard import Keyboard, taking_over
from textclf_cli.display.label_form import Choice, Form, Reply
from textclf_cli.display.passages import named, segments
from textclf_cli.display.reports import plain
from textclf_cli.explanation.reviewing import Passage
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import label_key
from textclf_cli.operations.label import Ask, Question

POLL_SECONDS = 0.05  # for reasons that arrive late, and for a window that changes its size
MOST_CHOICES = 9
OTHER_LINES = 9  # of the screen, besides the text and the choices
BAR_CELLS = 16
HOME, CLEAR_LINE, CLEAR_BELOW = "\x1b[H", "\x1b[2K", "\x1b[J"

Hints = list[tuple[str, str]]
GENERAL_HINTS = [("Tab", "skip"), ("←", "undo"), ("-", "none of these"), ("Ctrl-D", "stop")]


@contextmanager
def at_keyboard(terminal: TextIO) -> Iterator[Ask]:
    """Takes over the terminal, and gives the function that asks the person there."""
    with taking_over(terminal) as keyboard:
        yield _Screen(terminal, keyboard).ask


class _Screen:
    def __init__(self, terminal: TextIO, keyboard: Keyboard) -> None:
        self.terminal = terminal
        self.keyboard = keyboard
        self.console = Console(file=terminal, highlight=False)

    def ask(self, question: Question) -> Reply:
        form = Form(question)
        drawn = None
        while True:
            state = self._size(), _explained(question) is None
            if state != drawn:
                self._draw(form)
                drawn = state
            if key := self.keyboard.key(POLL_SECONDS):
                if (reply := form.press(key)) is not None:
                    return reply
                drawn = None

    def _size(self) -> tuple[int, int]:
        width, height = os.get_terminal_size(self.terminal.fileno())
        return max(width or 80, 20), height or 24

    def _draw(self, form: Form) -> None:
        """Writes the whole screen at once, over the last, so that nothing flickers."""
        width, height = self.console.size = self._size()
        with self.console.capture() as capture:
            lines = screen_lines(form, self.console)[:height]
            self.console.print(*lines, sep="\n", end="", no_wrap=True, overflow="ellipsis", width=width)
        rows = [CLEAR_LINE + row for row in capture.get().split("\n")]
        self.terminal.write(HOME + CLEAR_BELOW + "\r\n".join(rows))
        self.terminal.flush()


def screen_lines(form: Form, console: Console) -> list[Text]:
    """The lines of the screen. The text gets the room that the choices leave."""
    question = form.question
    width, height = console.size
    room = max(height - OTHER_LINES, 2)
    choice_rows = min(len(form.labels) + 1, MOST_CHOICES, max(room * 2 // 3, 1))
    text, pages = _text_page(form, console, room - choice_rows)
    return [
        _rule(Text(f"Record {question.number:,} of {question.total:,}", "bold"), plain(question.last, "dim"), width),
        *text,
        _rule(Text(pages, "dim"), Text(), width),
        _about(question, width),
        Text(),
        *_choice_lines(form, choice_rows, width),
        _prompt(form, choice_rows),
        Text(),
        *map(_hint_line, _hints(form)),
    ]


def _rule(left: Text, right: Text, width: int) -> Text:
    right.truncate(max(width - left.cell_len - 10, 1), overflow="ellipsis")
    start, end = (Text(" ") + part + Text(" ") if part else part for part in (left, right))
    middle = "─" * max(width - start.cell_len - end.cell_len - 4, 0)
    return Text.assemble(("──", "dim"), start, (middle, "dim"), end, ("──", "dim"))


def _explained(question: Question) -> Record | None:
    """The model's reasons, if they have come. A person can label without them, so their failure ends nothing."""
    reasons = question.reasons
    return reasons.result() if reasons and reasons.done() and not reasons.exception() else None


def _text_page(form: Form, console: Console, rows: int) -> tuple[list[Text], str]:
    """The lines of the text's present page, and a note on the others. No more of a long text is wrapped than that."""
    question = form.question
    passage = Passage(_explained(question) or {"explanation": []}, question.texts, None, False)
    most_lines = (form.page + 1) * rows + 1
    lines: list[Text] = []
    for field, text in question.texts:
        shown = Text.assemble(plain(f"{field}: " if len(question.texts) > 1 else "", "dim"))
        room = 2 * most_lines * console.width
        for part, weight in segments(passage, field, text):
            pieces = re.split(r"\s*\n\s*|\r", part[:room].replace("\t", " "))
            shown += Text("\n").join(plain(piece, weight_style(weight) if weight else "") for piece in pieces)
            room = max(room - len(part), 0)
        for paragraph in shown.split():
            if len(lines) < most_lines:
                lines += paragraph.wrap(console, console.width)
    form.page = min(form.page, max(len(lines) - 1, 0) // rows)
    start = form.page * rows
    notes = ["PgUp: earlier text"] * (start > 0) + ["PgDn: more text"] * (len(lines) > start + rows)
    page = lines[start : start + rows]
    return page + [Text()] * (min(rows, 3) - len(page)), ", ".join(notes)


def _about(question: Question, width: int) -> Text:
    """One line with the model's reasons, or else with where the record comes from."""
    explained = _explained(question)
    if explained and explained["explanation"]:
        title, items = plain(f"Why {named(explained['for'])}: ", "dim"), list(explained["explanation"])
        while len(items) > 1 and title.cell_len + with_weights(items).cell_len > width:
            items.pop()
        return Text.assemble(title, with_weights(items))
    if question.blind:
        return Text("This record is for testing, so the model's opinion is not shown.", "dim")
    if question.suggested is not None and labelling_key(question.suggested) != labelling_key(question.current):
        return plain(f"It has {named(question.current)}, and audit suggests {named(question.suggested)}.", "dim")
    if question.reasons and question.default is None:
        return Text("The model knows too little of this text to suggest a label.", "dim")
    return Text()


def _choice_lines(form: Form, rows: int, width: int) -> list[Text]:
    first = max((form.highlighted or 0) - rows + 1, 0)
    shown = form.choices[first : first + rows]
    longest = max((plain(label_key(choice.label)).cell_len for choice in shown), default=0)
    name_width = min(longest, max(width - BAR_CELLS - 28, width // 2))
    return [
        _choice_line(form, choice, name_width, place == form.highlighted) for place, choice in enumerate(shown, first)
    ]


def _choice_line(form: Form, choice: Choice, name_width: int, is_highlighted: bool) -> Text:
    question = form.question
    key = label_key(choice.label)
    line = Text.assemble(("> " if is_highlighted else "  ", "bold cyan"), (f"{choice.key:1} ", "cyan"))
    if form.ticked is not None:
        line.append("[x] " if key in form.ticked else "[ ] ")
    name = plain(key, "bold" if is_highlighted else "")
    name.truncate(name_width, overflow="ellipsis", pad=True)
    line += name
    if (probability := question.probabilities.get(key)) is not None:
        line.append(f" {min(probability, 0.99):4.0%} ")
        line.append(f"{'█' * round(probability * BAR_CELLS):{BAR_CELLS}}", "cyan")
    notes = {
        "add as a new label": choice.is_new,
        "now": key in (labelling_key(question.current) or ()),
        "suggested": key in (labelling_key(question.suggested) or ()),
    }
    return line + Text(" " + ", ".join(note for note, applies in notes.items() if applies), "yellow")


def _prompt(form: Form, choice_rows: int) -> Text:
    question = form.question
    more = len(form.choices) - choice_rows
    if form.query is not None:
        line = Text("Number: " if question.numeric else "Search: ", "bold") + plain(form.query) + Text("▏")
        return line + Text(f"  {len(form.choices):,} to choose from" if more > 0 else "", "dim")
    if question.numeric:
        return plain("Type a number." if question.default is None else f"Number: {question.default}", "bold")
    if form.ticked:
        return Text("Chosen: ", "bold") + plain(named([one for one in form.labels if label_key(one) in form.ticked]))
    if not form.choices:
        return Text("Type the first label.", "dim")
    return Text(f"    and {more:,} more" if more > 0 else "", "dim")


def _hints(form: Form) -> list[Hints]:
    if form.question.numeric:
        return [[("Enter", "accept"), ("type", "another number")], [hint for hint in GENERAL_HINTS if hint[0] != "-"]]
    if form.query is not None:
        return [[("Enter", "choose"), ("↑↓", "move"), ("Esc", "cancel")]]
    if form.ticked is not None:
        return [[("Enter", "save"), ("digit", "tick or untick"), ("type", "search or add")], GENERAL_HINTS]
    accept = [("Enter", "accept")] if form.highlighted is not None else []
    return [[*accept, ("digit", "choose"), ("type", "search or add"), ("+", "several labels")], GENERAL_HINTS]


def _hint_line(hints: Hints) -> Text:
    return Text("   ").join(Text.assemble((key, "bold"), (f" {meaning}", "dim")) for key, meaning in hints)
