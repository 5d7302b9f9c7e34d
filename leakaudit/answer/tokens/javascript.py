"""What is left of JavaScript and TypeScript once a compiler or a minifier has had them."""

import functools
import re
from collections.abc import Iterator

from leakaudit.answer.tokens.languages import RULES, built_ins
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
    """Return what minifiers leave of compiled tokens: members, keys, built-ins, literals and operators."""
    kept = knowledge(RULES)["javascript"]["kept_by_minifiers"] | {name: name for name in built_ins()}
    texts = [token.text for token in tokens]
    left: list[Token] = []
    brackets, last_key = ["{"], 0
    for number, (previous, token, following) in enumerate(
        zip(["", *texts], tokens, [*texts[1:], ""], strict=False)
    ):
        if token.text in ("(", "[", "{"):
            brackets.append(token.text)
        elif token.text in (")", "]", "}") and len(brackets) > 1:
            brackets.pop()
        is_key = brackets[-1] == "{" and previous in ("{", ",") and following in (":", ",", "}")
        is_key &= len(token.text) > 2  # or it may be a minified variable
        if token.text == '"u' and [each.text for each in left[-2:]] == ["<", '"']:
            # `typeof a<"u"` compares with "undefined"
            left[-2:] = [token._replace(text=text) for text in ("==", '"', '"undefined')]
        elif token.text in ("true", "false"):
            if previous == "=" or number == last_key + 2:  # others may become part of a condition
                left.append(token)
        elif token.text in kept or token.kind in ("string", "number") or previous == "." or is_key:
            left.append(token._replace(text=kept.get(token.text, token.text)))
        last_key = number if is_key else last_key
    return left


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
