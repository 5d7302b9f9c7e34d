"""The values that an expression may have. Each part remembers where it was written."""

import bisect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from leakaudit.formats.document import Place

MOST_PARTS = 2000  # of one text or list; doubling in a loop must not fill the memory
_FARTHEST = 2000  # between two words of one string
_WORD = re.compile(r"\w+")


@dataclass(frozen=True, eq=False)
class Literal:
    """One string in a file: the text that it stands for, and the source lines that spell it."""

    place: Place
    text: str
    source: Sequence[str] = ()

    def place_at(self, offset: int) -> Place:
        if len(self.source) < 2 or not self._lines:
            return self.place
        index = bisect.bisect_right(self._lines, offset, key=lambda word: word[0])
        return Place(self.place.path, self._lines[min(index, len(self._lines) - 1)][1])

    @cached_property
    def _lines(self) -> list[tuple[int, int]]:
        """Where each word ends, and its line. Escapes and adjacent strings make the text's lines differ."""
        source, position, line, found = "\n".join(self.source), 0, self.place.line, []
        for word in _WORD.finditer(self.text):
            if (at := source.find(word[0], position, position + _FARTHEST)) >= 0:
                line, position = line + source.count("\n", position, at), at + len(word[0])
            found.append((word.end(), line))
        return found


@dataclass(frozen=True, eq=False)
class Piece:
    text: str
    literal: Literal
    offset: int = 0


@dataclass(frozen=True, eq=False)
class Value:
    place: Place


@dataclass(frozen=True, eq=False)
class Constant(Value):
    value: bool | int | float | None


@dataclass(frozen=True, eq=False)
class TextValue(Value):
    parts: tuple[Piece | Value, ...]


@dataclass(frozen=True, eq=False)
class ListValue(Value):
    """A list, tuple or set."""

    items: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Spread(Value):
    """Among `ListValue`: any number of them, from a `Choice` or an `Unknown`."""

    value: Value


@dataclass(frozen=True, eq=False)
class DictValue(Value):
    entries: Mapping[str, Value]
    open: bool = False  # it may have more keys


@dataclass(frozen=True, eq=False)
class Absent(Value):
    """A key or a variable that is not set."""


@dataclass(frozen=True, eq=False)
class Unknown(Value):
    name: str


@dataclass(frozen=True, eq=False)
class Made(Unknown):
    """What a class gave when called. `name` is the class; `frame` is set if the repository defines it."""

    args: tuple[Value, ...] = ()
    keywords: Mapping[str, Value] = field(default_factory=dict)
    frame: Any = None


@dataclass(frozen=True, eq=False)
class Choice(Value):
    """Several possible values. If `decided`, the first option holds unless someone overrides a default."""

    options: tuple[Value, ...]
    decided: bool = False
    condition: str = ""


def text(place: Place, content: str, source: Sequence[str] = ()) -> TextValue:
    return TextValue(place, (Piece(content, Literal(place, content, source)),))


def joined(place: Place, values: Iterable[Piece | Value]) -> Value:
    parts: list[Piece | Value] = []
    for value in values:
        parts += value.parts if isinstance(value, TextValue) else [value]
        if len(parts) > MOST_PARTS:
            return Unknown(place, "text")
    return TextValue(place, tuple(parts))


def listed(place: Place, values: Iterable[Value]) -> Value:
    items: list[Value] = []
    for value in values:
        items += (
            value.value.items if isinstance(value, Spread) and isinstance(value.value, ListValue) else [value]
        )
        if len(items) > MOST_PARTS:
            return Unknown(place, "items")
    return ListValue(place, tuple(items))


def default(value: Value) -> Value:
    while isinstance(value, Choice) and value.decided:
        value = value.options[0]
    return value


def options(value: Value, *, defaults_only: bool = False, most: int = 24) -> list[Value]:
    """Return the alternatives at the top of a value, the default first."""
    found: list[Value] = []
    pending = [value]
    while pending and len(found) < most:
        value = pending.pop()
        if isinstance(value, Choice):
            pending += value.options[:1] if defaults_only and value.decided else reversed(value.options)
        else:
            found.append(value)
    return found


def truth(value: Value) -> bool | None:
    """Return what `bool()` gives by default, if that is known."""
    answers = {_truth(option) for option in options(value, defaults_only=True)}
    return answers.pop() if len(answers) == 1 else None


def _truth(value: Value) -> bool | None:
    if isinstance(value, Constant):
        return bool(value.value)
    if isinstance(value, TextValue):
        if any(isinstance(part, Piece) and part.text for part in value.parts):
            return True
        return False if all(isinstance(part, Piece) for part in value.parts) else None
    if isinstance(value, ListValue):
        return any(not isinstance(item, Spread) for item in value.items) or (None if value.items else False)
    if isinstance(value, DictValue):
        if any(not isinstance(entry, Choice | Absent) for entry in value.entries.values()):
            return True
        return None if value.open or value.entries else False
    return True if isinstance(value, Made) else False if isinstance(value, Absent) else None


def merge(place: Place, then: Value, otherwise: Value, holds: bool | None, condition: str = "") -> Value:
    """Return the value after a branch. What both sides share stays outside the choice."""

    def choice(first: Value, second: Value) -> Value:
        if first is second:
            return first
        pair = (second, first) if holds is False else (first, second)
        return Choice(place, pair, holds is not None, condition)

    if then is otherwise:
        return then
    if isinstance(then, ListValue) and isinstance(otherwise, ListValue):
        if shared := _shared(then.items, otherwise.items):
            rest = choice(ListValue(place, then.items[shared:]), ListValue(place, otherwise.items[shared:]))
            return ListValue(then.place, (*then.items[:shared], Spread(place, rest)))
    elif isinstance(then, TextValue) and isinstance(otherwise, TextValue):
        if shared := _shared(then.parts, otherwise.parts):
            rest = choice(TextValue(place, then.parts[shared:]), TextValue(place, otherwise.parts[shared:]))
            return TextValue(then.place, (*then.parts[:shared], rest))
    elif isinstance(then, DictValue) and isinstance(otherwise, DictValue):
        absent = Absent(place)
        entries = {
            key: merge(
                place, then.entries.get(key, absent), otherwise.entries.get(key, absent), holds, condition
            )
            for key in {**then.entries, **otherwise.entries}
        }
        either = {True: then.open, False: otherwise.open, None: then.open or otherwise.open}
        return replace(then, entries=entries, open=either[holds])
    return choice(then, otherwise)


def _shared(first: Sequence[object], second: Sequence[object]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a is not b), min(len(first), len(second)))


def updated(table: Value, other: Value) -> DictValue:
    """Return `{**table, **other}`."""
    first, second = as_table(table), as_table(other)
    entries = dict(first.entries)
    for key, value in second.entries.items():
        old = entries.get(key)
        if old and isinstance(value, Choice):
            value = replace(value, options=tuple(old if isinstance(o, Absent) else o for o in value.options))
        entries[key] = value
    return DictValue(table.place, entries, first.open or second.open)


def as_table(value: Value, depth: int = 0) -> DictValue:
    if isinstance(value, DictValue):
        return value
    if isinstance(value, Choice) and depth < 4:
        result = as_table(value.options[-1], depth + 1)
        for option in value.options[-2::-1]:
            holds = (value.decided and option is value.options[0]) or None
            result = as_table(merge(value.place, as_table(option, depth + 1), result, holds, value.condition))
        return result
    if isinstance(value, Made) and value.keywords:
        return DictValue(value.place, value.keywords)
    return DictValue(value.place, {}, open=not isinstance(value, Constant | Absent))
