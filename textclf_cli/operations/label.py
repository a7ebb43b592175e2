"""Asks a person for the label of each record, and adds each answer to a file at once."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from textclf_cli.core.runtime import Runtime
from textclf_cli.data.answer_lines import Identity, answered, identity
from textclf_cli.data.inputs import read_texts
from textclf_cli.data.label_marks import AUDITED_LABEL, PICKED_AS, RANDOM, finding_in
from textclf_cli.data.label_options import LabelOptions
from textclf_cli.data.text_store import TextStore
from textclf_cli.errors import quote
from textclf_cli.explanation.advice import NO_GUESS, Adviser, Guess
from textclf_cli.io.batch import Batch, FastSchema, ObjectBatch
from textclf_cli.io.decoding import Record, decode_record
from textclf_cli.io.fields import Text, as_string, as_text, find
from textclf_cli.io.journal import Journal, open_journal
from textclf_cli.io.label_values import Label, Labelling, as_label_list, label_key
from textclf_cli.io.reading import RecordSource, scan
from textclf_cli.io.rejects import Rejects
from textclf_cli.models.model import Model
from textclf_cli.models.remembered_labels import label_reader
from textclf_cli.operations.checks import as_list

USUAL_NONE_LABEL = "none"


@dataclass(frozen=True, kw_only=True)
class LabellingOptions(LabelOptions):
    """The options of `textclf label`. None asks for the model's own."""

    text: Sequence[str] | None = None
    none_label: Label | None = None


class Action(Enum):
    """What a person may do instead of naming labels."""

    SKIP = "skip"
    UNDO = "undo"
    NONE = "none of these"
    QUIT = "quit"


class Question(NamedTuple):
    """All that a person is shown of one record."""

    number: int  # from 1, counting those that an earlier run answered
    total: int
    texts: list[tuple[str, str]]  # each field's name and text
    labels: list[Label]  # all that are known, in the order to offer them
    probabilities: dict[str, float]  # by label key
    default: Labelling  # what accepting gives
    current: Labelling  # the record's own
    suggested: Labelling  # by `audit`
    reasons: Future[Record] | None  # the fields of `explain`
    blind: bool  # the record is of a test sample, so the model's guess is withheld
    several: bool  # whether the answer is a list
    numeric: bool
    may_add: bool  # whether a label may be new
    last: str  # what the person did last


Ask = Callable[[Question], Label | list[Label] | Action]


def label(
    model: Model | None,
    source: RecordSource,
    path: str,
    person: AbstractContextManager[Ask],
    options: LabellingOptions,
    rejects: Rejects,
    runtime: Runtime,
) -> Record:
    """Asks about each record that the JSONL file at `path` lacks, and returns the counts.

    `person` is entered only once there is a question, and gives the function that answers one.
    """
    with ExitStack() as stack:
        session = _Session(model, options, stack.enter_context(open_journal(path, runtime.notify)))
        session.read(source, rejects, runtime)
        try:
            if session.lines:
                if model:
                    adviser = Adviser(model, session.text_fields, session.record_at, len(session.lines))
                    session.adviser = stack.enter_context(closing(adviser))
                    adviser.reasons(0).result()  # loading what they need would hold up the first keys
                with person as ask:
                    session.run(ask)
        finally:  # Ctrl-C is a usual way to stop
            session.report(path, runtime)
    return session.counts()


