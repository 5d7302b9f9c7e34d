"""YAML as Compose reads it, with the place of each scalar.

PyYAML's constructors follow YAML 1.1, where `no` is false and `22:22` is 1342.
"""

import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

import yaml

from leakaudit.core import safe_yaml
from leakaudit.core.errors import Malformed
from leakaudit.formats.compose.model import Place
from leakaudit.formats.compose.reading import NAME_LENGTH, VALUES, Invalid, Reading, TooLarge

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {spell(str(value)): value for value in (True, False) for spell in (str, str.lower, str.upper)}
_INTEGER = re.compile(r"[-+]?(?:(0[0-7]+)|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?")
_CORE = "tag:yaml.org,2002:"
_TYPED = frozenset(_CORE + name for name in ("null", "bool", "int", "float"))
_UNTYPED = frozenset(("!", *(_CORE + name for name in ("str", "map", "seq", "merge"))))


class Text(str):
    """A scalar as Compose would print it. `typed` is set if YAML reads it as a number or a boolean."""

    place: Place
    typed: bool | int | float | None

    @classmethod
    def at(cls, place: Place, text: str, typed: bool | int | float | None = None) -> Self:
        self = cls(text)
        self.place, self.typed = place, typed
        return self


@dataclass(frozen=True)
class Replacing:
    """A value tagged `!override` or `!reset`: what earlier files say here is dropped."""

    value: Any
    reset: bool


def documents(text: str, path: Path, reading: Reading, first_line: int = 1) -> list[Any]:
    """Dicts, lists, `Text`, `Replacing` and None. An alias is the same object as its anchor."""
    built: dict[yaml.Node, Any] = {}

    def build(node: yaml.Node) -> Any:
        if node not in built:
            place = Place(path, first_line + node.start_mark.line)
            reading.spend(place)
            built[node] = _tagged(node.tag, untagged(node, place), place, reading)
        return built[node]

    def untagged(node: yaml.Node, place: Place) -> Any:
        if isinstance(node, yaml.ScalarNode):
            is_typed = node.tag in _TYPED or (not node.style and node.tag not in _UNTYPED)
            return _plain(node.value, place) if is_typed else Text.at(place, node.value)
        if isinstance(node, yaml.SequenceNode):
            return [build(item) for item in node.value]
        return {_key(build(key), place): build(value) for key, value in node.value}

    try:
        return [build(root) for root in safe_yaml.documents(text, most_values=2 * VALUES)]
    except Malformed as fault:
        kind = TooLarge if isinstance(fault, safe_yaml.TooComplex) else Invalid
        raise kind(Place(path, first_line + (fault.line or 1) - 1), str(fault)) from fault


def _tagged(tag: str, value: Any, place: Place, reading: Reading) -> Any:
    if tag in ("!reset", "!override"):
        return Replacing(value, reset=tag == "!reset")
    if tag and tag not in _TYPED and tag not in _UNTYPED:
        reading.remark(place, f"the tag {tag} is not understood")
    return value


def _key(key: Any, place: Place) -> Text:
    if not isinstance(key, Text):
        raise Invalid(place, "a key must be text")
    if len(key) > NAME_LENGTH:
        raise TooLarge(key.place, f"a key has more than {NAME_LENGTH} characters")
    return key


def _plain(text: str, place: Place) -> Text | None:
    if text in _NULLS:
        return None
    if text in _BOOLEANS:
        return Text.at(place, text.lower(), _BOOLEANS[text])
    if text[0] in "+-.0123456789" and len(text) < 100:
        digits = text.replace("_", "")
        if found := _INTEGER.fullmatch(digits):
            whole = int(digits, 8 if found[1] else 0)
            if -(1 << 63) <= whole < 1 << 64:
                return Text.at(place, str(whole), whole)
        if _FLOAT.fullmatch(digits):
            return Text.at(place, _as_go_prints(float(digits)), float(digits))
    return Text.at(place, text)


def _as_go_prints(number: float) -> str:
    shortest = Decimal(repr(number)).normalize()
    if -4 <= shortest.adjusted() < 6:
        return f"{shortest:f}"
    return f"{number:.{len(shortest.as_tuple().digits) - 1}e}"
