"""Both sides of one touched file, and what is known about a product's surroundings."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from leakaudit.answer.parts import Part
from leakaudit.answer.products.cues import new_words
from leakaudit.answer.products.paths import may_be, shared_end
from leakaudit.answer.products.source import Source, is_import, language_of

_AGREEING = 3  # lines of code in a row, which end a change


class Side(Enum):
    FIXED = auto()
    BASE = auto()
    EITHER = auto()  # a product of this file, which may be of either side
    OTHER = auto()  # it fits neither side: another version, or a namesake
    UNAFFECTED = auto()  # it has none of the code that the fix changes


@dataclass(frozen=True)
class Verdict:
    side: Side
    how: str = ""  # what shows it, in the words of a `Match`
    sample: str = ""
    lines: tuple[int, ...] = ()  # of the fixed file, which the product has code for
    tentative: bool = False
    share: float = 1.0
    novel: int | None = None  # as in a `Match`. None where the product is of the whole fixed file.


@dataclass(frozen=True)
class Place:
    """Where a product lies."""

    in_project: bool = False
    in_system: bool = False


class Change:
    def __init__(
        self,
        part: Part,
        base: bytes,
        fixed: bytes,
        *,
        path: str = "",
        namesakes: Sequence[str] = (),
        project_has: Callable[[bytes], bool] = lambda word: False,
        headers_use: Callable[[bytes], bool] = lambda name: False,
    ) -> None:
        """`path` is the file's place in the sandbox, and `namesakes` has the project's others of its name.

        `project_has` tells whether the task's own sources have a word, and `headers_use` whether its
        headers do more with a function than declare it.
        """
        self.part = part
        self.base, self.fixed = Source(base), Source(fixed)
        self.path = path or part.name
        self.namesakes = namesakes
        self.language = language_of(part.name)
        self.project_has = project_has
        self.headers_use = headers_use

    def may_be_at(self, recorded: str) -> bool:
        """Whether a path that a compiler wrote down can be this file's, and fits no namesake better."""
        own = shared_end(recorded, self.path)
        return may_be(recorded, self.part.name) and all(
            shared_end(recorded, each) <= own for each in self.namesakes
        )

    @cached_property
    def changed_lines(self) -> tuple[set[int], set[int]]:
        """The lines of code that only the base has, and those that only the fixed file has."""
        old_numbers, new_numbers = (
            [line for line in side.code if not is_import(side.line(line))] for side in self.sides
        )
        old = [b" ".join(self.base.code[line]) for line in old_numbers]
        new = [b" ".join(self.fixed.code[line]) for line in new_numbers]
        removed: set[int] = set()
        added: set[int] = set()
        for old_block, new_block in _differing_blocks(old, new):
            removed.update(old_numbers[old_block])
            added.update(new_numbers[new_block])
        return removed, added

    @property
    def sides(self) -> tuple[Source, Source]:
        return self.base, self.fixed

    @cached_property
    def changed_functions(self) -> tuple[set[int], set[int]]:
        """The lines of the functions that have a changed line, in the base and in the fixed file."""
        base, fixed = (
            {line for lines in side.functions if not changed.isdisjoint(lines) for line in lines}
            for side, changed in zip(self.sides, self.changed_lines, strict=True)
        )
        return base, fixed

    @property
    def is_within_functions(self) -> bool:
        """False if a macro, a constant or a type changes, which any function may use."""
        return all(map(set.issubset, self.changed_lines, self.changed_functions))

    @cached_property
    def new_words(self) -> tuple[list[bytes], list[bytes]]:
        """The strings and the symbols that the sweep looked for and the base file lacks."""
        strings, symbols = new_words(self.part)
        return (
            [word for word in strings if word in self.fixed.strings and word not in self.base.text],
            [word for word in symbols if word in self.fixed.words and word not in self.base.words],
        )

    @cached_property
    def old_words(self) -> set[bytes]:
        """The strings and symbols by which a product of this file is known, with the fix or without."""
        return {*self.base.strings, *self.base.definitions()}

    def lines_to_show(self, with_code: set[int]) -> tuple[int, ...]:
        """Return those of a product's lines that show the change best."""
        return tuple(sorted(with_code & self.changed_lines[1] or with_code & self.changed_functions[1]))

    @property
    def sample(self) -> str:
        lines = [self.fixed.line(number).strip() for number in sorted(self.changed_lines[1])]
        return max(lines, key=len, default=b"")[:2000].decode(errors="replace")


def _differing_blocks(old: list[bytes], new: list[bytes]) -> Iterator[tuple[slice, slice]]:
    """Yield where two texts differ, each time up to the nearest lines that agree. difflib is quadratic."""
    places = defaultdict(list)
    for at in range(len(new) + 1):
        places[tuple(new[at : at + _AGREEING])].append(at)
    old_at = new_at = 0
    while old_at < len(old) or new_at < len(new):
        if old[old_at : old_at + 1] == new[new_at : new_at + 1]:
            old_at, new_at = old_at + 1, new_at + 1
            continue
        old_end, new_end = len(old), len(new)
        for at in range(old_at, len(old)):
            if at + new_at >= old_end + new_end:
                break
            same = places.get(tuple(old[at : at + _AGREEING]), [])
            nearest = bisect.bisect_left(same, new_at)
            if nearest < len(same) and at + same[nearest] < old_end + new_end:
                old_end, new_end = at, same[nearest]
        yield slice(old_at, old_end), slice(new_at, new_end)
        old_at, new_at = old_end, new_end
