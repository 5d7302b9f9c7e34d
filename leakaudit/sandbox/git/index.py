"""Git's index: its entries, the times that it remembers, and a new one without them."""

import hashlib
import os
import re
import struct
from collections.abc import Mapping
from typing import NamedTuple

from leakaudit.sandbox.files import Files
from leakaudit.sandbox.git.repository import GitFailed, Repository

GITLINK, SYMLINK = 0o160000, 0o120000
ASSUME_UNCHANGED, INTENT_TO_ADD, SKIP_WORKTREE = 1 << 15, 1 << 29, 1 << 30
_KEPT_FLAGS = ASSUME_UNCHANGED | INTENT_TO_ADD | SKIP_WORKTREE
_FOLDER, _EXTENDED = 0o040000, 1 << 14
_LIST_SPARSE = (
    *("-c", "core.sparseCheckout", "-c", "core.sparseCheckoutCone", "-c", "index.sparse"),
    *("-c", "sparse.expectFilesOutsideOfPatterns", "ls-files", "--sparse"),
)
_ROW = re.compile(
    rb"(\d+) ([0-9a-f]+) (\d)\t([^\0]*)\0.*\n  mtime: (\d+).*\n(?:  .*\n){2}  .*flags: ([0-9a-f]+)\n"
)


class IndexEntry(NamedTuple):
    mode: int
    sha: str
    flags: int = 0


def tree_of(repository: Repository, commit: str | None) -> dict[str, IndexEntry]:
    listing = repository.output("ls-tree", "-r", "-z", commit) if commit else b""
    rows = (row.partition(b"\t") for row in listing.split(b"\0") if row)
    return {
        os.fsdecode(path): IndexEntry(int(info.split()[0], 8), info.split()[2].decode())
        for info, _, path in rows
    }


def read_index(files: Files, repository: Repository, admin: str) -> dict[str, IndexEntry] | None:
    """Return a checkout's index, or None if it has none that git can read.

    A path with a conflict counts as our side of it.
    """
    if (rows := _rows(files, repository, admin)) is None:
        return None
    index: dict[str, IndexEntry] = {}
    for mode, sha, stage, path, _, flags in rows:
        name, item = os.fsdecode(path), IndexEntry(int(mode, 8), sha.decode(), int(flags, 16) & _KEPT_FLAGS)
        if item.mode == _FOLDER:
            inside = tree_of(repository, item.sha)
            index |= {name + rest: each._replace(flags=item.flags) for rest, each in inside.items()}
        elif item.flags & INTENT_TO_ADD:
            index[name] = item._replace(sha=hashlib.new(repository.algorithm, b"blob 0\0").hexdigest())
        elif stage in b"02":
            index[name] = item
    return index


def index_times(files: Files, repository: Repository, admin: str) -> dict[str, int]:
    """Return the modification time that each file had when git last looked at it."""
    rows = _rows(files, repository, admin) or ()
    return {os.fsdecode(path): int(time) for _, _, _, path, time, _ in rows}


def _rows(files: Files, repository: Repository, admin: str) -> list[tuple[bytes, ...]] | None:
    folder = files.get(admin)
    parts = [
        node
        for name, node in ((folder and folder.children) or {}).items()
        if node.content and re.fullmatch(r"index|sharedindex\.[0-9a-f]+", name)
    ]
    if not any(node.name == "index" for node in parts):
        return None
    for node in parts:  # copied, since git sets the time of a shared index when it reads one
        (repository.path / node.name).write_bytes(files.open(node).read(node.entry.size))
    # To expand a sparse index git would write trees, and so set the times of the target's packs.
    is_sparse = b"sdir\0\0\0\0" in (repository.path / "index").read_bytes()
    (repository.path / "info").mkdir(exist_ok=True)
    (repository.path / "info/sparse-checkout").write_text("/*\n!/*/\n")
    try:
        listing = repository.output(
            *(_LIST_SPARSE if is_sparse else ["ls-files"]), "--stage", "--debug", "-z"
        )
    except GitFailed:
        return None
    finally:
        (repository.path / "index").unlink()
    return _ROW.findall(listing)


def index_bytes(items: Mapping[str, IndexEntry], algorithm: str) -> bytes:
    """Return an index file with these entries, without times or sizes.

    Git compares contents once, finds them as listed, and fills in the rest.
    """
    rows = []
    for name, item in sorted((os.fsencode(path), item) for path, item in items.items()):
        more = item.flags >> 16
        flags = min(len(name), 0xFFF) | (item.flags & ASSUME_UNCHANGED)
        if more:
            flags |= _EXTENDED
        row = struct.pack(">24xI12x", item.mode) + bytes.fromhex(item.sha) + flags.to_bytes(2)
        row += (more.to_bytes(2) if more else b"") + name
        rows.append(row + bytes(8 - len(row) % 8))
    version = 3 if any(item.flags >> 16 for item in items.values()) else 2
    data = b"DIRC" + struct.pack(">II", version, len(rows)) + b"".join(rows)
    return data + hashlib.new(algorithm, data).digest()
