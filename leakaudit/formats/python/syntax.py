"""Parse Python that may be written for a newer interpreter than this one."""

import ast
import re

from leakaudit.core.errors import Malformed
from leakaudit.core.workers import without_warnings

_TYPE_PARAMETERS = re.compile(r"(?m)^([ \t]*(?:async def|def|class) \w+)\[[^\n]*?\](?=[(:])")
_TYPE_ALIAS = re.compile(r"(?m)^([ \t]*)type (\w+)(?:\[[^\n=]*\])? *=")
_BARE_EXCEPTIONS = re.compile(r"(?m)^([ \t]*except )([\w.]+(?:, *[\w.]+)+):")
_FIELD = re.compile(r"\{[^{}\n]*[\"'\\][^{}\n]*\}")
_WIDEST_FIELD = re.compile(r"\{.*\}")
_MOST_REPAIRS = 12


def _close_field(lines: list[str], number: int) -> bool:
    """Pull a field that runs over several lines onto its first, and leave the others blank."""
    if lines[number].count("{") <= lines[number].count("}"):
        return False
    for last in range(number + 1, min(number + 20, len(lines))):
        whole = " ".join(lines[number : last + 1])
        if whole.count("{") == whole.count("}"):
            lines[number : last + 1] = [whole, *[""] * (last - number)]
            return True
    return False


def parse(text: str) -> ast.Module:
    """Return the syntax tree of a file. Raises `Malformed`."""
    try:
        with without_warnings():
            return _repaired(text)
    except SyntaxError as error:
        raise Malformed(f"not valid Python: {error.msg}", error.lineno) from error
    except (ValueError, RecursionError, MemoryError) as error:
        raise Malformed(f"not valid Python: {str(error) or 'nested too deeply'}") from error


def _repaired(text: str) -> ast.Module:
    """Syntax of Python 3.12 and later is rewritten line for line. Raises the first `SyntaxError`."""
    try:
        return ast.parse(text)
    except SyntaxError as error:
        first = error
    text = _TYPE_ALIAS.sub(r"\1\2 =", _TYPE_PARAMETERS.sub(r"\1", text))
    lines = _BARE_EXCEPTIONS.sub(r"\1(\2):", text).split("\n")
    for _ in range(_MOST_REPAIRS):
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            # Quotes and backslashes inside the fields of an f-string.
            number = min(error.lineno or 1, len(lines)) - 1
            if _close_field(lines, number):
                continue
            # Python 3.11 blames the end of a run of adjacent strings.
            earlier = range(number, max(number - 40, -1) if "f-string" in error.msg else number - 1, -1)
            number = next((n for n in earlier if _FIELD.search(lines[n])), number)
            repaired = _FIELD.sub("{_}", lines[number])
            if repaired == lines[number]:
                repaired = _WIDEST_FIELD.sub("{_}", repaired[:2000])
            if repaired == lines[number]:
                break
            lines[number] = repaired
    raise first
