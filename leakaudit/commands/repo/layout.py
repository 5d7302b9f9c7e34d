"""A quick look at whether a folder holds tasks, for `scan`."""

import os
from dataclasses import dataclass

from leakaudit.core.rulebook import knowledge
from leakaudit.formats.task.model import TaskDefinition
from leakaudit.formats.task.root import Root, parents
from leakaudit.tasks.formats import find_tasks
from leakaudit.tasks.formats.non_tasks import NonTaskEvidence


@dataclass(frozen=True)
class Layout:
    root: Root
    has_whole_task: bool
    answers: frozenset[str]  # the solutions and tests of the whole tasks

    def is_answer(self, path: str) -> bool:
        """Return whether a path of the host is where a task keeps its own answer."""
        inside = self.root.relative(os.path.abspath(path))
        return inside is not None and not self.answers.isdisjoint((inside, *parents(inside)))


def layout_of(path: str, *, top_only: bool) -> Layout | None:
    """Return None if the folder has no task, or only a task's text, as a work directory may."""
    root = Root(path, _file_names(path, top_only=top_only))
    found = find_tasks(root)
    samples = NonTaskEvidence(root, found)
    tasks = [task for each in found if not samples.evidence(each) for task in each.read(root, {})]
    # Further down, a Compose file that Inspect could use may as well be any project's.
    tasks = [
        t for t in tasks if not (t.shares_folder and t.folder) or t.targets or t.manifest.endswith(".py")
    ]
    if not any(_has_sandbox(task) or task.solution or task.gaps for task in tasks):
        return None
    whole = [task for task in tasks if _has_sandbox(task) and task.statement and task.solution and task.tests]
    answers = frozenset(path for task in whole for path in (*task.solution, *task.tests))
    return Layout(root, bool(whole), answers)


def _has_sandbox(task: TaskDefinition) -> bool:
    return bool(task.recipe or task.compose or task.image)


def _file_names(path: str, *, top_only: bool) -> list[str]:
    skipped = set(knowledge("repo/checkout")["never_entered"])
    names = []
    for folder, folders, files in os.walk(path):
        folders[:] = [] if top_only else [name for name in folders if name not in skipped]
        above = os.path.relpath(folder, path)
        names += files if above == "." else [f"{above}/{name}" for name in files]
    return sorted(names)
