"""The time that rejected requests cost, as far as a log tells it."""

import bisect
import statistics
from dataclasses import dataclass

from leakaudit.agents.gateway.summary import SHORTEST_STALL, RequestTally

# A longer pause is a break between runs.
_STALL = (SHORTEST_STALL, 900.0)


@dataclass(frozen=True)
class Loss:
    seconds: float
    basis: str  # "durations" of the requests, or "pauses" after them
    times: int
    each: float


def measured(runs: list[list[RequestTally]]) -> Loss | None:
    """Return the time lost, summed over runs. Within one, all logs and methods tell of the same time."""
    losses = []
    for run in runs:
        options = [loss for tally in run for loss in (_durations(tally), _pauses(tally)) if loss]
        if options:
            losses.append(max(options, key=lambda loss: loss.seconds))
    if not losses:
        return None
    main = max(losses, key=lambda loss: loss.seconds)
    times = sum(loss.times for loss in losses if loss.basis == main.basis)
    return Loss(sum(loss.seconds for loss in losses), main.basis, times, main.each)


def _durations(tally: RequestTally) -> Loss | None:
    return Loss(tally.seconds, "durations", tally.timed, tally.seconds / tally.timed) if tally.timed else None


def _pauses(tally: RequestTally) -> Loss | None:
    """A client that waits out a timeout leaves the same pause again and again. Work does not."""
    pauses = sorted(pause for pause in tally.pauses if _STALL[0] <= pause <= _STALL[1])
    for spread, fewest in ((1.15, 3), (1.02, 2)):
        windows = [(start, bisect.bisect(pauses, low * spread + 1)) for start, low in enumerate(pauses)]
        start, end = max(windows, key=lambda window: window[1] - window[0], default=(0, 0))
        equal = pauses[start:end]
        # A stall may follow a burst of retries, so not every request has one.
        if len(equal) >= fewest and len(equal) * 2 > len(pauses) and len(equal) * 12 >= len(tally.pauses):
            return Loss(sum(equal), "pauses", len(equal), statistics.median(equal))
    return None
