"""What /proc shows of a sandbox's processes to the user of the command."""

import io
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from leakaudit.core import tar
from leakaudit.core.errors import Unreadable
from leakaudit.core.options import EXEC_PREFIX
from leakaudit.core.tar import Entry
from leakaudit.sandbox.copied import CopiedLayer
from leakaudit.sandbox.layers import bounded
from leakaudit.sandbox.mounts import absolute
from leakaudit.sandbox.processes import (
    OpenFile,
    Process,
    command_line,
    credentials_in,
    status_fields,
    user_switches,
)
from leakaudit.sandbox.remote.facts import Facts
from leakaudit.sandbox.remote.session import Session

# tar tells a file's owner and a link's target, which the shell cannot.
_LIST = r"""
for folder in /proc/[0-9]*; do
  section "$folder/status"; show <"$folder/status"
  section "$folder/cmdline"; show <"$folder/cmdline"
  { section "$folder/environ"; show; } <"$folder/environ"
  set -- "$folder/status"
  for link in "$folder/exe" "$folder"/fd/*; do [ -f "$link" ] && set -- "$@" "$link"; done
  section "$folder/links"; archive "$@"
done
"""
_SEND = """for link in LINKS; do [ -f $link ] && true <$link && { section $link; archive -h $link; }; done"""
_LINKS_AT_ONCE = 1000
_MOST_USERS = 20
_CLOSED = "the user of the command cannot read them"


@dataclass
class RemoteProcesses:
    session: Session
    facts: Facts
    spool: CopiedLayer
    known_files: Collection[str]  # which were read by their names

    def read(self, *, as_agent: bool) -> list[Process]:
        """Return the processes. `as_agent` says that the command runs as the agent's own user."""
        found = self._as_user(())
        if as_agent:
            found = [replace(process, is_open_to_agent=not process.unread) for process in found]
        if self.facts.user.uid == 0:
            # Without SYS_PTRACE, root reads another user's process only by becoming that user.
            owners = {_owner(process) for process in found if process.unread and process.is_dumpable}
            for owner in sorted(owners - {(0, 0)})[:_MOST_USERS]:
                found = self._with_those_of(owner, found, as_agent)
        return found

    def _with_those_of(self, owner: tuple[int, int], found: list[Process], as_agent: bool) -> list[Process]:
        try:
            seen = self._as_user(list(user_switches(*owner, self.facts.accounts.get(owner[0])).values()))
        except Unreadable:
            return found  # they stay unread
        own = [each for each in seen if _owner(each) == owner]
        others = [each for each in found if _owner(each) != owner]
        return [*others, *(replace(each, is_open_to_agent=False if as_agent else None) for each in own)]

    def _as_user(self, wrappers: Sequence[str]) -> list[Process]:
        sections = self.session.texts(_LIST, wrappers)
        processes, wanted = [], {}
        for folder in dict.fromkeys(map(posixpath.dirname, sections)):
            pid = folder.removeprefix("/proc/")
            credentials = credentials_in(status_fields(sections.get(f"{folder}/status", b"")))
            command = command_line(sections.get(f"{folder}/cmdline", b""))
            if not (pid.isdigit() and credentials) or self._is_our_own(command):
                continue
            entries = _entries(sections.get(f"{folder}/links", b""))
            status = entries.get(f"{folder}/status")
            wanted[int(pid)] = {
                link: entry.link
                for link, entry in entries.items()
                if entry.kind == "symlink" and _is_plain_link(link) and self._is_unseen(entry.link)
            }
            environment = sections.get(f"{folder}/environ")
            processes.append(
                Process(
                    pid=int(pid),
                    credentials=credentials,
                    is_dumpable=status is None or status.uid == credentials.uid,
                    command=command,
                    environment=environment or b"",
                    unread=_CLOSED if environment is None else None,
                )
            )
        files = self._open_files(
            {link: name for each in wanted.values() for link, name in each.items()}, wrappers
        )
        return [
            replace(process, files=tuple(files[link] for link in wanted[process.pid] if link in files))
            for process in processes
        ]

    def _is_our_own(self, command: str) -> bool:
        """Whether it runs one of our scripts, or is this program, whose arguments may hold the answer."""
        return self.session.mark in command or EXEC_PREFIX + self.session.remote.name in command

    def _is_unseen(self, path: str) -> bool:
        return path not in self.known_files and not path.startswith(("/proc/", "/sys/"))

    def _open_files(self, names: dict[str, str], wrappers: Sequence[str]) -> dict[str, OpenFile]:
        files, links = {}, list(names)
        for start in range(0, len(links), _LINKS_AT_ONCE):
            script = _SEND.replace("LINKS", " ".join(links[start : start + _LINKS_AT_ONCE]))
            for link, archive in self.session.sections(script, wrappers):
                for entry, content in tar.walk(bounded(archive, 0)):
                    if link in names and entry.kind == "file":
                        entry.name = names[link]
                        self.spool.put(entry, content)
                        files[link] = OpenFile(
                            link, entry, partial(self.spool.open, len(self.spool.entries) - 1)
                        )
        return files


def _owner(process: Process) -> tuple[int, int]:
    return process.credentials.uid, process.credentials.gid


def _is_plain_link(link: str) -> bool:
    """Whether a name from the sandbox is safe in a shell line."""
    return link.replace("/", "").isalnum()


def _entries(archive: bytes) -> dict[str, Entry]:
    return {absolute(entry.name): entry for entry, _ in tar.walk(io.BytesIO(archive))}
