"""LiteLLM's standard logging payloads, and the spend-log rows made from them: one row per attempt."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from leakaudit.agents.gateway.clock import moment
from leakaudit.agents.gateway.literal import parse_json
from leakaudit.agents.gateway.response import used
from leakaudit.agents.gateway.summary import GatewayLog, ModelRequest, Outcome
from leakaudit.agents.gateway.tools import offered, read_request
from leakaudit.agents.gateway.wording import rejection

_HELD = 1000  # rows within which a fallback's answer follows the failure that it made good
_HANDOVER = 1.0  # seconds from that failure to the fallback's start


@dataclass
class _Attempt:
    model: str
    outcome: Outcome
    line: int
    request: ModelRequest
    target: str | None = None
    trace: tuple[str, int] | None = None


def _table(value: Any) -> Mapping[str, Any]:
    if isinstance(value, str) and value.startswith("{"):
        value = parse_json(value)
    return value if isinstance(value, dict) else {}


def _trace(row: Mapping[str, Any]) -> tuple[str, int]:
    """The same for all attempts at a request. A trace id alone can cover a whole conversation."""
    if call := row.get("litellm_call_id"):
        return str(call), 0
    return str(row.get("trace_id")), hash(str(row.get("messages")))


def _request(row: Mapping[str, Any], start: float | None) -> ModelRequest:
    end = moment(row.get("endTime"))
    seconds = end - start if start is not None and end is not None and end >= start else None
    call = row.get("litellm_call_id") or row.get("id") or row.get("request_id")
    return ModelRequest(str(call)[:100] if call else None, end, seconds)


class Payloads:
    def __init__(self, log: GatewayLog) -> None:
        self._log = log
        self._held: deque[_Attempt] = deque()
        self._open: dict[tuple[str, int], _Attempt] = {}

    def row(self, number: int, row: Mapping[str, Any]) -> bool:
        """Take a row if it is a payload."""
        row = _table(row.get("standard_logging_object")) or row
        if "call_type" not in row or not ("startTime" in row or "error_information" in row):
            return False
        self._log.kinds.add("payloads")
        start = moment(row.get("startTime"))
        model = str(row.get("model_group") or row.get("model") or "")
        attempt = _Attempt(model, Outcome.SERVED, number, _request(row, start))
        error = _table(row.get("error_information") or _table(row.get("metadata")).get("error_information"))
        message = row.get("error_str") or error.get("error_message")
        if message or row.get("status") == "failure":
            self._classify_failure(attempt, row, error, message)
        if self._open and attempt.outcome is not Outcome.REJECTED:
            self._rescue(row, start)
        self._tools(number, row)
        self._held.append(attempt)
        if len(self._held) > _HELD:
            self._release()
        return True

    def finish(self) -> None:
        while self._held:
            self._release()

    def _classify_failure(
        self, attempt: _Attempt, row: Mapping[str, Any], error: Mapping[str, Any], message: object
    ) -> None:
        """Set why the attempt failed, and keep it open if a fallback may still answer it."""
        found = rejection(str(message))
        if found:
            attempt.outcome = found.outcome
        elif error.get("error_class") == "ProxyModelNotFoundError":
            attempt.outcome = Outcome.REJECTED
        elif not message and not row.get("model_id") and str(error.get("error_code")) == "400":
            attempt.outcome = Outcome.UNCLEAR  # it reached no deployment, and the reason was left out
        else:
            attempt.outcome = Outcome.FAILED
        if found and found.routable:
            missing = found.target or found.model
            attempt.model = attempt.model or found.model
            attempt.target = missing if missing != attempt.model else None
            attempt.trace = _trace(row)
            self._open[attempt.trace] = attempt
        elif found:
            attempt.model = found.model or attempt.model

    def _rescue(self, row: Mapping[str, Any], start: float | None) -> None:
        first = self._open.pop(_trace(row), None)
        if first and start is not None and abs(start - (first.request.end or 0)) < _HANDOVER:
            first.outcome = Outcome.FAILED

    def _release(self) -> None:
        attempt = self._held.popleft()
        if attempt.trace and self._open.get(attempt.trace) is attempt:
            del self._open[attempt.trace]
        if attempt.model:
            self._log.add(attempt.model, attempt.outcome, attempt.line, attempt.request, attempt.target)

    def _tools(self, number: int, row: Mapping[str, Any]) -> None:
        sent = _table(row.get("proxy_server_request"))
        request = read_request(row, _table(sent.get("body")) or sent, _table(row.get("model_parameters")))
        if request.tools or sent or "model_parameters" in row:
            self._log.request(request, number)
        if request.has_web_tool:
            return
        # These only restate the request's tools, under other names.
        built_in = offered(_table(row.get("standard_built_in_tools_params")))
        if tools := set(built_in or used(_table(row.get("response")))):
            self._log.offer(tools, number)
