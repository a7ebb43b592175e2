"""What must be known of the whole input, or of other files, before the first copy is made."""

from collections.abc import Iterable

from textclf_cli.augmentation.dropout import real_words
from textclf_cli.augmentation.reader import Reader
from textclf_cli.data.inputs import join_columns
from textclf_cli.data.label_reading.reader import LabelReader
from textclf_cli.errors import DataError
from textclf_cli.io.label_values import Labelling
from textclf_cli.io.reading import RecordSource, prescan
from textclf_cli.io.rejects import Rejects
from textclf_cli.text.tokenizer import WORDS


def labels_of(source: RecordSource, reader: Reader, labels: LabelReader, rejects: Rejects) -> list[Labelling]:
    """The labels of the good records."""
    batches = prescan(
        source.batches(reader.shape),
        lambda batch: reader.map(batch, lambda sources: labels.read(sources.batch)),
        rejects,
    )
    return [labelling for labellings in batches for labelling in labellings]


def words_of(source: RecordSource, reader: Reader, rejects: Rejects) -> list[str]:
    """The distinct words of the good records' texts."""
    batches = prescan(
        source.batches(reader.shape),
        lambda batch: reader.map(batch, lambda sources: join_columns(sources.columns)),
        rejects,
    )
    return real_words(token for texts in batches for tokens in WORDS.tokens(texts) for token in tokens)


def words_in(tokens: Iterable[str], path: str) -> list[str]:
    """The words among the tokens of a vocabulary file or a model. `path` names it if there are none."""
    words = real_words(tokens)
    if not words:
        raise DataError(
            f"{path}: it has no words to draw from (a model shows only those of at least 5 texts); "
            "leave it out to use the input's own words"
        )
    return words
