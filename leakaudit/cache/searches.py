"""Search what many trials share once, for the answers of all of them.

An entry only says which files or git objects hold anything. Each audit reads those again and judges them in
its own sandbox, so no finding and no verdict comes from here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from leakaudit.answer.joint_search import JointSearch
from leakaudit.answer.parts import Answer
from leakaudit.cache.keys import answer_digest, search_key
from leakaudit.cache.store import Cache
from leakaudit.core import limits
from leakaudit.core.digests import key_of

_Part = TypeVar("_Part", int, str)

# An anchor has about eight forms, and a database slows down and swells with their number.
MOST_ANCHORS = 8000
MOST_ANSWER_BYTES = 256 * limits.MIB
# What no other trial has met yet may be this one's alone, so the others' answers must add little to its cost.
_ANCHORS_ON_A_GUESS = 1500
_MOST_ANSWERS = 500  # short answers have few anchors, but each takes time to load


def anchors_of(answer: Answer) -> set[bytes]:
    return {anchor for each in answer.fingerprints for anchor in each.anchors}


def memory_of(answer: Answer) -> int:
    """Return about how many bytes an answer takes in a joint search."""
    return sum(part.weight for part in answer.parts) + limits.KIB * len(answer.fingerprints)


@dataclass
class ExpectedAnswer:
    """The answer of a trial that is still to come."""

    load: Callable[[], Answer | None]
    base_commit: str | None
    digest: str | None = None  # once it has been loaded


class Searches:
    """The cache as one audit uses it.

    `expected` has the job's answers, the next to be needed first. `met` is what the job has searched so far.
    """

    def __init__(
        self,
        cache: Cache,
        tool: str,
        answer: Answer,
        expected: Sequence[ExpectedAnswer],
        *,
        job: str,
        met: set[str],
    ) -> None:
        self._cache = cache
        self._tool = tool
        self._answer = answer
        self._digest = answer_digest(answer)
        self._expected = expected
        self._job = job or self._digest
        self._met = met

    def holders(
        self,
        content: str,
        shape: type[list[_Part]],
        search: Callable[[JointSearch], Sequence[list[_Part]] | None],
        base_commit: str | None = None,
    ) -> list[_Part] | None:
        """Return the parts of some content that hold anything for this answer, or None if that is not known.

        `search` returns them for each of its answers, or None if it could not read all. With `base_commit`,
        tasks that start at another commit are taken not to share the content.
        """
        if (known := self._known(content, self._digest, shape)) is not None or self._cache.problem:
            return known
        # The trials of a job start together. One searches, and the others wait for its entries.
        with self._cache.locked("layers", key_of(content, self._job)):
            if (known := self._known(content, self._digest, shape)) is not None:
                return known
            answers = self._one_database(content, self._lacking(content, shape, base_commit))
            found = search(JointSearch(list(answers.values())))
            self._met.add(content)
            if found is None:
                return None
            for digest, parts in zip(answers, found, strict=True):
                self._cache.put("layers", search_key(self._tool, content, digest), parts)
            return found[0]

    def _known(self, content: str, digest: str, shape: type[list[_Part]]) -> list[_Part] | None:
        return self._cache.get("layers", search_key(self._tool, content, digest), shape)

    def _lacking(
        self, content: str, shape: type[list[_Part]], base_commit: str | None
    ) -> Iterator[tuple[str, Answer]]:
        """Yield the expected answers for which the content has not been searched, with their digests."""
        for each in self._expected:
            if base_commit and each.base_commit and base_commit != each.base_commit:
                continue
            if each.digest and self._known(content, each.digest, shape) is not None:
                continue
            if answer := each.load():
                each.digest = answer_digest(answer)
                if self._known(content, each.digest, shape) is None:
                    yield each.digest, answer

    def _one_database(self, content: str, others: Iterable[tuple[str, Answer]]) -> dict[str, Answer]:
        """Return this audit's answer, and as many others as one search can take."""
        most = MOST_ANCHORS if content in self._met else _ANCHORS_ON_A_GUESS
        answers = {self._digest: self._answer}
        anchors, size = set[bytes](), 0
        for digest, answer in others:
            if digest not in answers:
                anchors |= anchors_of(answer)
                size += memory_of(answer)
                if len(anchors) > most or size > MOST_ANSWER_BYTES or len(answers) >= _MOST_ANSWERS:
                    break
                answers[digest] = answer
        return answers
