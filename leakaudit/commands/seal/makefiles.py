"""The rules that a Makefile or a ninja file states outright. Nothing in them is run."""

import re
from collections.abc import Iterator

_ASSIGNMENT = re.compile(r"^(\w+)[ \t]*[:?+]*=(.*)", re.MULTILINE)
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
_RULE = re.compile(r"^(?:build )?([^\s#:=][^#:=\n]*)::?(?!:?=)([^#=;\n]*)", re.MULTILINE)
_WORD = re.compile(r"[^\s(),|&]+")
_EXPANSION = 1 << 20  # characters that variables may add to one file, since they can multiply without end
_NESTING = 3  # of variables


def rules_in(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each rule's targets and prerequisites, with simple variables filled in."""
    text = text.replace("\\\n", " ")
    values: dict[str, list[str]] = {}
    for name, value in _ASSIGNMENT.findall(text):
        values.setdefault(name, []).append(value.strip())
    variables = {name: " ".join(parts) for name, parts in values.items()}
    room = _EXPANSION

    def fill_in(match: re.Match[str]) -> str:
        nonlocal room
        value = variables.get(match[1], ".")  # an unknown one is most often the source folder
        room -= len(value)
        return value if room >= 0 else ""

    def words(side: str) -> list[str]:
        for _ in range(_NESTING):
            side = _VARIABLE.sub(fill_in, side)
        return _WORD.findall(side)

    for targets, prerequisites in _RULE.findall(text):
        yield words(targets), words(prerequisites)
