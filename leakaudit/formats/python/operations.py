"""Operators and look-ups on values."""

import ast
from dataclasses import replace

from leakaudit.formats.python.render import known_text, render
from leakaudit.formats.python.values import (
    Absent,
    Choice,
    Constant,
    DictValue,
    ListValue,
    Made,
    Spread,
    TextValue,
    Unknown,
    Value,
    as_table,
    default,
    joined,
    listed,
    options,
    text,
    updated,
)

_MOST_TURNS = 60


def added(left: Value, right: Value) -> Value:
    kinds = {type(option) for side in (left, right) for option in options(side)}
    if ListValue in kinds:
        return listed(left.place, (Spread(side.place, side) for side in (left, right)))
    if DictValue in kinds:
        return updated(left, right)
    return joined(left.place, (left, right)) if TextValue in kinds else Unknown(left.place, "value")


def each(value: Value) -> list[Value] | None:
    """Return what a loop goes through by default, if that is known."""
    value = default(value)
    if isinstance(value, DictValue):
        return [text(entry.place, key) for key, entry in list(value.entries.items())[:_MOST_TURNS]]
    if isinstance(value, Constant):
        return []
    if not isinstance(value, ListValue):
        return None
    members: list[Value] = []
    for item in value.items[:_MOST_TURNS]:
        known = each(item.value) if isinstance(item, Spread) else [item]
        members += [Unknown(item.place, "item")] if known is None else known
    return members[:_MOST_TURNS]


def element(owner: Value, key: Value) -> Value | None:
    """Return `owner[key]`. With an unknown key, any of a table's values."""
    first, index = default(owner), default(key)
    if isinstance(first, ListValue):
        if (
            isinstance(index, Constant)
            and isinstance(index.value, int)
            and 0 <= index.value < len(first.items)
        ):
            plain = not any(isinstance(item, Spread) for item in first.items[: index.value + 1])
            return first.items[index.value] if plain else None
        return None
    table, name = as_table(owner), render(key)
    if name.text in table.entries:
        return table.entries[name.text]
    if name.known or not table.entries:
        return None
    return Choice(table.place, tuple(table.entries.values())[:12], condition=name.text)


def compared(left: Value, operator: ast.cmpop, right: Value) -> bool | None:
    """Return the result of a comparison by default, or None if it is not known."""
    answers = {_compared(option, operator, default(right)) for option in options(left, defaults_only=True)}
    answer = answers.pop() if len(answers) == 1 else None
    return None if answer is None else answer != isinstance(operator, ast.NotEq | ast.IsNot | ast.NotIn)


def _compared(left: Value, operator: ast.cmpop, right: Value) -> bool | None:
    if isinstance(operator, ast.In | ast.NotIn):
        members = None if isinstance(right, DictValue) and right.open else each(right)
        answers = {None} if members is None else {_equal(left, default(member)) for member in members}
        return True if True in answers else None if None in answers else False
    return _equal(left, right) if isinstance(operator, ast.Eq | ast.NotEq | ast.Is | ast.IsNot) else None


def _equal(left: Value, right: Value) -> bool | None:
    if any(isinstance(side, Choice | Absent) or type(side) is Unknown for side in (left, right)):
        return None
    if isinstance(left, Constant) and isinstance(right, Constant):
        return left.value == right.value
    if isinstance(left, Constant) or isinstance(right, Constant):
        return False
    if isinstance(left, Made) or None in (both := (known_text(left), known_text(right))):
        return None
    return both[0] == both[1]


def present(value: Value, fallback: Value) -> Value:
    """Return the value, with `fallback` where it is not set."""
    if isinstance(value, Choice):
        return replace(value, options=tuple(fallback if isinstance(o, Absent) else o for o in value.options))
    return fallback if isinstance(value, Absent) else value


def overridable(fallback: Value, name: str) -> Value:
    """Return a default that a flag, a variable or a settings file can replace."""
    return Choice(fallback.place, (fallback, Unknown(fallback.place, name)), True, name)
