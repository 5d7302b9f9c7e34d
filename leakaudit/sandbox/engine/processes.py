"""The processes of a running container, read from outside it."""

import contextlib
import io
import os
import stat
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import docker
import docker.errors

from leakaudit.core import limits
from leakaudit.core.errors import Unreadable
from leakaudit.core.model import Gap, Note
from leakaudit.core.rulebook import known_pattern
from leakaudit.core.streams import Region
from leakaudit.sandbox.engine.client import shifts_users
from leakaudit.sandbox.engine.networks import Details
from leakaudit.sandbox.folder import entry_of, too_sparse
from leakaudit.sandbox.processes import (
    Credentials,
    OpenFile,
    Process,
    command_line,
    credentials_in,
    status_fields,
)
from leakaudit.sandbox.source import Source

_PROC_ROOT_INODE = 1
_FROM_INSIDE = "scan as root on the engine's host, or through 'exec:docker exec NAME'"


def add_processes(api: docker.APIClient, details: Details, source: Source, *, is_on_host: bool) -> None:
    """`is_on_host` says that the container's processes are in this machine's /proc, which may be read."""
    if not details["State"]["Running"]:
        return
    if details["HostConfig"].get("PidMode") == "host":
        source.notes.append(Note("the host's processes, which the container sees, were not searched"))
        return
    with contextlib.suppress(OSError):
        # The container's own /proc has its numbers for them, and those of a namespace that it shares.
        folder = f"/proc/{details['State']['Pid']}/root/proc"
        if is_on_host and os.lstat(folder).st_ino == _PROC_ROOT_INODE:
            pids = sorted(int(name) for name in os.listdir(folder) if name.isdigit())
            source.processes = tuple(filter(None, (_process(folder, pid) for pid in pids)))
            return
    _add_listed(api, details, source)


def _process(proc: str, pid: int) -> Process | None:
    folder = f"{proc}/{pid}"
    try:
        credentials = credentials_in(status_fields(_read(f"{folder}/status")))
        if credentials is None:
            return None
        process = Process(
            pid=pid,
            credentials=credentials,
            is_dumpable=os.lstat(f"{folder}/status").st_uid == credentials.uid,
            command=command_line(_read(f"{folder}/cmdline")),
        )
        try:
            return replace(process, environment=_read(f"{folder}/environ"), files=tuple(_files(proc, pid)))
        except PermissionError:
            return replace(process, unread="root here lacks SYS_PTRACE")
    except (FileNotFoundError, ProcessLookupError):
        return None  # it has ended


def _read(path: str) -> bytes:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(limits.WHOLE_FILE) or b""


def _files(proc: str, pid: int) -> Iterator[OpenFile]:
    for name in ("exe", *(f"fd/{number}" for number in sorted(os.listdir(f"{proc}/{pid}/fd"), key=int))):
        link = f"{proc}/{pid}/{name}"
        try:
            status, path = os.stat(link), os.readlink(link)
        except (FileNotFoundError, ProcessLookupError):
            continue  # it has been closed
        if stat.S_ISREG(status.st_mode) and status.st_size and not path.startswith(("/proc/", "/sys/")):
            entry, inode = entry_of(path, status, {}), (status.st_dev, status.st_ino)
            yield OpenFile(f"/proc/{pid}/{name}", entry, partial(_open, link, status), inode)


def _open(link: str, listed: os.stat_result) -> Region | io.BytesIO:
    """Open the file that was listed. The process may have put a pipe or a device in its place."""
    if gap := too_sparse(entry_of(link, listed, {}), listed):
        raise Unreadable(gap.reason)
    try:
        handle = os.open(link, os.O_PATH)
    except (FileNotFoundError, ProcessLookupError):
        return io.BytesIO()  # it has been closed, so the agent has lost it too
    try:
        if not os.path.samestat(os.fstat(handle), listed):
            return io.BytesIO()
        return Region(io.FileIO(f"/proc/self/fd/{handle}"), 0, listed.st_size)
    except OSError as error:
        raise Unreadable(f"it could not be opened: {error.strerror}") from error
    finally:
        os.close(handle)


def _add_listed(api: docker.APIClient, details: Details, source: Source) -> None:
    """Add what the engine tells of each process: its user and its command line."""
    try:
        rows = api.top(details["Id"], "-eww -o pid,ppid,uid,gid,stat,args").get("Processes") or ()
        listed = [(int(pid), int(parent), int(uid), int(gid), rest) for pid, parent, uid, gid, *rest in rows]
    except (docker.errors.APIError, ValueError):  # the engine's host may have no `ps`
        source.gaps.append(Gap(f"the container's processes could not be listed: {_FROM_INSIDE}", "/proc"))
        return
    family = {details["State"]["Pid"]}
    for _ in range(3):  # an init, a shell and its command
        family |= {pid for pid, parent, *_ in listed if parent in family}
    is_shifted = shifts_users(api)  # then any of them may be the agent's
    for pid, _, uid, gid, (state, command) in listed:
        # What only keeps the container alive has the container's variables, and no files.
        is_idle = pid in family and known_pattern("privileges", "idle_commands").fullmatch(command)
        if not state.startswith("Z"):
            process = Process(
                pid=pid,
                credentials=Credentials((uid,), (gid,)),
                command=command,
                unread=None if is_idle else _FROM_INSIDE,
                is_open_to_agent=True if is_shifted else None,
            )
            source.processes += (process,)
    source.notes.append(Note("of its processes, only the command lines were read"))
