"""Findings about text that the harness gives the agent besides the statement."""

from dataclasses import replace
from typing import TYPE_CHECKING

from leakaudit.core.findings import wherever_kept
from leakaudit.core.model import Confidence, Finding, Severity

if TYPE_CHECKING:
    from leakaudit.formats.known_keys import Prompt


def in_prompt(finding: Finding, prompt: "Prompt") -> Finding:
    """Move a finding that was made as if the prompt were the statement to the setting that brings it."""
    finding = replace(
        finding,
        title=finding.title.replace("the statement", prompt.name).replace("The statement", prompt.name),
        fix=f"Take it out of {prompt.name}.",
        path=prompt.path,
        line=prompt.line,
        key=f"{prompt.name} {finding.key}",
        details={**finding.details, "setting": prompt.name},
    )
    if prompt.is_command:
        evidence = f"a command whose effect is not known is given it: {finding.evidence}"
        finding = replace(
            finding, severity=Severity.MEDIUM, confidence=Confidence.POSSIBLE, evidence=evidence
        )
    return wherever_kept(finding)
