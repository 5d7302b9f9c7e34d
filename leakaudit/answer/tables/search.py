"""Compare documents with the answer's tables during the sweep. Cheap tests choose which are read."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from leakaudit.answer.pattern_lists import DELIMITED_FILE, NO_TABLE_FILE, WORKBOOK_MEMBER
from leakaudit.answer.tables.agreement import Agreement, agreement_of
from leakaudit.answer.tables.cells import canonical, is_number, without_file_type
from leakaudit.answer.tables.grids import JSON, NEXT_SHEET, Grid, layout_of, read_grids
from leakaudit.answer.tables.joins import Join, ReadGrid, join_by_position, joins_by_key
from leakaudit.answer.tables.model import AnswerTable
from leakaudit.answer.tables.prose import agreement_in_text
from leakaudit.answer.tables.samples import LARGEST_SAMPLE, names_in_path, sample_fields

_PROBES = 16  # keys that are looked for before a document is read, where they are too common to be cues
_FEW_ROWS = 2048  # bytes
_PIECE = 512 << 10
_LEADING_LINES = 6
_EVEN_LINES = 4
_HEAD = 1024
_MANY_KEYS = 8  # with which a document is read as a table however it starts
_JSON_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[-"\[{\d])')
_HEADER = re.compile(rb'(?:\xef\xbb\xbf)?\s*[\w "#.-]{0,40}(?:([,;|\t])[\w "().:/%-]{1,40})+\r?\n')

_CuedRows = dict[tuple[int, int], list[int]]  # by table and key


@dataclass
class TableSighting:
    """What one document has of the answer's tables."""

    agreements: list[Agreement] = field(default_factory=list)
    sample: dict[str, str] | None = None  # its cells, if it may be the file of one sample
    # A large document is weighed once all of its pieces have been read.
    joins: dict[tuple[int, str, int | None, tuple[str, ...]], Join] = field(default_factory=dict)
    grids: dict[str, tuple[int, list[str]]] = field(default_factory=dict)  # the rows and the header of each
    paired: dict[int, int] = field(default_factory=dict)  # the most keys of each table that a column has
    layout: str | None = None
    read_to: int = 0
    sheet: int = 0

    def __bool__(self) -> bool:
        return bool(self.agreements or self.joins) or self.sample is not None

    def add(self, tables: Mapping[int, AnswerTable], read: ReadGrid, *, is_whole: bool = True) -> None:
        grid = read.grid
        size, header = self.grids.get(grid.name, (0, grid.header))
        self.grids[grid.name] = (size + grid.size, header)
        for number, table in tables.items():
            by_position = join_by_position(table, read) if is_whole else None
            for join in filter(None, (*joins_by_key(table, read), by_position)):
                known = self.joins.setdefault((number, grid.name, join.key, join.key_columns), join)
                for row, cells in join.rows.items():
                    known.rows.setdefault(row, cells)
                if join.key is not None and not grid.is_loose:
                    self.paired[number] = max(self.paired.get(number, 0), len(known.rows))

    def weighed(self, tables: Sequence[AnswerTable]) -> list[Agreement]:
        for (number, grid, _, _), join in self.joins.items():
            agreement = agreement_of(number, tables[number], join, *self.grids[grid])
            has_keys = join.key is not None and 2 * agreement.paired > tables[number].rows_named_by(join.key)
            if agreement.columns or has_keys:
                self.agreements.append(agreement)
        self.joins, self.grids = {}, {}
        return self.agreements


def agreements_with(tables: Sequence[AnswerTable], grid: Grid) -> list[Agreement]:
    seen = TableSighting()
    seen.add(dict(enumerate(tables)), ReadGrid(grid))
    return seen.weighed(tables)


