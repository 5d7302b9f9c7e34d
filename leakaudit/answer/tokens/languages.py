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


def comment_mark_of(name: str) -> str:
    """Return what starts a comment in a file, if that is known."""
    if language := language_of(name):
        return language.comment
    return "#" if posixpath.splitext(name)[1][1:] in knowledge(RULES)["others_with_hash_comments"] else ""


def built_ins() -> list[str]:
    """Return the global names of JavaScript, which no minifier can change."""
    return list(knowledge(RULES)["javascript"]["built_ins"].split())


@functools.cache
def _by_extension() -> dict[str, Language]:
    return {
        extension: Language(lexer, entry["comment"], tuple(entry.get("quotes", ())))
        for lexer, entry in knowledge(RULES)["languages"].items()
        for extension in entry["extensions"]
    }
