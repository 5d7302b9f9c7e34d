"""What passes between the driver and the workers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from leakaudit.core.examination import Examination
from leakaudit.core.model import Gap
from leakaudit.tasks.sets.plans import TaskPlan


@dataclass(frozen=True)
class WorkerSetup:
    """The same for every unit of work."""

    rules: tuple[str, ...]
    tool: str  # the digest of the code and the rules
    cache: Path | None
    workers: int
    scratch: str | None = None


@dataclass(frozen=True)
class LayerId:
    identity: str  # equal only for equal content
    digest: str  # as the image's own tools show it


@dataclass(frozen=True)
class Survey:
    """What an image is, as far as that can be told without searching it."""

    digest: str | None = None  # of all that it is made of; None if that cannot be known
    layers: tuple[LayerId | None, ...] = ()
    # True digests by place on the disk, so that no other process computes them again.
    digests: Mapping[str, str] = field(default_factory=dict, compare=False)
    needs_export: bool = False


@dataclass(frozen=True)
class TaskJob:
    number: int
    plan: TaskPlan
    survey: Survey = Survey()
    key: str | None = None  # of its result in the cache


@dataclass(frozen=True)
class LayerCause:
    """The layer that brings a finding's file."""

    fingerprint: str
    layer: str


@dataclass(frozen=True)
class Done:
    number: int
    examination: Examination
    causes: tuple[LayerCause, ...] = ()
    lasting: bool = False  # another run would give the same, while the files in `reads` stay as they are
    reads: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Crashed:
    number: int
    cause: str


@dataclass(frozen=True)
class Effort:
    """Work that was done once for several tasks."""

    searched: int = 0  # shared layers searched in full
    recalled: int = 0  # layers in which the cache named the files to search
    exports: int = 0


def failed(number: int, reason: str) -> Done:
    return Done(number, Examination(checks={}, remarks=[Gap(reason)]))
