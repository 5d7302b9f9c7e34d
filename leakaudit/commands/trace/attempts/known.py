"""The lists in rules/trace/attempted.yaml."""

from typing import Any

from leakaudit.core.rulebook import knowledge, known_pattern


def known(name: str) -> Any:
    return knowledge("trace/attempted")[name]


def fits(name: str, text: str) -> bool:
    return bool(known_pattern("trace/attempted", name).search(text))
