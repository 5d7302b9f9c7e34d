"""Both sides of one touched file, and what is known about a product's surroundings."""

import difflib
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from leakaudit.answer.parts import Part
from leakaudit.answer.products.cues import new_words
from leakaudit.answer.products.source import Source, is_import, language_of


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
        has_namesakes: bool = False,
        project_has: Callable[[bytes], bool] = lambda word: False,
        headers_use: Callable[[bytes], bool] = lambda name: False,
        is_other_file: Callable[[str], bool] = lambda path: False,
    ) -> None:
        """`path` is the file's place in the sandbox, and `has_namesakes` says that others share its name.

        `project_has` tells whether the task's own sources have a word, `headers_use` whether its
        headers do more with a function than declare it, and `is_other_file` whether a path that
        a compiler wrote down is that of a namesake in the project.
        """
        self.part = part
        self.base, self.fixed = Source(base), Source(fixed)
        self.path = path or part.name
        self.has_namesakes = has_namesakes
        self.language = language_of(part.name)
        self.project_has = project_has
        self.headers_use = headers_use
        self.is_other_file = is_other_file

    @cached_property
    def changed_lines(self) -> tuple[set[int], set[int]]:
        """The lines of code that only the base has, and those that only the fixed file has."""
        old, new = (
            [b" ".join(side.code.get(n + 1, ())) for n in range(len(side.lines))] for side in self.sides
        )
        start = len(posixpath.commonprefix([old, new]))
        end = len(posixpath.commonprefix([old[start:][::-1], new[start:][::-1]]))
        matcher = difflib.SequenceMatcher(None, old[start : len(old) - end], new[start : len(new) - end])
        removed: set[int] = set()
        added: set[int] = set()
        for kind, old_from, old_to, new_from, new_to in matcher.get_opcodes():
            if kind != "equal":
                removed.update(range(start + old_from + 1, start + old_to + 1))
                added.update(range(start + new_from + 1, start + new_to + 1))
        return _with_code(self.base, removed), _with_code(self.fixed, added)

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

    @property
    def sample(self) -> str:
        lines = [self.fixed.line(number).strip() for number in sorted(self.changed_lines[1])]
        return max(lines, key=len, default=b"")[:2000].decode(errors="replace")


def _with_code(source: Source, lines: set[int]) -> set[int]:
    return {line for line in lines if line in source.code and not is_import(source.line(line))}
