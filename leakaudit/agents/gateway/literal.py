"""Parse JSON, and salvage Python's repr of it, where a logger has cut or redacted parts."""

import json
import re
from typing import Any

import msgspec

_MOST_TOKENS = 1_000_000
_DEEPEST = 200
# A string must end where a value can, which finds the way back after a redaction has eaten a quote.
_TOKEN = re.compile(
    r"""('[^'\\]*+(?>(?:\\.[^'\\]*+)*)'|"[^"\\]*+(?>(?:\\.[^"\\]*+)*)")(?=\s*[:,\]})\0]|\Z)"""
    r"|([][{}():,])|([\w.+-]+)"
    r"|\\."  # an escaped quote starts no string, so that no text is scanned twice
)
_WORDS = {"None": None, "null": None, "True": True, "true": True, "False": False, "false": False}


def parse_json(text: str) -> Any:
    """Return the value, or None if this is not JSON."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        try:  # Python's own writer emits NaN and lone surrogates
            return json.loads(text, strict=False)
        except (ValueError, RecursionError):
            return None


def salvage(text: str, until: tuple[str, ...] = ()) -> dict[str, Any]:
    """Return what can be read of the dict that `text` starts with, up to a top-level key in `until`."""
    root: dict[str, Any] = {}
    stack: list[Any] = [root]
    key: str | None = None
    last: Any = None
    tokens = _TOKEN.finditer(text, text.find("{") + 1)
    for _, token in zip(range(_MOST_TOKENS), tokens, strict=False):
        string, mark, word = token.groups()
        if mark == ":":
            key = last if isinstance(last, str) else None
            if len(stack) == 1 and key in until:
                break
        elif mark == ",":
            key = None
        elif mark and mark in "}])":
            stack.pop()
            if not stack:
                break
        elif len(stack) > _DEEPEST:
            break
        elif token.lastindex:
            last = (
                ({} if mark == "{" else []) if mark else _text(string) if string else _WORDS.get(word, word)
            )
            if isinstance(stack[-1], list):
                stack[-1].append(last)
            elif key is not None:
                stack[-1][key] = last
            key = None
            if mark:
                stack.append(last)
    return root


def _text(quoted: str) -> str:
    value = parse_json(quoted) if quoted[0] == '"' and "\\" in quoted else None
    # Lists of tools inside a text go by its lines.
    return value if isinstance(value, str) else quoted[1:-1].replace("\\n", "\n")
