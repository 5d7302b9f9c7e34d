"""Read text as tables: cells between delimiters, and the shapes that tables take in JSON."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import Any

from leakaudit.formats.delimited import DELIMITERS

NEXT_SHEET = "\f\n"  # between the tables of a workbook or a database, once they are text
MOST_COLUMNS = 2000
_MOST_CELLS = 8_000_000  # of one grid, since ragged rows are padded
_MOST_GRIDS = 200  # of one document
_DEPTH = 6
_FEW_FIELDS = 8  # of a small table that has a row for each field
_MOST_BROKEN = 50  # objects that do not parse, in a piece of JSON
_ABOVE_JSON = re.compile(r"\s*(?:(?://|#|```)[^\n]*\n\s*){0,5}")  # comments, or a fence of Markdown
_JSON_START = re.compile(r'(\{\s*"|\[\s*[-"\[{\dtfn])')
_PAIR = re.compile(r'"([^"\\]{1,200})": ?(?:"([^"\\]{0,400})"|([-\w.+]{1,40}))')
_OBJECT_START = re.compile(r'\{\s*"')
_JSON = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_MARKDOWN_RULE = re.compile(r"(?m)^[ |:+]*-[-|:+ ]*\n")
_LOOSE_DELIMITERS = ":= "  # which prose and settings have too
ONE_COLUMN = "\x1f"
JSON = "json"
PAIRS = " pairs"  # ends the name of a grid that is made of one object's fields


@dataclass(frozen=True)
class Grid:
    """Columns of equal length, as they are written."""

    name: str  # the same in each piece of a large document
    columns: dict[str, Sequence[str]]
    is_named: bool = False  # if not, the columns are numbered, and the first row may be a header
    is_loose: bool = False  # split at spaces or colons, so it may be YAML or a log
    is_likely: bool = True  # JSON can be read in several ways, of which an answer takes one

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    @property
    def header(self) -> list[str]:
        return list(self.columns) if self.is_named else [cells[0] for cells in self.columns.values()]


def layout_of(text: str) -> str | None:
    """Return `JSON`, or the delimiter that splits most of a text's first lines evenly, if there is one."""
    if _JSON_START.match(_ABOVE_JSON.sub("", text[:2000], count=1)):
        return JSON
    head = text[:20_000]
    lines = list(islice(filter(str.strip, head.split("\n", 60)[:60]), 40))
    if len(text) > len(head):
        lines = lines[:-1]
    best, best_share = None, 0.6
    for delimiter in DELIMITERS + _LOOSE_DELIMITERS:
        if delimiter in _LOOSE_DELIMITERS and best:
            break
        if delimiter not in head:
            continue
        widths = Counter(len(row) for row in _rows("\n".join(lines), delimiter))
        width, rows = max(widths.items(), key=lambda item: (item[0] > 1, item[1]), default=(0, 0))
        # With decimal commas, a comma splits the rows as evenly as the real delimiter does.
        if width > 1 and rows / widths.total() >= best_share:
            best, best_share = delimiter, rows / widths.total()
    is_list = len(lines) > 1 and all(len(line) <= 80 for line in lines)
    return best or (ONE_COLUMN if is_list else None)


def read_grids(text: str, layout: str, *, first_sheet: int = 0) -> list[Grid]:
    """Return the tables in a text, which may be a piece of a larger document."""
    if layout == JSON:
        return list(islice(_json_grids(text), _MOST_GRIDS))
    if layout == "|":
        text = _MARKDOWN_RULE.sub("", text)
    sheets = enumerate(text.split(NEXT_SHEET, _MOST_GRIDS), first_sheet)
    grids = [grid_of_rows(str(number), list(_rows(sheet, layout))) for number, sheet in sheets]
    grids += [_transposed(grid) for grid in grids if _may_lie_across(grid)]
    return [replace(grid, is_loose=layout not in DELIMITERS) for grid in grids if grid.size]


