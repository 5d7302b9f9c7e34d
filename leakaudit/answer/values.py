"""JSON and CSV by value, so that layout, key order, row order and number spelling do not matter."""

import csv
import hashlib
import json
from typing import Any

LARGEST = 1 << 20
_MOST_NESTED = 5000


def parse_value(data: bytes) -> Any:
    """Return a JSON object or array, the rows of JSON Lines or of a table, or None."""
    text = data.decode("utf-8-sig", "replace").strip()
    if len(data) > LARGEST or not text:
        return None
    lines = [line for line in text.splitlines() if line.strip()]
    try:
        if text[0] in "{[":
            try:
                return json.loads(text, parse_int=_number, parse_float=_number)
            except ValueError:
                return [json.loads(line, parse_int=_number, parse_float=_number) for line in lines]
        separator = max(",;\t", key=lines[0].count)
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except (ValueError, RecursionError, csv.Error):
        return None
    if len(rows) < 2 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return None
    return sorted([_number(cell.strip()) for cell in row] for row in rows)


def digest(value: Any) -> bytes:
    """Return a digest of a value, which is empty if the value is nested too deeply."""
    try:
        return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
    except RecursionError:
        return b""


def digests(data: bytes) -> set[bytes]:
    """Return the digests of a file's value and of the containers near its top.

    A task record holds the answer in a field.
    """
    level = [parse_value(data)]
    found = set()
    for _ in range(4):
        level = [value for value in level if isinstance(value, dict | list)][:_MOST_NESTED]
        found |= set(map(digest, level)) - {b""}
        level = [item for value in level for item in (value.values() if isinstance(value, dict) else value)]
    return found


def words(value: Any) -> list[bytes]:
    """Return the keys, strings and numbers in a value."""
    found, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += reversed([*value, *value.values()] if isinstance(value, dict) else value)
        elif isinstance(value, str):
            found.append(value.encode(errors="replace"))
    return found


def _number(text: str) -> str:
    try:
        return text if text.isdigit() else f"{float(text):.15g}"
    except ValueError:
        return text
