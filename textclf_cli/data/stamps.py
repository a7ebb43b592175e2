"""The fields that `tokenize` writes. Its stamp is a full recipe, so later stages can check or remake them."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.inputs import join_columns, read_parts, read_texts
from textclf_cli.data.tokenizer_choice import TokenizerChoice
from textclf_cli.errors import ModelError, quote
from textclf_cli.io.batch import Batch, ObjectBatch
from textclf_cli.io.decoding import BadRecord, Record
from textclf_cli.io.fields import Text
from textclf_cli.text.tokenizer import UNKNOWN, Tokenizer, TokenizerSettings, make_tokenizer
from textclf_cli.text.vocabulary import read_vocabulary

STAMP = "tokenizer"
LONGEST_NGRAM = 10


class Stamp(msgspec.Struct, frozen=True, omit_defaults=True):
    """A record's `tokenizer` field: the tokenizer, the text fields that it read, and the extra fields asked for."""

    name: str
    keep_case: bool
    version: int
    text: tuple[str, ...]
    sha256: str | None = None
    file: str | None = None  # of a sentencepiece model
    ngrams: int = 0
    offsets: bool = False
    counts: bool = False
    ids: bool = False
    vocab: str | None = None

    @property
    def settings(self) -> TokenizerSettings:
        return TokenizerSettings(self.name, self.keep_case, self.version, self.sha256)


class Recipe:
    """Makes the fields that a stamp describes."""

    def __init__(self, stamp: Stamp, tokenizer: Tokenizer) -> None:
        self.stamp = stamp
        self.tokenizer = tokenizer
        self.written = json.loads(json.dumps(msgspec.to_builtins(stamp)))
        self._ids: dict[str, int] | None = None

    def ids(self) -> dict[str, int]:
        """Each token's number in the vocabulary. Of repeated tokens the first counts."""
        if self._ids is None:
            tokens = read_vocabulary(self.stamp.vocab) if self.stamp.vocab else self.tokenizer.vocabulary() or []
            self._ids = {token: id for id, token in reversed(list(enumerate(tokens)))}
        return self._ids

    def fields(self, batch: Batch) -> list[Record]:
        """For each row, the fields that `tokenize` adds."""
        columns = read_parts(batch, self.stamp.text)
        texts = join_columns(columns)
        tokenized = self.tokenizer.tokens(texts)
        results: list[Record] = [{"tokens": tokens, STAMP: self.written} for tokens in tokenized]
        extras: dict[str, Any] = {}
        if self.stamp.ngrams:
            extras["ngrams"] = map(self._ngrams, tokenized)
        if self.stamp.offsets:
            extras["offsets"] = map(self._offsets, self.tokenizer.spans(texts), zip(*columns, strict=True))
        if self.stamp.counts:
            extras["token_counts"] = (dict(Counter(tokens)) for tokens in tokenized)
        if self.stamp.ids:
            ids = self.ids()
            unknown = ids.get(UNKNOWN, ids.get("[UNK]", -1))
            extras["token_ids"] = ([ids.get(token, unknown) for token in tokens] for tokens in tokenized)
        for name, values in extras.items():
            for result, value in zip(results, values, strict=True):
                result[name] = value
        return results

    def _ngrams(self, tokens: list[str]) -> list[str]:
        glue = " " if self.stamp.name == "word" else ""  # the other tokenizers keep the space
        sizes = range(2, self.stamp.ngrams + 1)
        return [glue.join(tokens[at : at + size]) for size in sizes for at in range(len(tokens) - size + 1)]

    def _offsets(self, spans: NDArray[np.int64], parts: Sequence[Text]) -> list[list[Any]] | None:
        if not all(isinstance(part, str) for part in parts):
            return None
        if len(parts) == 1:
            return list(spans.tolist())
        owners, local = locate(spans, [len(part) for part in parts])
        return [[*span, self.stamp.text[owner]] for span, owner in zip(local.tolist(), owners.tolist(), strict=True)]


