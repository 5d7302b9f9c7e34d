"""A table of the answer: a sample of its rows, the columns that name a row, and those that answer it."""

import functools
import hashlib
import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from leakaudit.answer.pattern_lists import BOOKKEEPING_COLUMN, KEY_COLUMN, LABEL_COLUMN
from leakaudit.answer.tables.cells import (
    canonical,
    canonical_column,
    is_fraction,
    is_number,
    last_place,
    own_bits,
    without_file_type,
)
from leakaudit.answer.tables.grids import PAIRS, Grid

MOST_ROWS = 2000  # a larger table is sampled
_MOST_COLUMNS = 40  # its first and last ones stand for a wider table
_MOST_KEYS = 3
_WIDEST_KEY = 4
_UNIQUE = 0.9  # the share of distinct values in a key, since real data has duplicates
_RARE_LENGTH = 6
_FILE_TYPE = re.compile(r"^.*/|\.[A-Za-z]\w{1,4}$")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    written: list[str]
    values: list[str]  # canonical

    @functools.cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, self.values))

    @functools.cached_property
    def shares(self) -> dict[str, float]:
        total = self.counts.total()
        return {value: count / total for value, count in self.counts.items()}

    @functools.cached_property
    def has_classes(self) -> bool:
        return len(self.counts) <= self.counts.total() / 2

    @functools.cached_property
    def is_numeric(self) -> bool:
        return sum(map(is_number, self.counts)) > len(self.counts) / 2

    @functools.cached_property
    def has_fractions(self) -> bool:
        return any(map(is_fraction, self.counts))

    @functools.cached_property
    def unit(self) -> float:
        return min(map(last_place, filter(is_number, self.counts)), default=1)

    @functools.cached_property
    def is_serial(self) -> bool:
        """Whether it counts in even steps, as any table's index does."""
        numbers = [float(value) for value in self.values if is_number(value)]
        return len(numbers) > 2 and len({round(b - a, 9) for a, b in pairwise(numbers)}) == 1

    def bits(self, value: str) -> float:
        """Return how unlikely it is that another table has this value in the right row by chance."""
        among_rows = -math.log2(self.shares[value])
        return among_rows if self.has_classes or self.counts[value] > 1 else max(among_rows, own_bits(value))


@dataclass(frozen=True, eq=False)
class Key:
    """Columns whose values name a row. Without any, its position does."""

    columns: tuple[int, ...]
    rows: dict[tuple[str, ...], int]
    is_rare: bool = False  # unrelated tables do not have these values
    is_file_name: bool = False  # folders and file types are left out of its values

    @functools.cached_property
    def values(self) -> list[set[str]]:
        return [set(column) for column in zip(*self.rows, strict=True)]


class AnswerTable:
    def __init__(
        self, columns: list[Column], positions: Sequence[int], size: int, *, is_record: bool
    ) -> None:
        self.columns = columns
        self.positions = positions  # of the sampled rows in the whole table
        self.size = size
        self.is_record = is_record  # each row is a field of one JSON object
        useful = [n for n, column in enumerate(columns) if len(column.counts) > 1 or size == 1]
        if len(useful) > 2:
            useful = [n for n in useful if not _is_bookkeeping(columns[n])] or useful
        named = [n for n in useful if LABEL_COLUMN.matches(columns[n].name)]
        self.keys = list(self._keys([n for n in useful if n not in named], useful[-1:]))
        self.names_labels = bool(named)
        # Unless a name tells, nothing says which columns were the task's input, so all of them count.
        self.labels = named or [n for n in useful if not self.keys or n not in self.keys[0].columns]

    @property
    def is_labelling(self) -> bool:
        """Whether it gives labels to samples, as opposed to being some table that a task produces."""
        return self.names_labels or (len(self.labels) == 1 and self.size >= 10 and not self.is_record)

    @functools.cached_property
    def digest(self) -> bytes:
        content = [self.size, self.is_record, *((column.name, column.written) for column in self.columns)]
        return hashlib.sha256(ascii(content).encode()).digest()

    def row_text(self, row: int) -> str:
        return ", ".join(column.written[row] for column in self.columns)

    def literal(self, row: int, key: int = 0) -> str:
        """Return text that a document with this row is likely to have, however it writes numbers."""
        if not self.keys:
            return ""
        column = max(
            (self.columns[n] for n in self.keys[key].columns), key=lambda each: len(each.values[row])
        )
        value, written = column.values[row], column.written[row].strip()
        if self.keys[key].is_file_name and without_file_type(value) != value:
            value, written = without_file_type(value), _FILE_TYPE.sub("", written)
        return value if is_number(value) else written.partition("\n")[0][: len(value)]

    def _keys(self, candidates: list[int], last: list[int]) -> Iterator[Key]:
        """Yield the ways to name a row. A figure in the last column is the result, however unique it is."""
        if [] in (candidates, last) or candidates == last == [0]:
            return
        named = [n for n in candidates if KEY_COLUMN.matches(self.columns[n].name)]
        leading = [n for n in candidates if n not in last]
        single = [n for n in dict.fromkeys([*named, *leading]) if not self.columns[n].has_fractions]
        if len(candidates) <= 2 and len(self.columns) == 2 and not self.columns[candidates[-1]].is_numeric:
            single += last if last[0] in candidates else []
        elif len(candidates) == 1:
            single = candidates
        keys = [key for n in dict.fromkeys(single) if (key := self._key((n,)))]
        yield from keys[:_MOST_KEYS]
        for width in () if keys else range(1, min(len(leading), _WIDEST_KEY) + 1):
            if key := self._key(tuple(leading[:width])):
                yield key
                return

    def _key(self, numbers: tuple[int, ...]) -> Key | None:
        for is_file_name in (True, False):
            values = [self.columns[number].values for number in numbers]
            if is_file_name:
                values = [list(map(without_file_type, column)) for column in values]
            rows: dict[tuple[str, ...], int] = {}
            for row, name in enumerate(zip(*values, strict=True)):
                if any(name):
                    rows.setdefault(name, row)
            if len(rows) >= _UNIQUE * len(self.positions):
                is_rare = sum(len("".join(name)) >= _RARE_LENGTH for name in rows) > len(rows) / 2
                return Key(numbers, rows, is_rare, is_file_name)
        return None


