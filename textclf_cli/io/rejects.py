"""What happens to bad records: the run stops, or sets them aside and counts them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from textclf_cli.core.runtime import Notify
from textclf_cli.errors import DataError, UsageError, quote
from textclf_cli.io.batch import Reject
from textclf_cli.io.decoding import encode_lines
from textclf_cli.io.writing import open_output


class Rejects:
    """Counts the bad records of a run, passes each to `write` as JSONL, and stops the run past `limit`.

    With no `write`, the first bad record stops the run.
    """

    def __init__(self, write: Callable[[bytes], object] | None = None, limit: str | None = None) -> None:
        self.write = write
        self.most, self.most_percent = _parse_limit(limit)
        self.rows = 0
        self.count = 0
        self.first = ""
        self.kept: list[Reject] | None = None  # set to a list to keep them in memory too

    def stops_at(self, reject: Reject) -> bool:
        """Whether this record ends the run, and is not just set aside."""
        return reject.fatal or self.write is None

    def raise_if_fatal(self, reject: Reject) -> None:
        if self.stops_at(reject):
            raise DataError(reject.message)

    def take(self, rows: int, rejects: Sequence[Reject]) -> None:
        """Accounts for a batch of rows, of which some were bad."""
        self.rows += rows
        for reject in rejects:
            if self.write is None or reject.fatal:
                raise DataError(reject.message)
            kept = {"file": reject.source, "line": reject.line, "error": reject.cause}
            self.write(encode_lines([kept | {"record": reject.content.decode(errors="surrogateescape")}]))
            if self.kept is not None:
                self.kept.append(reject)
            self.count += 1
            self.first = self.first or reject.message
            if self.count > self.most:
                raise self._too_many(f"more than --max-rejects {self.most} rows were bad")

    def finish(self) -> None:
        """Applies the limits that need the whole input."""
        if cause := self.excess(self.count, self.rows):
            raise self._too_many(cause)

    def excess(self, count: int, rows: int) -> str | None:
        """Why `count` bad rows out of `rows` are too great a fraction, or None if they are not."""
        if count and count == rows:
            return f"every one of the {rows:,} rows was bad"
        if count * 100 > self.most_percent * rows:
            return f"{count:,} of {rows:,} rows were bad, more than --max-rejects {self.most_percent:g}%"
        return None

    def _too_many(self, cause: str) -> DataError:
        return DataError(f"{cause}; the first was {self.first}")


def _parse_limit(limit: str | None) -> tuple[float, float]:
    """The greatest count and the greatest percentage of bad rows that `--max-rejects` allows."""
    if limit is None:
        return float("inf"), 100
    if re.fullmatch(r"[0-9]{1,18}", limit):
        return int(limit), 100
    if re.fullmatch(r"[0-9]*\.?[0-9]+ ?%", limit):
        return float("inf"), float(limit[:-1])
    raise UsageError(f"--max-rejects takes a count or a percentage, such as 10 or 0.5%, not {quote(limit)}")


@contextmanager
def open_rejects(path: str | None, limit: str | None, notify: Notify) -> Iterator[Rejects]:
    """Opens the file of `--rejects`, if there is one, and reports its count at the end.

    The file is kept even if the run fails, which is when people need it, unless writing it is what failed.
    """
    if path is None:
        if limit is not None:
            raise UsageError("--max-rejects needs --rejects FILE, where the bad records are kept")
        yield Rejects()
        return
    failure = None
    with open_output(path) as output:
        rejects = Rejects(output.write, limit)
        try:
            yield rejects
        except BaseException as error:
            if not rejects.count or (isinstance(error, OSError) and error.filename == path):
                raise
            failure = error
    if rejects.count:
        notify(f"rejected {rejects.count:,} of {rejects.rows:,} rows; they are in {path}")
    if failure:
        raise failure
