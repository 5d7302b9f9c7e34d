"""Results in JSON, JSON Lines, YAML or Parquet: a row a task, or a SWE-bench report."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from leakaudit.commands.gap import swe_bench
from leakaudit.commands.gap.model import Record, Sheet
from leakaudit.commands.gap.values import fold, folded, known
from leakaudit.core.errors import InputError
from leakaudit.formats.rows import Row


def read_structured(path: str, rows: list[Row], tasks: Sequence[str]) -> Sheet:
    sheet = Sheet("json", written_columns=list(rows[0].fields) if rows else ())
    if len(rows) > 1 and _is_cut_off(rows[-1].damaged):
        sheet.skipped_lines = 1
        sheet.notes.append(f"Line {rows.pop().line} is cut off, and was skipped.")
    for row in rows:
        if row.problem:
            raise InputError(f"{path}, line {row.line}: {row.problem}")
    if rows and rows[0].key is not None:
        by_name = {str(row.key): row.fields for row in rows}
        if (inner := _unwrapped(f"{path}, line {rows[0].line}", by_name, tasks)) is not None:
            sheet.records = inner
            return sheet
    for row in rows:
        place = f"{path}, line {row.line}"
        fields = folded(row.fields.items())
        names_a_task = any(not isinstance(fields.get(name, []), list | dict) for name in tasks)
        if row.key is not None or names_a_task:
            sheet.records.append(Record(place, fields, row.key))
        elif (inner := _unwrapped(place, row.fields, tasks)) is not None:
            sheet.records += inner
        elif len(rows) == 1 and swe_bench.is_summary(row.fields):
            return swe_bench.read_summary(path, row.fields)
        elif fields and all(isinstance(value, dict) for value in fields.values()):
            sheet.records += _entries(place, row.fields)  # reports of single instances, one a line
        elif fields:
            sheet.records.append(Record(place, fields))
    return sheet


def _is_cut_off(line: str) -> bool:
    """Return whether it is the start of an object, and not a whole one with a mistake in it."""
    if not line.startswith("{"):
        return False
    try:
        json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        return not line.endswith("}") or error.pos >= len(line) or error.msg.startswith("Unterminated")
    except (ValueError, RecursionError):
        pass
    return False


def _unwrapped(place: str, document: Mapping[str, Any], tasks: Sequence[str]) -> list[Record] | None:
    """Return the rows under a key such as `results`, or those of a data frame saved by column."""
    for key, value in document.items():
        items = list(value.values()) if isinstance(value, dict) else value
        if not isinstance(items, list) or not items:
            continue
        if fold(key) in known("row_keys") and all(isinstance(item, dict) for item in items):
            return list(_entries(place, value))
        if fold(key) in tasks and all(type(item) in (str, int) for item in items):
            return list(_entries(place, _transposed(place, document, value)))
    return None


def _entries(place: str, rows: Any) -> Iterator[Record]:
    if isinstance(rows, dict):
        return (Record(f"{place}, entry '{key}'", folded(row.items()), key) for key, row in rows.items())
    return (Record(f"{place}, entry {n}", folded(row.items())) for n, row in enumerate(rows, 1))


def _transposed(place: str, document: Mapping[str, Any], ids: Any) -> list[dict[str, Any]]:
    columns = {name: value for name, value in document.items() if isinstance(value, list | dict)}
    for name, column in columns.items():
        is_alike = isinstance(column, dict) == isinstance(ids, dict) and len(column) == len(ids)
        if not is_alike or (isinstance(column, dict) and column.keys() != ids.keys()):
            raise InputError(f"{place}: '{name}' does not have one value for each task")
    index: Any = ids if isinstance(ids, dict) else range(len(ids))
    return [{name: column[at] for name, column in columns.items()} for at in index]
