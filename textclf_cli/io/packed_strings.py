"""Strings that were decoded into one buffer. The scanner reads them there, and others get Python strings."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from textclf_cli.io.columns_kernel import unpack


class PackedStrings(Sequence[str]):
    """Each row of `spans` is a string's offset in `memory`, its length, and the bytes to a character: 1 or 4."""

    def __init__(self, memory: NDArray[np.uint8], spans: NDArray[np.int64]) -> None:
        self.memory = memory
        self.spans = spans

    @cached_property
    def strings(self) -> list[str]:
        strings: list[str] = unpack(self.memory, self.spans)
        return strings

    def __len__(self) -> int:
        return len(self.spans)

    def __iter__(self) -> Iterator[str]:
        return iter(self.strings)

    def __getitem__(self, index: Any) -> Any:
        return PackedStrings(self.memory, self.spans[index]) if isinstance(index, slice) else self.strings[index]
