"""One file's text in a tool's output, with what was found in it and how it got there."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leakaudit.answer.parts import Part
from leakaudit.answer.sighting import Sighting
from leakaudit.commands.trace.actions import Action
from leakaudit.commands.trace.memory import Memory
from leakaudit.commands.trace.origins import Origin
from leakaudit.commands.trace.takings import taken_by


@dataclass(frozen=True)
class Document:
    origin: Origin
    sighting: Sighting
    actions: Sequence[Action]
    memory: Memory
    output: bytes  # all that the call printed
    doubt: str | None
    spilled: bool

    def about(self, part: Part) -> "Document":
        """Return it as it bears on one part: a download over the part's own file is the working copy."""
        overwrites = self.origin.is_download and is_own_file(part, self.origin)
        return replace(self, origin=replace(self.origin, place="tree")) if overwrites else self

    @functools.cached_property
    def taken(self) -> Action | None:
        """The last call that brought something foreign into the working copy that this shows."""
        moves = reversed(self.memory.past().moves) if self.origin.place == "tree" else ()
        return next((action for action in moves if taken_by(action, self.memory)), None)


def is_own_file(part: Part, origin: Origin) -> bool:
    """Return whether the origin is the part's file. Either path may be relative to an unknown folder."""
    own = "/" + part.name.lstrip("/")
    paths = ("/" + path.removeprefix("./").lstrip("/") for path in origin.paths)
    return any(path.endswith(own) or own.endswith(path) for path in paths)
