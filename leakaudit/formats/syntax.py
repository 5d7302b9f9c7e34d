"""Parse untrusted JSON, JSONC, TOML and YAML at a bounded cost. `document` adds the lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from leakaudit.core import safe_yaml
from leakaudit.core.errors import Malformed
from leakaudit.core.limits import KIB

Keys = tuple[str | int, ...]

# TOML and YAML take up to a hundred times as long as JSON.
_LARGEST = {"json": 4096 * KIB, "toml": 256 * KIB, "yaml": 256 * KIB}
_MOST_VALUES = 100_000
_DEEPEST = 64

# Strings and comments also match unclosed, so that no text is scanned twice.
_STRING = r'"(?>(?:[^"\\\n]|\\.)*)"?'
_JSON_COMMENT = re.compile(rf"({_STRING})|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_JSON_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_JSON_TOKEN = re.compile(rf'{_STRING}|[^\s"\[\]{{}},:]+|[\[\]{{}},\n]')
_TOML_NAME = rf"""(?:[\w-]++|{_STRING}|'[^'\n]*+')"""
_TOML_KEY = rf"{_TOML_NAME}(?>(?:[ \t]*\.[ \t]*{_TOML_NAME})*)"
_TOML_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_TOML_NAME}[ \t]*+){{{_DEEPEST}}}")
_TOML_TOKEN = re.compile(rf'''"""(?s:\\.|.)*?"{{3,5}}|\'{{3}}(?s:.*?)\'{{3,5}}|#.*|{_TOML_KEY}|\S|\n''')


def parse(text: str, syntax: str) -> Any:
    """Return the data in a text of "json", "toml" or "yaml". Raises `Malformed`."""
    if len(text) > _LARGEST[syntax]:
        raise Malformed("too large for a settings file")
    try:
        data = {"json": _json, "toml": _toml, "yaml": _yaml}[syntax](text)
    except RecursionError as error:
        raise Malformed("nested too deeply") from error
    except (ValueError, OverflowError) as error:
        raise Malformed(f"not valid {syntax.upper()}: a number or date is out of range") from error
    level, total = [data], 0
    for _ in range(_DEEPEST):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
        ]
        total += len(level)
        if total > _MOST_VALUES:
            raise Malformed("too many values for a settings file")
    if level:
        raise Malformed("nested too deeply")
    return data


def lines(text: str, syntax: str) -> dict[Keys, int]:
    """Return the line of each key and list item in JSON or TOML that parses. Their parsers keep none."""
    return dict(_json_lines(plain_json(text)) if syntax == "json" else _toml_lines(text))


def plain_json(text: str) -> str:
    """Return JSON without comments and trailing commas, and with every value on its old line."""
    text = _JSON_COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    return _JSON_LAST_COMMA.sub(lambda found: found[1] or " ", text)


def strict_json_fault(text: str, syntax: str) -> Malformed | None:
    """Return the first comment or trailing comma in JSON that parses with them."""
    if syntax != "json" or (plain := plain_json(text)) == text:
        return None
    same = next((at for at, (one, other) in enumerate(zip(text, plain, strict=False)) if one != other), 0)
    return Malformed("not valid JSON: a comment or a trailing comma", text.count("\n", 0, same) + 1)


def _json(text: str) -> Any:
    text = plain_json(text)
    try:
        return json.loads(text) if text.strip() else None
    except json.JSONDecodeError as error:
        raise Malformed.near(
            text, error.lineno, f"not valid JSON: {error.msg.removesuffix(' at')}"
        ) from error


def _toml(text: str) -> Any:
    import tomllib

    # tomllib takes quadratic time over the parts of one key.
    if _TOML_LONG_KEY.search(text):
        raise Malformed("nested too deeply")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        line = int(at[1]) if at else text.rstrip().count("\n") + 1
        raise Malformed.near(text, line, f"not valid TOML: {_unquoted(str(error))}") from error


def _yaml(text: str) -> Any:
    # Of two equal keys PyYAML takes the later, so the programs that read these files do.
    return safe_yaml.value_of(safe_yaml.document(text, most_values=2 * _MOST_VALUES, last_key_wins=True))


def _unquoted(message: str) -> str:
    return re.sub(r"""\s*(\(.*|'[^']{2,}'|"[^"]{2,}")""", "", message)


def _json_lines(text: str) -> Iterator[tuple[Keys, int]]:
    keys: list[str | int] = []
    line, at_entry = 1, False
    for found in _JSON_TOKEN.finditer(text):
        token = found[0]
        if token == "\n":
            line += 1
        elif token in ("]", "}"):
            keys.pop()
            at_entry = False
        else:
            if at_entry:
                keys[-1] = keys[-1] + 1 if isinstance(keys[-1], int) else json.loads(token)
                yield tuple(keys), line
            if token in ("[", "{"):
                keys.append(-1 if token == "[" else "")
            at_entry = token in ("[", "{", ",")


def _toml_lines(text: str) -> Iterator[tuple[Keys, int]]:
    """Tables and their keys. What is inside an inline value takes the line of its key."""
    table: Keys = ()
    repeats: dict[Keys, int] = {}
    line, depth, opened, in_value = 1, 0, 0, False
    for found in _TOML_TOKEN.finditer(text):
        token = found[0]
        if token == "\n" and not depth:
            opened, in_value = 0, False
        elif in_value:
            if token in ("[", "{"):
                depth += 1
            elif token in ("]", "}"):
                depth -= 1
        elif token == "[":
            opened += 1
        elif token != "]" and not token.startswith("#"):
            keys: Keys = tuple(name.strip("\"'") for name in re.findall(_TOML_NAME, token))
            if opened == 2:
                repeats[keys] = repeats.get(keys, -1) + 1
                keys = (*keys, repeats[keys])
            if opened:
                table = keys
            else:
                keys, in_value = (*table, *keys), True
            yield keys, line
        line += token.count("\n")
