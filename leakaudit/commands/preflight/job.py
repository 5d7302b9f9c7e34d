"""The trials of one job, each audited when its agent is about to start."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import msgspec

from leakaudit.audit import examine
from leakaudit.checks.catalog import load_registry
from leakaudit.commands.preflight.trial import Trial, operator_options, read_trial
from leakaudit.core.cleanup import scratch_folder
from leakaudit.core.errors import InputError, PreflightError
from leakaudit.core.examination import Examination
from leakaudit.core.model import Report, Target
from leakaudit.core.progress import Progress
from leakaudit.reports.policy.conclude import conclude
from leakaudit.reports.policy.quotes import without_quotes
from leakaudit.sandbox.remote import Remote, remote_of
from leakaudit.sandbox.targets import open_target
from leakaudit.tasks.harbor_agents import with_harbor_agent
from leakaudit.tasks.model import Task
from leakaudit.tasks.observed_tools import with_tools
from leakaudit.tasks.sets.one_task import task_of_row
from leakaudit.tasks.sets.readers.task_set import read_tasks
from leakaudit.tasks.sets.results import with_task_settings
from leakaudit.tasks.sets.start import apply_task

TaskSource = str | os.PathLike[str] | Mapping[str, Any]


class Preflight:
    """Audits the trials of a job. A layer that they share is searched once for the answers of all `tasks`.

    `tasks` is what `leakaudit suite` reads, or a list of such paths and of rows. The options hold for each
    trial, unless the trial gives its own. Any number of threads may use one object.
    """

    def __init__(self, tasks: TaskSource | Iterable[TaskSource] = (), **options: Any) -> None:
        self._options = options
        operator = operator_options({name: options[name] for name in options.keys() - {"tools"}})
        self._tasks: dict[str, Task] = {}
        for source in [tasks] if isinstance(tasks, str | os.PathLike | Mapping) else tasks:
            if isinstance(source, Mapping):
                listed: Iterable[Task] = [task_of_row(source)]
            else:
                listed = read_tasks(os.fspath(source), operator)
            for task in listed:
                self._tasks.setdefault(task.id, task)

    def check(self, container: object, **options: Any) -> Report:
        """Audit one trial's sandbox, as `leakaudit.preflight` does."""
        remote = remote_of(container)
        trial = read_trial(self._options | options, None if remote else _target_of(container), self._tasks)
        try:
            target, examination = self._examine(trial, remote)
        except InputError as error:
            raise InputError(trial.answer.mask(str(error))) from None
        report = without_quotes(conclude(target, [examination], trial.options))
        if report.verdict == "clean":
            return report
        from leakaudit.reports import text

        # Harnesses write an error's text to their logs, so it has no quotes even where the report does.
        unquoted = conclude(target, [examination], msgspec.structs.replace(trial.options, quote=False))
        raise PreflightError(text.render(without_quotes(unquoted)), report)

    async def check_async(self, container: object, **options: Any) -> Report:
        """Await `check`, which runs in a thread so that the event loop goes on."""
        import asyncio

        return await asyncio.to_thread(self.check, container, **options)

    def _examine(self, trial: Trial, remote: Remote | None) -> tuple[Target, Examination]:
        task, options, answer = trial.task, trial.options, trial.answer
        registry = load_registry(options.rules, scan_only=task is None)
        registry.enabled(options)
        with scratch_folder() as scratch, open_target(options, scratch, remote) as source:
            if task:
                apply_task(source, task, options)
            examination = examine(source, answer, trial.statement, options, registry, scratch, Progress())
        if task:
            examination = with_task_settings(examination, task, options, registry)
        if "web-tools" in registry.enabled(options):
            run = examination.checks["web-tools"]
            if trial.harbor_agent:
                run = with_harbor_agent(run, trial.harbor_agent, registry.rules)
            if trial.tools is not None:
                run = with_tools(run, trial.tools, registry.rules)
            examination = replace(examination, checks={**examination.checks, "web-tools": run})
        return source.target, examination


def _target_of(container: object) -> str:
    name = container if isinstance(container, str) else getattr(container, "id", None)
    if not isinstance(name, str) or not name:
        raise InputError("expected a container's name or id, or the Docker SDK's object")
    # The name of a container has no colon, so one that has is a target of `scan`.
    return name if ":" in name else f"container:{name}"


def preflight(container: object, **options: Any) -> Report:
    """Audit the sandbox that a harness has made for a trial. Raises `PreflightError` unless it is clean.

    `container` is a name, an id, the Docker SDK's object, an `Executor`, or a target such as `exec:COMMAND`.
    Besides the options of `scan` it takes:

    - `task`: a task's folder or a row, and `step`: the name of one of its steps
    - `solution_text`, `tests_text` and `statement_text`
    - `tools`: the agent's tools, by name or as a request to the model has them
    """
    return Preflight().check(container, **options)


async def preflight_async(container: object, **options: Any) -> Report:
    """Await `preflight`, which runs in a thread so that the event loop goes on."""
    return await Preflight().check_async(container, **options)
