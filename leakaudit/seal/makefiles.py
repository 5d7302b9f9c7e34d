"""The rules that a Makefile or a ninja file states outright. Nothing in them is run."""

import re
from collections.abc import Iterator

_ASSIGNMENT = re.compile(r"^(\w+)[ \t]*[:?+]*=(.*)", re.MULTILINE)
_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
_RULE = re.compile(r"^(?:build )?([^\s#:=][^#:=\n]*)::?(?!:?=)([^#=;\n]*)", re.MULTILINE)
_WORD = re.compile(r"[^\s(),|&]+")
_LONGEST_RULE = 1 << 16  # characters, once its variables are filled in
_NESTING = 3  # of variables


def rules_in(text: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield each rule's targets and prerequisites, with simple variables filled in."""
    text = text.replace("\\\n", " ")
    values: dict[str, list[str]] = {}
    for name, value in _ASSIGNMENT.findall(text):
        values.setdefault(name, []).append(value.strip())
    variables = {name: " ".join(parts) for name, parts in values.items()}
    for targets, prerequisites in _RULE.findall(text):
        yield _words(targets, variables), _words(prerequisites, variables)


def _words(text: str, variables: dict[str, str]) -> list[str]:
    for _ in range(_NESTING):
        if sum(len(variables.get(name, "")) for name in _VARIABLE.findall(text)) > _LONGEST_RULE:
            break
        text = _VARIABLE.sub(lambda match: variables.get(match[1], "."), text)
    return _WORD.findall(text)
