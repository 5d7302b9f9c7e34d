"""Know files on this machine by their bytes, and read them for that only when they have changed."""

import hashlib
import os
import stat
import time

from leakaudit.commands.suite.cache import Cache, key_of
from leakaudit.core import limits
from leakaudit.core.streams import chunks
from leakaudit.sandbox.layers import Stored

_SECOND = 10**9
_WORTH_AN_ENTRY = 256 * limits.KIB


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """No program can set the change time, so a file cannot change and keep this."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_settled(status: os.stat_result) -> bool:
    """A file can change twice within one tick of its file system's clock."""
    tick = _SECOND // 20 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    return time.time_ns() - status.st_ctime_ns > tick


def folder_stamp(root: str) -> str | None:
    """Of a file, or of all in a folder. None if it is changing or cannot be listed."""
    digest, pending = hashlib.sha256(), [os.path.realpath(root)]
    try:
        while pending:
            path = pending.pop()
            status = os.lstat(path)
            if not is_settled(status):
                return None
            digest.update(ascii((path, stamp(status))).encode())
            if stat.S_ISDIR(status.st_mode):
                pending += [os.path.join(path, name) for name in sorted(os.listdir(path))]
    except OSError:
        return None
    return digest.hexdigest()


class Digests:
    """The true digests of stored layers. What an image claims is only compared with them."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self.known: dict[str, str] = {}

    def place(self, stored: Stored) -> str:
        return key_of(stamp(os.fstat(stored.file.fileno())), stored.start, stored.size, _algorithm(stored))

    def of(self, stored: Stored) -> str:
        place = self.place(stored)
        if place not in self.known:
            lasting = stored.size >= _WORTH_AN_ENTRY and is_settled(os.fstat(stored.file.fileno()))
            digest = self._cache.get("digests", place, str) if lasting else None
            if digest is None:
                running = hashlib.new(_algorithm(stored))
                for chunk in chunks(stored.open()):
                    running.update(chunk)
                digest = f"{running.name}:{running.hexdigest()}"
                if lasting:
                    self._cache.put("digests", place, digest)
            self.known[place] = digest
        return self.known[place]


def _algorithm(stored: Stored) -> str:
    return "sha512" if (stored.claimed or "").startswith("sha512:") else "sha256"
