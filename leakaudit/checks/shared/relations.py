"""What each git store is to the task, and so which of its commits are the past."""

import posixpath

from leakaudit.answer.parts import blob_id
from leakaudit.checks.shared.clone import Clone, Clones, commit_named
from leakaudit.core import limits
from leakaudit.core.rulebook import known_pattern
from leakaudit.environment import Environment
from leakaudit.sandbox.files import below
from leakaudit.sandbox.git.history import History

SET_UP_COMMITS = 3  # a harness may put this many on top of the base
_SAMPLED_FILES = 12


def looks_like_test_data(path: str) -> bool:
    return bool(known_pattern("git-history", "test_data").search(path))


def is_others_test_data(env: Environment, task: Clone | None, path: str) -> bool:
    """Whether a file or store is test data that came with the base commit or a dependency."""
    inside = below(task.worktree, path) if task and task.worktree else None
    if (
        task
        and task.base
        and inside
        and "\n" not in inside
        and task.repository.resolve([f"{task.base}:{inside}"])
    ):
        return looks_like_test_data(f"/{inside}") or f"{inside}/HEAD" in task.tracked
    place = inside or env.files.shown(path)
    return looks_like_test_data(f"/{place}") and bool(
        known_pattern("git-history", "dependencies").search(place)
    )


def likely_workdir(env: Environment) -> str:
    """Return the work directory or, where nothing sets one, a folder with one of the usual names."""
    usual = known_pattern("git-history", "usual_workdirs")
    folders = (env.files.tree.root.children or {}).values() if env.files.workdir == "/" else ()
    return next(
        (node.path for node in folders if node.children and usual.fullmatch(node.path)), env.files.workdir
    )


def task_clone(env: Environment, candidates: list[Clone]) -> Clone | None:
    workdir = env.files.workdir
    around = [clone for clone in candidates if below(clone.worktree or "", workdir) is not None]
    if around:
        return max(around, key=lambda clone: len(clone.worktree or ""))
    touched = [part.diff.old_path for part in env.answer.parts if part.diff and part.diff.old_path]

    def holds_touched(root: str) -> bool:
        return any(env.files.file(f"{root}/{path}") for path in touched)

    def signs(clone: Clone) -> tuple[bool, ...]:
        """A checkout that is still at the base beats one that merely contains it."""
        root = clone.worktree or ""
        base = commit_named(clone, env.options.base_commit)
        usual = bool(known_pattern("git-history", "usual_workdirs").fullmatch(root))
        return (bool(base) and base == clone.head, usual, holds_touched(root), bool(base))

    # A work directory with its own files and no store has no task clone, whatever lies elsewhere.
    own_folder = likely_workdir(env)
    if own_folder != "/" and holds_touched(own_folder) and all(c.worktree != own_folder for c in candidates):
        return None
    inside = [clone for clone in candidates if below(workdir, clone.worktree or "") is not None]
    tools = known_pattern("git-history", "tools")
    projects = [clone for clone in inside if not tools.search(clone.worktree or "")]
    only = projects[0] if own_folder == "/" and len(projects) == 1 else None
    return max((clone for clone in inside if any(signs(clone))), key=signs, default=only)


def relate(env: Environment, clone: Clone, found: Clones) -> None:
    """Set the clone's relation to the task, and which of its commits are the past."""
    task = found.task
    given_base = commit_named(clone, env.options.base_commit)
    if clone.worktree and clone.head is None:  # HEAD names a branch that is not there
        clone.head = _checked_out_tip(env, clone, clone.worktree)
    if clone is task:
        _mark_as_task(clone, given_base)
        return
    task_commits = list(task.history.allowed) if task else []
    if given_base:
        task_commits.append(given_base)
    if shared_commits := list(clone.repository.resolve(task_commits).values()):
        clone.relation, clone.base, clone.history.allowed = "copy", shared_commits[0], shared_commits
        return
    root = task.worktree if task and task.worktree else likely_workdir(env)
    inside = below(root, clone.worktree or clone.store.path) if root != "/" else None
    _classify_by_location(env, clone, task, root, inside)
    is_nested_checkout = bool(clone.worktree) and inside is not None
    if not is_nested_checkout and _shares_files(env, clone, task):
        _mark_as_copy(env, clone, task, root)
    else:
        clone.base = clone.head
        clone.history.allowed = [clone.head] if clone.head and not clone.store.hidden else []


