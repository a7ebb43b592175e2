"""The sentencepiece tokenizer: using a model, and learning one."""

import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import sentencepiece
from numpy.typing import NDArray

from textclf_cli.errors import DataError, ModelError
from textclf_cli.records.fields import Text
from textclf_cli.records.parallel import ordered_map
from textclf_cli.text.near_duplicates import sources_of
from textclf_cli.text.protobuf import without_fields, without_first_fields
from textclf_cli.text.scanner_kernel import Scanner
from textclf_cli.text.sources import LEAST_SOURCES
from textclf_cli.text.tokenizer import UNKNOWN, Tokenizer, TokenizerSettings

SAMPLE_CHARACTERS = 5_000_000
LARGEST_FILE = 256 << 20
_LINE = re.compile(r"\S.{0,999}(?!\S)|\S{1000}")  # the trainer drops lines of over 4,192 bytes in silence
_SURROGATE = re.compile("[\ud800-\udfff]")
_UNKNOWN = re.compile(UNKNOWN, re.IGNORECASE)
# Where a model keeps paths and sample sentences: the trainer's input and prefix, rule files, self-test data.
_PRIVATE_FIELDS = {2: {1: None, 2: None}, 3: {6: None}, 4: None, 5: {6: None}}


class Line(NamedTuple):
    """A line to learn from."""

    text: str
    owner: bytes  # a hash of the text that it is from; the lowest, if several have it


class PieceTokenizer(Tokenizer):
    """The model's own normalisation decides about case."""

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
        """The library's case folding misses Turkish İ. The length stays, and so do the spans."""
        return _encodable(text.replace("İ", "i") if self.folds_dotted_i else text)

    def prepare(self, texts: Sequence[Text]) -> Sequence[Text]:
        return self.tokens(texts)

    def tokens(self, texts: Sequence[Text]) -> list[list[str]]:
        usual = [self._readable(text) if isinstance(text, str) and not _UNKNOWN.search(text) else "" for text in texts]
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
        """Slower, and keeps `<unk>` whole. A piece's span includes the space before it."""
        pieces, spans, at = [], [], 0
        for index, part in enumerate(_UNKNOWN.split(self._readable(text))):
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


def _encodable(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def from_bytes(data: bytes) -> PieceTokenizer:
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


def learn(texts: Iterable[Text], kind: str, size: int, keep_case: bool) -> bytes:
    """The same texts give the same model, in any order and on any number of cores. It has no rare piece."""
    lines = _sample(texts)
    if not keep_case:
        lines = [Line(line.text.replace("İ", "i"), line.owner) for line in lines]
    if not lines:
        raise DataError("there is no text to learn a sentencepiece model from")
    model = io.BytesIO()
    options: dict[str, Any] = {
        "model_type": kind,
        "vocab_size": size,
        "hard_vocab_limit": False,
        "normalization_rule_name": "nmt_nfkc" if keep_case else "nmt_nfkc_cf",
        "split_digits": True,  # a card or phone number must not become a piece
        "num_threads": 4,  # the result depends on it
        "minloglevel": 2,
    }

    def train(_: object) -> None:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(line.text for line in lines), model_writer=model, **options
        )

    try:
        list(ordered_map(train, [None], jobs=2))  # on a thread, so that this one can take Ctrl-C
    except (RuntimeError, ValueError) as error:
        cause = str(error).rpartition("] ")[2].partition(" Increase")[0]
        raise DataError(f"sentencepiece cannot learn from this text with --vocab-size {size}: {cause}") from None
    return _without_rare_pieces(model.getvalue(), lines)


def _without_rare_pieces(model: bytes, lines: list[Line]) -> bytes:
    """Drops the pieces, other than single characters, that too few sources have: one could be a password.

    Every part of a piece that stays is at least as common, so byte-pair merges still reach it.
    """
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    corpus = "\n".join(processor.normalize(text) for text in _source_texts(lines)) + "\n"
    pieces = processor.id_to_piece(list(range(processor.get_piece_size())))
    rare = {
        id
        for id, piece in enumerate(pieces)
        if len(piece) > 1 and not (processor.is_unknown(id) or processor.is_control(id) or _is_common(piece, corpus))
    }
    return without_first_fields(model, rare)


def _source_texts(lines: list[Line]) -> list[str]:
    """The lines of each source, joined. Near-duplicates are one source."""
    by_owner: dict[bytes, list[str]] = defaultdict(list)
    for line in lines:
        by_owner[line.owner].append(line.text)
    texts = [" ".join(parts) for parts in by_owner.values()]
    by_source: dict[int, list[str]] = defaultdict(list)
    for source, text in zip(sources_of(texts)[0].tolist(), texts, strict=True):
        by_source[source].append(text)
    return [" ".join(parts) for parts in by_source.values()]


def _is_common(piece: str, corpus: str) -> bool:
    """Whether enough of the corpus's lines have the piece."""
    at = 0
    for _ in range(LEAST_SOURCES):
        at = corpus.find(piece, at)
        if at < 0:
            return False
        at = corpus.index("\n", at)
    return True


def _lines(text: Text) -> Iterator[str]:
    joined = text if isinstance(text, str) else " ".join(text)
    return iter(_LINE.findall(_UNKNOWN.sub(" ", _encodable(joined))))


def _sample(texts: Iterable[Text]) -> list[Line]:
    """The distinct lines with the lowest hashes, up to a total size."""
    kept: dict[bytes, Line] = {}
    size, ceiling = 0, b"\xff" * 9
    for text in texts:
        ranked = {hashlib.blake2b(line.encode(), digest_size=8).digest(): line for line in _lines(text)}
        owner = hashlib.blake2b(b"".join(ranked), digest_size=8).digest()
        for rank, line in ranked.items():
            if rank in kept:
                kept[rank] = Line(line, min(owner, kept[rank].owner))
            elif rank < ceiling:
                kept[rank] = Line(line, owner)
                size += len(line)
        if size > 2 * SAMPLE_CHARACTERS:
            kept, size = _lowest(kept), SAMPLE_CHARACTERS
            ceiling = max(kept)
    return list(_lowest(kept).values())


def _lowest(lines: dict[bytes, Line]) -> dict[bytes, Line]:
    ranks = sorted(lines)
    count = np.searchsorted(np.cumsum([len(lines[rank].text) for rank in ranks]), SAMPLE_CHARACTERS) + 1
    return {rank: lines[rank] for rank in ranks[:count]}
