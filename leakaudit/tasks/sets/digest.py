"""One hash of what a task says, with its answer and the files that it puts in the sandbox."""

import os
from collections.abc import Iterator
from dataclasses import replace

from leakaudit.core.digests import folder_digest, key_of
from leakaudit.core.model import Target
from leakaudit.core.options import Options, Trait, options_without
from leakaudit.sandbox.mounts import Mount, is_engine_socket, is_host_system
from leakaudit.sandbox.run import Start, with_options
from leakaudit.sandbox.source import Source
from leakaudit.tasks.model import Task

_FIELDS = options_without(Trait.NOT_IN_CACHE_KEY)


class TaskDigests:
    def __init__(self) -> None:
        self._by_path: dict[str, str] = {}  # many tasks share a mount or a log

    def of(self, draft: Task, options: Options) -> str:
        """Return a task's digest. It leaves line numbers out, so that a new row changes no other row's."""
        source = Source(Target("none"))
        if draft.setup:
            from leakaudit.tasks.start import content_of, start_task

            start_task(source, draft.setup)
            unread = [m for m in source.start.mounts if content_of(draft.setup, m) != "inside"]
        else:
            unread = []
        start = with_options(source.start, options)
        graders = [(each.path, each.text) for each in draft.grading.graders] if draft.grading else []
        stated = (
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
                draft.prompts and (draft.base, draft.prompts),
            ),
            [self._path(path) for path in _host_paths(draft, options, start, unread)],
        )
        return key_of(*stated)

    def _path(self, path: str) -> str:
        if path not in self._by_path:
            self._by_path[path] = folder_digest(path)
        return self._by_path[path]


def _host_paths(draft: Task, options: Options, start: Start, unread: list[Mount]) -> Iterator[str]:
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
