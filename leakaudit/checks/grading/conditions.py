"""The value of `[ ... ]`: true, false, or None where it cannot be known."""

import operator
from fnmatch import fnmatchcase

from leakaudit.checks.grading.trial import GraderTrial
from leakaudit.formats.shell import has_placeholder

_NUMERIC = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_MOST_WORDS = 40


def holds(trial: GraderTrial, words: list[str], cwd: str) -> bool | None:
    """Return whether the words of a `test` command hold, or None if that is not known."""
    if len(words) > _MOST_WORDS:
        return None
    for joiners, decisive in ((("-o", "||"), True), (("-a", "&&"), False)):
        if at := next((at for at, word in enumerate(words) if at and word in joiners), None):
            sides = holds(trial, words[:at], cwd), holds(trial, words[at + 1 :], cwd)
            return decisive if decisive in sides else None if None in sides else not decisive
    match words:
        case ["!", *rest]:
            return None if (inner := holds(trial, rest, cwd)) is None else not inner
        case ["-e" | "-f" | "-s" | "-r" | "-d" as test, path]:
            return trial.exists(cwd, path, folder=test == "-d")
        case _ if any(has_placeholder(word) and "\n" not in word for word in words):
            return None
        case ["-n", text] | [text]:
            return bool(text)
        case ["-z", text]:
            return not text
        case [left, "=" | "==" | "!=" as test, right]:
            return (left == right or fnmatchcase(left, right[:200])) == (test != "!=")
        case [left, test, right] if test in _NUMERIC and (left + right).isdecimal() and left and right:
            return bool(_NUMERIC[test](int(left[:18]), int(right[:18])))
    return None
