"""Start-up commands and inline recipes in YAML, JSON and TOML."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from leakaudit.commands.repo.scripts.builder import Builder, Finder, StepContext, in_file
from leakaudit.commands.repo.scripts.model import ScriptRecipe
from leakaudit.commands.repo.scripts.texts import add_text, is_commands
from leakaudit.commands.repo.scripts.vocabulary import COMMAND_KEYS, CONTAINER_PROGRAMS, PROSE, START_UP
from leakaudit.core.errors import Malformed
from leakaudit.formats import syntax

_DEEPEST = 60
_BARE_TEMPLATE = re.compile(r"(?m)^[ \t]*\{[%#][^\n]*$")


@dataclass(frozen=True)
class _Value:
    keys: tuple[str, ...]
    text: str
    line: int


def from_settings(path: str, text: str, is_toml: bool, find: Finder) -> list[ScriptRecipe]:
    """Return a recipe for each key of a settings file. Raises `Malformed`."""
    try:
        values = list(_toml(text) if is_toml else _yaml(text))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise Malformed("not valid YAML", mark and mark.line + 1) from error
    recipes = []
    for keys, group in itertools.groupby(values, lambda value: value.keys):
        name = "/".join(keys)
        if COMMAND_KEYS.has_word("/".join(keys[-2:])) and not (keys and PROSE.has_word(keys[-1])):
            builder = Builder(ScriptRecipe(path, name), find)
            _add(
                builder,
                list(group),
                StepContext("container" if START_UP.has_word(name) else "script", scope=name),
            )
            builder.recipe.generated = "{{" in text
            recipes.append(builder.recipe)
    return recipes


def _add(builder: Builder, values: list[_Value], setting: StepContext) -> None:
    path = builder.recipe.path
    if len(values) > 1 and CONTAINER_PROGRAMS.fullmatch(values[0].text):
        first = values[-1].line if " " in values[-1].text else values[0].line
        builder.argv([value.text for value in values], in_file(path, first), setting)
    elif is_commands(text := "\n".join(value.text for value in values)):
        lines = [value.line + n for value in values for n in range(value.text.count("\n") + 1)]
        add_text(builder, text, lambda row: (path, lines[min(row, len(lines)) - 1]), setting)


def _yaml(text: str) -> Iterator[_Value]:
    """From the parser's events, which take a template's `{{ field }}` too, and neither expand nor recurse."""
    text = _BARE_TEMPLATE.sub("", text).replace("\t", " ")
    lines = text.split("\n")
    # For each open collection: whether it is a mapping, and the key that awaits its value.
    stack: list[list[Any]] = []
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            stack.append([isinstance(event, yaml.MappingStartEvent), None])
            if len(stack) > _DEEPEST:
                raise Malformed("nested too deeply")
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            stack.pop()
        elif not isinstance(event, yaml.NodeEvent):
            continue
        if stack and stack[-1][0] and stack[-1][1] is None:
            stack[-1][1] = getattr(event, "value", "")
            continue
        if isinstance(event, yaml.ScalarEvent) and event.start_mark:
            line = event.start_mark.line + 1 + (event.style in ("|", ">"))
            value = event.value.rstrip("\n")
            keys = tuple(key for _, key in stack if key)
            yield _Value(keys, value if event.style == "|" else _unfolded(value, lines, line), line)
        if stack:
            stack[-1][1] = None


def _unfolded(value: str, lines: list[str], first: int) -> str:
    """Put back, as continuations, the line breaks that YAML folded into blanks."""
    parts: list[str] = []
    rest = value
    for written in (line.strip().lstrip("\"'") for line in lines[first - 1 : first + 200]):
        head = written if parts or rest.startswith(written) else written.partition(" ")[2].lstrip("\"'")
        if not head or not rest.startswith(head + " "):
            break
        parts.append(head)
        rest = rest[len(head) + 1 :]
    return " \\\n".join([*parts, rest])


def _toml(text: str) -> Iterator[_Value]:
    pending: list[tuple[tuple[str, ...], Any]] = [((), syntax.parse(text, "toml"))]
    at = 0
    while pending:
        keys, value = pending.pop()
        if isinstance(value, dict):
            pending += [((*keys, key), item) for key, item in reversed(value.items())]
        elif isinstance(value, list):
            pending += [(keys, item) for item in reversed(value)]
        elif isinstance(value, str) and " " in value:
            # tomllib keeps no positions: look for the start of the value, as far as it needs no escapes.
            start = re.split(r'["\\\n]', value.lstrip("\n"), maxsplit=1)[0]
            found = text.find(start, at)
            at = found if found >= 0 else max(text.find(start), 0)
            yield _Value(keys, value.strip("\n"), text.count("\n", 0, at) + 1)
        elif isinstance(value, str):
            yield _Value(keys, value, text.count("\n", 0, max(text.find(value, at), 0)) + 1)
