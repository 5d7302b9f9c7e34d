"""What is read from a file of results, and what is worked out from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from leakaudit.commands.gap.stats import wilson

Outcome = bool | None  # None: not measured
Outcomes = Mapping[str, Outcome]  # by task
Standing = Literal["leaky", "incomplete", "clean", "unaudited"]


@dataclass(frozen=True)
class GradingStage:
    name: str
    column: str
    diagnostic: bool = False


@dataclass(frozen=True)
class ReadOptions:
    """How the operator wants results read."""

    task_column: str | None = None
    stages: Sequence[GradingStage] = ()
    diagnostic: Sequence[str] = ()
    treat: Mapping[str, Outcome] = field(default_factory=dict)
    pass_at: float | None = None
    attempts: str | None = None
    where: Sequence[tuple[str, str]] = ()


@dataclass(slots=True)
class Record:
    """One attempt at one task. The keys of `fields` are folded."""

    place: str
    fields: dict[str, Any]
    key: str | None = None  # in a file that has its rows by name
    aliases: tuple[str, ...] = ()


@dataclass
class Sheet:
    """A file of any format, as records."""

    format: str
    records: list[Record] = field(default_factory=list)
    header: str | None = None  # the place that names the columns
    written_columns: Sequence[str] = ()  # the columns as written, for messages
    stages: Sequence[str] = ()  # those that the format itself gives
    has_attempts: bool = False
    skipped_lines: int = 0
    notes: list[str] = field(default_factory=list)
    stated: dict[str, str] = field(default_factory=dict)  # answers for the score card


@dataclass(frozen=True)
class Rate:
    passed: int
    total: int
    rate: float | None
    low: float | None
    high: float | None
    not_measured: int

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> "Rate":
        each = list(outcomes)
        passed, missing = each.count(True), each.count(None)
        total = len(each) - missing
        low, high = wilson(passed, total) if total else (None, None)
        return cls(passed, total, passed / total if total else None, low, high, missing)


@dataclass(frozen=True)
class Attempts:
    rule: str
    total: int
    passed: Mapping[str, int]  # by stage, as are those measured
    measured: Mapping[str, int]


@dataclass(frozen=True)
class Results:
    path: str
    sheet: Sheet
    stages: Sequence[GradingStage]
    outcomes: Mapping[str, Outcomes]  # by stage
    combined: Outcomes | None  # of all scored stages, if there are several
    tries: Mapping[str, int]  # how many measured attempts each task had
    aliases: Mapping[str, Sequence[str]]
    attempts: Attempts | None


@dataclass(frozen=True)
class Rates:
    rates: Mapping[str, Rate]
    combined: Rate | None


@dataclass(frozen=True)
class Drop:
    """The tasks that pass one stage and fail the next."""

    passes: str
    fails: str
    count: int
    of: int  # the passes for which the next stage was measured
    share: float | None
    undecided: int
    tasks: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Audited:
    reports: Sequence[Mapping[str, str]]
    counts: Mapping[Standing, int]
    tasks: Mapping[Standing, Sequence[str]]
    clean: Rates
    lower_bound: Rates
    worst_case: Rates
    clean_but_for_harness: Rates | None
    disregarded: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Score:
    path: str
    format: str
    task_count: int
    skipped_lines: int
    stages: Sequence[GradingStage]
    rates: Mapping[str, Rate]
    combined: Rate | None
    poc_only: int | None
    first_only: Drop | None
    drops: Sequence[Drop]
    attempts: Attempts | None
    audit: Audited | None
    card: Mapping[str, str | None]
    notes: Sequence[str]


@dataclass(frozen=True)
class Pairs:
    both: int
    lost: int  # pass in the first results, fail in the second
    gained: int
    neither: int


@dataclass(frozen=True, kw_only=True)
class Difference:
    """Second minus first. With pairs, `first`, `second` and the interval are of the shared tasks."""

    stage: str | None  # None: all scored stages together
    scope: Literal["all", "clean"]
    test: Literal["mcnemar", "fisher"] | None = None
    p: float | None = None
    first: Rate
    second: Rate
    shared: int
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    pairs: Pairs | None = None
    z: float | None = None
    z_p: float | None = None
    fisher_p: float | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Assessment:
    scores: Sequence[Score]
    differences: Sequence[Difference] = ()
