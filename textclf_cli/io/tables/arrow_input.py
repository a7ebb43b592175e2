"""Reads Parquet and Arrow files, a few columns and a few thousand rows at a time."""

import os
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from threading import RLock

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from textclf_cli.core.spill import SpillFile
from textclf_cli.errors import DataError, quote
from textclf_cli.io.blocks import LINE_LIMIT, STDIN, source_name
from textclf_cli.io.read_ahead import is_compressed_file
from textclf_cli.io.tables.arrow_batch import ArrowBatch, Part, TableFile
from textclf_cli.io.tables.arrow_sizes import batch_sizes
from textclf_cli.io.tables.limits import over_the_limit, unpacked_limit
from textclf_cli.io.tables.parquet_footer import Footer

MOST_ROWS = 8192  # in a part
PART_SIZE = 4 << 20  # bytes; fewer rows make a part if they are long
MOST_PART_SIZE = 256 << 20  # what a part would take if each cell were the longest that its column may have
PARTS_KEPT = 4  # threads ask for parts a little out of order
VALUE_SIZE = 8
INT96_UNIT = "us"  # of Spark's timestamps; in nanoseconds, a date such as 9999-12-31 would overflow unnoticed


def read_table_file(format: str, path: str, chunks: Iterator[bytes], wanted: Collection[str]) -> Iterator[ArrowBatch]:
    """The batches of a "parquet" or "arrow" input, with the columns for the `wanted` fields loaded."""
    name = source_name(path)
    with reading(name, format):
        place = _seekable(path, chunks)
        file = ParquetFile(name, place) if format == "parquet" else ArrowFile(name, place)
        columns = list(dict.fromkeys(column for field in wanted for column in file.columns_for(field)))
        for part in file.parts():
            yield ArrowBatch(part, file.read(part, columns) if columns else None)
        file.release()


def _seekable(path: str, chunks: Iterator[bytes]) -> str | pa.Buffer:
    """The path of a plain file. A pipe or a compressed file is copied, since these formats are read from the end."""
    if path != STDIN and os.path.isfile(path) and not is_compressed_file(path):
        return path
    copy = SpillFile()
    for chunk in chunks:
        copy.append(chunk)
    return pa.py_buffer(copy.into_mapping())


def _opened(place: str | pa.Buffer) -> pa.NativeFile:
    return pa.OSFile(os.fsencode(place)) if isinstance(place, str) else pa.BufferReader(place)


