"""Programs that edit files in place or keep their history."""

import fnmatch
import posixpath

from leakaudit.formats.diff import parse_diff
from leakaudit.formats.shell.effects import GitCall
from leakaudit.formats.shell.getopt import CommandOptions
from leakaudit.sandbox.recipe.call import Program, ProgramCall
from leakaudit.sandbox.recipe.disk import Blob, Item
from leakaudit.sandbox.recipe.image import in_history

_MAY_REMOVE_ANY_FILE = ("clean", "stash", "filter-branch", "filter-repo")


def _edit(call: ProgramCall) -> None:
    """Follow sed and perl, which change files with -i."""
    options = call.options("e expression f")
    if options.has("i", "in-place"):
        scripts = [*options.values.get("e", ()), *options.operands[:1]]
        if not any(script.startswith(("s/\\r", "s/\r")) for script in scripts):  # line ends change nothing
            call.doubt(call.existing(options.operands), "changed")


class _Hunks(Blob):
    """What a diff shows of a file that the recipe does not show, such as one of a clone."""


def _patch(call: ProgramCall) -> None:
    _apply_diffs(call, call.options("d directory p"), ".")


def _apply_diffs(call: ProgramCall, options: CommandOptions, folder: str) -> None:
    if options.has("check", "dry-run", "stat", "numstat"):
        return
    if inside := options.value("d", "directory"):
        folder = inside if folder == "." else posixpath.join(folder, inside)
    folder, is_undone = call.path(folder), options.has("R", "reverse")
    for blob in filter(None, [call.stdin, *map(call.blob, call.existing(call.command.words[1:]))]):
        for diff in parse_diff(call.read(blob)):
            path = f"{folder}/{diff.path}"
            known = call.by_name(posixpath.basename(diff.path))
            call.doubt(known, "changed")
            if is_undone:
                _restore(call, path)
            elif diff.new_path and not known:
                lines = b"".join(line + b"\n" for hunk in diff.hunks for line in hunk.after)
                call.write(path, _Hunks(lines, source=blob.source))


def _restore(call: ProgramCall, top: str) -> None:
    for path, item in list(call.disk.walk(top)):
        if isinstance(item.blob, _Hunks):
            call.remove(path)


def run_git(call: ProgramCall, git: GitCall) -> None:
    """Follow what git does to the files of a work tree, and which of them it keeps in its history."""
    folder = git.work_folder(call.command.cwd) if git.work_tree or git.directories else "."
    worktree, paths = call.disk.real(call.path(folder)), [*git.operands, *git.paths]
    if git.name in ("checkout", "restore", "reset", "stash", "clean"):
        _restore(call, worktree)
    if git.name == "init":
        call.disk.folder(posixpath.join(worktree, *paths[:1], ".git"), like=call.new(0o755))
    elif git.name == "add" and call.disk.is_folder(f"{worktree}/.git"):
        _add_to_history(call, worktree, paths or ["."])
    elif git.name == "rm" and not git.options.has("cached"):
        for path in _matching(call, worktree, paths):
            call.remove(path)
    elif git.name in _MAY_REMOVE_ANY_FILE or (git.name == "reset" and git.options.has("hard")):
        call.doubt(call.disk.glob(f"{worktree}/*"), "removed")
    elif git.name in ("gc", "prune"):
        rewound = {item.blob for _, item in call.disk.walk(worktree) if item.doubt and item.blob}
        stored = [path for path, item in call.disk.walk(f"{worktree}/.git") if item.blob in rewound]
        call.doubt(stored, "removed")
    elif git.name in ("apply", "am"):
        _apply_diffs(call, git.options, folder)


def _matching(call: ProgramCall, worktree: str, pathspecs: list[str]) -> list[str]:
    return [path for word in pathspecs for path in call.disk.glob(posixpath.join(worktree, word))]


def _add_to_history(call: ProgramCall, worktree: str, pathspecs: list[str]) -> None:
    ignore = call.disk.get(f"{worktree}/.gitignore")
    ignored = call.read(ignore.blob).decode(errors="replace").split() if ignore and ignore.blob else []
    patterns = [pattern.strip("/") for pattern in (".git", *ignored)]
    for top in _matching(call, worktree, pathspecs):
        for path, item in list(call.disk.walk(call.disk.real(top))):
            name = posixpath.relpath(path, worktree)
            is_ignored = any(fnmatch.filter([name, *name.split("/")], pattern) for pattern in patterns)
            if item.blob and item.blob.size and not is_ignored and not name.startswith("../"):
                kept = Item(0o444, item.uid, item.gid, item.blob, cause=call.place)
                call.disk.put(in_history(worktree, call.place.line or 0, name), kept)


PROGRAMS: dict[str, Program] = {"sed": _edit, "perl": _edit, "patch": _patch}
