"""One text a record, made of its text fields, and the hash by which duplicates and copies are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.data.text_store import ROWS_AT_ONCE, take
from textclf_cli.errors import quote
from textclf_cli.io.batch import Batch
from textclf_cli.io.decoding import BadRecord
from textclf_cli.io.fields import Text, as_text
from textclf_cli.io.label_values import as_labelling, label_key
from textclf_cli.text.tokenizer import Tokenizer, TokenizerSettings
from textclf_cli.text.tokens_kernel import fingerprints

_CASED_WORDS = Tokenizer(TokenizerSettings(keep_case=True))
_FIRST_WORDS = Tokenizer(TokenizerSettings(version=1))  # released models and augmented copies hold its hashes


@dataclass(frozen=True)
class Inputs:
    """What a model reads of some records: a text each and, if it uses other fields, their `name=value` pairs."""

    texts: Sequence[Text]
    categories: Sequence[list[str]] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, part: slice) -> "Inputs":
        return Inputs(self.texts[part], None if self.categories is None else self.categories[part])

    def take(self, rows: NDArray[np.int64]) -> "Inputs":
        return Inputs(take(self.texts, rows), None if self.categories is None else take(self.categories, rows))


def read_parts(batch: Batch, fields: Sequence[str]) -> list[list[Text]]:
    """A column of texts for each field."""
    return [
        column if set(map(type, column)) == {str} else batch.convert(as_text, column, "")
        for column in batch.required_columns(fields, "--text")
    ]


def read_texts(batch: Batch, fields: Sequence[str]) -> list[Text]:
    """Each row's text: its `fields`, joined."""
    return join_columns(read_parts(batch, fields))


def join_columns(columns: list[list[Text]]) -> list[Text]:
    return columns[0] if len(columns) == 1 else list(map(join_parts, zip(*columns, strict=True)))


def join_parts(parts: Sequence[Text]) -> Text:
    """Joins the fields of one text. Strings join as lines; beside a list of tokens, they are split into words."""
    strings = [part for part in parts if isinstance(part, str)]
    if len(strings) == len(parts):
        return "\n".join(strings)
    tokens: list[str] = []
    for part in parts:
        tokens += _CASED_WORDS.tokens([part])[0] if isinstance(part, str) else part
    return tokens


def source_hashes(texts: Sequence[Text]) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """For each text: a hash that case, spacing and Unicode form do not change, and its number of words."""
    return fingerprints(_FIRST_WORDS.scanner(texts))


def all_source_hashes(texts: Sequence[Text]) -> NDArray[np.uint64]:
    """The hashes of any number of texts, which may be on disk."""
    parts = [source_hashes(texts[at : at + ROWS_AT_ONCE])[0] for at in range(0, len(texts), ROWS_AT_ONCE)]
    return np.concatenate([np.zeros(0, np.uint64), *parts])


def read_inputs(batch: Batch, text_fields: Sequence[str], feature_fields: Sequence[str]) -> Inputs:
    """What a model reads of each row: its text, and the categories in its `--feature` fields."""
    texts = read_texts(batch, text_fields)
    columns: list[list[list[str]]] = [
        batch.convert(partial(_as_categories, field), batch.required_columns([field], "--feature")[0], [])
        for field in feature_fields
    ]
    return Inputs(texts, [list(chain(*row)) for row in zip(*columns, strict=True)] or None)


def _as_categories(field: str, value: Any) -> list[str]:
    """A field's `name=value` pairs. Values are spelt as labels are, so that 1, 1.0 and "1" are one."""
    try:
        found = as_labelling(value)
    except BadRecord:
        raise BadRecord(f"the --feature {quote(field)} is {quote(value)}; give a value or a list of values") from None
    if found is None:
        return []
    values = found if isinstance(found, list) else [found]
    return [f"{field}={label_key(one)}" for one in values]
