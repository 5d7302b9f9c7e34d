"""Quotes and variables in the words of a Dockerfile."""

import fnmatch
import re
from collections.abc import Mapping

_LONGEST_VALUE = 1 << 16  # `ENV A=$A$A` doubles with each line
_LONGEST_TRIMMED = 512
# One level of nesting covers `${A:-${B}}`.
_VARIABLE = r"\$(?:(?P<bare>[A-Za-z_]\w*)|\{(?P<name>\w+)(?P<rest>(?:[^{}]|\{[^{}]*\}){0,1000})\})"
_IN_TEXT = re.compile(rf"\\(?P<escaped>[$\\])|{_VARIABLE}")
_OPERATOR = re.compile(r":?[-+?]|##?|%%?|//?|")


def split_words(text: str, escape: str = "\\") -> list[str]:
    """Return the words as written, with their quotes."""
    mark = re.escape(escape)
    return re.findall(rf"""(?:{mark}.|"(?:{mark}.|[^"{mark}])*"?|'[^']*'?|[^\s"'])+""", text)


def expand(word: str, variables: Mapping[str, str], escape: str = "\\") -> str:
    """Return a word without quotes and escapes. A variable whose value is not known stays as `${NAME}`."""
    quote, parts, size, end = "", [], 0, 0
    for token in re.finditer(rf"""{re.escape(escape)}(?P<escaped>[^'])|["']|{_VARIABLE}""", word):
        text, between, end = token[0], word[end : token.start()], token.end()
        if text in ("'", '"') and quote in ("", text):
            if quote:
                text, quote = "", ""
            elif between.endswith(escape):  # an escaped quote opens nothing
                between = between[:-1]
            else:
                text, quote = "", text
        elif quote == "'" or text == "'":
            pass
        elif token["escaped"]:
            text = token["escaped"] if not quote or token["escaped"] in f'"${escape}' else text
        else:
            text = _value(token, variables, escape)
        parts += [between, text]
        if (size := size + len(text)) > _LONGEST_VALUE:
            break
    return "".join([*parts, word[end:]])[:_LONGEST_VALUE]


def substitute(text: str, variables: Mapping[str, str]) -> str:
    """Return the body of a heredoc with its variables replaced. Quotes mean nothing there."""
    room = 16 * _LONGEST_VALUE

    def replacement(token: re.Match[str]) -> str:
        nonlocal room
        value = token["escaped"] or _value(token, variables, "\\")
        room -= len(value)
        return value if room > 0 else token[0]

    return _IN_TEXT.sub(replacement, text)


def _value(token: re.Match[str], variables: Mapping[str, str], escape: str) -> str:
    name, rest = token["bare"] or token["name"], token["rest"] or ""
    value = variables.get(name)
    operator = match[0] if (match := _OPERATOR.match(rest)) else ""
    word = expand(rest[len(operator) :], variables, escape)
    is_set = bool(value) if operator.startswith(":") else value is not None
    if operator.endswith("-") and not is_set:
        return word
    if operator.endswith("+"):
        return word if is_set else ""
    if value is None:
        return f"${{{name}{rest}}}"
    if operator.startswith("/"):
        old, _, new = word.partition("/")
        most = _LONGEST_TRIMMED if operator == "//" else 1
        return value.replace(old, new[:_LONGEST_TRIMMED], most) if old else value
    if operator.startswith(("#", "%")) and len(value) <= _LONGEST_TRIMMED:
        return _trimmed(value, operator, word)
    return value


def _trimmed(value: str, operator: str, pattern: str) -> str:
    for size in sorted(range(len(value) + 1), reverse=len(operator) == 2):
        cut = size if operator[0] == "#" else len(value) - size
        gone, kept = (value[:cut], value[cut:]) if operator[0] == "#" else (value[cut:], value[:cut])
        if fnmatch.fnmatchcase(gone, pattern):
            return kept
    return value
