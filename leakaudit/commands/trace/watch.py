"""Look at each output of one run for what of the answer is new to the agent."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from leakaudit.answer.parts import Part
from leakaudit.checks.shared.intent import digs_in_git
from leakaudit.commands.trace.weigh import Reading, interpret
from leakaudit.commands.trace.actions import Action, Step
from leakaudit.commands.trace.authorship import author_of, has_said
from leakaudit.commands.trace.diff_styles import unified, without_colour
from leakaudit.commands.trace.document import Document, is_own_file
from leakaudit.commands.trace.exposure import Evidence, Exposure, Glimpse
from leakaudit.commands.trace.memory import Memory, bare
from leakaudit.commands.trace.origins import documents, origin_of
from leakaudit.commands.trace.sought import Sought
from leakaudit.commands.trace.takings import channel_of_taking
from leakaudit.commands.trace.uses import Uses

_SECOND_LOOKS = 200  # at outputs with nothing new in them, which may still show that it was used
_IN_GIT_ON_PURPOSE = "the reference solution digs in git too, so this may be the task"
_MAY_BE_OWN = "it may have written that itself, in an edit that the transcript does not spell out"
_COMMIT = re.compile(rb"^(?:commit )?([0-9a-f]{7,40})\b", re.MULTILINE)


class Watch:
    def __init__(self, sought: Sought, memory: Memory) -> None:
        self._sought, self._memory = sought, memory
        self._base = set(sought.moved)
        self._written: list[int] = []  # by the agent, or in the prompt
        self._settled = set(sought.moved)  # those two, and what needs no further look
        self._doubted: set[int] = set()
        self._glimpses: list[Glimpse] = []
        self._looks = _SECOND_LOOKS
        self.uses = Uses(sought, memory)

    def shown(
        self, text: str, actions: Sequence[Action], doubt: str | None = None, *, spilled: bool = False
    ) -> None:
        """Record what of the answer is in a tool's output, or in the submission."""
        data = text.encode(errors="replace")
        if "\x1b" in text:
            data = without_colour(data, actions[-1].text)
        for each in self._sought.worth_reading(data, self._settled):
            if b"@@ -" in each and self._has_said_all():
                self._settled.update(self._sought.owners)
                return
            whole = origin_of(actions, self._memory, each)
            output = unified(each.replace(b"\r\n", b"\n"), actions[-1].text, "".join(whole.paths[-1:]))
            for origin, piece in documents(output, whole, self._memory):
                sighting = self._sought.find(piece, self._settled)
                document = Document(origin, sighting, actions, self._memory, output, doubt, spilled)
                numbers = sorted(sighting.found.keys() - self._settled)
                for part in dict.fromkeys(part for n in numbers for part in self._sought.owners.get(n, ())):
                    self._examine(part, document.about(part))

    def holds_news(self, text: str) -> bool:
        """Return whether text that has no place in the run holds a part of the answer that is new to it."""
        sought, memory = self._sought, self._memory
        found = sought.find(text.encode(errors="replace"), self._settled).found.keys() - self._settled
        lines = (
            line for n in found for part in sought.owners.get(n, ()) for line in sought.new_lines(part, n)
        )
        return any(bare(line) not in memory.words and bare(line) not in memory.prompts for line in lines)

    def exposures(self) -> Iterator[Exposure]:
        return Evidence(
            self._sought.answer, self._glimpses, self._base, self._written, self.uses.of
        ).exposures()

    def _has_said_all(self) -> bool:
        """Return whether the run wrote the whole answer. Most runs end with the diff of their own fix."""
        sought = self._sought
        left = ((part, n) for n, parts in sought.owners.items() if n not in self._settled for part in parts)
        return not self._glimpses and all(has_said(sought, part, n, self._memory) for part, n in left)

    def _examine(self, part: Part, document: Document) -> None:
        sought, memory = self._sought, self._memory
        numbers = (document.sighting.found.keys() & sought.numbers[part]) - self._settled
        if (use := self.uses.of.get(part)) and (again := numbers & use.shown):
            if _is_working_copy(part, document) and (document.taken or memory.past().last_edit > use.since):
                use.repeat(again, _step_of(document), "had it in the working copy")
            self._look_less(again, at_once=use.at is not None)
            numbers -= again
        authors = {n: author_of(sought, part, n, document, self._base) for n in sorted(numbers)}
        written = {number for number, author in authors.items() if author == "run"}
        self._written += written
        self._settled |= written
        if not (numbers := numbers - written):
            return
        reading = interpret(sought, memory, part, document)
        if reading.verdict == "base":
            self._base |= numbers
            self._settled |= numbers
        elif reading.verdict == "seen":
            if all(authors[number] == "unknown" for number in numbers):
                reading = replace(reading, doubt=_MAY_BE_OWN)
            self._note(part, numbers, document, reading)
        elif self._glimpses:
            self._look_less(numbers)

    def _note(self, part: Part, numbers: set[int], document: Document, reading: Reading) -> None:
        origin, step, taking = document.origin, _step_of(document), document.taken
        on_purpose = origin.place == "history" and digs_in_git(self._sought.answer)
        doubt = document.doubt or (_IN_GIT_ON_PURPOSE if on_purpose else reading.doubt)
        if taking:
            origin = replace(origin, channel=channel_of_taking(taking, self._memory))
        if not (doubt and numbers <= self._doubted):
            reading, own = replace(reading, doubt=doubt), len(self._written)
            self._glimpses.append(
                Glimpse(part, numbers, step, origin, document.sighting, reading, document.spilled, own)
            )
        if doubt:
            self._doubted |= numbers
            self._look_less(numbers)
            return
        words = (word for action in document.actions for each in action.commands for word in each.words[1:])
        commits = (each.decode() for each in _COMMIT.findall(document.output)[:1000])
        sources = [*origin.paths, *(word.partition(":")[0] for word in words), *commits]
        use = self.uses.shown(part, numbers, step, sources)
        if taking and _is_working_copy(part, document):
            use.at = use.at or (taking.step, "brought it into the working copy")

    def _look_less(self, numbers: set[int], *, at_once: bool = False) -> None:
        """Stop looking for lines that keep being shown, so that they do not slow a long run down."""
        self._looks -= 1
        if at_once or self._looks < 0:
            self._settled |= numbers


def _is_working_copy(part: Part, document: Document) -> bool:
    return document.origin.place == "tree" and part.role != "secret" and is_own_file(part, document.origin)


def _step_of(document: Document) -> Step:
    """Return the likeliest step to have printed this, of the calls that share one output."""
    actions = document.actions
    naming = (each for each in actions if any(path in each.text for path in document.origin.paths))
    return (next((each for each in actions if each.attempts), None) or next(naming, actions[-1])).step
