"""A hunk or a window can start and end anywhere, but a lexer must start in code."""

import itertools
import re

from leakaudit.answer.tokens.languages import Language

_COMMENT_BODY = re.compile(r"\A(?:[ \t]*(?:\*(?: .*)?)?\n)+")
_BEFORE_OPENING = re.compile(r"(?:[:(\[,=+]|\breturn)(?: +#.*)?\s*[rRbBfFuU]{0,2}\Z")
_AFTER_CLOSING = re.compile(r"[ \t]*(?:\n[ \t]*\n|[),;\]]|\.\w+\()")
_LINE_OF_CODE = re.compile(r"\s*(?:(?:if|for|try|with|return|raise|assert|import|from)\b|[\w.]+(?:\(| = ))")
_MOST_QUOTES = 8
# A backtick in a comment, a regular expression or a short string delimits nothing.
_MAY_QUOTE_BACKTICK = re.compile(
    r"""(?<!\S)// .*|(?<=[(:=,]) ?/(?:\\.|[^\\/\n]){1,500}+/|(["'])[^\w\s"']{0,3}`{1,3}\1"""
)


def self_contained(text: str, language: Language) -> str:
    """Return a text without the rest of a comment or string that it starts in. Lines keep their numbers."""
    start = max([_end_of_comment(text, language), *(_end_of_string(text, q) for q in language.quotes)])
    text = "\n" * text.count("\n", 0, start) + text[start:]
    if language.has_block_comments and (opened := text.rfind("/*")) > text.rfind("*/"):
        is_alone = not text[text.rfind("\n", 0, opened) + 1 : opened].strip()  # and so in no string
        return text[:opened] if is_alone else text
    return text


def _end_of_comment(text: str, language: Language) -> int:
    if not language.has_block_comments:
        return 0
    if (closing := re.search(r"\*/[ \t]*$", text, re.MULTILINE)) and "/*" not in text[: closing.end()]:
        return closing.end()
    body = _COMMENT_BODY.match(text)
    return body.end() if body else 0


def _end_of_string(text: str, quote: str) -> int:
    """Return where the first of these quotes ends, if it closes a string. Any later one may tell that."""
    if quote == "`" and quote in text:
        text = _MAY_QUOTE_BACKTICK.sub(lambda match: match[0].replace(quote, " "), text)
    pieces = text.split(quote, _MOST_QUOTES)
    for number, (before, after) in enumerate(itertools.pairwise(pieces)):
        opens = bool(_BEFORE_OPENING.search(before[-200:])) or after[:1].isalpha()
        closes = bool(_AFTER_CLOSING.match(after)) or before.endswith(".")
        if opens != closes:
            return len(pieces[0] + quote) if closes == (number % 2 == 0) else 0
    if len(pieces) == 1 or quote == "`":  # few lines lie inside backticks
        return 0
    follows_text = any(line.strip()[:1] not in ("", "#") for line in pieces[0].split("\n"))
    is_closing = follows_text or _LINE_OF_CODE.match(pieces[1])
    return len(pieces[0] + quote) if is_closing and not _BEFORE_OPENING.search(pieces[0][-200:]) else 0
