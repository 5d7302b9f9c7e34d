"""Files that stand for content which Git LFS keeps elsewhere."""

import os

LFS_SIGNATURE = b"version https://git-lfs.github.com/spec/"
LFS_POINTER = "it is a Git LFS pointer, without the content: run `git lfs pull`"
_LARGEST_POINTER = 1024  # by the specification of Git LFS


def is_lfs_pointer(path: str | os.PathLike[str]) -> bool:
    """Return whether a regular file is a pointer. One that cannot be read is left to its reader to report."""
    try:
        if os.path.getsize(path) > _LARGEST_POINTER:
            return False
        with open(path, "rb") as file:
            return file.read(len(LFS_SIGNATURE)) == LFS_SIGNATURE
    except OSError:
        return False
