"""Add to a task's results what its harness decides, and point them at the task's own files."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from leakaudit.checks.catalog import Registry
from leakaudit.core.examination import CheckRun, Examination
from leakaudit.core.findings import as_default, wherever_kept
from leakaudit.core.model import Finding, Severity
from leakaudit.core.options import Options
from leakaudit.plugin import Result
from leakaudit.tasks.given_data import as_intended, is_named_as_answer
from leakaudit.tasks.sets.draft import Draft

if TYPE_CHECKING:
    from leakaudit.tasks.web_tools import WebTools

_Placed = TypeVar("_Placed", bound=Result)
_FLAG = re.compile(r"(from|of) --(solution|tests|secret)")
_NO_STATEMENT = "the task has no statement: give it one, or set statement in --config"
_SHOWS_THE_FIX = ("git-history", "patch-files")
_web_tools: "WebTools | None" = None  # the same few agents start every task


def settled(examination: Examination, draft: Draft, options: Options, registry: Registry) -> Examination:
    checks = {}
    enabled = registry.enabled(options)
    has_statement = options.statement if draft.statement is None else draft.statement.strip()
    for name, run in examination.checks.items():
        if run.results:
            run = replace(run, results=list(_own(run, draft, options)))
        if name == "statement" and name in enabled and not has_statement:
            run = replace(run, skipped=_NO_STATEMENT)  # `suite` has no --statement to suggest
        checks[name] = _with_harness(name, run, draft, options, registry) if name in enabled else run
    own = [_shown(draft, remark) if remark.path else remark for remark in draft.remarks]
    return replace(examination, checks=checks, remarks=[*own, *examination.remarks], task=draft.id)


def _shown(draft: Draft, placed: _Placed) -> _Placed:
    return replace(placed, path=draft.shown(placed.path))


def _own(run: CheckRun, draft: Draft, options: Options) -> Iterator[Result]:
    files = {
        options.statement,
        options.gateway_config,
        *options.agent_config,
        *options.gateway_log,
        *options.pcap,
    }
    for result in run.results:
        if not isinstance(result, Finding):
            yield result
            continue
        finding = replace(result, evidence=_FLAG.sub(r"\1 the task's \2", result.evidence))
        if finding.path and finding.path in files:
            finding = wherever_kept(finding)
        is_in_statement = finding.check == "statement" and "setting" not in finding.details
        if is_in_statement and finding.path and draft.statement is not None:
            start = draft.statement_place
            line = finding.line and finding.line + (start.line or 1) - 1 if start else draft.place.line
            finding = replace(finding, path=draft.shown((start or draft.place).path), line=line)
        elif finding.check == "grading" and draft.grading:
            own = {draft.grading.manifest, *(grader.path for grader in draft.grading.graders)}
            if finding.path in own:
                line = finding.line if draft.setup else draft.place.line
                finding = replace(_shown(draft, finding), line=line)
        elif _is_by_default(finding, draft):
            finding = as_default(finding, draft.format, finding.fingerprint)
        if intended := _as_intended(finding, draft):
            yield intended


def _is_by_default(finding: Finding, draft: Draft) -> bool:
    """An honest new task gets it too, and should pass a baseline that has it."""
    is_of_settings = finding.check in ("network", "web-tools") and not finding.path
    return draft.format != "list" and (is_of_settings or finding.rule == "privileges/root")


def _as_intended(finding: Finding, draft: Draft) -> Finding | None:
    is_given = any(_is_at(finding.path, each.target) for each in draft.given)
    if draft.gives_fix and finding.check in _SHOWS_THE_FIX and finding.severity != Severity.CRITICAL:
        if is_given:
            return None
        why = "the task gives the fix on purpose"
    elif draft.gives_answer_as_data and is_given and finding.check == "answer-copies":
        if is_named_as_answer(finding.path):
            return finding
        why = "it is in the sample's own input"
    else:
        return finding
    return as_intended(finding, why)


def _is_at(path: str | None, target: str) -> bool:
    return f"/{posixpath.normpath(target).strip('/')}/" in f"/{path}/"


def _with_harness(name: str, run: CheckRun, draft: Draft, options: Options, registry: Registry) -> CheckRun:
    global _web_tools
    setup = draft.setup
    if setup is None or name not in ("network", "web-tools"):
        return run
    if name == "web-tools":
        from leakaudit.tasks.web_tools import WebTools

        if _web_tools is None or _web_tools.registry is not registry:
            _web_tools = WebTools(registry)
        asked = Options(agent=draft.launched_agent) if draft.launched_agent else options
        added = _web_tools.settled(setup, CheckRun(), asked, draft.harness_version)
        is_launched = draft.launched_agent or (setup.jobs and not (options.agent or options.agent_command))
        skipped = added.skipped if is_launched else run.skipped
        results = [
            *run.results,
            *(_shown(draft, each) for each in added.results if isinstance(each, Finding)),
        ]
        return replace(run, results=results, skipped=skipped)
    if options.network or run.skipped:
        return run
    from leakaudit.tasks.network import network_run

    # The harness's setting has a line of its own. What was probed or captured stays as it is.
    configured = [each for each in run.results if isinstance(each, Finding) and each.rule == "network/open"]
    placed = network_run(setup, CheckRun(configured), registry.rules).results
    rest = [each for each in run.results if each not in configured]
    return replace(
        run, results=[*(_shown(draft, each) for each in placed if isinstance(each, Finding)), *rest]
    )
