"""Values in a settings file that know where they stand, and never fail on a wrong type."""

import fnmatch
import functools
import itertools
import posixpath
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from leakaudit.core.errors import Malformed
from leakaudit.formats import syntax
from leakaudit.formats.document import lines_by_keys
from leakaudit.formats.syntax import Keys

_SYNTAXES = {".json": "json", ".jsonc": "json", ".toml": "toml", ".yaml": "yaml", ".yml": "yaml"}
_TRUTH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)
_LONGEST_NAME = 60
_LONGEST_PATTERN = 200
_MOST_ENTRIES = 5000
_T = TypeVar("_T")


@dataclass(frozen=True)
class SettingOrigin:
    """Where something is set: in a file, or by the flag or variable that `label` names."""

    label: str
    path: str | None = None
    line: int | None = None


@dataclass(eq=False, repr=False)
class Document:
    label: str
    path: str | None = None
    text: str = ""
    syntax: str = "json"
    # The first value that was asked for and could not be used.
    fault: Malformed | None = None

    @functools.cached_property
    def lines(self) -> dict[Keys, int]:
        return lines_by_keys(self.text, self.syntax) if self.path else {}


@dataclass(frozen=True, eq=False, repr=False)
class ConfigValue:
    """One value of a settings file. It is falsy only when absent: a value of `false` is still there."""

    value: Any
    document: Document
    keys: Keys = ()

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "ConfigValue":
        return ConfigValue(self._as(dict, "a table").get(key), self.document, (*self.keys, key))

    def at(self, dotted: str) -> "ConfigValue":
        return functools.reduce(ConfigValue.__getitem__, dotted.split("."), self)

    def table(self) -> dict[str, "ConfigValue"]:
        return {key: self[key] for key in self._as(dict, "a table") if isinstance(key, str)}

    def entries(self) -> list["ConfigValue"]:
        values = self._as(list, "a list")
        return [ConfigValue(value, self.document, (*self.keys, index)) for index, value in enumerate(values)]

    def one_or_many(self) -> list["ConfigValue"]:
        return [self] if isinstance(self.value, str) else self.entries()

    def split(self, separator: str) -> list["ConfigValue"]:
        return [replace(self, value=part.strip()) for part in self.text.split(separator)]

    def texts(self) -> list[str]:
        return [entry.text for entry in self.one_or_many()]

    @property
    def is_table(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def text(self) -> str:
        if isinstance(self.value, bool):
            return str(self.value).lower()
        # Python refuses to print a very long integer.
        return str(self.value) if isinstance(self.value, str) or self.number == self.value else ""

    @property
    def number(self) -> float:
        return self.value if isinstance(self.value, int | float) and abs(self.value) < 1e18 else 0

    @property
    def truth(self) -> bool | None:
        return _TRUTH.get(self.text.strip().lower())

    @property
    def file_name(self) -> str:
        return posixpath.basename(self.document.path or "")

    @property
    def place(self) -> SettingOrigin:
        known = (self.document.lines.get(self.keys[:length]) for length in range(len(self.keys), 0, -1))
        label = self._name if self.document.path and self._name else self.document.label
        return SettingOrigin(label, self.document.path, next(filter(None, known), None))

    @property
    def _name(self) -> str:
        return ".".join(short(key) for key in self.keys if isinstance(key, str))

    def _as(self, kind: type, noun: str) -> Any:
        if isinstance(self.value, kind):
            return self.value
        if self:
            self.fail(f"{self._name or 'the top level'} should be {noun}")
        return kind()

    def fail(self, problem: str) -> None:
        self.document.fault = self.document.fault or Malformed(problem, self.place.line)


def stated(value: Any, label: str) -> ConfigValue:
    """Return a setting for a value from outside any file, such as a flag's."""
    return ConfigValue(value, Document(label))


ABSENT = stated(None, "")


def last(settings: Iterable[ConfigValue]) -> ConfigValue:
    """Return the last that is present, of settings in rising precedence."""
    return next(filter(None, reversed(list(settings))), ABSENT)


def winner(layers: Iterable[ConfigValue], dotted: str) -> ConfigValue:
    return last(layer.at(dotted) for layer in layers)


def merged(layers: Iterable[ConfigValue], dotted: str) -> list[ConfigValue]:
    """Return the entries of a list to which each layer adds."""
    return bounded((entry for layer in layers for entry in layer.at(dotted).entries()), lambda entry: entry)


def bounded(items: Iterable[_T], source: Callable[[_T], ConfigValue], most: int = _MOST_ENTRIES) -> list[_T]:
    """Return at most `most` items. More are a fault of the file, since each is tried against every tool."""
    kept = list(itertools.islice(items, most + 1))
    if len(kept) > most:
        source(kept.pop()).fail(f"more than {most:,} entries of one kind")
    return kept


def short(name: str) -> str:
    """Return a name from the target, shortened and escaped so that it can be shown."""
    name = name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "..."
    return name if name.isprintable() else ascii(name)[1:-1]


def load(text: str, label: str, path: str | None = None, kind: str | None = None) -> ConfigValue:
    """Return the settings of a whole file, or of inline text if there is no `path`. Raises `Malformed`."""
    suffix = posixpath.splitext(path or "")[1].lower()
    if suffix == ".md":
        front = re.match(r"---[ \t]*\n(?s:.*?)(?=^---)", text, re.MULTILINE)
        text, suffix = front[0] if front else "", ".yaml"
    kind = kind or _SYNTAXES.get(suffix) or guess_syntax(text)
    data = syntax.parse(text, kind)
    if not isinstance(data, dict | None):
        raise Malformed("expected a table of settings", 1)
    return ConfigValue({} if data is None else data, Document(label, path, text, kind))


def guess_syntax(text: str) -> str:
    first = next((line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"), "")[:200]
    if re.match(r"\[+[A-Za-z_]|[\w.\"' -]+=", first):
        return "toml"
    return "json" if first.startswith(("{", "[", "/")) else "yaml"


def wildcard(pattern: str, text: str) -> bool:
    """Return whether a pattern with `*` and `?` covers all of the text."""
    if "*" not in pattern and "?" not in pattern:
        return pattern == text
    pattern = re.sub(r"\*+", "*", pattern)  # what is still long after this is longer than any name
    return len(pattern) <= _LONGEST_PATTERN and fnmatch.fnmatchcase(text, pattern.replace("[", "[[]"))
