"""Keep the texts of many tasks out of memory."""

import os
import pickle
import tempfile
import weakref
from typing import Any, Generic, TypeVar

from isal import isal_zlib

_T = TypeVar("_T")


class Spool:
    """A file without a name, which only this process and its forks can read. It goes with its last user."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.close)

    def keep(self, value: _T) -> "Spooled[_T]":
        data = memoryview(isal_zlib.compress(pickle.dumps(value), 1))
        start = self._size
        while self._size < start + len(data):
            self._size += self._file.write(data[self._size - start :])
        return Spooled((self, start, len(data)))

    def read(self, start: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, start)


class Spooled(Generic[_T]):
    """Sent to another process, it takes its bytes along."""

    __slots__ = ("_where",)

    def __init__(self, where: tuple[Spool, int, int] | bytes) -> None:
        self._where = where

    def _bytes(self) -> bytes:
        return self._where if isinstance(self._where, bytes) else self._where[0].read(*self._where[1:])

    def load(self) -> _T:
        value: _T = pickle.loads(isal_zlib.decompress(self._bytes()))
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Spooled, (self._bytes(),)
