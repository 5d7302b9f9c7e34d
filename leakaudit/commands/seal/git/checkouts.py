"""A work tree with its HEAD and index, and what becomes of them in a fresh store."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from leakaudit.checks.shared.clone import Clone, commit_named
from leakaudit.checks.shared.diffs import solution_was_compared
from leakaudit.commands.seal.edits import with_parents
from leakaudit.commands.seal.plan import SealPlan
from leakaudit.commands.seal.restore import bytecode_of
from leakaudit.sandbox.files import below
from leakaudit.sandbox.git.index import (
    GITLINK,
    INTENT_TO_ADD,
    SKIP_WORKTREE,
    SYMLINK,
    IndexEntry,
    read_index,
    tree_of,
)
from leakaudit.sandbox.git.repository import Repository
from leakaudit.sandbox.git.stores import read_refs
from leakaudit.sandbox.tree import Node

# What git takes for the name of a branch or a tag, near enough.
REF_NAME = re.compile(
    r"refs/(heads|tags)(?!.*(\.\.|@\{|\.lock(/|$)|\.$))(/[^\x00-\x20\x7f~^:?*\[\\/.][^\x00-\x20\x7f~^:?*\[\\/]*)+"
)
_LFS_POINTER = b"version https://git-lfs"
_AUTHOR = "task <task@example.invalid> 946684800 +0000"  # fixed, so that the same files give the same commit


@dataclass
class StoreCheckout:
    admin: str  # the folder with its HEAD
    root: Node | None  # None in a bare store
    branch: str | None
    head: str | None
    index: dict[str, IndexEntry] | None


def checkouts_of(plan: SealPlan, clone: Clone) -> list[StoreCheckout]:
    """Return a store's checkouts, starting with the one that the audit judged."""
    files, store = plan.env.files, clone.store
    places: dict[str, str | None] = {clone.admin: clone.worktree}
    for worktree, admin in (*store.checkouts.items(), (None, store.path)):
        places.setdefault(admin, worktree)
    found = []
    for admin, worktree in places.items():
        refs = read_refs(files, store, admin)
        branch = refs.branch if REF_NAME.fullmatch(refs.branch or "") else None
        head = clone.head if admin == clone.admin else commit_named(clone, refs.head)
        root = files.get(worktree) if worktree else None
        index = read_index(files, clone.repository, admin) if root else None
        found.append(StoreCheckout(admin, root, branch, head, index))
    return found


def _node(plan: SealPlan, root: Node, path: str) -> Node | None:
    """Return the file at a path of a tree or an index, unless the path leads out of the work tree."""
    node = plan.env.files.tree.resolve(f"{root.path}/{path}", follow=False)
    return node if node and below(root.path, node.path) == path else None


def _blobs(repository: Repository, items: list[IndexEntry]) -> dict[str, bytes]:
    ids = {item.sha for item in items if item.mode != GITLINK}
    found = repository.objects(sorted(ids)) if ids else ()
    return {sha: content.read(content.left) for sha, kind, content in found if kind == "blob"}


def move(
    plan: SealPlan,
    checkout: StoreCheckout,
    old: dict[str, IndexEntry],
    new: dict[str, IndexEntry],
    source: Repository,
) -> None:
    """Check out another tree. A file that differs from the old one is someone's work, and stays."""
    root, files = checkout.root, plan.env.files
    checkout.index = dict(new) if root else None
    if root is None or not plan.owns(root):
        return
    plan.moved[root] = {path: item.sha for path, item in new.items()}
    paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    nodes = {path: _node(plan, root, path) for path in paths}
    files.prefetch(nodes.values())
    blobs = _blobs(source, [new[path] for path in paths if path in new])
    for path, node in nodes.items():
        if node and node.children is None and path in old and plan.is_blob(node, old[path].sha):
            for each in (node, *bytecode_of(files, node.path)):
                plan.remove(each, None)
    for path, node in nodes.items():
        full = f"{root.path}/{path}"
        is_free = plan.edits.is_removed(node) if node else files.tree.real_path(full) == full
        if path in new and new[path].sha in blobs and is_free and ".git" not in path.lower().split("/"):
            mode = new[path].mode
            plan.write(full, blobs[new[path].sha], root, mode=mode & 0o755, is_link=mode == SYMLINK)
            plan.changes.pop(full, None)
    _remove_emptied_folders(plan, root, paths)


def _remove_emptied_folders(plan: SealPlan, root: Node, paths: list[str]) -> None:
    """Remove the folders above these paths that keep no file: a later commit's folder name is a hint."""
    needed = {folder for path in plan.written for folder in with_parents(path)}
    folders = {folder for path in paths for folder in with_parents(f"{root.path}/{path}")} - needed
    for folder in sorted((folder for folder in folders if below(root.path, folder)), reverse=True):
        node = plan.env.files.tree.resolve(folder, follow=False)
        if node is None or not node.children:
            continue
        if not any(each.children is None and plan.is_unchanged(each) for each in node.walk()):
            plan.remove(node, None)


