"""Time lost to pauses of one length. A client that waits out a timeout leaves them; work does not."""

import bisect
import statistics
from datetime import datetime
from typing import Any

from leakaudit.agents.gateway.clock import moment
from leakaudit.agents.gateway.summary import SHORTEST_STALL
from leakaudit.core.model import Stalls

_LONGEST = 1800.0  # a longer pause is a break
_MOST_PAUSES = 10_000
_FEWEST = 3
_SPREAD, _SLACK = 1.03, 1.5  # the stall is constant, and the work beside it is not


class Pauses:
    def __init__(self) -> None:
        self._last = 0.0
        self._stated: Any = None
        self._pauses: list[tuple[float, int | None]] = []

    def mark(self, time: Any, command: str | None = None) -> None:
        """`command` is what was running, if it was not the model."""
        if time == self._stated:
            return
        self._stated = time
        try:
            now = datetime.fromisoformat(time).timestamp()
        except (TypeError, ValueError, OverflowError, OSError):
            now = moment(time) or self._last
        pause, self._last = now - (self._last or now), now
        if SHORTEST_STALL <= pause <= _LONGEST and len(self._pauses) < _MOST_PAUSES:
            if command is None:
                self._pauses.append((pause, None))
            elif command.strip() and "sleep" not in command and "timeout " not in command:
                self._pauses.append((pause, hash(command)))

    def stalls(self) -> Stalls | None:
        # The same command takes the same time again, so each counts once towards the pattern.
        pauses = sorted(self._pauses, key=lambda pause: pause[0])
        lengths = [length for length, _ in pauses]
        best: list[float] = []
        for start in range(bisect.bisect_left(lengths, 2 * SHORTEST_STALL), len(lengths)):
            low = lengths[start]
            end = bisect.bisect(lengths, low * _SPREAD + _SLACK)
            near = bisect.bisect(lengths, low * 2) - bisect.bisect_left(lengths, low / 2)
            # Among many pauses of about that length, a few are equal by chance.
            stands_out = end - start >= _FEWEST and (end - start) * 3 >= near * 2
            if stands_out and (end - start) * low > len(best) * (best[0] if best else 0):
                causes = {
                    number if cause is None else cause for number, (_, cause) in enumerate(pauses[start:end])
                }
                best = lengths[start:end] if len(causes) >= _FEWEST else best
        return Stalls(len(best), round(statistics.median(best), 1), round(sum(best), 1)) if best else None
