"""JSON, TOML and YAML as dicts and lists that know the line of each member."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from leakaudit.core import safe_yaml
from leakaudit.core.errors import Malformed
from leakaudit.formats import syntax
from leakaudit.formats.syntax import Keys


class Place(NamedTuple):
    """One line of a file."""

    path: str
    line: int

    @property
    def file(self) -> Path:
        return Path(self.path)

    def __str__(self) -> str:
        return f"{self.path}, line {self.line}"


class LinedDict(dict[str, Any]):
    """A mapping with the line of each key."""

    lines: dict[str, int]


class LinedList(list[Any]):
    """A list with the line on which each item starts."""

    lines: list[int]


class YamlScalar(NamedTuple):
    """A scalar as it is written, for a reader that gives it a type by rules of its own."""

    text: str
    line: int
    end_line: int
    is_plain: bool  # it has neither quotes nor a tag, and is no block


class YamlReader:
    """Builds `LinedDict`, `LinedList`, None and text: YAML would read the hash 0123456 as an octal number.

    A subclass builds other values. An alias gives the same object as its anchor.
    """

    def __init__(self, first_line: int = 1) -> None:
        self._first_line = first_line
        self._built: dict[yaml.Node, Any] = {}

    def documents(
        self, text: str, *, most_values: int = sys.maxsize, last_key_wins: bool = False
    ) -> Iterator[tuple[int, Any]]:
        """Yield the line and the value of each document. Raises `Malformed`."""
        try:
            for root in safe_yaml.documents(text, most_values=most_values, last_key_wins=last_key_wins):
                yield self.line_of(root), self.value_of(root)
                self._built.clear()
        except Malformed as fault:
            fault.line = self._first_line - 1 + (fault.line or 1)
            raise

    def line_of(self, node: yaml.Node) -> int:
        return self._first_line - 1 + safe_yaml.line_of(node)

    def value_of(self, node: yaml.Node) -> Any:
        if node not in self._built:
            self._built[node] = self.build(node)
        return self._built[node]

    def build(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.MappingNode):
            return self.mapping(node)
        if isinstance(node, yaml.SequenceNode):
            items = LinedList(map(self.value_of, node.value))
            items.lines = [self.line_of(item) for item in node.value]
            return items
        assert isinstance(node, yaml.ScalarNode)
        return self.scalar(node)

    def mapping(self, node: yaml.MappingNode) -> Any:
        table = LinedDict((key.value, self.value_of(value)) for key, value in node.value)
        table.lines = {key.value: self.line_of(key) for key, _ in node.value}
        return table

    def scalar(self, node: yaml.ScalarNode) -> Any:
        return None if safe_yaml.is_null(node) else node.value


class _WrittenScalars(YamlReader):
    def scalar(self, node: yaml.ScalarNode) -> YamlScalar | None:
        if safe_yaml.is_null(node):
            return None
        is_plain = not (node.style or node.tag)
        return YamlScalar(node.value, self.line_of(node), node.end_mark.line + 1, is_plain)


def read_documents(text: str, kind: str, *, most_values: int = sys.maxsize) -> list[tuple[int, Any]]:
    """Return the line and the value of each document in "json", "toml" or "yaml". Raises `Malformed`.

    The scalars of YAML are `YamlScalar` or None. Of two equal keys the later counts.
    `most_values` bounds YAML; JSON and TOML have the bounds of `syntax.parse`.
    """
    if kind == "yaml":
        return list(_WrittenScalars().documents(text, most_values=most_values, last_key_wins=True))
    return [(1, _with_lines(syntax.parse(text, kind), (), 1, syntax.lines(text, kind)))]


def _with_lines(data: Any, keys: Keys, line: int, lines: dict[Keys, int]) -> Any:
    """Return the data with its lines. A member whose line is not known has that of its parent."""
    if isinstance(data, dict):
        table = LinedDict()
        table.lines = {key: lines.get((*keys, key), line) for key in data}
        for key, value in data.items():
            table[key] = _with_lines(value, (*keys, key), table.lines[key], lines)
        return table
    if isinstance(data, list):
        items = LinedList()
        items.lines = [lines.get((*keys, index), line) for index in range(len(data))]
        for index, value in enumerate(data):
            items.append(_with_lines(value, (*keys, index), items.lines[index], lines))
        return items
    return data


def lines_by_keys(text: str, kind: str) -> dict[Keys, int]:
    """Return the line of each key and list item, in a text that `syntax.parse` accepts."""
    if kind == "yaml":
        documents = YamlReader().documents(text, last_key_wins=True)
        return dict(member for _, value in documents for member in _member_lines(value, ()))
    lines = syntax.lines(text, kind)
    # In TOML, `[a.b]` opens the table `a` too.
    for keys, line in list(lines.items()):
        for length in range(1, len(keys)):
            lines.setdefault(keys[:length], line)
    return lines


def _member_lines(value: Any, keys: Keys) -> Iterator[tuple[Keys, int]]:
    if isinstance(value, LinedDict):
        for key, line in value.lines.items():
            yield (*keys, key), line
            yield from _member_lines(value[key], (*keys, key))
    elif isinstance(value, LinedList):
        for index, line in enumerate(value.lines):
            yield (*keys, index), line
            yield from _member_lines(value[index], (*keys, index))
