"""The small shapes that settings take. `key` is the setting's key: it names and places an error."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from leakaudit.formats.compose.context import Invalid, LoadContext
from leakaudit.formats.compose.tree import ComposeText
from leakaudit.formats.compose.variables import PLACEHOLDER, is_unknown, placeholder

_TRUE, _FALSE = ("true", "y", "yes", "on"), ("false", "n", "no", "off")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


@dataclass(frozen=True)
class ComposeScope:
    """What the values of one file are read against."""

    folder: Path
    variables: Mapping[str, str]
    reading: LoadContext

    @cached_property
    def profiles(self) -> tuple[str, ...]:
        names = (name.strip() for name in self.variables.get("COMPOSE_PROFILES", "").split(","))
        return tuple(filter(None, names))

    def starts_unknown(self, text: str) -> bool:
        start = PLACEHOLDER.match(text)
        return bool(start and is_unknown(start[0], self.reading))

    def path(self, written: ComposeText) -> str:
        """Return a path on the host, made absolute."""
        path = self._absolute(written)
        self.reading.spend(written.place, characters=len(path))
        return path

    def _absolute(self, written: str) -> str:
        if written.startswith("~"):
            home = self.variables.get("HOME")
            home = home or (placeholder("HOME", self.reading) if self.reading.lenient else str(Path.home()))
            return f"{home}/{os.path.normpath('./' + written[1:])}".removesuffix("/.")
        if self.starts_unknown(written) or _WINDOWS_PATH.match(written):
            return str(written)
        # Linux reads //x as /x, which normpath would keep apart.
        return "/" + os.path.normpath(os.path.join(self.folder, written)).lstrip("/")

    def flag(self, fields: Mapping[ComposeText, Any], name: str) -> bool:
        """Return a boolean setting: False if absent, or unknown in a lenient reading."""
        value = text_in(fields, name)
        if value is None or is_unknown(value, self.reading):
            return False
        if value.lower() not in _TRUE + _FALSE:
            raise Invalid(value.place, f"{name} must be true or false, not '{value}'")
        return value.lower() in _TRUE


def text(key: ComposeText, value: Any) -> ComposeText:
    if not isinstance(value, ComposeText):
        raise Invalid(key.place, f"{key} must be text, not {_kind(value)}")
    return value


def mapping(key: ComposeText, value: Any) -> dict[Any, Any]:
    if value is not None and not isinstance(value, dict):
        raise Invalid(key.place, f"{key} must be a mapping, not {_kind(value)}")
    return value or {}


def sequence(key: ComposeText, value: Any) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise Invalid(key.place, f"{key} must be a list, not {_kind(value)}")
    return value or []


def texts(key: ComposeText, value: Any) -> list[ComposeText]:
    items = sequence(key, value)
    for item in items:
        if not isinstance(item, ComposeText):
            raise Invalid(key.place, f"each item of {key} must be text, not {_kind(item)}")
    return items


def text_or_texts(key: ComposeText, value: Any) -> list[ComposeText]:
    return [item for item in texts(key, [value] if isinstance(value, ComposeText) else value) if item]


def pairs(key: ComposeText, value: Any) -> dict[ComposeText, ComposeText | None]:
    """Return the pairs of a mapping, or of a list of NAME=value. A name alone gives None."""
    if isinstance(value, dict):
        return {name: item if item is None else text(name, item) for name, item in value.items()}
    found: dict[ComposeText, ComposeText | None] = {}
    for item in texts(key, value):
        name, equals, rest = item.partition("=")
        found.pop(ComposeText(name), None)
        found[ComposeText.at(item.place, name)] = ComposeText.at(item.place, rest) if equals else None
    return found


def key_in(fields: Iterable[ComposeText], name: str) -> ComposeText:
    return next(key for key in fields if key == name)


def text_in(fields: Mapping[Any, Any], name: str) -> ComposeText | None:
    value = fields.get(name)
    return None if value is None else text(key_in(fields, name), value)


def string_in(fields: Mapping[Any, Any], name: str) -> str | None:
    """Return plain text, with None for empty."""
    return str(text_in(fields, name) or "") or None


def mapping_in(fields: Mapping[Any, Any], name: str) -> dict[Any, Any]:
    return mapping(key_in(fields, name), fields[name]) if name in fields else {}


def required_in(key: ComposeText, fields: Mapping[Any, Any], name: str) -> ComposeText:
    value = text_in(fields, name)
    if not value:
        raise Invalid(next(iter(fields), key).place, f"this entry of {key} needs a {name}")
    return value


def plain(value: Any) -> Any:
    """Return the value as ordinary Python data."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, ComposeText):
        return str(value) if value.typed is None else value.typed
    return value


def _kind(value: Any) -> str:
    kinds: dict[type, str] = {dict: "a mapping", list: "a list", ComposeText: "text"}
    return next((name for kind, name in kinds.items() if isinstance(value, kind)), "empty")