@contextmanager
def reading(name: str, format: str) -> Iterator[None]:
    """Turns pyarrow's complaints about a file into a DataError."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        cause = str(error).strip().partition("\n")[0][:200]
        raise DataError(f"{name}: the {format.title()} file is damaged or cut off ({cause}); make it again") from None


class _Cursor:
    """A place in some columns of a row group, which can only be decoded from its start."""

    def __init__(self, pieces: Iterator[pa.RecordBatch], group: int) -> None:
        self.pieces = pieces
        self.group = group
        self.offset = 0
        self.unpacked = 0  # bytes
        self.recent: deque[tuple[int, pa.RecordBatch]] = deque(maxlen=PARTS_KEPT)

    def reaches(self, part: Part) -> bool:
        return part.group == self.group and part.offset >= (self.recent[0][0] if self.recent else 0)

    def read(self, part: Part) -> pa.RecordBatch:
        while self.offset <= part.offset:
            piece = next(self.pieces, None)
            if piece is None:
                break
            self.recent.append((self.offset, piece))
            self.offset += len(piece)
            self.unpacked += sum(one.nbytes for one in piece.columns if not pa.types.is_dictionary(one.type))
        found = dict(self.recent).get(part.offset)
        if found is None or len(found) != part.size:
            raise pa.ArrowInvalid("a row group does not have the rows that the footer counts")
        return found


class ParquetFile(TableFile):
    def __init__(self, name: str, place: str | pa.Buffer) -> None:
        self.place = place
        with self.open() as file:
            self.footer = Footer(name, file)
            reader = pq.ParquetFile(file, arrow_extensions_enabled=True, coerce_int96_timestamp_unit=INT96_UNIT)
            self.metadata = reader.metadata
            super().__init__(name, reader.schema_arrow)
        self._paths = [self.metadata.schema.column(number).path for number in range(self.metadata.num_columns)]
        if self.metadata.num_row_groups and (chunks := self.footer.chunks(0)):
            self.compression = chunks[0].compression or self.compression
        self._cursors: dict[tuple[str, ...], _Cursor] = {}
        self._part_rows: dict[int, int] = {}  # by row group
        self._limits: dict[int, int] = {}  # by row group, the bytes that it may unpack to
        self._lock = RLock()

    def open(self) -> pa.NativeFile:
        """Opens the file anew. It is not kept open, since a run may have thousands of them."""
        return _opened(self.place)

    def _reader(self, as_dictionary: list[str] | None = None) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.open(),
            metadata=self.metadata,
            read_dictionary=as_dictionary,
            buffer_size=1 << 20,
            pre_buffer=False,
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
            coerce_int96_timestamp_unit=INT96_UNIT,
        )

    def parts(self) -> Iterator[Part]:
        first = 0
        for group in range(self.metadata.num_row_groups):
            rows = self.metadata.row_group(group).num_rows
            step = self._part_rows[group] = self._checked_part_rows(group, first)
            for offset in range(0, rows, step):
                yield Part(self, first + offset, min(step, rows - offset), group, offset)
            first += rows
        if not first:
            yield Part(self, 0, 0, 0, 0)

    def _checked_part_rows(self, group: int, first: int) -> int:
        """How many rows of a row group make a part. Refuses a group that is over a limit, before it is unpacked."""
        about = self.metadata.row_group(group)
        if not about.num_rows:
            return 1
        chunks = dict(zip(self._paths, self.footer.chunks(group), strict=True))
        limit = self._limits[group] = unpacked_limit(sum(chunk.packed_size for chunk in chunks.values()))
        sizes = {path: max(chunk.unpacked_size, chunk.values * VALUE_SIZE) for path, chunk in chunks.items()}
        self._check_sizes(sizes, limit, about.num_rows, first)
        longest_row = 1
        for path, chunk in chunks.items():
            # A dictionary stores a text once, so the footer does not tell how much its repeats unpack to.
            if chunk.has_dictionary_of_texts and chunk.unpacked_size * chunk.values > MOST_PART_SIZE:
                shortest, longest = self._dictionary_lengths(group, path)
                texts = 0 if chunk.nulls is None else chunk.values - chunk.nulls
                sizes[path] = max(sizes[path], shortest * texts)
                longest_row += longest * chunk.values // about.num_rows
        self._check_sizes(sizes, limit, about.num_rows, first)
        by_mean = PART_SIZE * about.num_rows // max(1, sum(sizes.values()))
        return max(1, min(MOST_ROWS, by_mean, MOST_PART_SIZE // longest_row))

    def _check_sizes(self, sizes: dict[str, int], limit: int, rows: int, first: int) -> None:
        for column, size in sizes.items():
            if size > LINE_LIMIT * rows:
                raise self._long_cell(column, first)
        if sum(sizes.values()) > limit:
            raise self._large_group(first)

    def _long_cell(self, column: str, row: int) -> DataError:
        return DataError(f"{self.name}:{row + 1}: a cell of {quote(column)} is over the limit of 64 MiB; split it")

    def _large_group(self, first: int) -> DataError:
        cause = over_the_limit("the row group")
        return DataError(f"{self.name}:{first + 1}: {cause}; write the file with smaller row groups")

    def _check_unpacked(self, part: Part, piece: pa.RecordBatch, so_far: int) -> None:
        """Applies the limits again to what was really read, since the footer gives only the least that it can be."""
        if so_far > self._limits[part.group]:
            raise self._large_group(part.first - part.offset)
        for name, column in zip(piece.schema.names, piece.columns, strict=True):
            if column.nbytes <= LINE_LIMIT or pa.types.is_dictionary(column.type):
                continue
            for row in range(len(column)):
                if column[row : row + 1].nbytes > LINE_LIMIT:
                    raise self._long_cell(name, part.first + row)

    def _dictionary_lengths(self, group: int, path: str) -> tuple[int, int]:
        """The least and the greatest length of the texts in a column's dictionary."""
        pieces = self._reader([path]).iter_batches(1, [group], [path], use_threads=False)
        cells = next(pieces).column(0)
        while pa.types.is_nested(cells.type):
            cells = cells.field(0) if pa.types.is_struct(cells.type) else cells.values
        if not pa.types.is_dictionary(cells.type) or len(cells.dictionary.buffers()) != 3 or not len(cells.dictionary):
            return 0, 0
        texts = cells.dictionary
        is_large = pa.types.is_large_string(texts.type) or pa.types.is_large_binary(texts.type)
        ends = np.frombuffer(texts.buffers()[1], np.int64 if is_large else np.int32, len(texts) + 1)
        return int(np.diff(ends).min()), int(np.diff(ends).max())

    def _read(self, part: Part, columns: Sequence[str]) -> pa.RecordBatch:
        key = tuple(columns)
        with self._lock, reading(self.name, "parquet"):
            cursor = self._cursors.get(key)
            if cursor is None or not cursor.reaches(part):
                pieces = self._reader().iter_batches(self._part_rows[part.group], [part.group], key, use_threads=False)
                cursor = self._cursors[key] = _Cursor(pieces, part.group)
            piece = cursor.read(part)
            self._check_unpacked(part, piece, cursor.unpacked)
            if part.first + part.size == self.metadata.num_rows:
                del self._cursors[key]  # closes the file
        return piece.select(key)

    def release(self) -> None:
        with self._lock:
            self._cursors.clear()


