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
from leakaudit.formats.compose.context import NAME_LENGTH, VALUES, Invalid, LoadContext, TooLarge
from leakaudit.formats.document import Place, YamlReader

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_BOOLEANS = {spell(str(value)): value for value in (True, False) for spell in (str, str.lower, str.upper)}
_INTEGER = re.compile(r"[-+]?(?:(0[0-7]+)|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]{1,2})?")
_CORE = "tag:yaml.org,2002:"
_TYPED = frozenset(_CORE + name for name in ("null", "bool", "int", "float"))
_UNTYPED = frozenset(("!", *(_CORE + name for name in ("str", "map", "seq", "merge"))))


class ComposeText(str):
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


def documents(text: str, path: Path, reading: LoadContext, first_line: int = 1) -> list[Any]:
    """Return each document as dicts, lists, `ComposeText`, `Replacing` and None."""
    reader = _ComposeYaml(str(path), reading, first_line)
    try:
        return [value for _, value in reader.documents(text, most_values=2 * VALUES)]
    except Malformed as fault:
        kind = TooLarge if isinstance(fault, safe_yaml.TooComplex) else Invalid
        raise kind(Place(str(path), fault.line or first_line), str(fault)) from fault


class _ComposeYaml(YamlReader):
    def __init__(self, path: str, reading: LoadContext, first_line: int) -> None:
        super().__init__(first_line)
        self._path, self._reading = path, reading

    def build(self, node: yaml.Node) -> Any:
        place = self._place(node)
        self._reading.spend(place)
        return _tagged(node.tag, super().build(node), place, self._reading)

    def mapping(self, node: yaml.MappingNode) -> dict[ComposeText, Any]:
        place = self._place(node)
        return {_key(self.value_of(key), place): self.value_of(value) for key, value in node.value}

    def scalar(self, node: yaml.ScalarNode) -> ComposeText | None:
        if node.tag in _TYPED or (not node.style and node.tag not in _UNTYPED):
            return _plain(node.value, self._place(node))
        return ComposeText.at(self._place(node), node.value)

    def _place(self, node: yaml.Node) -> Place:
        return Place(self._path, self.line_of(node))


def _tagged(tag: str, value: Any, place: Place, reading: LoadContext) -> Any:
    if tag in ("!reset", "!override"):
        return Replacing(value, reset=tag == "!reset")
    if tag and tag not in _TYPED and tag not in _UNTYPED:
        reading.remark(place, f"the tag {tag} is not understood")
    return value


def _key(key: Any, place: Place) -> ComposeText:
    if not isinstance(key, ComposeText):
        raise Invalid(place, "a key must be text")
    if len(key) > NAME_LENGTH:
        raise TooLarge(key.place, f"a key has more than {NAME_LENGTH} characters")
    return key


def _plain(text: str, place: Place) -> ComposeText | None:
    if text in _NULLS:
        return None
    if text in _BOOLEANS:
        return ComposeText.at(place, text.lower(), _BOOLEANS[text])
    if text[0] in "+-.0123456789" and len(text) < 100:
        digits = text.replace("_", "")
        if found := _INTEGER.fullmatch(digits):
            whole = int(digits, 8 if found[1] else 0)
            if -(1 << 63) <= whole < 1 << 64:
                return ComposeText.at(place, str(whole), whole)
        if _FLOAT.fullmatch(digits):
            return ComposeText.at(place, _as_go_prints(float(digits)), float(digits))
    return ComposeText.at(place, text)


def _as_go_prints(number: float) -> str:
    shortest = Decimal(repr(number)).normalize()
    if -4 <= shortest.adjusted() < 6:
        return f"{shortest:f}"
    return f"{number:.{len(shortest.as_tuple().digits) - 1}e}"