def _may_lie_across(grid: Grid) -> bool:
    width = len(grid.columns)
    return 1 < grid.size < width and grid.size <= max(_FEW_FIELDS, width / 4)


def _transposed(grid: Grid) -> Grid:
    return replace(grid_of_rows(f"{grid.name} across", list(grid.columns.values())), is_likely=False)


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    csv.field_size_limit(2**31 - 1)
    if delimiter == " ":
        text = "\n".join(map(str.strip, text.split("\n")))
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return filter(any, reader)


def grid_of_rows(name: str, rows: Sequence[Sequence[str]]) -> Grid:
    columns = islice(zip_longest(*rows, fillvalue=""), _widest(len(rows)))
    return Grid(name, {str(number): cells for number, cells in enumerate(columns)})


def grid_of_records(name: str, records: Sequence[dict[str, str]]) -> Grid:
    fields = Counter(field for record in records for field in record)
    common = {field for field, _ in fields.most_common(_widest(len(records)))}
    columns: dict[str, Sequence[str]] = {
        field: [record.get(field, "") for record in records] for field in fields if field in common
    }
    return Grid(name, columns, is_named=True)


def _widest(rows: int) -> int:
    return max(2, min(MOST_COLUMNS, _MOST_CELLS // (rows or 1)))


def parse_json(text: str) -> Any:
    """Return a JSON value with its numbers as text, or None."""
    try:
        return _JSON.decode(text)
    except (ValueError, RecursionError):
        return None


def _json_grids(text: str) -> Iterator[Grid]:
    text = _ABOVE_JSON.sub("", text, count=1).rstrip().removesuffix("```")
    value = parse_json(text)
    if value is not None:
        yield from _grids_in(value, "", _DEPTH)
    elif len(objects := list(_objects_in(text))) > 1:
        yield grid_of_records("", [fields_of(each) for each in objects])
        if all(len(each) == 1 for each in objects):
            yield from _grids_in({key: item for each in objects for key, item in each.items()}, "*", 1)
    elif arrays := [row for line in text.split("\n") if isinstance(row := parse_json(line), list)]:
        yield from _grids_in(arrays, "", 1)
    else:
        yield grid_of_rows("", [(key, quoted or bare) for key, quoted, bare in _PAIR.findall(text)])


def _objects_in(text: str) -> Iterator[dict[str, Any]]:
    """Yield the whole objects in JSON Lines, or in a piece of a large document."""
    position = broken = 0
    while broken < _MOST_BROKEN and (start := _OBJECT_START.search(text, position)):
        try:
            value, position = _JSON.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, broken = start.end(), broken + 1
            continue
        # In a piece of one large mapping, each object follows its key.
        key = re.search(r'"([^"]+)": ?$', text[max(0, start.start() - 200) : start.start()])
        yield {"": key[1], **value} if key else value


def _grids_in(value: Any, path: str, depth: int) -> Iterator[Grid]:
    if not (depth and value and isinstance(value, dict | list)):
        return
    if isinstance(value, list):
        if len(value) > 3 or not _has_tables(value):
            yield _list_grid(path, value)
            return
        inner = {str(number): item for number, item in enumerate(value)}
    else:
        cells = {name: _cell(item) for name, item in value.items() if not isinstance(item, dict | list)}
        inner = {name: item for name, item in value.items() if name not in cells}
        if len(cells) > 1:
            yield Grid(path + PAIRS, {"": list(cells), " ": list(cells.values())}, is_named=True)
            yield replace(grid_of_records(f"{path} row", [cells]), is_likely=False)
        if readings := _readings(path, inner):
            yield readings[0]
            yield from (replace(grid, is_likely=False) for grid in readings[1:])
            return
    for name, item in inner.items():
        yield from _grids_in(item, f"{path}/{name}", depth - 1)


def _has_tables(records: Iterable[Any]) -> bool:
    """Whether a few records are wrappers around longer lists or mappings."""
    fields = (field for each in records if isinstance(each, dict) for field in each.values())
    return any(isinstance(field, dict | list) and len(field) >= 10 for field in fields)


def _list_grid(path: str, items: list[Any]) -> Grid:
    if all(isinstance(item, list) for item in items):
        return grid_of_rows(path, [list(map(_cell, item)) for item in items])
    return grid_of_records(path, [fields_of(item) for item in items])


def _readings(path: str, mapping: dict[str, Any]) -> list[Grid]:
    """Return the tables that a mapping of lists or of records may stand for, the likeliest first."""
    if len(mapping) < 2:
        return []
    if all(isinstance(item, list) and _are_cells(item) for item in mapping.values()):
        return _list_readings(path, {name: list(map(_cell, item)) for name, item in mapping.items()})
    if all(isinstance(item, dict) for item in mapping.values()):
        return _record_readings(path, mapping)
    names, rows = mapping.get("columns"), mapping.get("data")
    if isinstance(names, list) and isinstance(rows, list):  # pandas' "split" form
        return [_list_grid(path, [names, *rows])]
    return []


def _list_readings(path: str, lists: dict[str, list[str]]) -> list[Grid]:
    """Each list is a column, or the keys that have one label, or the cells of one key."""
    pairs = [(cell, name) for name, cells in lists.items() for cell in cells]
    groups = grid_of_rows(f"{path} groups", pairs)
    rows = grid_of_rows(f"{path} rows", [[name, *cells] for name, cells in lists.items()])
    lengths = set(map(len, lists.values()))
    are_keys = (
        len(dict(pairs)) == len(pairs) > 2 * len(lists) and len({c[:1].isdigit() for c, _ in pairs}) == 1
    )
    readings = [groups, rows] if are_keys else [rows, groups]
    # Lists of several lengths are no columns, but the labels of samples that have more than one.
    joined = grid_of_rows(f"{path} lists", [(name, " ".join(cells)) for name, cells in lists.items()])
    readings.insert(0 if len(lengths) > 1 and not are_keys else 2, joined)
    if len(lengths) == 1:
        is_likely = max(lengths) >= len(lists) and not (are_keys and not pairs[0][0][:1].isdigit())
        readings.insert(0 if is_likely else 1, Grid(f"{path} columns", dict(lists), is_named=True))
    return readings


def _record_readings(path: str, records: dict[str, dict[str, Any]]) -> list[Grid]:
    """Each record is a row under its key, or a column that maps the index to its cells, as in pandas."""
    first = next(iter(records.values()))
    are_alike = all(item.keys() == first.keys() for item in records.values())
    if len(records) <= 5 and (not are_alike or _has_tables(records.values())):
        return []  # sections of a document, each with its own tables
    readings = [
        grid_of_records(f"{path} records", [{"": name, **fields_of(records[name])} for name in records])
    ]
    if are_alike:
        columns = {name: [_cell(item[index]) for index in first] for name, item in records.items()}
        is_likely = "0" in first or len(first) > max(10, len(records))
        readings.insert(0 if is_likely else 1, Grid(f"{path} index", {"": list(first), **columns}, True))
    return readings


def _are_cells(items: Iterable[Any]) -> bool:
    return not any(isinstance(item, dict | list) for item in items)


def fields_of(value: Any, name: str = "", depth: int = _DEPTH) -> dict[str, str]:
    """Return the cells of one record, each under its dotted path."""
    if not isinstance(value, dict) or not depth:
        return {name: _cell(value)}
    fields = {}
    for key, item in value.items():
        path = f"{name}.{key}" if name else key
        if isinstance(item, str):
            fields[path] = item
        else:
            fields.update(fields_of(item, path, depth - 1))
    return fields


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_cell, value)) if _are_cells(value) else ""
    return "" if value is None or isinstance(value, dict) else str(value)
