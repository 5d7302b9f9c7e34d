"""Put a finding at the grader's line, and say whose it is."""

import posixpath
from dataclasses import dataclass, replace
from typing import Any

from leakaudit.checks.grading.inputs import START, GraderInputs
from leakaudit.core.findings import as_default, without_path_in_fingerprint
from leakaudit.core.model import Finding
from leakaudit.environment import Environment
from leakaudit.formats.task.grading import Grader, Grading


@dataclass
class Reporter:
    env: Environment
    grading: Grading
    inputs: GraderInputs

    def line(self, grader: Grader, line: int) -> str:
        script, own = self.inputs.place(line)
        return f"line {own}" if script == grader else f"line {own} of {posixpath.basename(script.path)}"

    def at(self, rule: str, grader: Grader, line: int | None, evidence: str, **others: Any) -> Finding:
        script, own = self.inputs.place(line) if line else (grader, None)
        finding = self.env.finding(
            f"grading/{rule}",
            evidence=evidence.replace(START, "."),
            path=grader.path,
            line=grader.line or (own if script == grader else None),
            key=posixpath.basename(grader.path),
            **others,
        )
        finding = replace(finding, path=grader.path)
        return finding if self.grading.harness else without_path_in_fingerprint(finding)

    def by_design(self, finding: Finding) -> Finding:
        """Return a finding marked as one that any task of the harness has, however honestly it is written."""
        if not self.grading.harness:
            return finding
        # Its files differ from task to task, and a baseline accepts it in a new one.
        return as_default(replace(finding, content=()), self.grading.harness)
