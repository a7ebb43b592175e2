"""Writes records as fastText's lines."""

import re
from collections.abc import Sequence

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import quote
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import MISSING, as_string, as_text, find, no_such_field
from textclf_cli.io.formats.sniffing import LABEL_WORD
from textclf_cli.io.label_values import Labelling, label_key


class FastTextLines:
    """Makes each record one line for fastText: its `__label__` words, then its text."""

    def __init__(self, text_fields: Sequence[str], label_fields: str, notify: Notify) -> None:
        self.text_fields = text_fields
        self.label_fields = label_fields  # as a message names them
        self.notify = notify
        self.label_of_word: dict[str, str] = {}
        self.unlabelled = 0

    def line(self, record: Record, labelling: Labelling) -> bytes:
        values = [find(record, field) for field in self.text_fields]
        if values.count(MISSING) == len(values):
            raise no_such_field(record, self.text_fields, "--text")
        texts = [as_string(as_text(value)) for value in values]
        text = " ".join(" ".join(texts).replace("\0", " ").split())  # fastText splits at NUL too
        if word := re.search(LABEL_WORD, text):
            raise BadRecord(f"fastText would take {quote(word[0])} in the text for a label; take it out")
        if labelling is None:
            self.unlabelled += 1
            labelling = []
        labels = labelling if isinstance(labelling, list) else [labelling]
        words = [self._word(label_key(label)) for label in labels]
        return " ".join([*words, text]).rstrip().encode(errors="backslashreplace")  # for a lone surrogate

    def _word(self, label: str) -> str:
        word = "__label__" + re.sub(r"[\s\0]", "_", label)
        if (other := self.label_of_word.setdefault(word, label)) != label:
            raise BadRecord(f"the labels {quote(other)} and {quote(label)} would both be {word}; rename one")
        return word

    def finish(self) -> None:
        if self.unlabelled:
            self.notify(f"wrote {self.unlabelled:,} rows with no label in {self.label_fields}")