def may_be_table(name: str, data: bytes) -> bool:
    """Whether a document starts as a table does. This is asked of every file, so it looks at a few lines."""
    head = data[:_HEAD]
    if b"\0" in head or NO_TABLE_FILE.matches(name[-8:]):
        return False
    if _JSON_START.match(head) or _has_header(head) or DELIMITED_FILE.matches(name[-8:]):
        return True
    lines = head.split(b"\n")[1:-1] if len(data) > _HEAD else head.rstrip().split(b"\n")[1:]
    last = lines[-_EVEN_LINES:]
    if len(last) < 2 or any(line.startswith((b"    ", b"#", b"\t")) or not line.strip() for line in last):
        return False
    counts = ({line.count(delimiter) for line in last} for delimiter in (b",", b"\t", b";", b"|"))
    if any(len(each) == 1 and each != {0} for each in counts):
        return True
    # A few lines of prose have as many words by chance.
    rows = lines[_LEADING_LINES:][-3 * _EVEN_LINES :]
    return len({len(line.split()) for line in (*rows, *last)}) == 1


def _has_header(head: bytes) -> bool:
    """Whether rows follow a line of names. A document may have no file type, and `import a, b` has names."""
    header = _HEADER.match(head)
    if header is None:
        return False
    rows = head[header.end() :].rstrip().split(b"\n", 3)
    # A quoted cell may go on in the next line, and the head may end within a row.
    return rows[0].count(b'"') % 2 == 1 or all(header[1] in row for row in rows[:-1])


class TableSearch:
    def __init__(self, tables: Sequence[AnswerTable], cues: Mapping[int, tuple[int, int, int]]) -> None:
        """`cues` has the table, the key and the row for each fingerprint that names one row."""
        self.tables = tables
        self._cues = cues
        self._cues_of_key = Counter((number, key) for number, key, _ in cues.values())
        self._probes = [list(_probes(table)) for table in tables]
        self.sample_names = {
            name[0] for table in tables for key in table.keys if len(key.columns) == 1 for name in key.rows
        }

    def search(self, name: str, data: bytes, cues: Collection[int], *, is_rows: bool) -> TableSighting | None:
        """Search a whole document. `is_rows` says that a library wrote it from a binary table."""
        seen, cued = TableSighting(), self._cued_rows(cues)
        if not is_rows and self._may_be_sample(name, data, cued):
            seen.sample = sample_fields(data)
        has_many_keys = sum(map(len, cued.values())) >= _MANY_KEYS and b"\0" not in data
        if is_rows or has_many_keys or may_be_table(name, data):
            is_table = is_rows or DELIMITED_FILE.matches(name[-8:])
            wanted = {
                number: table
                for number, table in enumerate(self.tables)
                if is_table or self._may_have_keys(number, data, cued) or _has_as_many_rows(table, data)
            }
            for read in _read(data, "," if is_rows else None) if wanted else ():
                seen.add(wanted, read)
            seen.weighed(self.tables)
        if cued and not is_rows and b"\0" not in data and not WORKBOOK_MEMBER.matches(name):
            seen.agreements += self._in_text(data, cued, seen.paired)
        return seen or None

    def search_piece(
        self, data: bytes, offset: int, cues: Collection[int], seen: TableSighting, *, is_rows: bool
    ) -> None:
        """Search the next piece of a large document, which overlaps the last."""
        if not offset and data.find(b"\0", 0, 1024) < 0:
            seen.layout = "," if is_rows else layout_of(_text(data[:20_001]))
        cued = self._cued_rows(cues)
        if seen.layout:
            self._in_piece(data, offset, cued, seen, seen.layout)
        if cued and not is_rows and b"\0" not in data:
            seen.agreements += [replace(each, lines=()) for each in self._in_text(data, cued, seen.paired)]

    def _in_piece(self, data: bytes, offset: int, cued: _CuedRows, seen: TableSighting, layout: str) -> None:
        if layout != JSON:
            start, end = max(0, seen.read_to - offset), data.rfind(b"\n") + 1
            data, seen.read_to = data[start:end], offset + end
        wanted = {n: table for n, table in enumerate(self.tables) if self._may_have_keys(n, data, cued)}
        if wanted:
            for grid in read_grids(_text(data), layout, first_sheet=seen.sheet):
                seen.add(wanted, ReadGrid(grid), is_whole=False)
        else:
            size, header = seen.grids.get(str(seen.sheet), (0, []))
            seen.grids[str(seen.sheet)] = (size + data.count(b"\n"), header)
        seen.sheet += data.count(NEXT_SHEET.encode())

    def _may_be_sample(self, name: str, data: bytes, cued: _CuedRows) -> bool:
        if not self.sample_names.isdisjoint(names_in_path(name)) or (cued and len(data) <= LARGEST_SAMPLE):
            return True
        is_record = len(data) <= _FEW_ROWS and data.startswith(b"{") and may_be_table(name, data)
        return is_record and not self.sample_names.isdisjoint(_values_of_record(data))

    def _cued_rows(self, cues: Collection[int]) -> _CuedRows:
        rows = defaultdict(list)
        for cue in sorted(cue for cue in cues if cue in self._cues):
            number, key, row = self._cues[cue]
            rows[number, key].append(row)
        return rows

    def _may_have_keys(self, number: int, data: bytes, cued: _CuedRows) -> bool:
        needed = 1 if len(data) <= _FEW_ROWS or len(data) >= _PIECE else _PROBES // 4
        if keys := sum(len(rows) for (table, _), rows in cued.items() if table == number):
            # Each version of a list of authors has a word such as `France`. Its text is searched anyway.
            head = data[:_HEAD]
            if keys >= min(needed, self.tables[number].size) or _JSON_START.match(head) or _has_header(head):
                return True
        return any(
            sum(probe in data for probe in probes) >= min(needed, len(probes))
            for probes in self._probes[number]
        )

    def _in_text(self, data: bytes, cued: _CuedRows, paired: Mapping[int, int]) -> Iterator[Agreement]:
        """Yield the rows in a document's text, unless its keys were found as those of a table."""
        for (number, key), rows in cued.items():
            if 2 * paired.get(number, 0) >= len(rows):
                continue
            table, text = self.tables[number], _text(data).lower()
            agreement = agreement_in_text(number, table, key, text, rows)
            if agreement and agreement.columns and 2 * len(rows) > self._cues_of_key[number, key]:
                agreement = agreement_in_text(number, table, key, text, range(len(table.positions)))
            if agreement and agreement.columns:
                yield agreement


