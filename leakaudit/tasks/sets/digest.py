"""One hash of what a task says, with its answer and the files that it puts in the sandbox."""

import hashlib
import os
import stat
from collections.abc import Iterator
from dataclasses import replace

from leakaudit.core import limits
from leakaudit.core.model import Target
from leakaudit.core.options import Options, Trait, options_without
from leakaudit.sandbox.mounts import Mount, is_engine_socket, is_host_system
from leakaudit.sandbox.run import Start, with_options
from leakaudit.sandbox.source import Source
from leakaudit.tasks.sets.draft import Draft

_FIELDS = options_without(Trait.NOT_IN_CACHE_KEY)
_READ_WHOLE = 4 * limits.MIB  # a larger file is known by its size, inode and times


class Digests:
    def __init__(self) -> None:
        self._by_path: dict[str, str] = {}  # many tasks share a mount or a log

    def of(self, draft: Draft, options: Options) -> str:
        """Line numbers are left out, so that a new row changes no other row's digest."""
        source = Source(Target("none"))
        if draft.setup:
            from leakaudit.tasks.start import content_of, start_task

            start_task(source, draft.setup)
            unread = [m for m in source.start.mounts if content_of(draft.setup, m) != "inside"]
        else:
            unread = []
        start = with_options(source.start, options)
        graders = [(each.path, each.text) for each in draft.grading.graders] if draft.grading else []
        said = (
            [(name, value) for name in _FIELDS if (value := getattr(options, name))],
            start,
            source.settings,
            draft.grading and replace(draft.grading, graders=()),
            graders,
            (
                draft.default_workdir,
                draft.statement,
                draft.patches,
                draft.secrets,
                draft.crash_input,
                draft.given and (draft.base, draft.given),
                draft.setup and draft.setup.task.prompts and (draft.base, draft.setup.task.prompts),
            ),
            [self._path(path) for path in _host_paths(draft, options, start, unread)],
        )
        return hashlib.sha256(repr(said).encode(errors="backslashreplace")).hexdigest()

    def _path(self, path: str) -> str:
        if path not in self._by_path:
            digest, pending = hashlib.sha256(), [os.path.realpath(path)]
            while pending:
                name = pending.pop()
                try:
                    status = os.lstat(name)
                    digest.update(ascii((name, status.st_mode, status.st_uid, status.st_gid)).encode())
                    if stat.S_ISDIR(status.st_mode):
                        pending += [os.path.join(name, child) for child in sorted(os.listdir(name))]
                    else:
                        digest.update(_content(name, status))
                except OSError as error:
                    digest.update(ascii((name, error.errno)).encode())
            self._by_path[path] = digest.hexdigest()
        return self._by_path[path]


def _content(path: str, status: os.stat_result) -> bytes:
    if stat.S_ISLNK(status.st_mode):
        return os.fsencode(os.readlink(path))
    if not stat.S_ISREG(status.st_mode) or status.st_size > _READ_WHOLE:
        return ascii((status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)).encode()
    with open(path, "rb") as file:
        return hashlib.sha256(file.read(_READ_WHOLE)).digest()


def _host_paths(draft: Draft, options: Options, start: Start, unread: list[Mount]) -> Iterator[str]:
    """Yield the answer's files, and the folders that are put in the sandbox whole."""
    yield from (*options.solution, *options.tests)
    yield from options.secret_files()
    yield from (each.host for each in draft.given if each.host)
    if draft.crash_input and draft.crash_input.host:
        yield draft.crash_input.host
    if options.agent_config or options.agent_command:
        from leakaudit.sandbox.agent_container import agent_containers

        yield from (host for each in agent_containers(options) for host, _ in each.settings.folders)
    for mount in start.mounts:
        is_judged = is_engine_socket(mount.source) or (is_host_system(mount) and os.path.isdir(mount.source))
        if mount.kind == "bind" and mount not in unread and not is_judged:
            yield mount.source
