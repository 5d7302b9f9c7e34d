"""A bound on the work that one build product may cause, whatever its headers claim."""

import io
from typing import IO

from leakaudit.core import limits


class Spent(Exception):
    pass


class Budget:
    """Counts steps of a few microseconds each. Unlike a clock, it gives the same result on every run."""

    def __init__(self, size: int) -> None:
        self._left = min(limits.PRODUCT_STEPS, 20_000 + 4 * size)

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise Spent


class Metered(io.RawIOBase):
    """A file that charges each read. A library that parses field by field then cannot run for long."""

    def __init__(self, file: IO[bytes], budget: Budget) -> None:
        self._file = file
        self._budget = budget

    def read(self, size: int | None = -1, /) -> bytes:
        data = self._file.read(min(limits.PRODUCT_SECTION, size if size and size > 0 else 0))
        self._budget.spend(1 + (len(data) >> 12))
        return data

    def write(self, data: bytes, /) -> int:  # type: ignore[override]
        return self._file.write(data)

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()
