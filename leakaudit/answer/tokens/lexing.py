"""Source text as tokens, without what formatters change. Pygments tells code from comments and strings."""

import functools
import itertools
import re
import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from leakaudit.answer.tokens.fragments import self_contained
from leakaudit.answer.tokens.languages import Language

# Lexers backtrack, so they get little at a time, and no long blanks or words.
_LONGEST_PIECE = 8 << 10
_MOST_SECONDS = 2  # of CPU for one piece, which takes a hundredth of that as a rule
_LONG_RUN = re.compile(r"(?<=\w{64})\w+|(?<=[ \t])[ \t]+|\r")
_DIRECTIVE = re.compile(r"^ ?#|\\$", re.MULTILINE)
_REGEX_AFTER_ARROW = re.compile(r"=>(?=\s*/[^/*])")
# Where a piece may end, the best first: before a line that is not indented, any line, a minified statement.
_BREAKS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (r".*\n\n(?=\w)", r".*\n\n", r".*\n", r".*[;{}](?=(?:function|var|let|const|return|if)\b)")
]
_CODE = re.compile(
    r"\d[\w.]*|\.\d\w*|[\w$]+|[=!]==|[-+*/%&|^<>=!]=|&&|\|\||->|::|=>|\+\+|--|\?\?|\.\.\.?|[^\s\\]"
)
_IN_STRING = re.compile(r"""(?:\w+|\\[^\s"'`]|[^\s\\"'`]) ?| """)
_DEEPEST = 20  # steps of indentation
_BEFORE_VALUE = ("(", ",", "=", "[", "+", "%")

Kind = Literal["name", "keyword", "number", "string", "sign"]
_Class = Literal["code", "keyword", "string", "documentation", "comment"]


class Token(NamedTuple):
    text: str  # a string is a quote, and then each of its words after a quote
    kind: Kind
    line: int  # from 0


class TooSlow(Exception):
    """A lexer is stuck on some text."""


def tokens_of(text: str, language: Language) -> list[Token]:
    tokens: list[Token] = []
    line = 0
    for piece in _pieces(text):
        tokens += [Token(word, kind, line + row) for word, kind, row in _tokens(piece, language)]
        line += piece.count("\n")
    return list(_with_blocks(tokens, text.split("\n"))) if language.lexer == "python" else tokens


def _with_blocks(tokens: list[Token], rows: list[str]) -> Iterator[Token]:
    """Yield Python's tokens with a brace for each step of indentation."""
    depth, line, indent = 0, -1, None
    for token in tokens:
        if not depth and token.line > line and not (token.line and rows[token.line - 1].endswith("\\")):
            row = rows[token.line].expandtabs(4)
            previous, indent = indent, len(row) - len(row.lstrip())
            if previous is not None and indent != previous:
                steps = min(_DEEPEST, max(1, (previous - indent) // 4))
                yield from [Token("{" if indent > previous else "}", "sign", token.line)] * steps
        depth = max(0, depth + (token.text in ("(", "[", "{")) - (token.text in (")", "]", "}")))
        line = token.line
        yield token


def words_of(text: str) -> list[Token]:
    """Return the words of code and comments alike."""
    rows = enumerate(text.split("\n"))
    return [Token(word, "name", line) for line, row in rows for word in re.findall(r"\w+", row)]


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _LONGEST_PIECE:
        low, high = start + _LONGEST_PIECE // 2, start + _LONGEST_PIECE
        end = next((match.end() for each in _BREAKS if (match := each.match(text, low, high))), high)
        yield text[start:end]
        start = end
    yield text[start:]


@functools.lru_cache(maxsize=32)  # the versions of a file have most pieces in common
def _tokens(piece: str, language: Language) -> list[Token]:
    tokens: list[Token] = []
    line = 0
    for found, group in itertools.groupby(_lexed(piece, language), key=lambda each: each[0]):
        text = "".join(value for _, value in group)
        if found == "documentation":
            # Pygments says so of any long string that starts a line, where formatters put arguments.
            is_value = '"""' in text[:4] and tokens and tokens[-1].text in _BEFORE_VALUE
            found = "string" if is_value else "comment"
        if found == "string":
            # Formatters split and join strings that stand side by side.
            opening = [] if tokens and tokens[-1].kind == "string" else [""]
            words = [*opening, *_IN_STRING.findall(text)]
            tokens += [Token('"' + word.replace(" ", "·"), "string", line) for word in words]
        elif found != "comment":
            for number, row in enumerate(text.split("\n"), line):
                tokens += [_token(word, found, number) for word in _CODE.findall(row)]
        line += text.count("\n")
    return tokens


def _token(word: str, found: _Class, line: int) -> Token:
    if word[0].isalpha() or word[0] in "_$":
        return Token(word, "keyword" if found == "keyword" else "name", line)
    if word.lstrip(".")[:1].isdigit():
        return Token(word.lower(), "number", line)
    return Token(word, "sign", line)


def _lexed(piece: str, language: Language) -> Iterator[tuple[_Class, str]]:
    text = self_contained(_LONG_RUN.sub("", piece), language) + "\n"
    lexer = _lexer(language.lexer)
    if language.lexer in ("c", "cpp"):
        # Macros are read as code. Starting in a function skips the slow search for functions' heads.
        lexed = lexer.get_tokens_unprocessed(_DIRECTIVE.sub(" ", text), stack=("function",))
    elif language.is_javascript:
        # Pygments takes it for a division, and then has strings and code the wrong way round.
        lexed = lexer.get_tokens_unprocessed(_REGEX_AFTER_ARROW.sub("=>;", text))
    else:
        lexed = lexer.get_tokens_unprocessed(text)
    deadline = time.process_time() + _MOST_SECONDS
    for number, (_, token_type, value) in enumerate(lexed):
        if number % 16 == 0 and time.process_time() > deadline:
            raise TooSlow
        yield _class_of(token_type), value


@functools.cache
def _lexer(name: str) -> Any:
    from pygments.lexers import get_lexer_by_name

    return get_lexer_by_name(name, startinline=True)  # PHP, without its opening tag


@functools.cache
def _class_of(token_type: Any) -> _Class:
    from pygments.token import Comment, Keyword, Operator, String

    if token_type in String.Affix or (token_type in Comment and token_type not in Comment.Preproc):
        return "comment"
    if token_type in String:
        return "documentation" if token_type in String.Doc else "string"
    return "keyword" if token_type in Keyword or token_type in Operator.Word else "code"
