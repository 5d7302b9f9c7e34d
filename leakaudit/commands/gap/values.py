"""Column names, task ids and outcomes, as people spell them."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from leakaudit.commands.gap.model import Outcome, ReadOptions
from leakaudit.core.errors import InputError
from leakaudit.core.rulebook import knowledge
from leakaudit.core.text import shortened

MEANINGS: Mapping[str, Outcome] = {"pass": True, "fail": False, "missing": None}
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\ufe0e\ufe0f"))
_NUMBER = re.compile(r"([+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d+)?) ?(%?)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def known(name: str) -> Any:
    return knowledge("score/results")[name]


def tidy(text: str) -> str:
    """Return a cell without padding, or the ="..." that keeps a spreadsheet from changing a value."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    text = text.strip()
    return text[2:-1] if len(text) > 2 and text.startswith('="') and text.endswith('"') else text


@functools.lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Return a name in the form in which `Task ID`, `task-id` and `taskId` are one name."""
    name = tidy(name).casefold()
    return re.sub(r"[\s_*`-]+", "", name) or name


def folded(fields: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    """Return the fields by folded name. A repeated name gets `TWICE`, an error only if it is read."""
    result: dict[str, Any] = {}
    for name, value in fields:
        key = fold(str(name))
        result[key] = TWICE if key in result else value
    return result


TWICE = object()


def number(text: str) -> float | None:
    found = _NUMBER.fullmatch(text)
    if not found or _THOUSANDS.fullmatch(text):
        return None
    return float(found[1].replace(",", ".")) / (100 if found[2] else 1)


def _word(text: str) -> str:
    text = tidy(text)
    return text if number(text) is not None else fold(text)


class Values:
    def __init__(self, reading: ReadOptions) -> None:
        self._pass_at = reading.pass_at
        self._words = {fold(word): meaning for name, meaning in MEANINGS.items() for word in known(name)}
        self._words |= {_word(word): meaning for word, meaning in reading.treat.items()}
        self._seen: dict[str, Outcome] = {}

    def outcome(self, value: Any) -> Outcome:
        """Return what a cell means. Raises ValueError, with advice, if the value could mean either."""
        if isinstance(value, dict):
            inner = [item for key, item in value.items() if fold(str(key)) in known("outcome_keys")]
            if len(inner) != 1 or isinstance(inner[0], dict):
                raise ValueError("it holds several values: name one, as in --stage NAME=COLUMN.KEY")
            value = inner[0]
        if isinstance(value, list):
            raise ValueError("it is a list: give each attempt a row, and use --attempts")
        text = "" if value is None else str(value)
        if text not in self._seen:
            self._seen[text] = self._read(text)
        return self._seen[text]

    def _read(self, text: str) -> Outcome:
        word = _word(text)
        if word in self._words:
            return self._words[word]
        shown = shortened(tidy(text), 60)
        amount = number(word)
        if amount is None or not math.isfinite(amount):
            raise ValueError(
                f"'{shown}' is neither a pass nor a failure: correct it, or say which "
                f"with --treat '{shown}=pass|fail|missing'"
            )
        if self._pass_at is not None:
            return amount >= self._pass_at
        if amount not in (0, 1):
            raise ValueError(
                f"'{shown}' is neither a pass nor a failure: give the lowest score that passes with --pass-at"
            )
        return amount == 1


def task_id(value: Any, place: str) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if value is not None and type(value) not in (str, int):
        raise InputError(f"{place}: a task's id must be text or a whole number")
    if value is None or not (text := tidy(str(value))).strip("-\N{EN DASH}\N{EM DASH}"):
        raise InputError(f"{place}: the row has no task id")
    return text
