"""Run the checks on one task's sandbox, and say which channels its files leave unknown."""

from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from leakaudit.answer.parts import Answer
from leakaudit.audit import examine
from leakaudit.checks.catalog import Registry
from leakaudit.checks.grading.tasks import with_evidence
from leakaudit.commands.repo.tasks.answer import answer_of
from leakaudit.commands.repo.tasks.coverage import with_coverage
from leakaudit.commands.repo.tasks.placing import folded, placed
from leakaudit.commands.repo.tasks.sandbox import TaskSandbox, sandbox_of
from leakaudit.commands.repo.tasks.unread import unread_parts
from leakaudit.core.cleanup import scratch_folder
from leakaudit.core.examination import CheckRun, Examination
from leakaudit.core.findings import as_default, of_task, wherever_kept
from leakaudit.core.model import Finding, Gap, Note
from leakaudit.core.options import Options
from leakaudit.core.progress import Progress
from leakaudit.formats.task.model import Task
from leakaudit.plugin import Result
from leakaudit.tasks.formats.harness import Versions
from leakaudit.tasks.network import network_run
from leakaudit.tasks.task_setup import Setup
from leakaudit.tasks.web_tools import WebTools, harness_launches

# What is the same for every task is checked once, for the repository.
SHARED_CHECKS = ("gateway",)


@dataclass
class Examiner:
    options: Options
    registry: Registry
    versions: Versions
    scratch: Path

    def __post_init__(self) -> None:
        self._web_tools = WebTools(self.registry)

    def examine(self, setup: Setup) -> Examination:
        task, answer = setup.task, answer_of(setup)
        statement = task.statement.value if task.statement else None
        sandbox = sandbox_of(setup, self.options, answer)
        with scratch_folder(self.scratch) as scratch:
            options = self._options_for(setup)
            examination = examine(
                sandbox.source, answer, statement, options, self.registry, scratch, Progress()
            )
        enabled = self.registry.enabled(self.options).difference(SHARED_CHECKS)
        checks = {
            name: _of_folder(self._settled(sandbox, answer, name, run), task)
            for name, run in examination.checks.items()
            if name in enabled
        }
        budget = replace(task.budget.place, text=f"{task.budget.value:g} s") if task.budget else None
        remarks = [
            *dict.fromkeys([*setup.gaps, *unread_parts(sandbox)]),
            *(_in_repository(sandbox, each) for each in examination.remarks),
        ]
        return Examination(checks=checks, remarks=remarks, task=task.id, budget=budget)

    def _options_for(self, setup: Setup) -> Options:
        task, options = setup.task, self.options
        return msgspec.structs.replace(
            options,
            statement=task.statement.place.path if task.statement else None,
            budget=options.budget or (task.budget.value if task.budget else None),
            skip=(*options.skip, *SHARED_CHECKS),
            gateway_log=(),
            agent=None if harness_launches(setup, options) else options.agent,
        )

    def _settled(self, sandbox: TaskSandbox, answer: Answer, name: str, run: CheckRun) -> CheckRun:
        setup = sandbox.setup
        if name == "grading":
            return with_evidence(sandbox.source.grading, run)
        if name == "network" and not self.options.network:
            return network_run(setup, run, self.registry.rules)
        results = folded(self._placed(sandbox, result) for result in run.results)
        if name == "web-tools":
            version = self.versions.get(setup.task.harness)
            return self._web_tools.settled(setup, replace(run, results=results), self.options, version)
        return with_coverage(
            sandbox, answer, name, replace(run, results=results), self.options, self.registry.rules
        )

    def _placed(self, sandbox: TaskSandbox, result: Result) -> Result:
        if not isinstance(result, Finding):
            return _in_repository(sandbox, result)
        if result.check in ("web-tools", "network") and result.path not in sandbox.items:
            # The operator's flags and files say so, for every task alike.
            return as_default(result, sandbox.setup.task.harness, wherever_kept(result).fingerprint)
        return placed(sandbox, result)


def _of_folder(run: CheckRun, task: Task) -> CheckRun:
    """Fingerprints go by the folder: an id changes with a namesake, or with the checkout's own name."""
    results = [
        replace(of_task(r, task.folder), task=task.id) if isinstance(r, Finding) else r for r in run.results
    ]
    return replace(run, results=results)


def _in_repository(sandbox: TaskSandbox, remark: Gap | Note) -> Gap | Note:
    item = sandbox.items.get(remark.path or "")
    source = item.blob.source if item and item.blob else None
    return replace(remark, path=source) if source else remark
