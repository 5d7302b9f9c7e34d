"""What is left of JavaScript and TypeScript once a compiler or a minifier has had them."""

import functools
import itertools
import re
from collections.abc import Iterator

from leakaudit.answer.tokens.languages import RULES
from leakaudit.answer.tokens.lexing import Token
from leakaudit.core.rulebook import knowledge

_SHORT_FORMS = {("!", "0"): "true", ("!", "1"): "false", ("void", "0"): "undefined"}


def compiled(tokens: list[Token]) -> list[Token]:
    """Return tokens without types, imports and exports, and with one spelling for each value."""
    text = "".join(f"{token.text} " for token in tokens)
    kept: list[Token] = []
    number = offset = 0
    for match in _erased().finditer(text):
        first = number + text.count(" ", offset, match.start())
        kept += tokens[number:first]
        number, offset = first + match[0].count(" "), match.end()
    return list(_spelt_out([*kept, *tokens[number:]]))


def minified(tokens: list[Token]) -> list[Token]:
    """Return the members, literals and operators of compiled tokens, which minifiers leave in order."""
    kept = knowledge(RULES)["javascript"]["kept_by_minifiers"]
    return [
        Token(kept.get(token.text, token.text), "sign", token.line)
        for previous, token in itertools.pairwise(tokens)
        if token.kind in ("string", "number") or previous.text == "." or token.text in kept
    ]


def _spelt_out(tokens: list[Token]) -> Iterator[Token]:
    synonyms = knowledge(RULES)["javascript"]["synonyms"]
    texts = [token.text for token in tokens]
    for previous, token, following in zip(["", *texts], tokens, [*texts[1:], ""], strict=False):
        if word := _SHORT_FORMS.get((previous, token.text)):
            yield Token(word, "keyword", token.line)
        elif token.kind == "number":
            yield token._replace(text=_value(token.text))
        elif (token.text, following) not in _SHORT_FORMS:
            yield token._replace(text=synonyms[token.text]) if token.text in synonyms else token


def _value(number: str) -> str:
    try:
        return str(float(int(number, 0) if number.startswith(("0x", "0o", "0b")) else number))
    except ValueError:
        return number


@functools.cache
def _erased() -> re.Pattern[str]:
    rules = knowledge(RULES)["javascript"]
    pattern = "|".join(rules["erased"])
    for name, piece in rules["pieces"].items():
        pattern = pattern.replace(f"{{{name}}}", piece)
    return re.compile(rf"(?<![^ ])(?:{pattern})")
