"""What the paths of the hidden tests hold at one point of a grader's run."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal, NamedTuple


class Status(Enum):
    OK = auto()
    FAILED = auto()
    PRESUMED = auto()  # of a program that is not modelled, and seldom fails
    UNKNOWN = auto()

    @classmethod
    def of(cls, holds: bool | None) -> "Status":
        return cls.UNKNOWN if holds is None else cls.OK if holds else cls.FAILED

    @property
    def holds(self) -> bool | None:
        return {Status.OK: True, Status.FAILED: False}.get(self)


class PathVersion(NamedTuple):
    kind: Literal["base", "absent", "agent", "hidden", "unknown"]
    line: int = 0
    why: str = ""  # what that line did, or failed to do


Tree = dict[str, PathVersion]


class Names(str):
    """The paths of a patch, one a line. Programs that trim the lines are taken to do it right."""


class CommittedFiles(str):
    """What `git show` and `git archive` print: files as some commit has them."""

    versions: Tree

    def __new__(cls, versions: Tree) -> "CommittedFiles":
        made = super().__new__(cls, "${content}")
        made.versions = versions
        return made


class Clash(NamedTuple):
    """The hidden tests did not get to a path, or may not have."""

    line: int
    found: PathVersion
    why: str = ""  # for a submission, how it conflicts


@dataclass
class State:
    work: Tree
    index: Tree
    head: Tree
    status: Status = Status.OK
    # How the last attempt to put the hidden tests at a path went. None if it went well.
    attempts: dict[str, Clash | None] = field(default_factory=dict)
    went_on: bool = False  # it ran other programs after an attempt had failed

    def copy(self, status: Status) -> "State":
        work, index, head = dict(self.work), dict(self.index), dict(self.head)
        return replace(self, work=work, index=index, head=head, status=status, attempts=dict(self.attempts))

    def explain(self, paths: Iterable[str], line: int, why: str, *, doubt: bool = False) -> None:
        """Say why the agent's files are still there. With `doubt`, they may not be."""
        for path in paths:
            if self.work[path].kind == "agent":
                self.work[path] = PathVersion("unknown" if doubt else "agent", line, why)


def merged(*states: State | None) -> State | None:
    """Return the state where branches meet. None stands for a branch that does not get there."""
    live = [state for state in states if state]
    for other in live[1:]:
        first = live[0]
        for ours, theirs in ((first.work, other.work), (first.index, other.index), (first.head, other.head)):
            for path, version in ours.items():
                if version.kind != theirs[path].kind:
                    ours[path] = _either(version, theirs[path])
        for path, clash in other.attempts.items():
            first.attempts[path] = max(first.attempts.get(path), clash, key=_gravity)
        first.status = first.status if first.status == other.status else Status.UNKNOWN
        first.went_on |= other.went_on
    return live[0] if live else None


def _either(one: PathVersion, other: PathVersion) -> PathVersion:
    doubted = next((version for version in (one, other) if version.kind == "unknown"), None)
    return doubted or PathVersion("unknown", max(one.line, other.line), "runs only under a condition")


def _gravity(clash: Clash | None) -> int:
    return 0 if clash is None else 1 if clash.found.kind == "unknown" else 2
