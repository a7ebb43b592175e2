"""Reads what a Parquet footer says about each column chunk.

pyarrow can tell that too, but it aborts the process when asked about a chunk that is damaged or encrypted.
The numbers of the fields are those of parquet.thrift.
"""

from typing import NamedTuple

import pyarrow as pa

from textclf_cli.errors import DataError
from textclf_cli.io.tables.thrift import Struct, read_integer, read_list, read_struct

MAGIC, ENCRYPTED_MAGIC = b"PAR1", b"PARE"
TAIL_SIZE = 8  # the footer's length, and the magic number
SCHEMA, ROW_GROUPS, COLUMN_ORDERS, ENCRYPTION_ALGORITHM = 2, 4, 7, 8  # of FileMetaData
COLUMNS = 1  # of RowGroup
FILE_PATH, META_DATA = 1, 3  # of ColumnChunk
TYPE, CODEC, VALUES, UNCOMPRESSED_SIZE, COMPRESSED_SIZE = 1, 4, 5, 6, 7  # of ColumnMetaData
DICTIONARY_PAGE, STATISTICS = 11, 12  # of ColumnMetaData too
NULL_COUNT = 3  # of Statistics
BYTE_ARRAY = 6
_CODECS = {0: "none", 2: "gzip", 4: "brotli", 6: "zstd"}


class Chunk(NamedTuple):
    """One column of one row group."""

    values: int
    nulls: int | None
    packed_size: int
    unpacked_size: int
    compression: str | None  # None if it is one that textclf does not choose
    has_dictionary_of_texts: bool
    is_in_another_file: bool


class Footer:
    """Raises ValueError for a footer that is damaged."""

    def __init__(self, name: str, file: pa.NativeFile) -> None:
        end = max(0, file.size() - TAIL_SIZE)
        tail = file.read_at(TAIL_SIZE, end)
        self.start = end - int.from_bytes(tail[:4], "little")
        if tail.endswith(ENCRYPTED_MAGIC):
            raise _encrypted(name)
        if not tail.endswith(MAGIC) or self.start < 0:
            raise ValueError("it has no footer")
        try:
            self.fields = read_struct(file.read_at(end - self.start, self.start))
            self.schema = read_list(self.fields[SCHEMA])
            self.column_orders = read_list(self.fields[COLUMN_ORDERS]) if COLUMN_ORDERS in self.fields else []
            self.groups = read_list(self.fields[ROW_GROUPS])
        except LookupError:
            raise ValueError("the footer is incomplete") from None
        if ENCRYPTION_ALGORITHM in self.fields:
            raise _encrypted(name)

    def chunks(self, group: int) -> list[Chunk]:
        try:
            return [_chunk(read_struct(column)) for column in read_list(read_struct(self.groups[group])[COLUMNS])]
        except LookupError:
            raise ValueError("the footer is incomplete") from None


def _chunk(column: Struct) -> Chunk:
    about = read_struct(column[META_DATA].data)
    statistics = read_struct(about[STATISTICS].data) if STATISTICS in about else {}
    return Chunk(
        values=read_integer(about[VALUES]),
        nulls=read_integer(statistics[NULL_COUNT]) if NULL_COUNT in statistics else None,
        packed_size=read_integer(about[COMPRESSED_SIZE]),
        unpacked_size=read_integer(about[UNCOMPRESSED_SIZE]),
        compression=_CODECS.get(read_integer(about[CODEC])),
        has_dictionary_of_texts=read_integer(about[TYPE]) == BYTE_ARRAY and DICTIONARY_PAGE in about,
        is_in_another_file=FILE_PATH in column and column[FILE_PATH].data != b"\0",  # which is an empty string
    )


def _encrypted(name: str) -> DataError:
    return DataError(f"{name}: the Parquet file is encrypted; write the columns that are needed to a plain one")
