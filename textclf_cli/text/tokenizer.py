"""The tokenizer that a model carries."""

import unicodedata
from collections.abc import Sequence

import msgspec

from textclf_cli.records.batch import Batch
from textclf_cli.records.fields import Text, as_text
from textclf_cli.text import alphabet
from textclf_cli.text.scanner_kernel import Scanner


class Tokenizer(msgspec.Struct, frozen=True):
    name: str = "word"
    keep_case: bool = False
    version: int = alphabet.VERSION  # of the Unicode table, the splitting rules and the hashes

    def is_supported(self) -> bool:
        return self.name == "word" and self.version == alphabet.VERSION

    def scanner(self, texts: Sequence[Text]) -> Scanner:
        return Scanner(texts, self.keep_case)

    def tokens(self, text: Text) -> list[str]:
        return [unicodedata.normalize("NFC", token) for token in self.scanner([text]).tokens(0)]

    def read_texts(self, batch: Batch, fields: Sequence[str]) -> list[Text]:
        """One text a row, made of all the text fields."""
        columns: list[list[Text]] = [
            column if set(map(type, column)) == {str} else batch.convert(as_text, column, "")
            for column in batch.required_columns(fields, "--text")
        ]
        return columns[0] if len(columns) == 1 else [self._join(parts) for parts in zip(*columns, strict=True)]

    def _join(self, parts: Sequence[Text]) -> Text:
        strings = [part for part in parts if isinstance(part, str)]
        if len(strings) == len(parts):
            return "\n".join(strings)
        return [token for part in parts for token in (self.tokens(part) if isinstance(part, str) else part)]
