"""Look-ups in rules/repo/launchers.yaml."""

import functools
import re
from typing import Any

from leakaudit.core.rulebook import knowledge, known_pattern
from leakaudit.formats.docker_run import PRIVILEGE_FLAGS

_TOPIC = "repo/launchers"
_LONGEST = 300


def facts(name: str) -> Any:
    return knowledge(_TOPIC)[name]


def has(table: str, text: str) -> bool:
    return bool(known_pattern(_TOPIC, table).search(text[:_LONGEST]))


def fits(table: str, text: str) -> bool:
    return len(text) <= _LONGEST and bool(known_pattern(_TOPIC, table).fullmatch(text))


def word_in(table: str, words: str) -> str | None:
    found = re.search(rf"\b(?:{known_pattern(_TOPIC, table).pattern})\b", words)
    return found[0] if found else None


def meaning(key: str) -> str | None:
    """What a key of an SDK call or a settings file sets, however it is spelt."""
    return _meanings().get(_letters(key))


def _letters(key: str) -> str:
    return re.sub(r"[\W_]", "", key.lower())


@functools.cache
def _meanings() -> dict[str, str]:
    meanings = {spelling: name for name, spellings in facts("keys").items() for spelling in spellings}
    for flag in PRIVILEGE_FLAGS:
        for key in filter(None, (flag.compose_key, *flag.sdk_keys)):
            meanings[_letters(key)] = flag.setting
    return meanings
