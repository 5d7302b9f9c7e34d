"""An answer in what a task hands the agent on purpose."""

import posixpath
import re
from dataclasses import replace

from leakaudit.core.model import Finding, Severity


def is_named_as_answer(path: str | None) -> bool:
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