def locate(spans: NDArray[np.int64], lengths: list[int]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Spans in some texts joined as lines: which text each ends in, and the span within that text."""
    starts = np.array([0, *accumulate(length + 1 for length in lengths[:-1])])
    owners = np.searchsorted(starts, spans[:, 1], side="right") - 1
    return owners, np.maximum(spans - starts[owners, None], 0)


def stamp_of(record: Record) -> Any:
    """A record's stamp as it was written, or None. Another tool's `tokenizer` field is just data."""
    written = record.get(STAMP)
    return written if isinstance(written, dict) and {"name", "version", "text"} <= written.keys() else None


class Stamps:
    """Follows the stamps of a stream. A tokenizer given at the start is used in place of its file."""

    def __init__(self, *at_hand: Tokenizer, only_checking: bool = False) -> None:
        self.only_checking = only_checking  # then tokens that cannot be made again are passed over
        self.tokenizers = {tokenizer.settings: tokenizer for tokenizer in at_hand}
        self.learned = {tokenizer.settings.sha256: tokenizer.learned for tokenizer in at_hand if tokenizer.learned}
        self.recipes: list[tuple[Any, Recipe]] = []

    def recipe(self, written: Any) -> Recipe:
        """The recipe for a stamp as a record has it. The latest few are cached."""
        for other, recipe in self.recipes:
            if other == written:
                return recipe
        try:
            stamp = msgspec.convert(written, Stamp)
        except msgspec.ValidationError as error:
            raise BadRecord(f"the tokenizer stamp is damaged ({error}); tokenize the record again") from None
        if not (stamp.settings.is_supported() and stamp.text and stamp.ngrams <= LONGEST_NGRAM):
            raise BadRecord("the tokenizer stamp is not of this textclf; tokenize the record again")
        if stamp.settings not in self.tokenizers:
            learned = self.learned.get(stamp.sha256)  # a file at hand serves the stamps of every version
            self.tokenizers[stamp.settings] = make_tokenizer(stamp.settings, learned) if learned else _open(stamp)
        recipe = Recipe(stamp, self.tokenizers[stamp.settings])
        self.recipes = [(written, recipe), *self.recipes[:15]]
        return recipe

    def check(self, batch: Batch, text_fields: Sequence[str]) -> dict[int, Recipe]:
        """The recipe of each stamped row. Unless `tokens` is the text, a row whose tokens are stale is bad."""
        rows_of: dict[Recipe, list[int]] = defaultdict(list)
        for row in batch.rows_with([STAMP]):
            if written := stamp_of(batch.records[row]):
                try:
                    rows_of[self.recipe(written)].append(row)
                except BadRecord as fault:
                    if not self.only_checking:
                        batch.faults.setdefault(row, fault)
        if "tokens" not in text_fields:
            for recipe, rows in rows_of.items():
                _mark_stale(batch, rows, recipe)
        return {row: recipe for recipe, rows in rows_of.items() for row in rows}


def _mark_stale(batch: Batch, rows: list[int], recipe: Recipe) -> None:
    """Marks as bad those of the rows whose tokens are not what the recipe makes of their text."""
    records = [batch.records[row] for row in rows]
    fresh = recipe.tokenizer.tokens(read_texts(ObjectBatch(records, 1), recipe.stamp.text))
    for row, record, tokens in zip(rows, records, fresh, strict=True):
        if record.get("tokens", tokens) != tokens:
            advice = "pass --text tokens to use them as they are, or tokenize again"
            batch.faults.setdefault(row, BadRecord(f"the stamped tokens no longer match the text; {advice}"))


def _open(stamp: Stamp) -> Tokenizer:
    """Makes a stamp's tokenizer. A sentencepiece file must still be where it was, and unchanged."""
    if stamp.name != "sentencepiece":
        return make_tokenizer(stamp.settings)
    try:
        tokenizer = TokenizerChoice(stamp.file).ready() if stamp.file and os.path.isfile(stamp.file) else None
    except (OSError, ModelError):
        tokenizer = None
    if tokenizer is None or tokenizer.settings.sha256 != stamp.sha256:
        raise BadRecord(
            f"the sentencepiece model that made the tokens is no longer at {quote(stamp.file, 200)}; "
            "put it back, give train its new place with --tokenizer FILE, or tokenize again"
        )
    return make_tokenizer(stamp.settings, tokenizer.learned)
