"""What names say. Identifiers and paths are compared as words, with lists from rules/repo/recipes.yaml."""

import functools
import re

from leakaudit.commands.repo.roles import words
from leakaudit.core.rulebook import known_pattern

_PLACEHOLDER = re.compile(r"\$\((?:[^()]|\([^()]*\))*\)|\$?\{+[^{}]*\}+|\$\w+|%\(\w+\)s")
_LONGEST = 400


@functools.lru_cache(maxsize=1 << 14)
def says(topic: str, name: str) -> bool:
    """Whether some of the words in `name`, as in `buildEvalImage` or `pr.base.sha`, are on a list."""
    return bool(_whole_words(topic).search(words(name)))


@functools.lru_cache(maxsize=1 << 14)
def fits(topic: str, text: str) -> bool:
    """Whether `text` as a whole is on a list."""
    return len(text) <= _LONGEST and bool(known_pattern("repo/recipes", topic).fullmatch(text))


def placeholders(text: str) -> list[str]:
    return _PLACEHOLDER.findall(text)


def base_name(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]


def is_within(path: str, folder: str) -> bool:
    if folder == ".":
        return not path.startswith(("/", "~", "$", "{", ".."))
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@functools.cache
def _whole_words(topic: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{known_pattern('repo/recipes', topic).pattern})\b")
