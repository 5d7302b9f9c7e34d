"""Tell the patches that a project keeps from diffs that were left behind, committed or not."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Collection

from leakaudit.answer.parts import blob_id
from leakaudit.checks.shared.clone import Clone
from leakaudit.checks.shared.clones import clones
from leakaudit.checks.shared.project import project
from leakaudit.core.limits import WHOLE_FILE
from leakaudit.core.rulebook import known_pattern
from leakaudit.environment import Environment
from leakaudit.sandbox.files import below
from leakaudit.sandbox.git.repository import GitFailed
from leakaudit.sandbox.git.stores import text_of
from leakaudit.sandbox.tree import Node

SET_UP_DEPTH = 10  # commits; what was there before them is not from the making of the task
# That one of these names a patch does not show that the project uses it.
_NO_USE = ("*ignore", "*.diff", "*.patch", "*.log", "*_history", "*SOURCES.txt")
# As in a shell, make, a CI workflow or a format string.
_VARIABLE = re.compile(r"\$?\{\{[^{}]*\}\}|[$#]?\{[^{}]*\}|\$\([^()]*\)|\$\w+|%\w+%|%s?")
_PATH = re.compile(r"[\w.*/+-]+")
_LONGEST_LINE = 1000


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
    """Whether a diff outside any checkout is one of the project's patches.

    Without git, it takes a quilt series that lists the file, or the name that a package manager gives.
    """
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
        earlier = clone.repository.resolve([f"{base}~{SET_UP_DEPTH}"]).values()
        old = {blob for commit in earlier for blob in history.tree(commit).values()}
        used = _used_at(clone, base, {paths[node] for node in doubtful})
        own |= {node for node in doubtful if tree[paths[node]] in old or paths[node] in used}
    return own


def was_project_patch(clone: Clone, commit: str, path: str) -> bool:
    """Whether a file with diffs was part of the project, at the last commit that had it."""
    if _matches("answer_names", posixpath.basename(path)):
        return False
    if _matches("project_folders", path):
        return True
    was_old = "\n" not in path and clone.repository.resolve([f"{commit}~{SET_UP_DEPTH}:{path}"])
    return bool(was_old or _used_at(clone, commit, {path}))


def _used_at(clone: Clone, commit: str, paths: set[str]) -> set[str]:
    """Return the paths that some file of a commit names, outright or as in `ci/$OS.patch`."""
    named = clone.history.words_in_files(commit, set(map(posixpath.basename, paths)), _NO_USE)
    search = ("grep", "-I", "-z", "-E", r"\.(patch|diff)", commit, "--", *(f":!{glob}" for glob in _NO_USE))
    try:
        output = os.fsdecode(clone.repository.output(*search))
    except GitFailed:  # also its way to say that nothing matched
        output = ""
    rows = (row.removeprefix(f"{commit}:").partition("\0") for row in output.split("\n"))
    patterns = {pattern for user, _, line in rows for pattern in _patterns_in(line, user)}
    return {
        path
        for path in paths
        if posixpath.basename(path) in named
        or any(fnmatch.fnmatchcase("/".join(f"/{path}".split("/")[-2:]), each) for each in patterns)
    }


def _patterns_in(line: str, user: str) -> list[str]:
    """Return a line's names of patches that have a variable part, each as a glob of `folder/name`."""
    patterns = []
    for word in _PATH.findall(_VARIABLE.sub("*", line[:_LONGEST_LINE].replace('"', ""))):
        if "*" not in word or not word.endswith((".patch", ".diff")):
            continue
        folder, name = f"/{word}".split("/")[-2:]
        if not folder.strip("*."):
            # A bare `*.patch` would claim every diff, so it stands only for those beside its user.
            is_bare = not posixpath.splitext(name)[0].strip("*.-_")
            folder = posixpath.basename(posixpath.dirname(user)) if is_bare else "*"
        if folder:
            patterns.append(f"{folder}/{name}")
    return patterns


def _is_blob(env: Environment, clone: Clone, node: Node, blob: str) -> bool:
    if node.entry.size > WHOLE_FILE:
        return False
    data = env.files.read(node) or b""
    return any(
        blob == blob_id(form, clone.repository.algorithm) for form in (data, data.replace(b"\r\n", b"\n"))
    )
