"""The languages that are read as tokens."""

import functools
import posixpath
from dataclasses import dataclass

from leakaudit.core.rulebook import knowledge

RULES = "answer/tokens"


@dataclass(frozen=True)
class Language:
    lexer: str  # its name in Pygments
    comment: str  # what starts a comment that ends with its line
    quotes: tuple[str, ...]  # of strings that can have several lines

    @property
    def has_block_comments(self) -> bool:
        return self.comment == "//"

    @property
    def is_javascript(self) -> bool:
        """TypeScript included."""
        return self.lexer == "javascript"


def language_of(name: str) -> Language | None:
    return _by_extension().get(posixpath.splitext(name)[1][1:].lower())


@functools.cache
def _by_extension() -> dict[str, Language]:
    return {
        extension: Language(lexer, entry["comment"], tuple(entry.get("quotes", ())))
        for lexer, entry in knowledge(RULES)["languages"].items()
        for extension in entry["extensions"]
    }
