"""Read a container's /proc, on the engine's host or as the program of a helper that shares its processes.

In the helper it runs alone, so it may import only the standard library.
"""

import base64
import contextlib
import ctypes
import json
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from typing import NamedTuple

_MIB = 1 << 20
_LONGEST_TEXT = 16 * _MIB
_MOST_CONTENT = 256 * _MIB  # of open files, before compression
_MOST_PRINTED = 12 * _MIB
_SYS_PTRACE = 1 << 19
_CAPABILITIES_VERSION = 0x20080522


class Link(NamedTuple):
    """A regular file that a process holds open."""

    name: str  # such as fd/3
    path: str
    device: int
    inode: int
    mode: int
    uid: int
    gid: int
    size: int


class Seen(NamedTuple):
    """A process. Its texts are bytes as Latin-1, which JSON can carry."""

    pid: int
    status: str
    cmdline: str
    environ: str | None  # None if it is closed to us
    is_dumpable: bool
    links: list[Link]


def processes(proc: str) -> Iterator[Seen]:
    for pid in sorted(int(name) for name in os.listdir(proc) if name.isdigit()):
        folder = f"{proc}/{pid}"
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has ended
            status, cmdline = _read(f"{folder}/status"), _read(f"{folder}/cmdline")
            try:
                environ, links = _read(f"{folder}/environ"), list(_links(folder))
            except PermissionError:
                environ, links = None, []
            is_dumpable = _is_dumpable(folder, status, was_read=environ is not None)
            yield Seen(pid, status, cmdline, environ, is_dumpable, links)


def open_link(folder: str, link: Link) -> int | None:
    """Open the file that was listed, unless the process has closed it or put a pipe in its place."""
    try:
        handle = os.open(f"{folder}/{link.name}", os.O_PATH)
    except (FileNotFoundError, ProcessLookupError):
        return None
    try:
        return os.open(f"/proc/self/fd/{handle}", os.O_RDONLY) if _is_same(handle, link) else None
    finally:
        os.close(handle)


def _is_same(file: int | str, link: Link) -> bool:
    status = os.stat(file)
    return stat.S_ISREG(status.st_mode) and (status.st_dev, status.st_ino) == (link.device, link.inode)


def _read(path: str) -> str:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return (file.read(_LONGEST_TEXT) or b"").decode("latin-1")


def _links(folder: str) -> Iterator[Link]:
    for name in ("exe", *(f"fd/{number}" for number in sorted(os.listdir(f"{folder}/fd"), key=int))):
        try:
            file, path = os.stat(f"{folder}/{name}"), os.readlink(f"{folder}/{name}")
        except (FileNotFoundError, ProcessLookupError):
            continue  # it has been closed
        if stat.S_ISREG(file.st_mode) and file.st_size and not path.startswith(("/proc/", "/sys/")):
            mode = stat.S_IMODE(file.st_mode)
            yield Link(name, path, file.st_dev, file.st_ino, mode, file.st_uid, file.st_gid, file.st_size)


def _is_dumpable(folder: str, status: str, *, was_read: bool) -> bool:
    """The kernel gives a closed process's files to root. For root's own, only a try can tell."""
    fields = {name: rest.split() for name, _, rest in (line.partition(":") for line in status.split("\n"))}
    uids, gids = fields.get("Uid", ["0"] * 4), fields.get("Gid", ["0"] * 4)
    files = os.lstat(f"{folder}/status")
    if not was_read or set(uids + gids) != {"0"} or os.getegid() != 0:
        return (files.st_uid, files.st_gid) == (int(uids[1]), int(gids[1]))
    with _without_ptrace() as own:
        try:
            os.readlink(f"{folder}/exe")  # new kernels open `environ` to further capabilities
        except PermissionError:
            # A capability that we lack closes it as well, and then the refusal proves nothing.
            return bool(int(fields.get("CapPrm", ["0"])[0], 16) & ~own)
    return True


@contextlib.contextmanager
def _without_ptrace() -> Iterator[int]:
    """Put SYS_PTRACE aside in this thread, and yield the capabilities that remain."""
    libc = ctypes.CDLL(None)
    header = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0)
    sets = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable: the low words, then the high
    if libc.capget(header, sets):
        yield 0
        return
    usual = sets[0]
    sets[0] = usual & ~_SYS_PTRACE
    try:
        libc.capset(header, sets)
        yield sets[3] << 32 | sets[0]
    finally:
        sets[0] = usual
        libc.capset(header, sets)


def _has_name(link: Link, root: str) -> bool:
    try:
        return bool(root) and _is_same(root + link.path, link)
    except OSError:
        return False


def _packed(folder: str, link: Link) -> str:
    if (handle := open_link(folder, link)) is None:
        return base64.b64encode(zlib.compress(b"")).decode()
    with open(handle, "rb") as file:
        return base64.b64encode(zlib.compress(file.read(link.size), 1)).decode()


def main(root: str) -> None:
    """Print the processes, and the content of each open file that has no name under `root`.

    The content is null where it could not be had within the limits.
    """
    found = [each for each in processes("/proc") if each.pid != os.getpid()]
    contents: dict[str, str | None] = {}
    to_read, to_print = _MOST_CONTENT, _MOST_PRINTED
    links = [(f"/proc/{each.pid}", link) for each in found for link in each.links]
    for folder, link in sorted(links, key=lambda pair: pair[1].size):
        key = f"{link.device}:{link.inode}"
        if key in contents or _has_name(link, root):
            continue
        contents[key] = None
        with contextlib.suppress(OSError):
            if (to_read := to_read - link.size) >= 0 and len(text := _packed(folder, link)) <= to_print:
                contents[key], to_print = text, to_print - len(text)
    print(json.dumps([found, contents]))


if __name__ == "__main__":
    main(sys.argv[1])
