"""Makes a model of a supervised fastText file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from textclf_cli.core.runtime import Notify
from textclf_cli.core.spill import Extent, SpillArray, SpillFile
from textclf_cli.data.labels import FASTTEXT_PREFIX
from textclf_cli.data.sources import LEAST_SOURCES
from textclf_cli.errors import ModelError, quote
from textclf_cli.io.blocks import STDIN, read_chunks, source_name
from textclf_cli.io.decoding import Record
from textclf_cli.io.label_values import Label, label_key
from textclf_cli.io.output import Sink
from textclf_cli.models.calibration import Calibration
from textclf_cli.models.fasttext.cursor import Cursor
from textclf_cli.models.fasttext.folding import make_scorer
from textclf_cli.models.fasttext.losses import MULTI_LABEL_LOSSES
from textclf_cli.models.fasttext.reader import END_OF_TEXT, MOST_OCCURRENCES, Dictionary, read_fasttext_file
from textclf_cli.models.fasttext.signature import MAGIC
from textclf_cli.models.file import Header
from textclf_cli.models.model import Model
from textclf_cli.models.registry import IMPORTED
from textclf_cli.text.tokenizer import TokenizerSettings, make_tokenizer
from textclf_cli.training.words import LONG_NUMBER, MOST_BYTES

ROW_BYTES_IN_MEMORY = 1 << 24  # more go to a temporary file
TOKENIZER = TokenizerSettings("whitespace", keep_case=True)
# A label applies from 0.5 up. fastText's sigmoid steps from 0.492 to exactly 0.5, and a threshold on that step
# would be moved past it by the rounding in `calibrate`. So it lies between the two.
THRESHOLD = 0.496


@dataclass(frozen=True)
class Imported:
    """A new model, and the array that has its rows. With many labels they are as large as fastText's file."""

    model: Model
    rows: SpillArray

    def write(self, sink: Sink) -> int:
        """Writes the model's file without bringing all its rows into memory, and returns its size."""
        return self.model.write(sink, lambda: self.rows.release(at_once=True))


def import_fasttext(path: str, text: Sequence[str], label: str, notify: Notify) -> Imported:
    """Reads a supervised `.bin` or `.ftz`. `text` and `label` are the fields that the model reads by default."""
    rows = SpillArray(np.float32, ROW_BYTES_IN_MEMORY)
    tokenizer = make_tokenizer(TOKENIZER)
    try:
        with _open(path) as cursor:
            source = read_fasttext_file(cursor)
            multi_label = source.loss in MULTI_LABEL_LOSSES
            if len(source.dictionary.labels) == 1 and not multi_label:
                raise ModelError("it has one label, which it gives to every text; train it with two or more")
            scorer = make_scorer(source, tokenizer, rows)
    except ModelError as error:
        raise ModelError(f"{source_name(path)}: cannot import this file: {error}") from None

    labels = _label_names(source.dictionary.labels, notify)
    case_matters = len({label_key(name).casefold() for name in labels}) < len(labels)
    header = Header(
        arch=IMPORTED,
        labels=labels,
        multi_label=multi_label,
        text_fields=list(text) or ["text"],
        label_field=label,
        label_case="keep" if case_matters else "auto",
        tokenizer=TOKENIZER,
        settings=scorer.settings(),
        calibration=_plain_calibration(len(labels), multi_label),
        training={"seed": 0, "class_weight": "none", "options": {}},
        profile=_profile(source.dictionary),
    )
    summary: Record = {"arch": IMPORTED, "labels": labels, "multi_label": multi_label}
    summary |= {"words": len(source.dictionary.words)} | header.settings
    return Imported(Model(header, tokenizer, scorer, _readable_words(source.dictionary), summary=summary), rows)


@contextmanager
def _open(path: str) -> Iterator[Cursor]:
    """Opens the file to be read in any order.

    The output matrix is needed first but comes last, so a pipe or a compressed file is copied to disk.
    """
    if path != STDIN and os.path.isfile(path):
        with open(path, "rb") as file:
            if file.read(len(MAGIC)) == MAGIC:
                yield Cursor(lambda part: os.pread(file.fileno(), part.size, part.offset), file.seek(0, os.SEEK_END))
                return
    with closing(SpillFile()) as copy:
        for chunk in read_chunks(path):
            copy.append(chunk)
            if not MAGIC.startswith(copy.read(Extent(0, len(MAGIC)))):  # it will be refused, and may be endless
                break
        yield Cursor(copy.read, copy.size)


def _label_names(spellings: list[bytes], notify: Notify) -> list[Label]:
    """The labels without their prefix.

    fastText compares bytes, so two of its labels can be one to us. The later then gets a number.
    """
    names: dict[str, Label] = {}
    for number, spelling in enumerate(spellings, 1):
        written = spelling.decode(errors="backslashreplace")
        usual = written.removeprefix(FASTTEXT_PREFIX).strip() or FASTTEXT_PREFIX
        name = usual
        while label_key(name) in names:
            name = f"{name}#{number}"
        if name != usual:
            notify(f"two labels read as {quote(usual)}, so the rarer one is named {quote(name)}")
        names[label_key(name)] = name
    return list(names.values())


def _plain_calibration(labels: int, multi_label: bool) -> Calibration:
    """A calibration that leaves fastText's probabilities as they are."""
    return Calibration([1.0] * labels, [0.0] * labels, [THRESHOLD] * labels if multi_label else None)


def _profile(dictionary: Dictionary) -> Record:
    """The numbers of training rows, in all and by label. fastText counted each label, and an end for each line."""
    lines = int(dictionary.word_counts[dictionary.words.index(END_OF_TEXT)]) if END_OF_TEXT in dictionary.words else 0
    label_rows = dictionary.label_counts.tolist()
    return {"rows": max(1, min(lines, MOST_OCCURRENCES), *label_rows), "label_rows": label_rows}


def _readable_words(dictionary: Dictionary) -> bytes:
    """The words that the model may show, commonest first, one a line. It knows all others only as hashes."""
    counts = dictionary.word_counts
    common = np.flatnonzero(counts >= LEAST_SOURCES)
    listed = bytearray()
    for index in common[np.argsort(-counts[common], kind="stable")].tolist():
        word = dictionary.words[index]
        if len(listed) + len(word) >= MOST_BYTES:
            break
        if word != END_OF_TEXT and _is_readable(word):
            listed += word + b"\n"
    return bytes(listed)


def _is_readable(word: bytes) -> bool:
    try:
        spelling = word.decode()
    except UnicodeDecodeError:
        return False
    return word.split() == [word] and not LONG_NUMBER.search(spelling)
