"""Tell the patches that a project keeps from diffs that were left behind, committed or not."""

import posixpath
from collections.abc import Collection

from leakaudit.analysis.clone import Clone
from leakaudit.analysis.clones import clones
from leakaudit.analysis.project import project
from leakaudit.answer.parts import blob_id
from leakaudit.environment import Environment
from leakaudit.git.stores import text_of
from leakaudit.limits import WHOLE_FILE
from leakaudit.rulebook import known_pattern
from leakaudit.sandbox.files import below
from leakaudit.sandbox.tree import Node

_SET_UP_DEPTH = 10  # commits; what was there before them is not from the making of the task
# That one of these names a patch does not show that the project uses it.
_NO_USE = ("*ignore", "*.diff", "*.patch", "*.log", "*_history", "*SOURCES.txt")


def project_patches(env: Environment, nodes: Collection[Node]) -> set[Node]:
    """Return those of these files with diffs that are part of a project.

    Being tracked is not enough: set-up often ends with `git add -A`.
    """
    by_checkout: dict[Clone | None, list[Node]] = {}
    checkouts = [clone for clone in clones(env).all if clone.worktree and clone.history.allowed]
    for node in nodes:
        if not _matches("answer_names", node.name):
            around = [clone for clone in checkouts if below(clone.worktree or "", node.path)]
            innermost = max(around, key=lambda clone: len(clone.worktree or ""), default=None)
            by_checkout.setdefault(innermost, []).append(node)
    own = {node for node in by_checkout.pop(None, ()) if _is_in_a_queue(env, node)}
    for clone, inside in by_checkout.items():
        assert clone
        own |= _kept_by(env, clone, inside)
    return own


def _matches(kind: str, text: str) -> bool:
    return bool(known_pattern("patch-files", kind).search(text))


def _is_in_a_queue(env: Environment, node: Node) -> bool:
    """Without git, it takes a quilt series that lists the file, or the name that a package manager gives."""
    root = project(env).root
    if root is None or not below(root, node.path):
        return False
    return bool(_is_in_series(env, node)) or _matches("dependency_patches", node.path)


def _is_in_series(env: Environment, node: Node) -> bool | None:
    """Whether quilt's list of patches has a file. None if there is no such list."""
    folder = posixpath.dirname(node.path)
    for place in (folder, posixpath.dirname(folder)):
        if series := text_of(env.files, f"{place}/series"):
            return below(place, node.path) in series.split()
    return None


def _kept_by(env: Environment, clone: Clone, nodes: list[Node]) -> set[Node]:
    """Return the files that the base commit has as they are, and that the project has a use for."""
    history, base = clone.history, clone.history.allowed[0]
    tree = history.tree(base)
    paths = {
        node: path for node in nodes if (path := below(clone.worktree or "", node.path)) in tree and path
    }
    env.files.prefetch(paths)
    paths = {node: path for node, path in paths.items() if _is_blob(env, clone, node, tree[path])}
    own = {
        node
        for node, path in paths.items()
        if _matches("project_folders", path) and _is_in_series(env, node) is not False
    }
    if doubtful := paths.keys() - own:
        earlier = clone.repository.resolve([f"{base}~{_SET_UP_DEPTH}"]).values()
        old = {blob for commit in earlier for blob in history.tree(commit).values()}
        named = history.words_in_files(base, {node.name for node in doubtful}, _NO_USE)
        own |= {node for node in doubtful if tree[paths[node]] in old or node.name in named}
    return own


def _is_blob(env: Environment, clone: Clone, node: Node, blob: str) -> bool:
    if node.entry.size > WHOLE_FILE:
        return False
    data = env.files.read(node) or b""
    return any(
        blob == blob_id(form, clone.repository.algorithm) for form in (data, data.replace(b"\r\n", b"\n"))
    )
