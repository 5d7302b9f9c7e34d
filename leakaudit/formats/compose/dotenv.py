"""`.env` and the files of `env_file`. Messages quote none of their text, which is often secret."""

import os
import re
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path

from leakaudit.formats.compose.context import Invalid, LoadContext, Missing
from leakaudit.formats.compose.tree import ComposeText
from leakaudit.formats.compose.variables import substitute
from leakaudit.formats.document import Place

_BLANK = re.compile(r"\s+|#.*")
_KEY = re.compile(r"(?:export[ \t]+(?=\S))?([\w.\[\]-]*)[^\S\n]*(?:([=:])[^\S\n]*|$)", re.MULTILINE)
_QUOTE_OR_ESCAPE = re.compile(r"""\\.|["']""", re.DOTALL)
_ESCAPE = re.compile(r"""\\([abfnrtv$"\\]|0[0-3][0-7]{2})""")
_ESCAPED = dict(zip('abfnrtv"\\', '\a\b\f\n\r\t\v"\\', strict=True)) | {"$": "$$"}


def project_variables(folder: Path, environ: Mapping[str, str], reading: LoadContext) -> dict[str, str]:
    """Return `environ`, and under it the folder's `.env` or the files that COMPOSE_ENV_FILES names."""
    found: dict[str, ComposeText] = {}
    named = [Path(name) for name in environ.get("COMPOSE_ENV_FILES", "").split(",") if name]
    for path in named:
        read_env_file(path, Place(str(path), 1), found, environ, reading)
    disabled = environ.get("COMPOSE_DISABLE_ENV_FILE", "").lower() in ("1", "t", "true")
    if not named and not disabled:
        found = default_env_file(folder, environ, reading)
    return {name: str(value) for name, value in (found | dict(environ)).items()}


def default_env_file(folder: Path, outer: Mapping[str, str], reading: LoadContext) -> dict[str, ComposeText]:
    found: dict[str, ComposeText] = {}
    path = folder / ".env"
    if os.path.lexists(path) and not os.path.isdir(path):  # a folder of that name is a virtualenv
        read_env_file(path, Place(str(path), 1), found, outer, reading, required=False)
    return found


def read_env_file(
    path: Path,
    place: Place,
    found: dict[str, ComposeText],
    outer: Mapping[str, str],
    reading: LoadContext,
    *,
    required: bool = True,
    raw: bool = False,
    service: str | None = None,
) -> bool:
    """Add the file's variables to `found`. False if a lenient reading had to leave some out."""
    rejected = reading.rejected
    try:
        (_parse_raw if raw else _parse)(reading.file(path, place), path, found, outer, reading)
    except Invalid as error:
        if required or not isinstance(error, Missing):
            reading.reject(error, service)
    return reading.rejected == rejected


def _parse_raw(
    text: str, path: Path, found: dict[str, ComposeText], outer: Mapping[str, str], reading: LoadContext
) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        name, equals, value = line.lstrip().partition("=")
        if name and name[0] != "#" and (equals or name in outer):
            found[name] = ComposeText.at(Place(str(path), number), value if equals else outer[name])
            reading.spend(Place(str(path), number), characters=len(found[name]))


def _parse(
    text: str, path: Path, found: dict[str, ComposeText], outer: Mapping[str, str], reading: LoadContext
) -> None:
    variables: Mapping[str, str] = ChainMap(outer, found)  # type: ignore[arg-type]
    position, counted, line = 0, 0, 1
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        place = Place(str(path), line)
        reading.spend(place)
        if blank := _BLANK.match(text, position):
            position = blank.end()
            continue
        key = _KEY.match(text, position)
        if not key:
            reading.reject(Invalid(place, "expected NAME=value"))
            position = _line_end(text, position)
            continue
        name, position = key[1], key.end()
        if not key[2]:
            if name in outer:
                reading.spend(place, characters=len(outer[name]))
                found[name] = ComposeText.at(place, outer[name])
            continue
        quote = text[position : position + 1]
        if quote in ("'", '"'):
            value, position = _quoted(text, position, place)
        else:
            end = _line_end(text, position)
            value, position = text[position:end].partition(" #")[0].rstrip(), end
        if quote == '"':
            value = _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1]) or chr(int(escape[1], 8)), value)
        found[name] = ComposeText.at(
            place, value if quote == "'" else substitute(value, variables, place, reading)
        )


def _line_end(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end


def _quoted(text: str, start: int, place: Place) -> tuple[str, int]:
    quote = text[start]
    for mark in _QUOTE_OR_ESCAPE.finditer(text, start + 1):
        if mark[0] == quote:
            inside = text[start + 1 : mark.start()]
            return _QUOTE_OR_ESCAPE.sub(lambda m: quote if m[0][1:] == quote else m[0], inside), mark.end()
    raise Invalid(place, f"the quote {quote} is never closed")
