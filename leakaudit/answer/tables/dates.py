"""Dates in the forms that spreadsheets and people write them, as ISO dates."""

import re
from collections.abc import Sequence

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<name>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_TIME = r"(?P<time>[ t]\d\d?:\d\d\S*)?"
_FORMS = [
    re.compile(form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d{4})",
        rf"(?P<day>\d\d?)[-. ]+{_MONTH}[-, ]+(?P<year>\d{{4}})",
        rf"{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_MIDNIGHT = re.compile(r"( 0?0:00(:00(\.0+)?)?z?)?")


def with_iso_dates(values: Sequence[str]) -> Sequence[str]:
    """Return a column in lower case with its dates in one form. A day past the 12th shows the order."""
    form = next((form for value in values[:8] for form in _FORMS if form.fullmatch(value)), None)
    if form is None:
        return values
    dates = {value: date.groupdict() for value in set(values) if (date := form.fullmatch(value))}
    is_day_first = any(int(date.get("first", 0)) > 12 or date.get("mark") == "." for date in dates.values())
    return [_iso(dates[value], is_day_first=is_day_first) if value in dates else value for value in values]


def _iso(date: dict[str, str], *, is_day_first: bool) -> str:
    if "first" in date:
        day, month = (date["first"], date["second"]) if is_day_first else (date["second"], date["first"])
    else:
        day, month = date["day"], date.get("month") or str(_MONTHS.index(date["name"]) + 1)
    time = (date["time"] or "").replace("t", " ", 1)
    return f"{date['year']}-{month:0>2}-{day:0>2}{'' if _MIDNIGHT.fullmatch(time) else time}"
