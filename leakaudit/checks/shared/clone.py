"""An opened git store, as the checks see it."""

import re
from dataclasses import dataclass, field
from typing import Literal

from leakaudit.answer.sighting import UnwrapStep
from leakaudit.core.model import Gap, Note
from leakaudit.sandbox.git.discovery import Pointer
from leakaudit.sandbox.git.history import History
from leakaudit.sandbox.git.repository import Repository
from leakaudit.sandbox.git.stores import GitStore
from leakaudit.sandbox.tree import Node


@dataclass(frozen=True)
class PackLocation:
    node: Node
    steps: tuple[UnwrapStep, ...]  # down to the pack itself
    thin: bool  # it needs the task's objects


@dataclass(eq=False)
class Clone:
    store: GitStore
    worktree: str | None
    admin: str
    history: History
    # task: the work directory's own.  copy: the same project elsewhere.  nested: part of the task, such
    # as a submodule.  other: a tool, a dependency or test data.
    relation: Literal["task", "copy", "nested", "other"] = "other"
    head: str | None = None
    base: str | None = None
    tracked: dict[str, str] = field(default_factory=dict)  # path -> blob, at HEAD
    is_test_data: bool = False
    may_be_broken: bool = False  # test data of the project's own, or of a dependency
    is_tool: bool = False  # it lies where tools and dependencies are kept
    packed: PackLocation | None = None  # set for a bundle, or a pack outside any store

    @property
    def repository(self) -> Repository:
        return self.history.repository


@dataclass
class Clones:
    all: list[Clone] = field(default_factory=list)
    task: Clone | None = None
    pointers: list[Pointer] = field(default_factory=list)
    objects: set[Node] = field(default_factory=set)  # of the stores, which git reads and no file check
    remarks: list[Gap | Note] = field(default_factory=list)


def commit_named(clone: Clone, name: str | None) -> str | None:
    """Return the commit with this id, short id, branch or tag, which `~` and `^` may follow."""
    parts = re.fullmatch(r"([^~^]+)([~^\d]*)(?:\^\{(?:commit)?\})?", name or "")
    if parts is None:
        return None
    start, steps = parts.groups()
    named = clone.history.refs.named
    candidates = (
        f"{prefix}{start}" for prefix in ("", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/")
    )
    start = (
        clone.head if start in ("HEAD", "@") else next((named[c] for c in candidates if c in named), start)
    )
    if start is None or not re.fullmatch(r"[0-9a-fA-F]{4,64}", start):
        return None
    return next(iter(clone.repository.resolve([f"{start}{steps}^{{commit}}"]).values()), None)
