"""Make a finding from its rule, and attribute it to a task and a cause."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from leakaudit.core.model import Confidence, Finding, Severity

if TYPE_CHECKING:
    from leakaudit.core.rulebook import Rule


def make_finding(
    rule: "Rule",
    *,
    evidence: str,
    quote: str = "",
    title: str | None = None,
    path: str | None = None,
    line: int | None = None,
    reproduce: str | None = None,
    fix: str | None = None,
    severity: Severity | None = None,
    confidence: Confidence | None = None,
    key: str = "",
    content: Iterable[str] = (),
    task: str | None = None,
    details: Mapping[str, Any] | None = None,
    in_hidden_file: bool = False,
) -> Finding:
    """Return a finding with its rule's defaults.

    `key` tells apart findings of one rule at one path. `content` names each thing that the place exposes,
    such as a diff's text or a network, and is stored as digests. Both must survive a rebuild and moved lines.
    """
    severity, confidence = severity or rule.severity, confidence or rule.confidence
    if confidence == Confidence.POSSIBLE and severity.rank > Severity.MEDIUM.rank:
        severity = Severity.MEDIUM
    finding = Finding(
        rule=rule.id,
        check=rule.check,
        severity=severity,
        confidence=confidence,
        title=title or rule.title,
        path=path,
        line=line,
        evidence=evidence,
        quote=quote,
        reproduce=reproduce,
        fix=" ".join((fix or rule.fix).split()),
        fingerprint=digest(rule.id, path or "", key),
        details=dict(details or {}),
        content=tuple(sorted({digest(each) for each in content})),
        key=key,
        in_hidden_file=in_hidden_file,
    )
    return of_task(finding, task)


def of_task(finding: Finding, task: str | None) -> Finding:
    """Return the finding as a task's, with its own fingerprint unless it is a harness's default."""
    if task is None or finding.task is not None:
        return finding
    fingerprint = finding.fingerprint if finding.default_of else digest(finding.fingerprint, task)
    return replace(finding, task=task, fingerprint=fingerprint)


def caused_at(finding: Finding, path: str, line: int | None = None) -> Finding:
    """Move a finding about a sandbox to the line of the repository that causes it."""
    inside = {"sandbox_path": finding.path, "sandbox_line": finding.line}
    details = {name: value for name, value in inside.items() if value} | dict(finding.details)
    fingerprint = finding.fingerprint if finding.default_of else digest(finding.fingerprint, path)
    return replace(finding, path=path, line=line, details=details, fingerprint=fingerprint)


def as_default(finding: Finding, harness: str, key: str = "") -> Finding:
    """Mark what a task gets by saying nothing. Only the rule, `harness` and `key` make its fingerprint."""
    return replace(finding, default_of=harness, fingerprint=digest("default", finding.rule, harness, key))


def without_path_in_fingerprint(finding: Finding) -> Finding:
    """Return the finding with a fingerprint that ignores its path, as suits a log of the operator's."""
    return replace(finding, fingerprint=digest(finding.rule, "", finding.key))


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:24]
