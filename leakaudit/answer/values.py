"""JSON of any shape by value, so that layout, key order and number spelling do not matter."""

import functools
import hashlib
import json
from typing import Any

LARGEST = 1 << 20
_MOST_NESTED = 5000


def parse_value(data: bytes) -> Any:
    """Return a JSON object or array, the values of JSON Lines, or None."""
    text = data.decode("utf-8-sig", "replace").strip() if len(data) <= LARGEST else ""
    if not text.startswith(("{", "[")):
        return None
    parse = functools.partial(json.loads, parse_int=_number, parse_float=_number)
    try:
        try:
            return parse(text)
        except ValueError:
            return [parse(line) for line in text.splitlines() if line.strip()]
    except (ValueError, RecursionError):
        return None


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
    return text if text.isdigit() else f"{float(text):.15g}"
