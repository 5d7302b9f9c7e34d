"""An agent's arguments, read by the table of its flags."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from leakaudit.formats.settings import ConfigValue, last, stated

if TYPE_CHECKING:  # most scans have no command line to read
    from leakaudit.formats.shell import Word


class Flags:
    """Flags go by their first spelling in the table. One that the table lacks is taken for a switch."""

    def __init__(self, args: Sequence[Word], table: Mapping[Any, Sequence[str]]) -> None:
        known = {
            spelling: (spellings.split()[0], arity)
            for arity, flags in table.items()
            for spellings in flags
            for spelling in spellings.split()
        }
        self.given: list[tuple[str, Word | None]] = []
        self.operands: list[Word] = []
        self.known = 0
        self.unknown: list[str] = []
        words = list(args)
        while words:
            word = words.pop(0)
            if word == "--":
                self.operands += words
                break
            if not re.match(r"--?[A-Za-z]", word):
                self.operands.append(word)
                continue
            spelling, attached = _split(word, known)
            name, arity = known.get(spelling, (spelling, "switch"))
            if arity == "switch" and attached and word[1] != "-" and word[2] != "=":
                words.insert(0, word.part(f"-{attached}"))  # several short switches in one word
                attached = None
            values = [] if attached is None else [attached]
            if arity != "switch" and not values and words:
                values.append(words.pop(0))
            while arity == "many" and attached is None and words and not words[0].startswith("-"):
                values.append(words.pop(0))
            self.given += [(name, value) for value in values] or [(name, None)]
            self.known += spelling in known
            if spelling not in known:
                self.unknown.append(spelling)

    def __contains__(self, name: str) -> bool:
        return any(flag == name for flag, _ in self.given)

    def all(self, name: str) -> list[ConfigValue]:
        return [stated(True if value is None else value, name) for flag, value in self.given if flag == name]

    def last(self, name: str) -> ConfigValue:
        return last(self.all(name))

    def words(self, name: str) -> list[Word]:
        return [value for flag, value in self.given if flag == name and value is not None]


def _split(word: Word, known: Mapping[str, object]) -> tuple[str, Word | None]:
    if word[1] != "-" and word[:2] in known and word[2:]:
        spelling, value = word[:2], word[2:].removeprefix("=")
    elif "=" in word:
        spelling, _, value = word.partition("=")
    else:
        return word, None
    return spelling, word.part(value)
