"""Find where a grader applies the hidden tests, and try it against what an agent may leave behind."""

import posixpath
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from leakaudit.checks.grading.branches import follow
from leakaudit.checks.grading.inputs import START, GraderInputs
from leakaudit.checks.grading.patches import Patch
from leakaudit.checks.grading.trial import Conflict, GraderTrial, Stage
from leakaudit.checks.shared.project import project
from leakaudit.core.rulebook import knowledge
from leakaudit.environment import Environment
from leakaudit.formats.shell import Word
from leakaudit.formats.task.grading import Grader


@dataclass
class Rehearsal:
    env: Environment
    inputs: GraderInputs
    grader: Grader
    scripts: Sequence[Word]  # the grader comes last

    def __post_init__(self) -> None:
        inputs, self.root, self.paths = self.inputs, START, dict[str, bool]()
        inputs.applies_patch = inputs.names_its_tests = False
        inputs.base_folder = None
        self.first = self.run()
        if len(self.first.applied) > 1:
            inputs.names_its_tests = True
            narrower = self.run()
            inputs.names_its_tests = bool(narrower.applied)
            self.first = narrower if narrower.applied else self.first
        self._names_its_tests = inputs.names_its_tests
        # A grader may try one patch in several ways.
        files = {
            (f.old_path, f.new_path): f for _, _, patch in self.first.applied if patch for f in patch.files
        }
        self.patch = Patch(tuple(files.values())) if self.first.applied else inputs.tests
        self.paths = self.patch.paths if self.patch else {}
        self.root = self._root(self.first.applied[0][1]) if self.first.applied else self._start()
        # An image that is worked out from a recipe lacks what the recipe clones.
        self.base_folder = self._base_folder() if self.paths and self.env.target.kind != "recipe" else None

    def _start(self) -> str:
        """A folder that is scanned by itself could be anywhere in the sandbox."""
        workdir = self.env.files.workdir
        is_known = self.env.access.has_system and workdir != "/" and self.env.target.kind != "recipe"
        return workdir if is_known or self.env.options.workdir else START

    def _root(self, folder: str) -> str:
        """From a folder inside the repository, git still reads a patch's paths from the top."""
        above, name = posixpath.split(folder)
        is_inside = above == self._start() and all(path.startswith(f"{name}/") for path in self.paths)
        is_repository = self.env.files.get(f"{folder.replace(START, self.env.files.workdir)}/.git")
        return above if is_inside and self.paths and not is_repository else folder

    def _base_folder(self) -> str | None:
        files, needed = self.env.files, [path for path, exists in self.paths.items() if exists]
        for folder in (self.root.replace(START, files.workdir), project(self.env).root):
            if folder and all(files.get(f"{folder}/{path}") for path in needed or [".git"]):
                return folder
        return None

    def run(
        self, changed: Collection[str] = (), stage: Stage = "left", conflict: Conflict | None = None
    ) -> GraderTrial:
        inputs = self.inputs
        if self.paths:
            inputs.applies_patch, inputs.names_its_tests = bool(self.first.applied), self._names_its_tests
            inputs.base_folder = self.base_folder
            stage = "submitted" if self.first.takes_submission else stage
        trial = GraderTrial(inputs, self.root, self.paths, changed, stage, conflict)
        # Where the start is not known, a grader is given the benefit of starting where it applies the tests.
        start = self.root if self._start() == START and not self.root.startswith(START) else self._start()
        follow(self.scripts, trial, start, {**knowledge("grading")["variables"], **self.env.run.env})
        return trial


def rehearsals(env: Environment, inputs: GraderInputs, graders: Sequence[Grader]) -> Iterator[Rehearsal]:
    """Yield a rehearsal for each grader that runs on its own.

    A grader that another calls is part of it, and one that applies nothing prepares for the next.
    """
    alone = [Rehearsal(env, inputs, g, [script]) for g in graders if (script := inputs.as_shell(g))]
    outermost = [each for each in alone if each.grader not in inputs.called] or alone
    before: list[Word] = []
    for each in outermost:
        if each.first.applied or each is outermost[-1]:
            yield Rehearsal(env, inputs, each.grader, [*before, *each.scripts]) if before else each
        else:
            before += each.scripts
