"""Adjust a finding to its task, in the same way for every command."""

import posixpath
import re
from dataclasses import replace

from leakaudit.core.model import Finding, Severity
from leakaudit.tasks.model import Task


def in_statement(finding: Finding, task: Task) -> Finding:
    """Return the finding at its line of the file that has the statement, or else at the task's row."""
    start = task.statement_place
    if start is None:
        return replace(finding, path=task.shown(task.place.path), line=task.place.line)
    line = finding.line and finding.line + (start.line or 1) - 1
    return replace(finding, path=task.shown(start.path), line=line)


def is_in_upload(path: str | None, target: str) -> bool:
    """Return whether a path of the sandbox is at or below an upload's target, which may be relative."""
    return f"/{posixpath.normpath(target).strip('/')}/" in f"/{path}/"


def is_named_as_answer(path: str | None) -> bool:
    """Return whether a file's name suggests that it holds the answer."""
    return bool(re.search("(?i)answer|solution|target|expected|flag|secret", posixpath.basename(path or "")))


def as_intended(finding: Finding, why: str) -> Finding:
    """Return the finding at no more than medium, with the reason in its title."""
    if finding.severity.rank <= Severity.MEDIUM.rank:
        return finding
    return replace(
        finding,
        severity=Severity.MEDIUM,
        title=f"{finding.title} (possibly intended: {why})",
        details={**finding.details, "possibly_intended": True},
    )
