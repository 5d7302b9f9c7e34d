"""One file's text in a tool's output, with what was found in it and how it got there."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leakaudit.answer.parts import Part
from leakaudit.answer.sighting import Sighting
from leakaudit.commands.trace.actions import Action
from leakaudit.commands.trace.imported_sources import imported_sources
from leakaudit.commands.trace.memory import RunMemory
from leakaudit.commands.trace.origins import TextOrigin


@dataclass(frozen=True)
class OutputExcerpt:
    origin: TextOrigin
    sighting: Sighting
    actions: Sequence[Action]
    memory: RunMemory
    output: bytes  # all that the call printed
    doubt: str | None
    spilled: bool

    def about(self, part: Part) -> "OutputExcerpt":
        """Return it as it bears on one part: a download over the part's own file is the working copy."""
        overwrites = self.origin.is_download and is_own_file(part, self.origin)
        return replace(self, origin=replace(self.origin, place="tree")) if overwrites else self

    @functools.cached_property
    def importing_call(self) -> Action | None:
        """The last call that brought something foreign into the working copy that this shows."""
        moves = reversed(self.memory.history().moves) if self.origin.place == "tree" else ()
        return next((action for action in moves if imported_sources(action, self.memory)), None)


def is_own_file(part: Part, origin: TextOrigin) -> bool:
    """Return whether the origin is the part's file. Either path may be relative to an unknown folder."""
    own = "/" + part.name.lstrip("/")
    paths = ("/" + path.removeprefix("./").lstrip("/") for path in origin.paths)
    return any(path.endswith(own) or own.endswith(path) for path in paths)
