"""Learns a sentencepiece model from texts, without pieces that could give a rare text away."""

import hashlib
import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import sentencepiece

from textclf_cli.core.threads import ordered_map
from textclf_cli.data.contexts import MOST_LOOKED_AT, is_repeat
from textclf_cli.data.contexts_kernel import WORDS_EACH_SIDE
from textclf_cli.data.near_duplicates import sources_of
from textclf_cli.data.sources import LEAST_SOURCES
from textclf_cli.errors import DataError
from textclf_cli.io.fields import Text
from textclf_cli.text.pieces import UNKNOWN_PATTERN, encodable
from textclf_cli.text.protobuf import without_first_fields

SAMPLE_CHARACTERS = 5_000_000
CONTEXT_CHARACTERS = 60
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # in Chinese and Japanese, a character
_LINE = re.compile(r"\S.{0,999}(?!\S)|\S{1000}")  # the trainer drops lines of over 4,192 bytes in silence


class Line(NamedTuple):
    """A line to learn from."""

    text: str
    owner: bytes  # a hash of the text that it is from; the lowest, if several have it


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
    """Whether enough of the corpus's lines have the piece. Those that repeat one passage count once."""
    contexts: list[list[str]] = []
    at = 0
    for _ in range(MOST_LOOKED_AT):
        at = corpus.find(piece, at)
        if at < 0:
            return False
        context = _context(corpus, at, at + len(piece))
        if not is_repeat(context, contexts):
            contexts.append(context)
        if len(contexts) == LEAST_SOURCES:
            return True
        at = corpus.index("\n", at)
    return False


def _context(corpus: str, start: int, end: int) -> list[str]:
    """The nearest words on each side within the line, where what is left of a word counts as one."""
    before = corpus[max(start - CONTEXT_CHARACTERS, 0) : start].rpartition("\n")[2]
    after = corpus[end : end + CONTEXT_CHARACTERS].partition("\n")[0]
    padding = [""] * WORDS_EACH_SIDE
    left, right = _WORD.findall(before)[::-1] + padding, _WORD.findall(after) + padding
    return left[:WORDS_EACH_SIDE] + right[:WORDS_EACH_SIDE]


def _lines(text: Text) -> Iterator[str]:
    joined = text if isinstance(text, str) else " ".join(text)
    return iter(_LINE.findall(UNKNOWN_PATTERN.sub(" ", encodable(joined))))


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