@functools.lru_cache(maxsize=1)
def _values_of_record(data: bytes) -> set[str]:
    return {without_file_type(canonical(cell)) for cell in sample_fields(data).values()}


def _has_as_many_rows(table: AnswerTable, data: bytes) -> bool:
    separator = b"," if data.startswith(b"[") and data.find(b"{", 0, 20) < 0 else b"\n"
    return table.size > 4 and -1 <= _count(data, separator) - table.size <= _LEADING_LINES


def _probes(table: AnswerTable) -> Iterator[list[bytes]]:
    """Yield pieces of some values of each key that is too common for cues. Any spelling has the pieces."""
    rows = range(0, len(table.positions), len(table.positions) // _PROBES + 1)
    for place in (place for place, key in enumerate(table.keys) if not key.is_rare):
        literals = (table.literal(row, place) for row in rows)
        pieces = {each.partition(".")[0][-3:] if is_number(each) else each for each in literals} - {""}
        if pieces:
            yield [piece.encode(errors="replace") for piece in pieces]


# A search for many answers gives each of them the same document in turn.
@functools.lru_cache(maxsize=1)
def _read(data: bytes, layout: str | None) -> list[ReadGrid]:
    layout = layout or layout_of(_text(data[:20_001]))
    return list(map(ReadGrid, read_grids(_text(data), layout))) if layout else []


@functools.lru_cache(maxsize=2)
def _count(data: bytes, separator: bytes) -> int:
    return data.count(separator)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")
