"""Where units of work run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from leakaudit.core.workers import Lost, cores, spread

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# Parts of a unit use one core, so a large machine runs several units at a time.
WORKERS_PER_UNIT = 4


class Runner(Protocol):
    lanes: int  # units at a time
    workers: int  # processes in each
    is_local: bool

    def run(
        self, work: Callable[[_Item], Iterable[_Result]], items: Sequence[_Item], *, whole_lane: bool
    ) -> Iterator[tuple[_Item, _Result | Lost]]:
        """An item takes one core, or a `whole_lane`."""


class LocalRunner:
    is_local = True

    def __init__(self) -> None:
        self.lanes = -(-cores() // WORKERS_PER_UNIT)
        self.workers = -(-cores() // self.lanes)

    def run(
        self, work: Callable[[_Item], Iterable[_Result]], items: Sequence[_Item], *, whole_lane: bool
    ) -> Iterator[tuple[_Item, _Result | Lost]]:
        return spread(work, items, self.lanes if whole_lane else cores(), forks=whole_lane)
