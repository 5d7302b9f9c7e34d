"""Any other gateway's JSON Lines: rows that name a model, at the top or in a nested request."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from leakaudit.agents.gateway.clock import duration, moment
from leakaudit.agents.gateway.literal import parse_json
from leakaudit.agents.gateway.response import used
from leakaudit.agents.gateway.summary import GatewayLog, ModelRequest, Outcome
from leakaudit.agents.gateway.tools import read_request
from leakaudit.agents.gateway.wording import rejection
from leakaudit.core.rulebook import knowledge, known_pattern

_HELD = 1000  # rows within which a response follows its request
_DEPTH = 4
_LONGEST_PATH = 1000
_PUNCTUATION = re.compile(r"[^a-z0-9]")
_HTTP_STATUS = re.compile(r"[1-5]\d\d\b")
_MODEL_IN_PATH = re.compile(
    r"/models/([^:?\s]+):\w|/deployments/([^/?\s]+)/|/model/([^?\s]+)/(?:invoke|converse)"
)
_UNITS = {"seconds": 1.0, "milliseconds": 1e-3, "microseconds": 1e-6, "nanoseconds": 1e-9}


@functools.cache
def _meanings() -> dict[str, tuple[int, str]]:
    fields = knowledge("gateway")["fields"]
    return {name: (rank, meaning) for meaning, names in fields.items() for rank, name in enumerate(names)}


@functools.lru_cache(maxsize=64)
def _layout(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """What each known key holds, best first, however it is cased or joined. Rows repeat their keys."""
    known = ((_meanings().get(_PUNCTUATION.sub("", key.lower())), key) for key in keys)
    return [(meaning, key) for (_, meaning), key in sorted((found, key) for found, key in known if found)]


class _Row:
    """The values of a row by their meaning, best first."""

    def __init__(self, line: int, table: Mapping[str, Any]) -> None:
        self.line = line
        self.found: dict[str, list[Any]] = {}
        self.bodies: list[Mapping[str, Any]] = []
        self.responses: list[Mapping[str, Any]] = []
        self._collect(table, 0, answer=False)

    def _collect(self, table: Mapping[str, Any], depth: int, answer: bool) -> None:
        (self.responses if answer else self.bodies).append(table)
        nested = []
        for meaning, key in _layout(tuple(table)):
            value = table[key]
            if value is None or value == "":
                continue
            if meaning in ("request", "response"):
                inner = parse_json(value) if isinstance(value, str) and value[0] == "{" else value
                if isinstance(inner, dict) and depth < _DEPTH:
                    nested.append((inner, answer or meaning == "response"))
                elif (answer or meaning == "response") and isinstance(value, str):
                    self.found.setdefault("message", []).append(value)
            elif not (answer and meaning in ("model", "id")):  # a response names the deployment
                self.found.setdefault(meaning, []).append(value)
        for inner, is_answer in nested:
            self._collect(inner, depth + 1, is_answer)

    def values(self, meaning: str) -> Sequence[Any]:
        return self.found.get(meaning, ())

    def text(self, meaning: str) -> str:
        for value in self.found.get(meaning, ()):
            if isinstance(value, str) or (type(value) is int and meaning == "id"):
                return str(value)
        return ""

    def time(self, meaning: str) -> float | None:
        return moment(self.found[meaning][0]) if meaning in self.found else None

    def seconds(self) -> float | None:
        for meaning, unit in _UNITS.items():
            if meaning in self.found:
                return duration(self.found[meaning][0], unit)
        return None


class Generic:
    def __init__(self, log: GatewayLog) -> None:
        self._log = log
        self._held: dict[str, tuple[str, _Row]] = {}

    def row(self, line: int, table: Mapping[str, Any]) -> None:
        row = _Row(line, table)
        call = row.text("id")[:100]
        model = row.text("model").strip()
        if not model and (in_path := _MODEL_IN_PATH.search(row.text("path")[:_LONGEST_PATH])):
            model = in_path[in_path.lastindex or 0]
        outcome, named = _outcome(row)
        if call in self._held:
            first_model, first = self._held.pop(call)
            if outcome is not Outcome.UNKNOWN or not model or row.text("phase") != first.text("phase"):
                for meaning, values in first.found.items():
                    row.found.setdefault("start" if meaning == "time" else meaning, values)
                row.line = first.line
                self._settle(first_model, row, outcome, call)
                return
            self._add(first_model, first, Outcome.UNKNOWN)
        if not (model := model or named):
            return
        self._log.kinds.add("generic")
        request = read_request(*row.bodies)
        if request.tools or request.partial or "content" in row.found:
            self._log.request(request, line)
        has_response = row.responses or "usage" in table
        if has_response and not request.has_web_tool and (tools := set(used([table, *row.responses]))):
            self._log.offer(tools, line)
        self._settle(model, row, outcome, call)

    def finish(self) -> None:
        for model, row in self._held.values():
            self._add(model, row, Outcome.UNKNOWN)

    def _settle(self, model: str, row: _Row, outcome: Outcome, call: str) -> None:
        if outcome is not Outcome.UNKNOWN or not call:
            self._add(model, row, outcome)
            return
        row.bodies = row.responses = []
        row.found.pop("content", None)
        self._held[call] = (model, row)
        if len(self._held) > _HELD:
            self._add(*self._held.pop(next(iter(self._held))), Outcome.UNKNOWN)

    def _add(self, model: str, row: _Row, outcome: Outcome) -> None:
        start, time, end, seconds = row.time("start"), row.time("time"), row.time("end"), row.seconds()
        if start is None:
            start = time
        elif end is None and seconds is None:
            end = time
        if seconds is None and start is not None and end is not None and end >= start:
            seconds = end - start
        if end is None and start is not None:
            end = start + (seconds or 0)
        self._log.add(model, outcome, row.line, ModelRequest(row.text("id")[:100] or None, end, seconds))


def _outcome(row: _Row) -> tuple[Outcome, str]:
    """How the request ended, and the model that the error names."""
    statuses = [str(value) for value in row.values("status") if isinstance(value, (str, int, float))]
    code = next((int(status[:3]) for status in statuses if _HTTP_STATUS.match(status)), None)
    if code is not None:
        served = code < 400
    else:
        served = any(known_pattern("gateway", "success").fullmatch(value) for value in statuses)
    if served:
        # LiteLLM answers a token count itself when the name has no route.
        return Outcome.UNKNOWN if "count_tokens" in row.text("path") else Outcome.SERVED, ""
    errors = [_message(value) for value in row.values("error") if value]
    words = [value for value in statuses if not known_pattern("gateway", "pending").fullmatch(value)]
    messages = [_message(value) for value in row.values("message")]
    failed = bool(errors or code or any(not word.isdigit() or word == "0" for word in words))
    if not failed and not known_pattern("gateway", "error_levels").fullmatch(row.text("level")):
        return Outcome.UNKNOWN, ""
    for message in errors + messages:
        if found := rejection(message):
            return found.outcome, found.model
    if code in (401, 403, 429) or any(row.values("upstream")):
        return Outcome.FAILED, ""
    return _failure(code, " ".join(errors + words + messages)[:4000], bool(errors)), ""


@functools.lru_cache(maxsize=256)
def _failure(code: int | None, text: str, explained: bool) -> Outcome:
    if known_pattern("gateway", "provider_errors").search(text):
        return Outcome.UNCLEAR if code in (None, 400, 404) else Outcome.FAILED
    if known_pattern("gateway", "no_route_errors").search(text):
        return Outcome.REFUSED
    if code == 404 or (code in (None, 400, 422) and (not explained or "model" in text.lower())):
        return Outcome.UNCLEAR
    return Outcome.FAILED


def _message(error: Any, depth: int = 0) -> str:
    if isinstance(error, dict) and depth < _DEPTH:
        return " ".join(_message(value, depth + 1) for value in error.values() if value)
    return str(error)[:4000]
