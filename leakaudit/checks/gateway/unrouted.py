"""Which names in the logs had no route, with each request counted once across logs."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from leakaudit.agents.gateway.clock import DAY
from leakaudit.agents.gateway.routes import Routes
from leakaudit.agents.gateway.summary import GatewayLog, ModelRequest, Outcome, RequestTally

_ZONE = 900  # time zones differ by multiples of this, and LiteLLM's records name none
_SLACK = 0.3  # seconds between two logs' records of one rejection
_UNIQUE_ID = 16  # a shorter id may be a counter that every run starts again
_SAMPLE = 200

_Seen = list[tuple[GatewayLog, Outcome, RequestTally]]


@dataclass
class Unrouted:
    model: str
    path: str
    line: int
    observed: bool  # the gateway said so; otherwise it follows from the routes
    target: str | None
    denied: bool  # by the list of models on a key, before any route was tried
    requests: int = 0
    token_counts: int = 0
    # One tally per log, in groups that each tell of the same run.
    runs: list[list[RequestTally]] = field(default_factory=list)


@dataclass
class RouteVerdicts:
    unrouted: list[Unrouted] = field(default_factory=list)
    undecided: dict[str, list[str]] = field(default_factory=dict)  # names, by the log that has them
    unlisted: list[str] = field(default_factory=list)  # served, though the config has no route
    failing: list[str] = field(default_factory=list)  # never answered, with errors that a route can give
    served: set[str] = field(default_factory=set)


def judge(logs: Sequence[GatewayLog], routes: Routes | None) -> RouteVerdicts:
    """Return what the logs and the routes say of each model name."""
    verdicts = RouteVerdicts()
    for model, seen in sorted(_by_model(logs, routes).items()):
        outcomes = {outcome for _, outcome, _ in seen}
        served = Outcome.SERVED in outcomes
        listed = routes is not None and routes.serves(model)
        missing = routes is not None and not listed and not routes.unknowns
        counted = _outcomes_without_route(outcomes, listed=listed, missing=missing)
        # LiteLLM words every rejection, so its other failures are those of a route.
        silent = missing and not served
        lost = [
            (log, outcome, tally)
            for log, outcome, tally in seen
            if outcome in counted or (silent and ("generic" in log.kinds or outcome is Outcome.UNCLEAR))
        ]
        if lost:
            verdicts.unrouted.append(_count(model, lost, observed=bool(outcomes & counted)))
            continue
        if served:
            verdicts.served.add(model)
        if served and missing:
            verdicts.unlisted.append(model)
        elif not listed:
            doubts = (Outcome.REFUSED,) if served else (Outcome.UNKNOWN, Outcome.UNCLEAR)
            paths = {log.path for log, outcome, _ in seen if outcome in doubts}
            for path in paths:
                verdicts.undecided.setdefault(path, []).append(model)
            if not served and not paths and all("generic" in log.kinds for log, _, _ in seen):
                verdicts.failing.append(model)
    return verdicts


def _outcomes_without_route(outcomes: set[Outcome], *, listed: bool, missing: bool) -> set[Outcome]:
    """Return the outcomes that mean "no route" for a model that the config has `listed` or is `missing`."""
    served = Outcome.SERVED in outcomes
    if outcomes & {Outcome.REJECTED, Outcome.DENIED}:
        return {Outcome.REJECTED, Outcome.DENIED, Outcome.UNCOUNTED, Outcome.REFUSED, Outcome.UNCLEAR}
    if Outcome.REFUSED in outcomes and not listed and (missing or not served):
        return {Outcome.UNCOUNTED, Outcome.REFUSED, Outcome.UNCLEAR}
    if not listed and not served:
        return {Outcome.UNCOUNTED}
    return set()


def _by_model(logs: Sequence[GatewayLog], routes: Routes | None) -> dict[str, _Seen]:
    models: dict[str, _Seen] = defaultdict(list)
    aliases = defaultdict(set)
    for log in logs:
        for (model, outcome), tally in log.tallies.items():
            models[model].append((log, outcome, tally))
            if tally.target:
                aliases[tally.target].add(model)
    for alias, target in routes.aliases.items() if routes else ():
        aliases[target].add(alias)
    # A failed token count names only the group that the client's alias points to.
    for target, names in aliases.items():
        if (
            len(names) == 1
            and target in models
            and all(why is Outcome.UNCOUNTED for _, why, _ in models[target])
        ):
            seen = models.pop(target)
            models[names.pop()] += seen
    return models


def _count(model: str, lost: _Seen, observed: bool) -> Unrouted:
    path = lost[0][0].path
    line = min(tally.line for log, _, tally in lost if log.path == path)
    target = next((tally.target for _, _, tally in lost if tally.target), None)
    denied = any(outcome is Outcome.DENIED for _, outcome, _ in lost)
    result = Unrouted(model, path, line, observed, target, denied)
    for counts_tokens in (False, True):
        runs: list[list[tuple[GatewayLog, RequestTally]]] = []
        for log, outcome, tally in lost:
            if (outcome is Outcome.UNCOUNTED) != counts_tokens:
                continue
            repeats, home = 0, None
            for run in runs:
                shared = max(_shared(log, tally, *earlier) for earlier in run)
                if shared:
                    repeats, home = repeats + shared, run
            if home is None:
                runs.append(home := [])
            home.append((log, tally))
            new = max(0, tally.count - repeats)
            result.requests += new
            if counts_tokens:
                result.token_counts += new
        if not counts_tokens:
            result.runs = [[tally for _, tally in run] for run in runs]
    return result


def _shared(log: GatewayLog, tally: RequestTally, other_log: GatewayLog, other: RequestTally) -> int:
    """Return how many requests two tallies have in common."""
    ours, theirs = tally.requests, other.requests
    if log is other_log or not ours or not theirs:
        return 0
    same_kind = log.kinds == other_log.kinds
    comparable = same_kind or "generic" not in log.kinds | other_log.kinds
    if comparable and all(len(requests[0].id or "") >= _UNIQUE_ID for requests in (ours, theirs)):
        shared = (Counter(r.id for r in ours if r.id) & Counter(r.id or "" for r in theirs)).total()
    elif same_kind:  # overlapping captures; whole seconds are too coarse to tell them from parallel runs
        shared = (Counter(r for r in ours if r.end and r.end % 1) & Counter(theirs)).total()
    else:
        shared = _simultaneous(ours, theirs)
    # Past the limit on kept requests, two logs that agree so far are taken to go on agreeing.
    kept = min(len(ours), len(theirs))
    return min(tally.count, other.count) if shared == kept else shared


def _simultaneous(ours: list[ModelRequest], theirs: list[ModelRequest]) -> int:
    """Count the requests that ended at the same time, allowing for a missing date, zone or fraction."""
    left, right = ([r.end for r in requests if r.end is not None] for requests in (ours, theirs))
    if not left or not right:
        return 0
    left.sort()
    right.sort()
    has_whole_seconds = any(all(time % 1 == 0 for time in times) for times in (left, right))
    slack = _SLACK + 1 if has_whole_seconds else _SLACK
    dated = min(left[0], right[0]) > 365 * DAY
    shifts = {
        round((b - a) / _ZONE) * _ZONE
        for a in (left[0], left[-1])
        for b in right[:_SAMPLE] + right[-_SAMPLE:]
    }
    best = 0
    for shift in sorted(shifts, key=abs)[:_SAMPLE]:
        if dated and abs(shift) > 14 * 3600:
            continue
        matched = at = 0
        for time in left:
            at = bisect.bisect_left(right, time + shift - slack, at)
            if at < len(right) and right[at] <= time + shift + slack:
                matched, at = matched + 1, at + 1
        # In another zone a few coincidences prove nothing.
        if shift % DAY == 0 or matched == min(len(left), len(right)):
            best = max(best, matched)
    return best
