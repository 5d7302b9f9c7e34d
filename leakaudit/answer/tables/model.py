"""A table of the answer: a sample of its rows, the columns that name a row, and those that answer it."""

import functools
import hashlib
import math
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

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
_LEADING_KEY = 3  # columns, such as a store and a day
_WIDEST_KEY = 8
_UNIQUE = 0.8  # the share of rows that an id must name alone, since real data has duplicates
_ENOUGH_UNIQUE = 0.2
_RARE_LENGTH = 6
_FEWEST_REGULAR = 10  # rows
_LONGEST_PERIOD = 24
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

    def is_regular(self, positions: Sequence[int]) -> bool:
        """Whether its classes come in blocks, or in turns, in the rows at these positions."""
        if not self.has_classes or len(self.values) < _FEWEST_REGULAR:
            return False
        blocks = 1 + sum(a != b for a, b in pairwise(self.values))
        rows = list(zip(positions, self.values, strict=True))
        periods = range(2, min(_LONGEST_PERIOD, len(rows) // 4) + 1)
        return blocks == len(self.counts) or any(
            len({(position % period, value) for position, value in rows}) <= period for period in periods
        )

    def bits(self, value: str) -> float:
        """Return how unlikely it is that another table has this value in the right row by chance."""
        among_rows = -math.log2(self.shares[value])
        return among_rows if self.has_classes or self.counts[value] > 1 else max(among_rows, own_bits(value))


@dataclass(frozen=True, eq=False)
class Key:
    """Columns whose values name a row."""

    columns: tuple[int, ...]
    rows: dict[tuple[str, ...], int]
    values: list[Counter[str]]  # of each column
    is_rare: bool = False  # unrelated tables do not have these values
    is_file_name: bool = False  # folders and file types are left out of its values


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
        key = self.keys[0].columns if self.keys else ()
        self.labels = named or [n for n in useful if n not in key or (n == useful[-1] and len(key) > 1)]

    @property
    def is_labelling(self) -> bool:
        """Whether it gives labels to samples, as opposed to being some table that a task produces."""
        return self.names_labels or (len(self.labels) == 1 and self.size >= 10 and not self.is_record)

    @functools.cached_property
    def digest(self) -> bytes:
        content = [self.size, self.is_record, *((column.name, column.written) for column in self.columns)]
        return hashlib.sha256(ascii(content).encode()).digest()

    def rows_named_by(self, key: int | None) -> int:
        return len(self.positions if key is None else self.keys[key].rows)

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
        if not keys:
            # Without an id, a sample is known by its features. The last column helps as a last resort.
            choices = [leading, candidates] if len(candidates) > 2 else [leading]
            yield from islice(filter(None, map(self._combined_key, choices)), 1)

    def _combined_key(self, candidates: list[int]) -> Key | None:
        """Return the fewest columns that tell rows apart: the first few, or else the most varied."""
        for width in range(1, min(len(candidates), _LEADING_KEY) + 1):
            if key := self._key(tuple(candidates[:width]), least=1):
                return key
        chosen: list[int] = []
        while len(chosen) < min(len(candidates), _WIDEST_KEY):
            rest = (number for number in candidates if number not in chosen)
            chosen.append(max(rest, key=lambda number: self._distinct([*chosen, number])))
            if self._distinct(chosen) == len(self._distinct_rows):
                break
        return self._key(tuple(chosen), least=_ENOUGH_UNIQUE) if chosen else None

    @functools.cached_property
    def _distinct_rows(self) -> list[int]:
        """The first of each set of rows that are the same throughout."""
        first: dict[tuple[str, ...], int] = {}
        for row, cells in enumerate(zip(*(column.values for column in self.columns), strict=True)):
            first.setdefault(cells, row)
        return list(first.values())

    def _distinct(self, numbers: list[int]) -> int:
        return len(set(zip(*(self.columns[number].values for number in numbers), strict=True)))

    def _key(self, numbers: tuple[int, ...], *, least: float = _UNIQUE) -> Key | None:
        """Return a key for the rows that these columns name alone, if those are at least this share."""
        written = [self.columns[number].values for number in numbers]
        plain = list(zip(*written, strict=True))
        short = list(zip(*(map(without_file_type, values) for values in written), strict=True))
        is_file_name = len(set(short)) == len(set(plain))
        names = short if is_file_name else plain
        distinct = self._distinct_rows
        counts = Counter(names[row] for row in distinct)
        rows = {names[row]: row for row in distinct if any(names[row]) and counts[names[row]] == 1}
        if len(rows) < max(least * len(distinct), min(len(names), 10) * _UNIQUE):
            return None
        longest = (max(map(len, name)) for name in rows)
        is_rare = sum(length >= _RARE_LENGTH for length in longest) > len(rows) / 2
        return Key(numbers, rows, list(map(Counter, zip(*names, strict=True))), is_rare, is_file_name)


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