class ArrowFile(TableFile):
    """A file or a stream in Arrow's own format, as Feather and Hugging Face's `save_to_disk` write."""

    def __init__(self, name: str, place: str | pa.Buffer) -> None:
        self.data = pa.memory_map(os.fsencode(place)).read_buffer() if isinstance(place, str) else place
        self.is_stream = self.data[:6].to_pybytes() != b"ARROW1"
        self._lock = RLock()
        self._groups: Iterator[tuple[int, pa.RecordBatch]] = iter(())
        self._recent: deque[tuple[int, pa.RecordBatch]] = deque(maxlen=2)
        super().__init__(name, (pa.ipc.open_stream if self.is_stream else pa.ipc.open_file)(self.data).schema)
        if any(unpacked > unpacked_limit(packed) for packed, unpacked in batch_sizes(self.data, self.is_stream)):
            raise DataError(f"{name}: {over_the_limit('a record batch')}; write the file with smaller batches")

    def _groups_from(self, start: int) -> Iterator[tuple[int, pa.RecordBatch]]:
        if self.is_stream:
            return enumerate(pa.ipc.open_stream(self.data))
        reader = pa.ipc.open_file(self.data)
        return ((group, reader.get_batch(group)) for group in range(start, reader.num_record_batches))

    def parts(self) -> Iterator[Part]:
        first = 0
        for group, rows in self._groups_from(0):
            rows.validate(full=True)  # pyarrow trusts the file's offsets, so a damaged one could crash it
            with self._lock:
                self._recent.append((group, rows))
            step = max(1, min(MOST_ROWS, PART_SIZE * len(rows) // max(1, rows.nbytes)))
            for offset in range(0, len(rows), step):
                yield Part(self, first + offset, min(step, len(rows) - offset), group, offset)
            first += len(rows)
        if not first:
            yield Part(self, 0, 0, 0, 0)

    def _read(self, part: Part, columns: Sequence[str]) -> pa.RecordBatch:
        with self._lock:
            while part.group not in dict(self._recent):
                following = next(self._groups, None)
                if following is None or following[0] > part.group:
                    self._groups = self._groups_from(part.group)
                else:
                    self._recent.append(following)
            return dict(self._recent)[part.group].select(columns).slice(part.offset, part.size)

    def release(self) -> None:
        with self._lock:
            self._groups = iter(())
            self._recent.clear()
