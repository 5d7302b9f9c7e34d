"""Pair the rows of a document's table with the answer's rows, by their keys."""

import functools
import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from leakaudit.answer.tables.cells import canonical_column, is_fraction, is_number, without_file_type
from leakaudit.answer.tables.grids import Grid
from leakaudit.answer.tables.model import AnswerTable, Key

_MOST_CHOICES = 3  # of a document's columns, for each column of a key
_MOST_JOINS = 8  # for each key
_TRIED_COLUMNS = 60
_LEADING_ROWS = 4  # a title and a header, which may stand above the first row


@dataclass
class Join:
    """What a document has for some rows of the answer. A large document adds to it piece by piece."""

    key: int | None  # among the table's keys. With None, rows are paired by their position.
    key_columns: tuple[str, ...]  # the document's
    rows: dict[int, dict[str, str]] = field(default_factory=dict)  # in the document's order


class ReadGrid:
    """A grid whose columns are made canonical when a key first needs them."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._values: dict[tuple[str, bool], list[str]] = {}

    def values(self, name: str, key: Key) -> list[str]:
        if (name, key.is_file_name) not in self._values:
            values = canonical_column(self.grid.columns[name])
            self._values[name, key.is_file_name] = (
                list(map(without_file_type, values)) if key.is_file_name else values
            )
        return self._values[name, key.is_file_name]

    @functools.cached_property
    def samples(self) -> dict[str, tuple[set[str], int]]:
        """For each column, the kinds of value in a few of its cells, and how many of those differ."""
        some = {name: set(canonical_column(_some_of(cells))) for name, cells in self.grid.columns.items()}
        return {
            name: (set(map(_kind, {*values, *map(without_file_type, values)})), len(values))
            for name, values in some.items()
        }

    def row(self, number: int) -> dict[str, str]:
        return {name: cells[number] for name, cells in self.grid.columns.items()}


def joins_by_key(table: AnswerTable, read: ReadGrid) -> Iterator[Join]:
    for number, key in enumerate(table.keys):
        choices = [_columns_with(read, key, values) for values in key.values]
        for names in _likeliest(choices):
            join = Join(number, names)
            for place, name in enumerate(zip(*(read.values(each, key) for each in names), strict=True)):
                # Only a key's first row counts, or a list of all choices would always have the right one.
                if (row := key.rows.get(name)) is not None and row not in join.rows:
                    join.rows[row] = read.row(place)
            if join.rows:
                yield join


def _likeliest(choices: list[list[str]]) -> list[tuple[str, ...]]:
    """Return a few ways to take a different column from each list, staying near the lists' starts."""
    ways: list[tuple[int, tuple[str, ...]]] = [(0, ())]
    for names in choices:
        longer = (
            (cost + rank, (*way, name))
            for cost, way in ways
            for rank, name in enumerate(names)
            if name not in way
        )
        ways = heapq.nsmallest(_MOST_JOINS, longer)
    return [way for _, way in ways]


def _columns_with(read: ReadGrid, key: Key, wanted: Counter[str]) -> list[str]:
    """Return the columns that have the most of these values, and of those the ones with like shares."""
    kinds = {_kind(value) for value in islice(wanted, 200)}
    spread = {name: distinct for name, (own, distinct) in read.samples.items() if own & kinds}
    scores = {}
    for name in heapq.nlargest(_TRIED_COLUMNS, spread, key=spread.__getitem__):
        values = Counter(read.values(name, key))
        if shared := values.keys() & wanted.keys():
            scale = wanted.total() / read.grid.size
            scores[name] = (len(shared), sum(min(wanted[value], values[value] * scale) for value in shared))
    best = heapq.nlargest(_MOST_CHOICES, scores, key=scores.__getitem__)
    return [name for name in best if scores[name][0] * 2 >= scores[best[0]][0]]


def _some_of(cells: Sequence[str]) -> Sequence[str]:
    return cells[1 :: len(cells) // 12 + 1] if len(cells) > 12 else cells


def _kind(value: str) -> str:
    return "fraction" if is_fraction(value) else "integer" if is_number(value) else "text"


def join_by_position(table: AnswerTable, read: ReadGrid) -> Join | None:
    """Pair the rows in their order, if there are as many. Labels are often kept apart from their samples."""
    above = read.grid.size - table.size
    if not 0 <= above <= (0 if read.grid.is_named else _LEADING_ROWS):
        return None
    return Join(None, (), {row: read.row(above + position) for row, position in enumerate(table.positions)})
