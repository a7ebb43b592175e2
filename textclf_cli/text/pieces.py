"""The SentencePiece tokenizer. data/piece_learning.py learns its models."""

import hashlib
import re
from collections.abc import Sequence

import numpy as np
import sentencepiece
from numpy.typing import NDArray

from textclf_cli.errors import ModelError
from textclf_cli.io.fields import Text
from textclf_cli.text.protobuf import without_fields
from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.tokenizer import UNKNOWN, Tokenizer, TokenizerSettings

LARGEST_FILE = 256 << 20
_SURROGATE = re.compile("[\ud800-\udfff]")
UNKNOWN_PATTERN = re.compile(UNKNOWN, re.IGNORECASE)
# Where a model keeps paths and sample sentences: the trainer's input and prefix, rule files, self-test data.
_PRIVATE_FIELDS = {2: {1: None, 2: None}, 3: {6: None}, 4: None, 5: {6: None}}


class PieceTokenizer(Tokenizer):
    """Splits text with a SentencePiece model, whose own normalisation decides about case."""

    def __init__(self, settings: TokenizerSettings, learned: bytes = b"") -> None:
        super().__init__(settings, learned)
        try:
            self.processor = sentencepiece.SentencePieceProcessor()
            self.processor.load_from_serialized_proto(learned)
            self.vocabulary()  # the library accepts pieces that are not UTF-8, and fails when a text has one
        except (RuntimeError, ValueError):
            raise ModelError("not a sentencepiece model") from None
        folds_case = self.processor.normalize("A") == self.processor.normalize("a")
        self.folds_dotted_i = folds_case and settings.version >= 2

    def _readable(self, text: str) -> str:
        """Replaces what the library mishandles: Turkish İ and lone surrogates. The length stays, as do the spans."""
        return encodable(text.replace("İ", "i") if self.folds_dotted_i else text)

    def prepare(self, texts: Sequence[Text]) -> Sequence[Text]:
        return self.tokens(texts)

    def tokens(self, texts: Sequence[Text]) -> list[list[str]]:
        # Lists, and texts with `<unk>`, stay out of the batch and are done one by one.
        usual = [
            self._readable(text) if isinstance(text, str) and not UNKNOWN_PATTERN.search(text) else "" for text in texts
        ]
        result: list[list[str]] = self.processor.encode(usual, return_type=str, num_threads=1) if usual else []
        for index, text in enumerate(texts):
            if not usual[index]:
                result[index] = self._with_spans(text)[0] if isinstance(text, str) else list(filter(None, text))
        return result

    def all_spans(self, texts: Sequence[Text]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        each = [self._with_spans(text)[1] if isinstance(text, str) else Scanner([text]).spans()[1] for text in texts]
        spans = np.array([span for spans in each for span in spans], np.int64).reshape(-1, 2)
        return np.array(list(map(len, each)), np.int64), spans

    def _with_spans(self, text: str) -> tuple[list[str], list[tuple[int, int]]]:
        """One text's pieces and their spans, with `<unk>` kept whole. A span includes the space before the piece."""
        pieces, spans = [], []
        at = 0
        for index, part in enumerate(UNKNOWN_PATTERN.split(self._readable(text))):
            if index:
                pieces.append(UNKNOWN)
                spans.append((at - len(UNKNOWN), at))
            encoded = self.processor.encode(part, return_type="offset_mapping")
            pieces += encoded["pieces"]
            spans += [(at + start, at + end) for start, end in encoded["offsets"]]
            at += len(part) + len(UNKNOWN)
        return pieces, spans

    def vocabulary(self) -> list[str]:
        return list(self.processor.id_to_piece(list(range(self.processor.get_piece_size()))))


def encodable(text: str) -> str:
    """Replaces lone surrogates, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def from_bytes(data: bytes) -> PieceTokenizer:
    """A tokenizer from a SentencePiece model, stripped of the paths and sample sentences that it holds."""
    settings = TokenizerSettings("sentencepiece", keep_case=True, sha256=hashlib.sha256(data).hexdigest())
    PieceTokenizer(settings, data)  # the library vouches for the format before it is edited
    return PieceTokenizer(settings, without_fields(data, _PRIVATE_FIELDS))


def from_file(path: str) -> PieceTokenizer:
    with open(path, "rb") as file:
        data = file.read(LARGEST_FILE)
    try:
        return from_bytes(data)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from None
