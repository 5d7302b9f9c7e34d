"""All that a task set says about one task, before the operator's flags."""

import fnmatch
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from leakaudit.answer.parts import Role
from leakaudit.core.model import Gap, Location, Note
from leakaudit.core.options import Options
from leakaudit.formats.known_keys import Prompt
from leakaudit.formats.task.grading import Grading
from leakaudit.formats.task.model import Given

if TYPE_CHECKING:
    from leakaudit.tasks.formats.harness import Version
    from leakaudit.tasks.task_setup import Setup


@dataclass(frozen=True)
class Image:
    """As the task set writes it. It is not looked at if `--image` overrides it."""

    name: str
    folder: str = ""  # where a relative path starts
    within: str | None = None  # the folder that it may not leave; None in the operator's own list


@dataclass(frozen=True)
class CrashInput:
    """An answer that only counts byte for byte."""

    host: str | None
    in_image: str  # where to take it from if the host has none


@dataclass(frozen=True, kw_only=True)
class Draft:
    id: str
    format: str
    base: str  # the task set's folder as the operator would type it; places are relative to it
    place: Location
    problem: str | None = None
    has_id: bool = True  # a damaged row may not show whose it is

    # A task is audited once more for each later step or further sandbox that puts the agent somewhere else.
    step: str | None = None

    image: Image | None = None
    # What the task says of its sandbox, by names such as "base commits". One image cannot fit two values.
    needs: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)  # options
    default_workdir: str | None = None  # for an image that has none
    statement: str | None = None
    statement_place: Location | None = None  # of its first line, if its lines are those of a file
    budget_place: Location | None = None
    grading: Grading | None = None

    patches: Mapping[Role, str] = field(default_factory=dict)
    secrets: tuple[str, ...] = ()
    crash_input: CrashInput | None = None

    given: tuple[Given, ...] = ()
    gives_fix: bool = False
    gives_answer_as_data: bool = False  # the task is to work it out from the given files
    remarks: tuple[Gap | Note, ...] = ()

    setup: "Setup | None" = None  # what a task's folder says
    harness_version: "Version | None" = None
    launched_agent: str | None = None  # the operator names it, and the harness decides its command line

    @property
    def prompts(self) -> tuple[Prompt, ...]:
        """The texts besides the statement that the harness puts before the agent."""
        return self.setup.task.prompts if self.setup else ()

    @property
    def budget(self) -> Location | None:
        """Where the task states a time budget, with the seconds as its text."""
        if not (seconds := self.values.get("budget")):
            return None
        place = self.budget_place or self.place
        return replace(place, path=self.shown(place.path), text=f"{seconds:g} s")

    def shown(self, path: str | None) -> str:
        """Return a path of the task set as reports give it."""
        return os.path.normpath(os.path.join(self.base, path or ""))


def is_selected(task_id: str, options: Options) -> bool:
    return not options.task or any(fits(task_id, glob) for glob in options.task)


def fits(task_id: str, glob: str) -> bool:
    return task_id == glob or fnmatch.fnmatchcase(task_id, glob)
