"""Decide whether the runs of tokens in a document are those of the fixed code."""

import functools
import posixpath
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace

from leakaudit.answer.parts import Part
from leakaudit.answer.sighting import Sighting
from leakaudit.answer.tokens.languages import Language
from leakaudit.answer.tokens.lexing import TooSlow
from leakaudit.answer.tokens.passages import language_of_part
from leakaudit.answer.tokens.runs import PartRuns, View, runs_in, runs_of_part
from leakaudit.answer.tokens.search import stem_of

_ENOUGH = 0.6  # of the new runs in one view
_ENOUGH_MINIFIED = 0.5  # a minifier breaks runs wherever it reorders
_WORTH_A_LOOK = _ENOUGH / 2
_TELLING = 40  # new runs that are no coincidence without the code around them
_LEAST_IN_PLACE = 14  # runs, with that code
_SHORT_RUN = 5  # tokens; one shorter run alone can come by chance
_LARGEST_BASE = 1 << 20


@dataclass(frozen=True)
class TokenMatch:
    found: int
    total: int  # new runs in the view that shows most
    in_context: bool  # the unchanged code around them is there too
    lines: tuple[int, ...]


class OwnCode:
    """What the task itself says: the files that the answer changes, and what was seen in its other files."""

    def __init__(self, bases: Mapping[Part, bytes], sightings: Iterable[Sighting] = ()) -> None:
        self.bases = bases
        self.runs = {run for sighting in sightings for run in sighting.tokens}


@dataclass(frozen=True)
class _Difference:
    """The runs by which one view tells the fix from the bug."""

    new: set[int]
    stale: set[int]
    after: set[int]  # the new ones, and those around them


class TokenJudge:
    def __init__(self, own: OwnCode) -> None:
        self._own = own
        self._runs = functools.cache(runs_of_part)
        self._differences = functools.cache(self._differences_of)

    def match(self, part: Part, sighting: Sighting, name: str) -> TokenMatch | None:
        language = language_of_part(part)
        if not language or part.token_mark not in sighting.found:
            return None
        if not self._could_match(self._runs(part, language), sighting):
            return None
        stages = ("compiled", "minified") if _may_lack_types(part, name) else None
        views = {
            view: difference
            for view, difference in self._differences(part, language).items()
            if difference.new and (not stages or view.stage in stages)
        }
        shares = {view: _share(difference.new, sighting) for view, difference in views.items()}
        if sum(shares.values()) <= sum(_share(difference.stale, sighting) for difference in views.values()):
            return None  # it has as much of the bug
        is_namesake = stem_of(name) == stem_of(part.name)
        for view in sorted(views, key=shares.__getitem__, reverse=True):
            if match := _weigh(view, views[view], sighting, is_namesake):
                return match
        return None

    def _could_match(self, runs: PartRuns, sighting: Sighting) -> bool:
        """Whether the hunks alone leave a match possible. They rarely do, and lexing whole files is slow."""
        new = (runs.after[view] - runs.before[view] - self._own.runs for view in runs.after)
        return any(_share(each, sighting) >= _WORTH_A_LOOK for each in new)

    def shows_bug(self, part: Part, sighting: Sighting, name: str) -> bool:
        """Whether a document that has lines of the fix is the bug, laid out or named as the fix is."""
        language = language_of_part(part)
        if not language or part.token_mark not in sighting.found or sighting.diffs:
            return False
        views = self._differences(part, language)
        if _may_lack_types(part, name) and name.endswith("js"):
            views = {view: each for view, each in views.items() if view.stage == "compiled"}
            if not any(each.new for each in views.values()):
                return True
        return any(
            _share(each.stale, sighting) >= 0.9 and each.new and _share(each.new, sighting) <= 0.1
            for view, each in views.items()
            if view.renamed == "locals"
        )

    def _differences_of(self, part: Part, language: Language) -> dict[View, _Difference]:
        runs = self._runs(part, language)
        base = self._own.bases.get(part, b"")
        fixed = part.diff.apply(base) if part.diff and base else None
        old, whole = _whole_runs(base, language), _whole_runs(fixed or b"", language)
        differences = {}
        for view, after in runs.after.items():
            stale = runs.before[view] - after
            if old and whole:
                # A hunk that lies inside a comment or a string was misread. The whole file shows that.
                after, stale = after & whole[view].keys(), stale & old[view].keys()
            new = (after - runs.before[view]).difference(old.get(view, ()))
            differences[view] = _Difference(new, stale, after)
        changes_code = any(each.new for view, each in differences.items() if not view.is_last_resort)
        return {
            view: replace(each, new=each.new - self._own.runs)
            for view, each in differences.items()
            if not (view.is_last_resort and changes_code)
        }


def is_fixed_version(part: Part, sighting: Sighting) -> bool:
    """Whether the task's own version of a file has nearly all of the change already, in other words."""
    match = TokenJudge(OwnCode({})).match(part, sighting, part.name)
    return bool(match and match.in_context and match.found >= 0.9 * match.total)


@functools.lru_cache(maxsize=2)
def _whole_runs(text: bytes, language: Language) -> Mapping[View, dict[int, int]]:
    try:
        return runs_in(text, language) if 0 < len(text) <= _LARGEST_BASE else {}
    except TooSlow:
        return {}


def _may_lack_types(part: Part, name: str) -> bool:
    """Whether a document may be compiled TypeScript. A fix may take away a type, as the compiler does."""
    extension = posixpath.splitext(part.name)[1]
    return extension in (".ts", ".tsx", ".mts", ".cts") and extension not in posixpath.basename(name)


def _weigh(view: View, runs: _Difference, seen: Sighting, is_namesake: bool) -> TokenMatch | None:
    """Return a match if the new runs are many, or stand in their place among the old ones."""
    found = [run for run in runs.new if run in seen.tokens]
    enough = _ENOUGH_MINIFIED if view.stage == "minified" and len(found) > 1 else _ENOUGH
    if len(found) < enough * len(runs.new):
        return None
    if view.length < _SHORT_RUN and len(found) < 2:
        return None
    context = runs.after - runs.new
    in_context = bool(context) and _share(context, seen) >= 0.5
    in_place = sum(run in seen.tokens for run in runs.after)
    is_whole = in_place >= 0.9 * len(runs.after)
    least = 3 if is_namesake or (is_whole and context) else _LEAST_IN_PLACE
    is_version = (in_context or not context) and in_place >= least
    if len(found) < _TELLING and not is_version:
        return None
    if view.renamed == "all" and len(found) < view.length + 4:
        return None  # a few names in some order could be any
    return TokenMatch(
        len(found), len(runs.new), in_context, tuple(sorted({seen.tokens[r] for r in found} - {0}))
    )


def _share(runs: Set[int], sighting: Sighting) -> float:
    return sum(run in sighting.tokens for run in runs) / len(runs) if runs else 0.0