class _Session:
    """The records that wait for an answer, and what the person has done so far."""

    def __init__(self, model: Model | None, options: LabellingOptions, journal: Journal) -> None:
        header = model.header if model else None
        self.model = model
        self.journal = journal
        self.adviser: Adviser | None = None
        self.text_fields = as_list(options.text) or (header.text_fields if header else ["text"])
        self.reader = label_reader(header, options, self.text_fields, options.none_label)
        self.label_fields = self.reader.fields
        self.has_columns = len(self.label_fields) > 1
        self.multi_label = self.has_columns or bool(header and header.multi_label)
        self.numeric = bool(header and header.numeric)
        self.none_label = header.none_label if header and options.none_label is None else options.none_label
        self.known: dict[str, Label] = {}  # by key, in the order met, so that a digit keeps its meaning
        self._learn(model.labels if model else None)
        self._learn(list(self.reader.names))
        self._learn(list(self.label_fields) if self.has_columns else None)
        self.lines: Sequence[Any] = []
        self.current: list[Labelling] = []  # the label that each of those records has now
        self.done_before = 0
        self.answers: list[Labelling] = []  # for each record that was passed; None if it was skipped
        self.last = ""

    def _learn(self, labelling: Labelling) -> None:
        """Adds labels to those that are offered. A numeric model offers none."""
        if self.numeric:
            return
        for one in as_label_list(labelling):
            self.known.setdefault(label_key(one), one)

    def read(self, source: RecordSource, rejects: Rejects, runtime: Runtime) -> None:
        """Reads every record before the first question, so that a bad one cannot end the session half-way."""
        earlier = ObjectBatch(list(map(decode_record, self.journal.earlier)), 1)
        earlier_texts = set(map(as_string, read_texts(earlier, self.text_fields)))
        done: Counter[Identity] = Counter()
        for line, labelling in zip(self.journal.earlier, self.reader.read(earlier), strict=True):
            if labelling is not None:  # a record that is in the file without a label has yet to be answered
                done[identity(line, self.label_fields)] += 1
                self._learn(labelling)
        store = TextStore(runtime.memory // 8)
        for batch, (texts, labels) in scan(source.batches(FastSchema(self.text_fields)), self._read_batch, rejects):
            waiting = []
            for row in batch.good_rows():
                line = batch.line(row)
                if as_string(texts[row]) in earlier_texts and self._take_one(done, line, labels[row]):
                    self.done_before += 1
                else:
                    waiting.append(line.decode())
                    self.current.append(labels[row])
            store.extend(waiting)
        self.lines = store.finish()
        self.current = self.reader.settle(self.current, runtime.notify)
        for labelling in self.current:
            self._learn(labelling)

    def _take_one(self, done: Counter[Identity], line: bytes, current: Labelling) -> bool:
        """Whether an earlier run answered this record. Each answer counts for one record, since some come twice."""
        key = identity(answered(line, self.label_fields, None, current), self.label_fields)
        done[key] -= 1
        return done[key] >= 0

    def _read_batch(self, batch: Batch) -> tuple[Sequence[Text], list[Labelling]]:
        """The texts, and the labels that the records have now. An empty list is none, unless `audit` doubted it."""
        texts = self.model.read(batch, self.text_fields).texts if self.model else read_texts(batch, self.text_fields)
        labels = [None if labelling == [] else labelling for labelling in self.reader.read(batch)]
        if not batch.may_have(AUDITED_LABEL):
            return texts, labels
        for row, finding in enumerate(map(finding_in, batch.records)):
            if finding and finding.suggested is not None:
                labels[row] = finding.audited
                self._learn(finding.suggested)
        return texts, labels

    def record_at(self, row: int) -> Record:
        return decode_record(self.lines[row].encode())

    def run(self, ask: Ask) -> None:
        while len(self.answers) < len(self.lines):
            question = self._question(len(self.answers))
            reply = ask(question)
            if reply is Action.QUIT:
                return
            if reply is Action.UNDO:
                self._undo()
            elif reply is Action.SKIP:
                self.answers.append(None)
                self.last = "skipped"
            elif isinstance(reply, Action):
                self._save(self._none_answer(question.several))
            else:
                self._save(as_label_list(reply) if question.several else reply)

    def _question(self, row: int) -> Question:
        record = self.record_at(row)
        finding = finding_in(record)
        current = self.current[row]
        suggested = finding.suggested if finding else None
        guess = self.adviser.guess(row) if self.adviser else NO_GUESS
        reasons = self.adviser.reasons(row) if self.adviser else None
        # A person who sees the model's answer tends to agree, and the test would then flatter the model.
        blind = record.get(PICKED_AS) == RANDOM
        if blind:
            guess, reasons = NO_GUESS, None
        default = next((one for one in (suggested, current, guess.answer) if one is not None), None)
        return Question(
            number=self.done_before + row + 1,
            total=self.done_before + len(self.lines),
            texts=[(field, as_string(as_text(find(record, field)))) for field in self.text_fields],
            labels=self._offered(default, current, guess),
            probabilities={label_key(one): probability for one, probability in guess.probabilities},
            default=default,
            current=current,
            suggested=suggested,
            reasons=reasons,
            blind=blind,
            several=self.multi_label or isinstance(default, list),
            numeric=self.numeric,
            may_add=not self.has_columns,
            last=self.last,
        )

    def _offered(self, default: Labelling, current: Labelling, guess: Guess) -> list[Label]:
        """The default comes first, then the record's own label, the likeliest, and the rest."""
        if self.numeric:
            return []
        given = [one for answer in self.answers for one in as_label_list(answer)]  # so that undo forgets a mistyped one
        spellings = {label_key(one): one for one in given} | self.known
        order = [*as_label_list(default), *as_label_list(current), *(one for one, _ in guess.probabilities)]
        order += [*self.known.values(), *given]
        return [spellings.get(key, key) for key in dict.fromkeys(map(label_key, order))]

    def _none_answer(self, several: bool) -> Label | list[Label]:
        if several:
            return [] if self.none_label is None or self.has_columns else [self.none_label]
        return USUAL_NONE_LABEL if self.none_label is None else self.none_label

    def _save(self, answer: Label | list[Label]) -> None:
        row = len(self.answers)
        self.journal.append(answered(self.lines[row].encode(), self.label_fields, answer, self.current[row]))
        self.answers.append(answer)
        self.last = "saved " + (", ".join(map(label_key, as_label_list(answer))) or "no label")

    def _undo(self) -> None:
        self.last = "undone" if self.answers else "nothing to undo"
        if self.answers and self.answers.pop() is not None:
            self.journal.take_back()

    def counts(self) -> Record:
        skipped = self.answers.count(None)
        return {
            "labelled": len(self.answers) - skipped,
            "skipped": skipped,
            "left": len(self.lines) - len(self.answers),
            "labelled_before": self.done_before,
        }

    def report(self, path: str, runtime: Runtime) -> None:
        counts = self.counts()
        message = f"added {counts['labelled']:,} records to {path}"
        if self.done_before:
            message += f", which had {self.done_before:,} of these already"
        if waiting := counts["skipped"] + counts["left"]:
            message += f"; run this again for the other {waiting:,}"
        runtime.notify(message)
        if self.none_label is None and USUAL_NONE_LABEL in self.answers and USUAL_NONE_LABEL not in self.known:
            runtime.notify(f"some have the label {quote(USUAL_NONE_LABEL)}; train with --none-label {USUAL_NONE_LABEL}")