def _checked_out_tip(env: Environment, clone: Clone, worktree: str) -> str | None:
    """Return the first tip whose files are those in the work tree."""
    for tip in _some_tips(clone):
        if _is_checked_out(env, clone, clone.history.tree(tip), worktree):
            return tip
    return None


def _mark_as_task(clone: Clone, given_base: str | None) -> None:
    """Make a clone the task's own. Its past is the base, with any set-up commits on top."""
    history = clone.history
    clone.relation, clone.base = "task", given_base or clone.head
    history.allowed = [clone.base] if clone.base else []
    if clone.base and clone.head and _is_set_up(history, clone.base, clone.head):
        history.allowed.append(clone.head)
    if history.allowed:
        clone.tracked = history.tree(history.allowed[-1])


def _classify_by_location(
    env: Environment, clone: Clone, task: Clone | None, root: str, inside: str | None
) -> None:
    """Mark a clone as test data, a tool or a part of the task. `inside` is its path below `root`."""
    path = inside or clone.worktree or clone.store.path
    is_tracked = task is not None and f"{below(root, clone.store.path)}/HEAD" in task.tracked
    clone.is_test_data = is_tracked or looks_like_test_data(f"/{path}/")
    clone.may_be_broken = clone.is_test_data and is_others_test_data(env, task, clone.store.path)
    clone.is_tool = any(known_pattern("git-history", kind).search(path) for kind in ("tools", "system"))
    if clone.store.hidden or clone.is_test_data or clone.packed or clone.is_tool:
        clone.relation = "other"
    elif inside is not None or (task is None and clone.worktree):
        clone.relation = "nested"


def _mark_as_copy(env: Environment, clone: Clone, task: Clone | None, root: str) -> None:
    """Make a clone a copy of the project. Its past is the tips that have exactly the task's files."""

    def has_task_files(tip: str) -> bool:
        tree = clone.history.tree(tip)
        return tree == task.tracked if task and task.tracked else _is_checked_out(env, clone, tree, root)

    clone.relation = "copy"
    clone.is_test_data = clone.may_be_broken = clone.is_tool = False
    clone.history.allowed = [tip for tip in _some_tips(clone) if has_task_files(tip)]


def _is_set_up(history: History, base: str, head: str) -> bool:
    """Whether HEAD is a few local commits on top of the base. What a remote has came from upstream."""
    ahead = history.count_between([base], head) if head != base else 0
    if not 0 < ahead <= SET_UP_COMMITS:
        return False
    remote = [sha for name, sha in history.refs.named.items() if name.startswith("refs/remotes/")]
    return history.count_between([base, *history.repository.resolve(remote)], head) == ahead


def _shares_files(env: Environment, clone: Clone, task: Clone | None) -> bool:
    """Whether a store has the blobs of at least half of a sample of the work directory's files.

    A work directory whose history was squashed or removed is still known by its files.
    """
    root = env.files.get(task.worktree if task and task.worktree else likely_workdir(env))
    if root is None or root.path == "/":
        return False
    own = [
        node
        for node in root.walk()
        if node.content and 64 <= node.entry.size <= limits.MIB and "/." not in node.path[len(root.path) :]
        if below(clone.store.path, node.path) is None
        if not posixpath.basename(node.path).lower().startswith(("licen", "copying"))
    ]
    sample = own[:: len(own) // _SAMPLED_FILES + 1]
    if task and task.tracked:
        blobs = list(filter(None, (task.tracked.get(below(root.path, node.path) or "") for node in sample)))
    else:
        env.files.prefetch(sample)
        blobs = [blob_id(env.files.read(node) or b"", clone.repository.algorithm) for node in sample]
    return bool(blobs) and 2 * len(clone.repository.resolve(blobs)) >= len(set(blobs))


def _some_tips(clone: Clone) -> list[str]:
    return list(clone.history.tips)[:8]


def _is_checked_out(env: Environment, clone: Clone, tree: dict[str, str], folder: str) -> bool:
    nodes = {path: env.files.file(f"{folder}/{path}") for path in tree}
    env.files.prefetch(nodes.values())
    contents = (
        env.files.read(node) if node and node.entry.size <= limits.WHOLE_FILE else None
        for node in nodes.values()
    )
    algorithm = clone.repository.algorithm
    return all(
        data is not None
        and any(blob == blob_id(form, algorithm) for form in (data, data.replace(b"\r\n", b"\n")))
        for blob, data in zip(tree.values(), contents, strict=True)
    )
