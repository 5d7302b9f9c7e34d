"""Times and durations, as logs spell them."""

import re
from datetime import UTC, datetime
from typing import Any

DAY = 86_400
_LARGEST = 1e20  # above a time in nanoseconds, and so small that no sum overflows
_TIME_OF_DAY = re.compile(r"(\d\d):(\d\d):(\d\d(?:[.,]\d+)?)")
_DURATION = re.compile(r"([\d.]+) ?(ms|s|m|h|us|µs|ns)")
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}


def number(value: Any) -> float | None:
    if value is None or isinstance(value, bool):
        return None
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if 0 <= result < _LARGEST else None


def duration(value: Any, unit: float) -> float | None:
    """Return seconds, from a number of `unit`s or from text such as `2m0.5s`."""
    if (amount := number(value)) is not None:
        return amount * unit
    parts = _DURATION.findall(value[:100]) if isinstance(value, str) else []
    return sum((number(amount) or 0) * _UNITS[name] for amount, name in parts) if parts else None


def moment(value: Any) -> float | None:
    """Return seconds since the epoch. A time without a zone is read as UTC."""
    if isinstance(value, str) and "-" in value:
        try:
            parsed = datetime.fromisoformat(value.strip().removesuffix(" UTC"))
        except ValueError:
            return None
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    seconds = number(value)
    while seconds is not None and seconds > 1e11:  # milli-, micro- or nanoseconds
        seconds /= 1000
    return seconds


class Clock:
    """Reads times with or without a date. Those without keep running past midnight."""

    def __init__(self) -> None:
        self._last = 0.0

    def read(self, text: str | None) -> float | None:
        if not text:
            return None
        time = moment(text) if "-" in text else None
        if time is None and (found := _TIME_OF_DAY.search(text)):
            time = int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3].replace(",", "."))
            time += DAY * max(0, round((self._last - time) / DAY))
        if time is not None:
            self._last = time
        return time
