"""Writes a Parquet file that is another one with more columns, without decoding or encoding the old ones.

A Parquet file is its column chunks and then a footer that says where each is. So the old chunks are copied byte for
byte to the same places, pyarrow writes the new ones after them, and the two footers become one. Encoding 30 columns
again would take longer than labelling the rows. The numbers of the footer's fields are those of parquet.thrift.
"""

import base64
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from textclf_cli.errors import DataError
from textclf_cli.io.output import Sink
from textclf_cli.io.record_writer import Write
from textclf_cli.io.tables.arrow_input import ParquetFile
from textclf_cli.io.tables.byte_stream import ByteStream
from textclf_cli.io.tables.parquet_footer import COLUMN_ORDERS, COLUMNS, MAGIC, ROW_GROUPS, SCHEMA, TAIL_SIZE, Footer
from textclf_cli.io.tables.thrift import Struct, added, read_list, read_struct, write_binary, write_list, write_struct

COPY_SIZE = 4 << 20
MOST_GROUP_ROWS = 8 << 20  # the new columns of a row group are in memory at once
KEY_VALUES = 5  # of FileMetaData
UNCOMPRESSED_SIZE, COMPRESSED_SIZE = 2, 6  # of RowGroup
CHILDREN = 5  # of SchemaElement
KEY, VALUE = 1, 2
ARROW_SCHEMA = b"ARROW:schema"
_OTHER_SCHEMAS = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
    b"iceberg.schema",
)


def can_append(source: ParquetFile) -> bool:
    """Whether every row group has rows, but not too many, and the file holds its own data."""
    sizes = [source.metadata.row_group(group).num_rows for group in range(source.metadata.num_row_groups)]
    if not sizes or not all(0 < size <= MOST_GROUP_ROWS for size in sizes):
        return False
    return not any(chunk.is_in_another_file for chunk in source.footer.chunks(0))


class Appender:
    """Writes `source` with more columns. Its own data can be copied while those are still being worked out."""

    def __init__(self, source: ParquetFile, write_bytes: Write, draft: Sink | None) -> None:
        self.source = source
        self.write_bytes = write_bytes
        self.draft = draft
        self.copied = 0
        self.data_end = source.footer.start

    def completes(self, rows: int, new_columns: Iterable[str]) -> bool:
        """Whether these are all of the source's rows, and it has none of these columns."""
        return rows == self.source.metadata.num_rows and set(new_columns).isdisjoint(self.source.columns)

    def copy(self, fraction: float) -> None:
        """Goes on copying the source's data until at least this much of it is written."""
        while self.copied < fraction * self.data_end:
            size = min(COPY_SIZE, self.data_end - self.copied)
            self.write_bytes(self._read(self.copied, size))
            if self.draft:
                self.draft.start_saving(self.copied, size)
            self.copied += size

    def _read(self, start: int, size: int) -> bytes:
        with self.source.open() as file:
            data: bytes = file.read_at(size, start)
        if len(data) != size:
            raise DataError(f"{self.source.name}: the file was cut off while it was being read")
        return data

    def finish(self, new: pa.Schema, groups: Iterable[pa.Table]) -> None:
        """Adds the `new` columns, of which `groups` has a table for each row group."""
        self.copy(1)
        # The writer takes its places from `sink`, so that must count the copied bytes, and pass none of them on.
        stream = ByteStream(len)
        sink = pa.PythonFile(stream, "w")
        writer = pq.ParquetWriter(sink, new, compression=self.source.compression)
        filler = bytes(COPY_SIZE)
        while sink.tell() < self.data_end:
            sink.write(filler[: self.data_end - sink.tell()])
        stream.write_bytes = self.write_bytes
        for group in groups:
            writer.write_table(group, row_group_size=len(group))
        ending = bytearray()
        stream.write_bytes = ending.extend
        writer.close()
        new_start = len(ending) - TAIL_SIZE - int.from_bytes(ending[-TAIL_SIZE:-4], "little")
        footer = _joined(self.source.footer, read_struct(bytes(ending[new_start:])), _metadata(self.source, new))
        self.write_bytes(bytes(ending[:new_start]) + footer + len(footer).to_bytes(4, "little") + MAGIC)


def _metadata(source: ParquetFile, new: pa.Schema) -> dict[bytes, bytes]:
    """The source's metadata. If it has Arrow's copy of the schema, which holds time zones, that gains the columns."""
    metadata = lasting_metadata(source.metadata.metadata)
    if ARROW_SCHEMA in metadata:
        old = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata[ARROW_SCHEMA])))
        metadata[ARROW_SCHEMA] = base64.b64encode(pa.schema([*old, *new], lasting_metadata(old.metadata)).serialize())
    return metadata


def lasting_metadata(metadata: dict[bytes, bytes] | None) -> dict[bytes, bytes]:
    """Leaves out other tools' copies of the schema. They would go by those, and not see the new columns."""
    return {key: value for key, value in (metadata or {}).items() if key not in _OTHER_SCHEMAS}


def _joined(old: Footer, new: Struct, metadata: dict[bytes, bytes]) -> bytes:
    (old_root, *old_columns), (new_root, *new_columns) = old.schema, read_list(new[SCHEMA])
    root = read_struct(old_root)
    root[CHILDREN] = added(root[CHILDREN], read_struct(new_root)[CHILDREN])
    footer = old.fields | {SCHEMA: write_list([write_struct(root), *old_columns, *new_columns])}
    pairs = zip(old.groups, read_list(new[ROW_GROUPS]), strict=True)
    footer[ROW_GROUPS] = write_list([_joined_group(read_struct(first), read_struct(second)) for first, second in pairs])
    if old.column_orders:
        footer[COLUMN_ORDERS] = write_list(old.column_orders + read_list(new[COLUMN_ORDERS]))
    footer[KEY_VALUES] = write_list(
        [write_struct({KEY: write_binary(key), VALUE: write_binary(value)}) for key, value in metadata.items()]
    )
    return write_struct(footer)


def _joined_group(old: Struct, new: Struct) -> bytes:
    group = old | {COLUMNS: write_list(read_list(old[COLUMNS]) + read_list(new[COLUMNS]))}
    for size in (UNCOMPRESSED_SIZE, COMPRESSED_SIZE):
        if size in old and size in new:
            group[size] = added(old[size], new[size])
    return write_struct(group)
