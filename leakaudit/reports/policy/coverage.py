"""How far each check got, and what that says of each channel and each task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from leakaudit.core.model import (
    CHANNEL_STATUSES,
    Channel,
    ChannelStatus,
    CheckResult,
    Confidence,
    Finding,
    Gap,
    Location,
    Severity,
)
from leakaudit.core.text import count

NO_EVIDENCE = "nothing in the repository decides it: run `leakaudit scan` on a built image"


@dataclass(slots=True)
class Run:
    """One check on one environment, after policy."""

    check: str
    task: str | None
    skipped: str | None
    cleared: Location | None
    # Finding nothing in a recipe does not show that nothing is there.
    needs_evidence: bool
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    unread: Sequence[Gap] = ()  # parts of the target, which no one check owns
    waived_gap: Gap | None = None

    @property
    def unchecked(self) -> str | None:
        silent = self.needs_evidence and not (self.cleared or self.findings or self.gaps or self.unread)
        return self.skipped or (NO_EVIDENCE if silent else None)

    def state(self) -> tuple[ChannelStatus, Location]:
        if self.findings:
            worst = min(self.findings, key=_weight)
            if status := _status(worst):
                doubt = "unconfirmed: " * (status == "unknown")
                return status, Location(worst.path, worst.line, self.task, doubt + worst.title)
        if gap := next(iter([*self.gaps, *self.unread]), self.waived_gap):
            return "unknown", Location(gap.path, None, self.task, gap.reason)
        if self.skipped or (self.needs_evidence and not self.cleared):
            return "unknown", Location(None, None, self.task, self.skipped or NO_EVIDENCE)
        return "clean", replace(self.cleared or Location(None, text="nothing found"), task=self.task)


def _status(finding: Finding) -> ChannelStatus | None:
    if finding.accepted and finding.accepted.by == "policy":
        return "open"
    if finding.severity.rank >= Severity.HIGH.rank:
        return "leak"
    if finding.severity == Severity.MEDIUM:
        return "unknown" if finding.confidence == Confidence.POSSIBLE else "weak"
    return None


def _weight(finding: Finding) -> tuple[int, bool, int, str, int]:
    """The finding that decides a channel comes first: the worst, and a new one before an accepted one."""
    status = CHANNEL_STATUSES.index(_status(finding) or "clean")
    return status, bool(finding.accepted), -finding.severity.rank, finding.path or "", finding.line or 0


def that_count(runs: Sequence[Run]) -> list[Run]:
    """Harness code with nothing to say does not overrule the tasks, or other code that decides."""
    has_tasks = any(run.task is not None for run in runs)

    def is_silent(run: Run) -> bool:
        if run.task is not None or run.findings or run.gaps or run.unread or run.waived_gap:
            return False
        return run.unchecked == NO_EVIDENCE or (has_tasks and run.skipped is not None)

    return [run for run in runs if not is_silent(run)] or list(runs)


def check_result(
    name: str, runs: Sequence[Run], findings: Sequence[Finding], fail_on: Severity
) -> CheckResult:
    """`findings` are the check's as the report lists them, merged."""
    unchecked = Counter(run.unchecked for run in runs if run.unchecked)
    why = unchecked.most_common(1)[0][0] if unchecked else ""
    in_part = f"in {unchecked.total():,} of {len(runs):,}: {why}" if why and len(runs) > 1 else None
    if failing := sum(finding.fails(fail_on) for finding in findings):
        return CheckResult(name, "failed", f"{count(failing, 'finding')} at or above {fail_on}", in_part)
    if gap := next((gap for run in runs for gap in run.gaps or (() if run.skipped else run.unread)), None):
        return CheckResult(name, "incomplete", ": ".join(filter(None, (gap.path, gap.reason))), in_part)
    if unchecked.total() == len(runs) and not (findings and runs[0].needs_evidence):
        return CheckResult(name, "skipped", why)
    accepted = sum(finding.accepted is not None for finding in findings)
    parts = [f"{count(len(findings) - accepted, 'finding')} below {fail_on}"] * (len(findings) > accepted)
    parts += [f"{count(accepted, 'finding')} accepted"] * bool(accepted)
    return CheckResult(name, "passed", ", ".join(parts) or "nothing found", in_part)


def channel(name: str, runs: Sequence[Run]) -> tuple[Channel, dict[str, ChannelStatus]]:
    """A channel is as bad as its worst run. Also its status in each task."""
    states = [run.state() for run in runs]
    by_task: dict[str | None, ChannelStatus] = {}
    for run, (status, _) in zip(runs, states, strict=True):
        by_task[run.task] = min(status, by_task.get(run.task, status), key=CHANNEL_STATUSES.index)
    harness = by_task.pop(None, None)
    reasons = Counter(place.text for _, place in states)

    def order(index: int) -> tuple[object, ...]:
        status, place = states[index]
        weight = min(map(_weight, runs[index].findings), default=(len(CHANNEL_STATUSES),))[:3]
        citation = (not place.path, place.task is None, -reasons[place.text], place.path or "")
        return CHANNEL_STATUSES.index(status), weight, citation

    status, place = states[min(range(len(runs)), key=order)]
    tally = Counter(by_task.values())
    tasks = {each: tally[each] for each in CHANNEL_STATUSES if tally[each]}
    summary = Channel(id=name, status=status, decided_by=place, tasks=tasks, harness=harness)
    return summary, {task: each for task, each in by_task.items() if task is not None}
