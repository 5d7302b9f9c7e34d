"""What cache keys are made of: one hash of values, and the ways to tell whether a host's file has changed."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator

from leakaudit.core import limits

_SECOND = 10**9
_READ_WHOLE = 4 * limits.MIB


def key_of(*parts: object) -> str:
    """Return a hash of values whose `repr` says all about them."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()


def stamp(status: os.stat_result) -> tuple[int, ...]:
    """Return numbers that change whenever the file does, since no program can set the change time."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_settled(status: os.stat_result) -> bool:
    """Return whether a stamp can be trusted: a file can change twice within one tick of the clock."""
    tick = _SECOND // 20 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    return time.time_ns() - status.st_ctime_ns > tick


def is_known_by_stamp(status: os.stat_result) -> bool:
    """Return whether a file is too large or too special to be read for its digest."""
    return not stat.S_ISREG(status.st_mode) or status.st_size > _READ_WHOLE


def file_digest(path: str, status: os.stat_result) -> str:
    """Return a digest of a small file's bytes, of a link's target, or else of the stamp."""
    if stat.S_ISLNK(status.st_mode):
        return key_of(os.readlink(path))
    if is_known_by_stamp(status):
        return key_of(stamp(status))
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(_READ_WHOLE)).hexdigest()


def folder_stamp(root: str) -> str | None:
    """Return a digest of the stamps of a file or a folder's files. None if any is changing or unlistable."""
    digest = hashlib.sha256()
    for path, status in _walk(root):
        if isinstance(status, OSError) or not is_settled(status):
            return None
        digest.update(ascii((path, stamp(status))).encode())
    return digest.hexdigest()


def folder_digest(root: str) -> str:
    """Return a digest of the names, owners, modes and content of a file or of a folder's files."""
    digest = hashlib.sha256()
    for path, status in _walk(root):
        digest.update(ascii((path, _description(path, status))).encode())
    return digest.hexdigest()


def _description(path: str, status: os.stat_result | OSError) -> object:
    if isinstance(status, OSError):
        return status.errno
    try:
        content = None if stat.S_ISDIR(status.st_mode) else file_digest(path, status)
    except OSError as error:
        content = f"error {error.errno}"
    return status.st_mode, status.st_uid, status.st_gid, content


def _walk(root: str) -> Iterator[tuple[str, os.stat_result | OSError]]:
    """Yield each path with its status, or with why it cannot be listed. No link below `root` is followed."""
    pending = [os.path.realpath(root)]
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                pending += [os.path.join(path, name) for name in sorted(os.listdir(path))]
        except OSError as error:
            yield path, error
