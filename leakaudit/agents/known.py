"""Hold an agent's settings against those that are known, which its known.yaml lists.

A known setting with a wrong value makes an agent drop the whole file or refuse to start. An unknown one is
harmless unless it could bear on tools.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from leakaudit.agents import catalog
from leakaudit.core.errors import Malformed
from leakaudit.core.rulebook import known_pattern
from leakaudit.formats.settings import ConfigValue, short

_MOST_VALUES = 20_000
_LONGEST_TEXT = 2000


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


# The sections of known.yaml that list settings by their kind of value: its name, and a test for it.
_KINDS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "boolean": ("true or false", lambda value: isinstance(value, bool)),
    "text": ("a string", lambda value: isinstance(value, str)),
    "url": (
        "a URL",
        lambda value: isinstance(value, str) and bool(re.match(r"[A-Za-z][\w+.-]*:\S+$", value)),
    ),
    "number": ("a number", _is_number),
    "positive": ("a number above 0", lambda value: _is_number(value) and value > 0),
    "whole": ("a whole number", lambda value: _is_number(value) and value >= 0 and value % 1 == 0),
    "count": ("a whole number above 0", lambda value: _is_number(value) and value > 0 and value % 1 == 0),
    "fraction": ("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1),
    "texts": ("a list of strings", lambda value: type(value) is list and all(type(v) is str for v in value)),
    "list": ("a list", lambda value: isinstance(value, list)),
    "table": ("a table", lambda value: isinstance(value, dict)),
    "any": ("anything", lambda value: True),
}


@dataclass
class _Shape:
    kinds: list[str] = field(default_factory=list)  # of `_KINDS`, or `unread`; any one of them will do
    choices: list[str] = field(default_factory=list)
    # Keys that a table must have: under `*` always, and under another name if that is its `type`.
    needs: dict[str, list[str]] = field(default_factory=dict)
    inner: dict[str, "_Shape"] = field(default_factory=dict)


class Verdict(NamedTuple):
    fault: Malformed | None  # for which the agent would reject the file
    doubts: list[ConfigValue]  # settings that are not understood, and could bear on tools


def could_bear_on_tools(text: str) -> bool:
    """Whether the name of an unknown flag, variable or setting suggests that it does."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", text[:_LONGEST_TEXT])
    return known_pattern("web-tools", "tool_words").search(words) is not None


def examine(file: ConfigValue, agent: str, document: str = "settings") -> Verdict:
    """Return what is wrong or unknown in a file, taken as one of the documents in the agent's known.yaml."""
    doubts: list[ConfigValue] = []
    for number, (setting, shape) in enumerate(_settings(file, _shape(agent, document))):
        if number > _MOST_VALUES:
            return Verdict(Malformed(f"more than {_MOST_VALUES:,} settings"), doubts)
        if shape is None or "unread" in shape.kinds:
            is_set = setting.value not in (None, False, "", [], {})
            if is_set and (shape or _mentions_tools(setting.keys[-1], setting.value)):
                doubts.append(setting)
        elif problem := _problem(setting.value, shape):
            return Verdict(Malformed(f"{name_of(setting)} should {problem}", setting.place.line), doubts)
    return Verdict(None, doubts)


def name_of(setting: ConfigValue) -> str:
    return ".".join(short(key) for key in setting.keys if isinstance(key, str)) or "the top level"


def _settings(setting: ConfigValue, shape: _Shape | None) -> Iterator[tuple[ConfigValue, _Shape | None]]:
    yield setting, shape
    if shape and "#" in shape.inner and isinstance(setting.value, list):
        for entry in setting.entries():
            yield from _settings(entry, shape.inner["#"])
    elif shape and shape.inner and setting.is_table:
        for key, inner in setting.table().items():
            yield from _settings(inner, shape.inner.get(key) or shape.inner.get("*"))


def _problem(value: Any, shape: _Shape) -> str:
    container = ["list" if "#" in shape.inner else "table"] if shape.inner else []
    kinds = [_KINDS[kind] for kind in (*container, *shape.kinds)]
    if value not in shape.choices and not any(fits(value) for _, fits in kinds):
        return f"be one of {', '.join(shape.choices)}" if shape.choices else f"be {kinds[0][0]}"
    needed = [*shape.needs.get("*", ()), *shape.needs.get(str(value.get("type")), ())] if shape.needs else []
    return next((f"have {key}" for key in needed if key not in value), "")


def _mentions_tools(key: object, value: Any) -> bool:
    """Of the values, only single words count: a sentence or a path says little."""
    pending = [key, value]
    for item in itertools.islice(pending, _MOST_VALUES):
        if isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, str) and re.fullmatch(r"[\w-]+", item) and could_bear_on_tools(item):
            return True
    return False


@functools.cache
def _shape(agent: str, document: str) -> _Shape:
    root = _Shape()
    sections: Mapping[str, Any] = catalog.known_settings(agent)[document]
    for section, paths in sections.items():
        for path in paths:
            for shape in _shapes_at(root, path):
                if section == "choices":
                    shape.choices = paths[path]
                elif section == "needs":
                    shape.needs = paths[path]
                else:
                    shape.kinds.append(section)
    return root


def _shapes_at(root: _Shape, path: str) -> list[_Shape]:
    """In a path, `a|b` is both keys, `*` any other key, and `#` each entry of a list."""
    shapes = [root]
    for keys in path.split("."):
        shapes = [shape.inner.setdefault(key, _Shape()) for shape in shapes for key in keys.split("|")]
    return shapes
