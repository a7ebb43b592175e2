"""What the writers of all formats have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from textclf_cli.io.batch import Rows

Write = Callable[[bytes], object]


class RecordWriter(ABC):
    """Somewhere to put records. It takes them in whichever form the caller has."""

    @abstractmethod
    def write(self, rows: Rows) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Writes what had to wait for the last record. Whoever opened the writer calls it."""
