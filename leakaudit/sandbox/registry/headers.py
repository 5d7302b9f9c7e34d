"""The parts of a registry's answer that say what to do next."""

import re
import time
from email.utils import mktime_tz, parsedate_tz

import msgspec

_WORD_OR_PARAMETER = re.compile(r'([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*)))?')
_LONGEST_CHALLENGE = 8192


class _Error(msgspec.Struct):
    code: str | int | None = None
    message: str | None = None


class _Failure(msgspec.Struct):
    """The protocol's list of errors, or one of the shapes that token services use."""

    errors: list[_Error] | None = None
    details: str | None = None
    error_description: str | None = None
    message: str | None = None
    error: str | None = None


def challenges(header: str) -> dict[str, dict[str, str]]:
    """Return the parameters of each scheme in WWW-Authenticate, with names in lower case."""
    found: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for match in _WORD_OR_PARAMETER.finditer(header[:_LONGEST_CHALLENGE]):
        name, quoted, bare = match.groups()
        if quoted is None and bare is None:
            parameters = {}
            found.setdefault(name.lower(), parameters)
        else:
            parameters[name.lower()] = bare if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
    return found


def retry_after(header: str, date: str = "") -> float:
    """Return the seconds to wait that a Retry-After header asks for.

    A time of day is read against the registry's own `date`, since clocks differ.
    """
    if seconds := re.fullmatch(r"[0-9]+(\.[0-9]+)?", header.strip()):
        return min(float(seconds[0]), 1e9)
    until = _timestamp(header)
    return max(0, until - (_timestamp(date) or time.time())) if until else 0


def _timestamp(date: str) -> float | None:
    try:
        parts = parsedate_tz(date)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None


def error_text(body: bytes) -> str:
    """Return the registry's own words. A web page has none that are worth a line."""
    try:
        failure = msgspec.json.decode(body, type=_Failure)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        text = body.decode(errors="replace").strip()
        return "" if text.startswith(("<", "{", "[")) else text
    errors = [": ".join(str(part) for part in (e.code, e.message) if part) for e in failure.errors or ()]
    other = failure.details or failure.error_description or failure.message or failure.error
    return "; ".join(dict.fromkeys(errors)) or other or ""
