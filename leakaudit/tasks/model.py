"""The task that `repo`, `suite` and `trace` audit: all that a task set says, before the operator's flags.

An entry of a list or a dataset's row becomes one directly. A task's folder is first read as a
`TaskDefinition`, to which `TaskSetup` adds its Compose files and jobs.
"""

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
from leakaudit.formats.task.model import HostUpload, TaskDefinition

if TYPE_CHECKING:
    from leakaudit.tasks.formats.harness import HarnessVersion
    from leakaudit.tasks.task_setup import TaskSetup


@dataclass(frozen=True)
class ImageReference:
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
class Task:
    """One task, in any format. Paths in `values` and `given` are the host's."""

    id: str
    format: str
    base: str  # the task set's folder as the operator would type it; places are relative to it
    place: Location
    problem: str | None = None
    has_id: bool = True  # a damaged row may not show whose it is

    # A task is audited once more for each later step or further sandbox that puts the agent somewhere else.
    step: str | None = None
    steps: tuple[TaskDefinition, ...] = ()  # all that have a name

    image: ImageReference | None = None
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

    given: tuple[HostUpload, ...] = ()
    gives_fix: bool = False
    gives_answer_as_data: bool = False  # the task is to work it out from the given files
    remarks: tuple[Gap | Note, ...] = ()
    start_gaps: tuple[Gap, ...] = ()  # those of `remarks` that a look at the started sandbox settles
    is_started: bool = False  # the target is its sandbox after uploads and set-up, and not its image

    setup: "TaskSetup | None" = None  # what a task's folder says
    harness_version: "HarnessVersion | None" = None
    launched_agent: str | None = None  # the operator names it, and the harness decides its command line

    @property
    def prompts(self) -> tuple[Prompt, ...]:
        """The texts besides the statement that the harness puts before the agent."""
        return self.setup.definition.prompts if self.setup else ()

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
    """Return whether `--task` selects this id."""
    return not options.task or any(matches_glob(task_id, glob) for glob in options.task)


def matches_glob(task_id: str, glob: str) -> bool:
    """Return whether an id is the glob itself, or matches it."""
    return task_id == glob or fnmatch.fnmatchcase(task_id, glob)