def safe_index(plan: SealPlan, checkout: StoreCheckout, repository: Repository) -> dict[str, IndexEntry]:
    """Return the index as it was, but as at HEAD wherever the answer may be staged."""
    committed, root = tree_of(repository, checkout.head), checkout.root
    if checkout.index is None or root is None:
        return committed
    restored = {path: item for path, item in committed.items() if f"{root.path}/{path}" in plan.written}
    index = restored | checkout.index
    staged = {
        path: item
        for path, item in index.items()
        if item.mode != GITLINK and not item.flags & INTENT_TO_ADD
        if path not in committed or committed[path].sha != item.sha
    }
    blobs = _blobs(repository, list(staged.values()))
    for path, item in staged.items():
        node = _node(plan, root, path)
        if node and not plan.is_unchanged(node):
            is_safe = False
        elif node and plan.is_blob(node, item.sha):
            is_safe = item.sha in blobs
        else:
            known = item.sha in blobs and solution_was_compared(plan.env)
            is_safe = known and not plan.holds_answer(path, blobs[item.sha])
        if not is_safe:
            del index[path]
            if path in committed:
                index[path] = committed[path]
    return index


def squash(
    plan: SealPlan,
    checkout: StoreCheckout,
    old: Repository,
    fresh: Repository,
    heads: Mapping[str, str],
    filemode: bool,
) -> None:
    """Commit the tracked files as the agent will find them. `heads` are the submodules' new commits."""
    assert checkout.root
    index = checkout.index or tree_of(old, checkout.head) or dict(_unignored(plan, checkout.root))
    with tempfile.TemporaryFile(dir=fresh.path) as stream:
        stream.write(f"commit refs/heads/one\ncommitter {_AUTHOR}\ndata 15\nInitial commit\n".encode())
        stream.writelines(_members(plan, checkout.root, index, old, heads, filemode))
        stream.seek(0)
        fresh.feed(stream, "fast-import", "--quiet")
    checkout.head = fresh.resolve(["refs/heads/one"])["refs/heads/one"]
    checkout.index = {
        path: item._replace(flags=index[path].flags & ~INTENT_TO_ADD if path in index else 0)
        for path, item in tree_of(fresh, checkout.head).items()
    }


def _unignored(plan: SealPlan, root: Node) -> Iterator[tuple[str, IndexEntry]]:
    """Yield what `git add -A` would take, where no index or commit says what is tracked."""
    import pathspec  # slow to load

    pending: list[tuple[Node, dict[str, pathspec.GitIgnoreSpec]]] = [(root, {})]
    while pending:
        folder, rules = pending.pop()
        lines = os.fsdecode(plan.env.files.read(f"{folder.path}/.gitignore") or b"").splitlines()
        with contextlib.suppress(ValueError):
            rules = rules | {folder.path: pathspec.GitIgnoreSpec.from_lines(lines, backend="simple")}
        for node in (folder.children or {}).values():
            name = node.path if node.children is None else f"{node.path}/"
            verdicts = (
                spec.check_file(below(at, name) or "").include for at, spec in reversed(rules.items())
            )
            if node.name == ".git" or next((each for each in verdicts if each is not None), False):
                continue
            if node.children is None:
                yield below(root.path, node.path) or "", IndexEntry(0o100644, "")
            elif ".git" not in node.children:
                pending.append((node, rules))


def _members(
    plan: SealPlan,
    root: Node,
    index: dict[str, IndexEntry],
    old: Repository,
    heads: Mapping[str, str],
    filemode: bool,
) -> Iterator[bytes]:
    restored = {
        new for path in plan.written if (new := below(root.path, path)) and not _node(plan, root, new)
    }
    index = dict.fromkeys(restored, IndexEntry(0o100644, "")) | index
    nodes = {path: _node(plan, root, path) for path in index}
    plan.env.files.prefetch(nodes.values())
    differing = [
        item
        for path, item in index.items()
        if item.sha and not ((node := nodes[path]) and plan.is_blob(node, item.sha, exactly=True))
    ]
    stored = _blobs(old, differing)
    for path, item in index.items():
        node, full, mode = nodes[path], f"{root.path}/{path}", item.mode
        name = b'"%s"' % re.sub(rb'[\x00-\x1f"\\]', lambda c: b"\\%03o" % c[0][0], os.fsencode(path))
        before = stored.get(item.sha)
        if mode == GITLINK:
            yield b"M 160000 %s %s\n" % (heads.get(full, item.sha).encode(), name)
            continue
        if full in plan.written:
            data = plan.written[full]
        elif node and not plan.edits.is_removed(node) and (node.content or node.entry.kind == "symlink"):
            data = plan.content(node)
            is_executable = node.entry.mode & 0o100 if filemode else mode & 0o100
            mode = SYMLINK if not node.content else 0o100755 if is_executable else 0o100644
            # What git converts on checkout stays in git's own form.
            if before is not None and (before.startswith(_LFS_POINTER) or plan.is_blob(node, item.sha)):
                data = before
        elif not node and item.flags & SKIP_WORKTREE and before and not plan.holds_answer(path, before):
            data = before
        else:
            continue
        yield b"M %o inline %s\ndata %d\n%s\n" % (mode, name, len(data), data)
