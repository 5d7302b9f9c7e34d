"""`command` and `entrypoint`. Compose splits text into words itself, and no shell is involved."""

import re
from typing import Any

from leakaudit.formats.compose import values
from leakaudit.formats.compose.context import Invalid
from leakaudit.formats.compose.tree import ComposeText
from leakaudit.formats.compose.values import ComposeScope

_PART = re.compile(
    r"""(?P<blank> [ \t\r\n]+ )
      | ' (?P<single> [^']* ) '
      | " (?P<double> [^"\\]* (?: \\. [^"\\]* )* ) "
      | \\. | \$\( [^()]* \) | ` [^`]* ` | [^ \t\r\n\\'";&|<>$`]+ | [$`]
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t"}


def command(key: ComposeText, value: Any, scope: ComposeScope) -> tuple[str, ...]:
    """Return a command's words. As in Compose, they end at the first unquoted `;`, `&`, `|`, `<` or `>`."""
    if not isinstance(value, ComposeText):
        return tuple(map(str, values.texts(key, value)))
    words: list[list[str]] = [[]]
    position = 0
    while part := _PART.match(value, position):
        scope.reading.spend(value.place)
        position = part.end()
        if part["blank"]:
            words.append([])
        elif part["single"] is not None:
            words[-1].append(part["single"])
        else:
            text = part[0] if part["double"] is None else part["double"]
            words[-1].append(_ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), text))
    stop = value[position : position + 1]
    if stop in ("'", '"', "\\"):
        scope.reading.reject(Invalid(value.place, f"{key} has a {stop} that is never closed"))
    elif stop == ">" and "".join(words[-1])[:1].isdigit():  # as in 2>file
        words.pop()
    return tuple("".join(word) for word in words if word)
