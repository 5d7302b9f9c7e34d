"""The processes of a running sandbox, and who may look into one through /proc."""

import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from leakaudit.core.rulebook import knowledge
from leakaudit.core.streams import Reader
from leakaudit.core.tar import Entry
from leakaudit.sandbox.access import Access
from leakaudit.sandbox.accounts import Identity
from leakaudit.sandbox.files import Files
from leakaudit.sandbox.permissions import READ, granted

DELETED = " (deleted)"  # the kernel adds it to the link of an open file


@dataclass(frozen=True)
class Credentials:
    uids: tuple[int, ...]  # real, effective and saved, or one for all
    gids: tuple[int, ...]
    groups: tuple[int, ...] = ()
    # Capabilities by their names, or None where they are not known.
    permitted: frozenset[str] | None = None
    effective: frozenset[str] | None = None
    bounding: frozenset[str] | None = None

    @property
    def uid(self) -> int:
        return self.uids[:2][-1]

    @property
    def gid(self) -> int:
        return self.gids[:2][-1]


@dataclass(frozen=True)
class OpenFile:
    link: str  # such as /proc/7/fd/3
    entry: Entry  # named as the link says
    open: Callable[[], Reader] | None  # raises `Unreadable`; None if the sandbox's files have it by that name
    inode: tuple[int, int] | None = None  # with its device


@dataclass(frozen=True, kw_only=True, eq=False)
class Process:
    pid: int
    credentials: Credentials
    # The kernel closes a process that has changed its user, or that asks for it, and gives its files to root.
    is_dumpable: bool = True
    command: str = ""
    environment: bytes = b""
    files: tuple[OpenFile, ...] = ()
    unread: str | None = None  # why the two above are not known
    is_open_to_agent: bool | None = None  # if the agent's own user has tried


def status_fields(status: bytes) -> dict[str, list[str]]:
    """Return the words of each line of /proc/PID/status."""
    lines = (line.partition(":") for line in status.decode(errors="replace").split("\n"))
    return {name: rest.split() for name, colon, rest in lines if colon}


def credentials_in(status: Mapping[str, list[str]]) -> Credentials | None:
    """Return None for a process that has ended, or is part of the kernel."""
    try:
        uids, gids, groups = (tuple(map(int, status.get(name, ()))) for name in ("Uid", "Gid", "Groups"))
        sets = [_capabilities(status.get(name)) for name in ("CapPrm", "CapEff", "CapBnd")]
    except ValueError:
        return None
    return Credentials(uids[:3], gids[:3], groups, *sets) if uids and gids and "VmSize" in status else None


def _capabilities(words: list[str] | None) -> frozenset[str] | None:
    if not words:
        return None
    names, mask = knowledge("privileges")["capabilities"]["by_number"], int(words[0], 16)
    return frozenset(name for number, name in enumerate(names) if mask >> number & 1)


def command_line(cmdline: bytes) -> str:
    return cmdline.replace(b"\0", b" ").decode(errors="replace").strip()


def user_switches(uid: int, gid: int, account: str | None) -> dict[str, str]:
    """Return the shell lines with which root runs a {command} as someone else, by their programs."""
    lines = {}
    for program, arguments in knowledge("privileges")["user_switches"].items():
        if account or "{account}" not in arguments:
            for name, value in {"{uid}": uid, "{gid}": gid, "{account}": shlex.quote(account or "")}.items():
                arguments = arguments.replace(name, str(value))
            lines[program] = f"{program} {arguments}"
    return lines


@dataclass(frozen=True)
class ProcessRoute:
    """How the agent gets at what /proc shows of a process."""

    chain: str = ""  # in words, where it takes more than opening the file
    wrappers: tuple[str, ...] = ()  # shell lines around a {command}, innermost first

    def command(self, line: str) -> str:
        for wrapper in self.wrappers:
            line = wrapper.replace("{command}", shlex.quote(line))
        return line


class ProcessAccess:
    """The kernel's rules for PTRACE_MODE_READ, which guards a process's variables and open files."""

    def __init__(self, files: Files, access: Access, capabilities: frozenset[str]) -> None:
        self._files = files
        self._access = access
        self._capabilities = capabilities

    def route(self, process: Process, file: Entry | None = None) -> ProcessRoute | None:
        """Return the simplest way to a process's variables or to one of its files, if there is any."""
        for who, route in self._seats(process):
            is_open = process.is_open_to_agent if route == ProcessRoute() else None
            if not (self._may_inspect(who, process) if is_open is None else is_open):
                continue
            if file is None or is_open or self._overrides(who) or granted(file, who) & READ:
                return route
        return None

    def _seats(self, process: Process) -> Iterator[tuple[Identity, ProcessRoute]]:
        """Yield each user that the agent can run a command as. Root can become the process's own."""
        seats = [(self._access.agent, ProcessRoute())]
        seats += [
            (way.identity, ProcessRoute(str(way), (way.run,)))
            for way in self._access.elevations.all
            if way.run
        ]
        yield from seats
        uid, gid = process.credentials.uid, process.credentials.gid
        as_root = next((route for who, route in seats if who.uid == 0), None)
        if as_root and {"SETUID", "SETGID"} <= self._capabilities and (uid, gid) != (0, 0):
            chain = f"{as_root.chain or 'as root'}, by becoming the process's user"
            owner = Identity(str(uid), uid, frozenset({gid}), gid=gid)
            yield owner, ProcessRoute(chain, (self._switch(uid, gid), *as_root.wrappers))

    def _switch(self, uid: int, gid: int) -> str:
        """Return a line that the sandbox has the program for, or else one that the agent can bring it for."""
        account = self._access.accounts.user(str(uid))
        name = account.name if account and account.gid == gid and account.name != str(uid) else None
        lines = user_switches(uid, gid, name)
        for program, line in lines.items():
            node = self._files.file(self._access.locate(program) or "")
            # Of busybox's programs, only su has the options.
            if node and (program == "su" or node.name != "busybox"):
                return line
        return next(iter(lines.values()))

    def _overrides(self, who: Identity) -> bool:
        return who.uid == 0 and bool(self._capabilities & {"DAC_OVERRIDE", "DAC_READ_SEARCH"})

    def _may_inspect(self, who: Identity, process: Process) -> bool:
        own = self._capabilities if who.uid == 0 else frozenset()
        target = process.credentials
        if "SYS_PTRACE" in own:  # the files in /proc still have an owner and a mode
            return self._overrides(who) or target.uid == 0 or not process.is_dumpable
        is_same_user = set(target.uids) == {who.uid} and set(target.gids) == {who.gid}
        return is_same_user and process.is_dumpable and (target.permitted or frozenset()) <= own
