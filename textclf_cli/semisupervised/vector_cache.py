"""Keeps an encoder's vectors between runs, in an SQLite file in the user's cache folder.

Embedding is most of the cost of a labelling round, and each round sees the same texts. The cache only ever saves time:
when it is missing, busy, unwritable or damaged, the vectors are computed again.
"""

import hashlib
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from textclf_cli.core.cache import cache_folder

Vectors = NDArray[np.float32]

MOST_BYTES = 512 * 2**20
STORED_TYPE = np.dtype("<f2")
ROW_OVERHEAD = 96  # bytes for a row's key, checksum, time and two index entries
PAGE_SIZE = 16384  # large pages waste less room on rows of about a kilobyte
TEXTS_AT_ONCE = 2048  # what an interrupted run loses at most
WAIT_SECONDS = 2.0  # for another run's lock
DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR}  # the last is a table of another shape
ALIASES = "aliases"  # in place of an encoder, for the rows that hold an encoder's name and not a vector
SCHEMA = f"""
PRAGMA page_size = {PAGE_SIZE};
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, used INTEGER, checksum INTEGER, vector BLOB);
CREATE INDEX IF NOT EXISTS by_use ON vectors (used);
"""


def default_path() -> Path:
    """The cache's file, under $XDG_CACHE_HOME or else ~/.cache."""
    return cache_folder() / "vectors-1.sqlite"


class VectorCache:
    """One encoder's view of the cache, which drops the least recently used vectors when it is full.

    `encoder` must change whenever the vectors would: with the weights, the prefix, the length limit or the precision.
    Only a hash of it and the text is stored, never the text.
    """

    def __init__(self, encoder: str, width: int, path: Path | None = None, most_bytes: int = MOST_BYTES) -> None:
        self.width = width
        self.path = path or default_path()
        self.most_bytes = most_bytes
        self._name = _as_bytes(f"{width} {encoder}")
        self._encoder_key = hashlib.blake2b(self._name).digest()

    def remember_as(self, alias: str) -> None:
        """Lets a later run find this view by `alias`, without knowing the encoder. Only its hash is stored."""
        self._write(dict.fromkeys(VectorCache(ALIASES, 0)._keys([alias]), self._name))

    @classmethod
    def remembered_as(cls, alias: str, path: Path | None = None) -> "VectorCache | None":
        aliases = cls(ALIASES, 0, path)
        for name in aliases._read(aliases._keys([alias])).values():
            width, encoder = name.decode("utf-8", "surrogatepass").split(" ", 1)
            return cls(encoder, int(width), path)
        return None

    def complete(self, texts: Sequence[str]) -> Vectors | None:
        """A vector for each text if the cache has them all, and otherwise None."""
        keys = self._keys(texts)
        found = self._read(list(set(keys)))
        return self._joined(keys, found) if len(found) == len(set(keys)) else None

    def vectors(self, texts: Sequence[str], embed: Callable[[list[str]], Vectors]) -> Vectors:
        """A vector for each text. `embed` is called only for those not in the cache, and once for repeated ones.

        New vectors are rounded to float16 as the stored ones are, so that no result depends on what the cache held.
        """
        keys = self._keys(texts)
        text_of = dict(zip(keys, texts, strict=True))
        found = self._read(list(text_of))
        missing = [key for key in text_of if key not in found]
        for start in range(0, len(missing), TEXTS_AT_ONCE):
            batch = missing[start : start + TEXTS_AT_ONCE]
            embedded = embed([text_of[key] for key in batch]).astype(STORED_TYPE)
            new = {key: vector.tobytes() for key, vector in zip(batch, embedded, strict=True)}
            self._write(new)
            found |= new
        return self._joined(keys, found)

    def _keys(self, texts: Sequence[str]) -> list[bytes]:
        return [hashlib.blake2b(_as_bytes(text), digest_size=16, key=self._encoder_key).digest() for text in texts]

    def _joined(self, keys: list[bytes], found: dict[bytes, bytes]) -> Vectors:
        joined = np.frombuffer(b"".join(found[key] for key in keys), STORED_TYPE)
        return joined.reshape(len(keys), self.width).astype(np.float32)

    def _read(self, keys: list[bytes]) -> dict[bytes, bytes]:
        """The intact vectors among those of `keys`, which are marked as used now."""
        found: dict[bytes, bytes] = {}
        with self._forgiving_errors(), closing(self._connect()) as database, database:
            database.executescript(SCHEMA)
            for key in keys:
                query = "SELECT CAST(vector AS BLOB), checksum FROM vectors WHERE key = ?"
                vector, checksum = database.execute(query, (key,)).fetchone() or (None, None)
                if vector and checksum == zlib.crc32(key + vector):
                    found[key] = vector
            now = time.time_ns()
            database.executemany("UPDATE vectors SET used = ? WHERE key = ?", [(now, key) for key in found])
        return found

    def _write(self, vectors: dict[bytes, bytes]) -> None:
        """Stores vectors, having first made room for them."""
        row_size = self.width * STORED_TYPE.itemsize + ROW_OVERHEAD
        now = time.time_ns()
        rows = [(key, now, zlib.crc32(key + vector), vector) for key, vector in vectors.items()]
        rows = rows[: self.most_bytes // row_size]
        with self._forgiving_errors(), closing(self._connect()) as database, database:
            database.executescript(SCHEMA)
            database.execute("BEGIN IMMEDIATE")
            while (excess := _used_bytes(database) + len(rows) * row_size - self.most_bytes) > 0:
                oldest = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY used LIMIT ?)"
                if not database.execute(oldest, (excess // row_size + 1,)).rowcount:
                    break
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)

    def _connect(self) -> sqlite3.Connection:
        """Opens the file afresh, so that no lock is held while texts are embedded and it can be deleted meanwhile."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self.path.touch(mode=0o600, exist_ok=False)  # vectors tell something of their texts
        return sqlite3.connect(self.path, timeout=WAIT_SECONDS)

    @contextmanager
    def _forgiving_errors(self) -> Iterator[None]:
        """Ignores a failure of the cache. A damaged file is removed, so that the next write starts a new one."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if primary_code in DAMAGE:
                with suppress(OSError):
                    self.path.unlink()


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _used_bytes(database: sqlite3.Connection) -> int:
    """The size of the file without its free pages, which new rows fill first."""
    query = "SELECT (page_count - freelist_count) * page_size"
    tables = "pragma_page_count, pragma_freelist_count, pragma_page_size"
    return int(database.execute(f"{query} FROM {tables}").fetchone()[0])
