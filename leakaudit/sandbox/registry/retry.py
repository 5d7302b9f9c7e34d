"""How long a registry may take, and how often a request is tried again."""

import os
import re
import time
from collections.abc import Callable
from typing import TypeVar

from leakaudit.core.errors import InputError, Unreadable
from leakaudit.core.limits import KIB

_T = TypeVar("_T")

SILENCE_VARIABLE = "LEAKAUDIT_REGISTRY_TIMEOUT"
SILENCE_SECONDS = 10
SLOWEST_RATE = 4 * KIB  # bytes a second; anything slower ends as silence does, only later
STALLS = 2
ATTEMPTS = 6
FIRST_PAUSE_SECONDS = 0.25  # doubled each time
ALL_PAUSES_SECONDS = 60.0


class _RequestError(Unreadable):
    def __init__(self, reason: str, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.status = status
        self.retry_after = retry_after


class PermanentError(_RequestError):
    """A request failed, and asking again would change nothing."""


class TransientError(_RequestError):
    """A request failed, and the next attempt may go better."""


class StalledError(TransientError):
    """The peer sends nothing, or too little."""


class RetriesExhausted(Unreadable):
    """A transient error lasted through all attempts."""


def _silence_seconds() -> float:
    text = os.environ.get(SILENCE_VARIABLE, "").strip() or str(SILENCE_SECONDS)
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text) or not float(text):
        raise InputError(f"{SILENCE_VARIABLE} must be a number of seconds above 0, not '{text}'")
    return float(text)


class TimeBudget:
    """The time left to one attempt. Waiting spends it, and bytes that arrive earn it back."""

    def __init__(self) -> None:
        self.left = self._most = _silence_seconds()

    def account(self, waited: float, received: int = 0) -> None:
        self.left = min(self._most, self.left - waited + received / SLOWEST_RATE)

    def timeout(self) -> float:
        if self.left <= 0:
            raise TimeoutError
        return self.left


class Retries:
    def __init__(self) -> None:
        self._attempts = self._stalls = 0
        self._paused = 0.0

    def pause(self, fault: TransientError, *, advanced: bool = False) -> None:
        """Wait until the next attempt is due, or give up. A cut that `advanced` a download is free."""
        stalled = isinstance(fault, StalledError)
        if advanced and not stalled:
            return
        self._attempts += 1
        if stalled:
            self._stalls += 1
        if self._attempts >= ATTEMPTS or self._stalls >= STALLS:
            hint = f" (to wait longer, set {SILENCE_VARIABLE} in seconds)" if stalled else ""
            raise RetriesExhausted(f"{fault}; gave up after {self._attempts} attempts{hint}") from fault
        seconds = max(fault.retry_after, FIRST_PAUSE_SECONDS * 2 ** (self._attempts - 1))
        self._paused += seconds
        if self._paused > ALL_PAUSES_SECONDS:
            raise RetriesExhausted(f"{fault}; try again in {seconds:,.0f} s") from fault
        time.sleep(seconds)


def with_retries(attempt: Callable[[], _T]) -> _T:
    """Return what `attempt` returns, calling it again after each `TransientError` while retries are left."""
    retries = Retries()
    while True:
        try:
            return attempt()
        except TransientError as fault:
            retries.pause(fault)
