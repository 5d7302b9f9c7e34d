"""Values that stay in this process. They have the target's file names, which no entry on disk may hold."""

import threading
from collections.abc import Callable, Sized
from typing import Generic, TypeVar

_T = TypeVar("_T", bound=Sized)


class Memory(Generic[_T]):
    """Keeps the values last used, up to a total length. They are shared, so no one may change them."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: dict[str, _T] = {}
        self._lock = threading.Lock()
        self._making: dict[str, threading.Lock] = {}

    def get(self, key: str, make: Callable[[], _T]) -> _T:
        """Return the value. While one thread makes it, the others that want it wait."""
        with self._lock:
            making = self._making.setdefault(key, threading.Lock())
        with making:
            with self._lock:
                value = self._values.get(key)
            if value is None:
                value = make()
            self._keep(key, value)
        return value

    def _keep(self, key: str, value: _T) -> None:
        with self._lock:
            self._values.pop(key, None)
            self._values[key] = value
            while sum(map(len, self._values.values())) > self._most:
                oldest = next(iter(self._values))
                del self._values[oldest]
                self._making.pop(oldest, None)
