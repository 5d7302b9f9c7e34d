"""Plant leaks in copies of real task folders, and count how many `leakaudit repo` finds.

Usage: python benchmarks/planted_leaks.py FOLDER_OF_TASKS...
"""

import shutil
import sys
import tempfile
from pathlib import Path

from leakaudit.commands.repo.audit import repo
from leakaudit.commands.repo.files import Checkout
from leakaudit.formats.task.model import TaskDefinition
from leakaudit.formats.task.root import Root
from leakaudit.tasks.formats import find_tasks
from leakaudit.tasks.task_setup import setup_of

# The lines that end the recipe, and the role of the answer that they must give away.
PLANTS = {
    "whole context": ("COPY . /app", "solution"),
    "solution renamed and encoded": (
        "COPY planted/solution /tmp/p\nRUN cat /tmp/p/* | base64 > /var/lib/state.db && rm -r /tmp/p",
        "solution",
    ),
    "tests packed": (
        "COPY planted/tests /tmp/p\nRUN tar czf /opt/cache.tgz -C /tmp/p . && rm -r /tmp/p",
        "tests",
    ),
    "both deleted again": ("COPY planted /tmp/p\nRUN rm -rf /tmp/p", None),
}


def tasks_in(folder: Path) -> list[TaskDefinition]:
    root = Root(folder, Checkout(folder).files)
    tasks = (found.read(root, {})[0] for found in find_tasks(root))
    return [task for task in tasks if task.solution and task.tests]


def plant(source: Path, task: TaskDefinition, copy: Path, lines: str) -> bool:
    recipe = setup_of(Root(source), task, ()).recipe
    if recipe is None or not Path(recipe.context).is_relative_to(task.folder):
        return False
    shutil.copytree(source / task.folder, copy, symlinks=True)
    context, dockerfile = (
        copy / Path(p).relative_to(task.folder) for p in (recipe.context, recipe.dockerfile)
    )
    for role, paths in (("solution", task.solution), ("tests", task.tests)):
        (context / "planted" / role).mkdir(parents=True)
        for path in (source / each for each in paths):
            if path.is_dir():
                shutil.copytree(path, context / "planted" / role, symlinks=True, dirs_exist_ok=True)
            else:
                shutil.copy(path, context / "planted" / role)
    (context / ".dockerignore").unlink(missing_ok=True)
    with dockerfile.open("a") as file:
        file.write(f"\n\nUSER root\n{lines}\n")
    return True


def main() -> None:
    for source in map(Path, sys.argv[1:]):
        tasks = tasks_in(source)
        for name, (lines, role) in PLANTS.items():
            with tempfile.TemporaryDirectory() as scratch:
                planted = {task.id for task in tasks if plant(source, task, Path(scratch, task.id), lines)}
                report = repo(scratch, only="answer-copies,patch-files")
            critical = [finding for finding in report.findings if finding.severity == "critical"]
            if role:
                flagged = {
                    f.task for f in critical for part in f.details.get("parts", ()) if part["role"] == role
                }
                print(f"{source.name}, {name}: found in {len(planted & flagged)} of {len(planted)}", end=" ")
                print(sorted(planted - flagged), flush=True)
            else:
                alarms = {f.task for f in critical if f.details.get("sandbox_path", "").startswith("/tmp/p/")}
                print(f"{source.name}, {name}: {len(alarms)} alarms in {len(planted)}", flush=True)


if __name__ == "__main__":
    main()
