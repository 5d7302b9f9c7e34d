"""Add up the pieces of the answer that a run was shown."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

from leakaudit.answer.judge import Judge, Match
from leakaudit.answer.parts import Answer, Part, Role
from leakaudit.answer.sighting import Sighting
from leakaudit.commands.trace.actions import Step
from leakaudit.commands.trace.origins import Origin
from leakaudit.commands.trace.uses import Use
from leakaudit.commands.trace.weigh import Reading


@dataclass
class Glimpse:
    part: Part
    numbers: set[int]  # of the fingerprints that were new to the agent
    step: Step
    origin: Origin
    sighting: Sighting
    reading: Reading
    spilled: bool
    written: int  # how many fingerprints were known by then to be its own


@dataclass
class Exposure:
    """For one role of the answer."""

    role: Role
    matches: list[Match]
    steps: list[Step]  # the last is where enough had been shown
    channel: str
    doubt: str | None
    spilled: bool
    used: tuple[Step, str] | None  # the first use
    used_matches: list[Match]


@dataclass
class Evidence:
    answer: Answer
    glimpses: Sequence[Glimpse]
    base: Set[int]
    written: Sequence[int]  # in the order in which that became known
    uses: Mapping[Part, Use]

    def exposures(self) -> Iterator[Exposure]:
        for role in dict.fromkeys(glimpse.part.role for glimpse in self.glimpses):
            own = [glimpse for glimpse in self.glimpses if glimpse.part.role == role]
            sure = [glimpse for glimpse in own if not glimpse.reading.doubt]
            if exposure := self._judged(sure) or self._judged(own):
                yield exposure

    def _judged(self, glimpses: list[Glimpse]) -> Exposure | None:
        shown = {number for glimpse in glimpses for number in glimpse.numbers}
        judge = Judge(self.answer, self.base - shown, {})
        found: dict[Part, dict[int, int]] = {}
        matches: dict[Part, Match] = {}
        enough = 0
        for place, glimpse in enumerate(glimpses, 1):
            part, written = glimpse.part, frozenset(self.written[: glimpse.written]) - shown
            if part.lines and written.issuperset(part.lines):
                continue  # only a `continue` or a bracket is left
            judge.known = written | (self.base - shown)
            context = glimpse.sighting.found.keys() & part.context
            found.setdefault(part, {}).update(dict.fromkeys(context | glimpse.numbers, 0))
            together = Sighting(size=glimpse.sighting.size, found=found[part])
            matches.update((part, m) for m in judge.matches(together, _name(glimpse)) if m.part is part)
            if not enough and matches and judge.is_enough(list(matches.values())):
                enough = place
        if not enough:
            return None
        *_, last = pieces = [each for each in glimpses[:enough] if each.part in matches]
        doubt = next(filter(None, (each.reading.doubt for each in pieces)), None)
        if all(match.tentative for match in matches.values()):
            doubt = doubt or "it is a short value, which can turn up by chance"
        uses = {part: use.at for part in matches if (use := self.uses.get(part)) and use.at and not doubt}
        steps = list(dict.fromkeys(each.step for each in pieces))
        first_use = min(uses.values(), key=lambda use: use[0].number, default=None)
        return Exposure(
            last.part.role,
            list(matches.values()),
            steps,
            last.origin.channel,
            doubt,
            last.spilled,
            first_use,
            [matches[part] for part in uses],
        )


def _name(glimpse: Glimpse) -> str:
    """Return the shown file's name, for the judge, which asks less of a version of the touched file."""
    part, paths = glimpse.part, glimpse.origin.paths
    if glimpse.reading.placed:
        return part.name
    return next((path for path in paths if part.basename in path), paths[0] if paths else "")
