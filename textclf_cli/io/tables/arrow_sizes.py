"""Finds how far the compressed batches of an Arrow file unpack, which pyarrow tells only by unpacking them.

Arrow describes a batch in FlatBuffers. The numbers of the fields are those of its Message.fbs and File.fbs.
"""

import struct
from collections.abc import Iterator

import pyarrow as pa

TAIL_SIZE = 10  # of a file: the footer's length, and the magic number
DICTIONARIES, RECORD_BATCHES = 2, 3  # of Footer
HEADER = 2  # of Message
DATA = 1  # of DictionaryBatch
BUFFERS, COMPRESSION = 2, 3  # of RecordBatch
BLOCK = struct.Struct("<q16x")  # where a message starts
BUFFER = struct.Struct("<qq")  # its start in the message's body, and its length


class _Table:
    """A FlatBuffers table, to which the offset at `pointer` leads."""

    def __init__(self, data: memoryview, pointer: int = 0) -> None:
        self.data = data
        self.start = self._followed(pointer)

    def _number(self, format: str, at: int) -> int:
        return int(struct.unpack_from(format, self.data, at)[0])

    def _followed(self, pointer: int) -> int:
        return pointer + self._number("<I", pointer)

    def place(self, field: int) -> int:
        """Where a field is, or 0 if it is absent."""
        index = self.start - self._number("<i", self.start)
        entry = 4 + 2 * field
        offset = self._number("<H", index + entry) if entry < self._number("<H", index) else 0
        return self.start + offset if offset else 0

    def table(self, field: int) -> "_Table":
        return _Table(self.data, self.place(field))

    def structs(self, field: int, layout: struct.Struct) -> list[tuple[int, ...]]:
        if not self.place(field):
            return []
        at = self._followed(self.place(field))
        return list(layout.iter_unpack(self.data[at + 4 : at + 4 + self._number("<I", at) * layout.size]))


def batch_sizes(data: pa.Buffer, is_stream: bool) -> Iterator[tuple[int, int]]:
    """The packed and the unpacked size of each compressed batch. Raises ValueError if the file is damaged."""
    try:
        messages = pa.ipc.MessageReader.open_stream(data) if is_stream else _file_messages(data)
        for message in messages:
            if message.type not in ("record batch", "dictionary") or message.body is None:
                continue
            batch = _Table(memoryview(message.metadata)).table(HEADER)
            if message.type == "dictionary":
                batch = batch.table(DATA)
            if batch.place(COMPRESSION):
                # Each buffer starts with its unpacked length, or -1 if it was left as it is.
                starts = [start for start, length in batch.structs(BUFFERS, BUFFER) if length]
                lengths = [struct.unpack_from("<q", message.body, start)[0] for start in starts]
                yield message.body.size, sum(max(0, length) for length in lengths)
    except (struct.error, EOFError, IndexError) as error:
        raise ValueError(error) from None


def _file_messages(data: pa.Buffer) -> Iterator[pa.ipc.Message]:
    end = data.size - TAIL_SIZE
    footer = _Table(memoryview(data)[end - struct.unpack_from("<i", data, end)[0] : end])
    for (start,) in footer.structs(DICTIONARIES, BLOCK) + footer.structs(RECORD_BATCHES, BLOCK):
        yield pa.ipc.read_message(data[start:])
