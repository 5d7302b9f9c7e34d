"""The files that differ from an earlier commit. Git runs in a private repository, never in the target's."""

import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from leakaudit.answer.parts import blob_id
from leakaudit.core import limits
from leakaudit.core.errors import InputError, Unreadable
from leakaudit.core.rulebook import knowledge
from leakaudit.sandbox.files import Files
from leakaudit.sandbox.git.repository import GitFailed, Repository
from leakaudit.sandbox.tree import Tree

_HISTORY = ("packed-refs", "refs", "reftable", "shallow")


def changed_since(root: Path, reference: str, present: Iterable[str], scratch: Path) -> set[str]:
    """Paths below `root`, of which `present` exist: changed, added or removed, whether committed or not.

    As in a pull request, the comparison starts where HEAD and the reference last agreed.
    """
    top = next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), None)
    if top is None:
        raise InputError(f"--changed-since needs a git checkout, and {root} is not in one")
    try:
        repository = _private_copy(top, scratch)
        before = _tree(repository, _start(repository, reference), root.relative_to(top).as_posix())
    except (OSError, Unreadable) as error:
        raise InputError(f"--changed-since: cannot read the history of {top}: {error}") from error
    now = set(present)
    unlisted = set(knowledge("repo/checkout")["never_entered"])
    kept = {path for path in before if path in now or not unlisted.isdisjoint(path.split("/"))}
    return (now ^ before.keys()) - kept | {
        path for path in kept if _state(root / path, repository.algorithm) != before[path]
    }


def _private_copy(top: Path, scratch: Path) -> Repository:
    """It borrows the objects and copies the names. Config, hooks, index and attributes are left behind."""
    own = top / ".git"
    if own.is_file():
        own = top / _small(own).removeprefix("gitdir:").strip()
    common = own / _small(own / "commondir").strip()
    is_sha256 = "objectformat=sha256" in "".join(_small(common / "config").lower().split())
    repository = Repository(Files(Tree(), "/", relative=False), scratch, sha256=is_sha256)
    (repository.path / "objects/info/alternates").write_bytes(
        os.fsencode(common.resolve() / "objects") + b"\n"
    )
    for name in _HISTORY:
        _copy(common / name, repository.path / name)
    for name in ("HEAD", "FETCH_HEAD", "ORIG_HEAD"):
        _copy(own / name, repository.path / name)
    if (common / "reftable").is_dir():
        with (repository.path / "config").open("a") as config:
            config.write("refstorage = reftable\n")
    return repository


def _small(path: Path) -> str:
    is_small = path.is_file() and path.stat().st_size < limits.MIB
    return path.read_text(errors="surrogateescape") if is_small else ""


def _copy(source: Path, target: Path) -> None:
    mode = source.lstat().st_mode if os.path.lexists(source) else 0
    if stat.S_ISDIR(mode):
        target.mkdir(exist_ok=True)
        for name in os.listdir(source):
            _copy(source / name, target / name)
    elif stat.S_ISREG(mode):
        shutil.copyfile(source, target)


def _start(repository: Repository, reference: str) -> str:
    name = f"{reference.strip()}^{{commit}}"
    commit = None if "\n" in name else repository.resolve([name]).get(name)
    if commit is None:
        hint = "in a shallow clone, fetch it first"
        raise InputError(f"--changed-since: the checkout has no commit '{reference}' ({hint})")
    try:
        return repository.output("merge-base", commit, "HEAD").decode().strip() or commit
    except GitFailed:
        return commit


def _tree(repository: Repository, commit: str, folder: str) -> dict[str, tuple[str, str]]:
    """The mode and id of each file."""
    prefix = "" if folder == "." else f"{folder}/"
    rows = (
        os.fsdecode(row).partition("\t") for row in repository.output("ls-tree", "-rz", commit).split(b"\0")
    )
    return {
        path.removeprefix(prefix): (head.split()[0], head.split()[2])
        for head, _, path in rows
        if " blob " in head and path.startswith(prefix) and ".." not in path.split("/")
    }


def _state(path: Path, algorithm: str) -> tuple[str, str] | None:
    try:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            return "120000", blob_id(os.fsencode(os.readlink(path)), algorithm)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limits.ARCHIVE_ALLOWANCE:
            return None
        return "100755" if status.st_mode & 0o100 else "100644", blob_id(path.read_bytes(), algorithm)
    except OSError:
        return None