def _is_bookkeeping(column: Column) -> bool:
    return BOOKKEEPING_COLUMN.matches(column.name) or (not column.name and column.is_serial)


def answer_table(grid: Grid) -> AnswerTable | None:
    """Return a grid as a table to search for, unless it has nothing that tells one row from another."""
    if not (grid.size and grid.is_likely):
        return None
    names, first = (list(grid.columns), 0) if grid.is_named else _header(grid)
    size = grid.size - first
    if size < 1:
        return None
    positions = sorted(random.Random(0).sample(range(size), min(size, MOST_ROWS)))
    columns = []
    for name, cells in zip(names, grid.columns.values(), strict=True):
        written = [cells[first + position] for position in positions]
        if any(written):
            columns.append(Column(name.strip(), written, canonical_column(written)))
    middle = columns[_MOST_COLUMNS // 2 : -_MOST_COLUMNS // 2]
    columns = [column for column in columns if column not in middle or LABEL_COLUMN.matches(column.name)]
    is_record = (grid.is_loose or grid.name.endswith(PAIRS)) and _is_mixed(columns[-1:])
    table = AnswerTable(columns[: 2 * _MOST_COLUMNS], positions, size, is_record=is_record)
    return table if table.labels else None


def _is_mixed(columns: list[Column]) -> bool:
    """Whether values are too few, or of too many kinds, to be the labels of samples."""
    return any(len(each.values) < 10 or len(set(map(is_number, each.counts))) > 1 for each in columns)


def _header(grid: Grid) -> tuple[list[str], int]:
    """Return the names of the columns, and the first row of data. A title may stand above both."""
    columns = list(grid.columns.values())
    widths = [sum(bool(cells[row].strip()) for cells in columns) for row in range(min(grid.size, 30))]
    usual = Counter(widths).most_common(1)[0][0]
    top = next(row for row, width in enumerate(widths) if width >= usual or width > max(1, usual / 2))
    names = [cells[top] for cells in columns]
    below = [[canonical(cell) for cell in cells[top + 1 : top + 200]] for cells in columns]
    stands_out = any(
        name.strip() and _is_unlike(canonical(name), values)
        for name, values in zip(names, below, strict=True)
    )
    is_known = any(LABEL_COLUMN.matches(name.strip()) or KEY_COLUMN.matches(name.strip()) for name in names)
    has_figure = any(is_number(canonical(name)) for name in names)
    if stands_out or (is_known and not has_figure):
        return names, top + 1
    return [""] * len(columns), top


def _is_unlike(name: str, values: list[str]) -> bool:
    """Whether a cell is a word above numbers, or stands once above a few classes."""
    filled = list(filter(None, values))
    if not filled or is_number(name) or name in filled:
        return False
    return all(map(is_number, filled[:20])) or len(set(filled)) <= len(filled) / 4
