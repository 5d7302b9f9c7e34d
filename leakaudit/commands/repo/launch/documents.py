"""YAML, TOML and JSON as the same values that Python expressions have, each with its line."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from leakaudit.core import safe_yaml
from leakaudit.formats import syntax
from leakaudit.formats.python.values import Constant, Items, Place, Table, Value, text
from leakaudit.formats.syntax import Keys

_MOST_VALUES = 100_000
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_TEMPLATE_LINE = re.compile(r"(?m)^[ \t]*(?:\{[%#][^\n]*[%#]\}|\{\{[^\n]*\}\}|\$\{\w+\})[ \t]*$")
_TEMPLATE_FIELD = re.compile(r"(?<!\$)\{\{-?\s*\.?([\w.]*)[^\n{}]*\}\}|\{%[^\n{}]*%\}")


def read_document(content: str, kind: str, place_of_line: Callable[[int], Place]) -> list[Value]:
    """One value for each document in the text. A template's fields are unknown. Raises `Malformed`."""
    if "{{" in content or "{%" in content or "${" in content:
        content = _TEMPLATE_FIELD.sub(_placeholder, _TEMPLATE_LINE.sub("", content))
    if kind != "yaml":
        data = syntax.parse(content, kind)
        return [_plain(data, (), syntax.lines(content, kind), place_of_line, 1)]
    lines = content.split("\n")
    roots = safe_yaml.documents(content, most_values=_MOST_VALUES, last_key_wins=True)
    return [_of_node(root, root, lines, place_of_line) for root in roots]


def _placeholder(field: re.Match[str]) -> str:
    return "" if field[1] is None else "${" + (field[1].replace(".", "_") or "value") + "}"


def _plain(
    data: Any, keys: Keys, lines: dict[Keys, int], place_of: Callable[[int], Place], line: int
) -> Value:
    line = lines.get(keys, line)
    if isinstance(data, dict):
        return Table(
            place_of(line), {k: _plain(v, (*keys, k), lines, place_of, line) for k, v in data.items()}
        )
    if isinstance(data, list):
        items = (_plain(item, (*keys, index), lines, place_of, line) for index, item in enumerate(data))
        return Items(place_of(line), tuple(items))
    if data is None or isinstance(data, bool | int | float):
        return Constant(place_of(line), data)
    return text(place_of(line), str(data))


def _of_node(node: yaml.Node, key: yaml.Node, lines: list[str], place_of: Callable[[int], Place]) -> Value:
    line = safe_yaml.line_of(node if isinstance(node, yaml.ScalarNode) else key)
    place = place_of(line)
    if isinstance(node, yaml.SequenceNode):
        return Items(place, tuple(_of_node(item, item, lines, place_of) for item in node.value))
    if isinstance(node, yaml.MappingNode):
        return Table(place, {k.value: _of_node(v, k, lines, place_of) for k, v in node.value})
    assert isinstance(node, yaml.ScalarNode)
    if safe_yaml.is_null(node) or (not (node.style or node.tag) and node.value.lower() in _SWITCHES):
        return Constant(place, _SWITCHES.get(node.value.lower()))
    return text(place, node.value, lines[line - 1 : node.end_mark.line + 1])
