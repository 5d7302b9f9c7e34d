"""Tasks as plain data, with one adapter for each format."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from leakaudit.core.rulebook import knowledge
from leakaudit.formats.task.model import Task
from leakaudit.formats.task.root import Root, parents
from leakaudit.tasks.formats import harbor, inspect_ai, swe_bench, terminal_bench
from leakaudit.tasks.formats.harness import Versions

__all__ = ["ADAPTERS", "Adapter", "Found", "Root", "Task", "find_tasks"]


@dataclass(frozen=True)
class Adapter:
    harness: str
    find: Callable[[Root], Iterator[str]]  # the manifests; it should parse none
    read: Callable[[Root, str, str, Versions], Iterator[Task]]  # of a manifest, under an id
    shares_folder: bool = False


# The first to claim a folder has it.
ADAPTERS = (
    Adapter("harbor", harbor.find, harbor.read),
    Adapter("swe-bench", swe_bench.find, swe_bench.read),
    Adapter("terminal-bench", terminal_bench.find, terminal_bench.read),
    Adapter("inspect", inspect_ai.find, inspect_ai.read, shares_folder=True),
)


@dataclass(frozen=True)
class Found:
    """A task that has yet to be read."""

    id: str
    manifest: str
    adapter: Adapter

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.manifest)

    def read(self, root: Root, versions: Versions) -> list[Task]:
        """One task, or each of its steps."""
        names = knowledge("repo/tasks")["task_files"].get(self.adapter.harness, ())
        gaps = tuple(gap for name in names for gap in root.misnamed(posixpath.join(self.folder, name)))
        tasks = self.adapter.read(root, self.manifest, self.id, versions)
        return [replace(task, gaps=(*task.gaps, *gaps)) for task in tasks]


def find_tasks(root: Root, adapters: Sequence[Adapter] = ADAPTERS) -> list[Found]:
    """A task's id is its folder's name, or its folder's path where two have one name."""
    claimed: dict[str, Found] = {}
    for adapter in adapters:
        for manifest in adapter.find(root):
            folder = posixpath.dirname(manifest)
            claimed.setdefault(folder, Found(posixpath.basename(folder) or root.path.name, manifest, adapter))
    owned = {folder for folder, found in claimed.items() if not found.adapter.shares_folder}
    tasks = [found for folder, found in sorted(claimed.items()) if owned.isdisjoint(parents(folder))]
    names = Counter(found.id for found in tasks)
    return [replace(found, id=found.folder or ".") if names[found.id] > 1 else found for found in tasks]
