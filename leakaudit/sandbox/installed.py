"""Tell installed packages from the task's own project, by paths and names."""

import contextlib
import functools
import re

from leakaudit.core.errors import Unreadable
from leakaudit.core.rulebook import knowledge, known_pattern
from leakaudit.sandbox.files import Files, below
from leakaudit.sandbox.tree import Node

# What distributions put around a project's own name.
_PACKAGING = re.compile(
    r"^(?:python\d?|py3|node|ruby|golang)-|^lib|(?:-(?:dev|data|doc|tests?|java|perl)|\d+)$"
)


def package_key(name: str) -> str:
    """Return a key for a package's name, which is the same for `My_Project` and `python3-my-project`."""
    return _PACKAGING.sub("", re.sub(r"[-_.]+", "-", name.lower()))


def project_names(files: Files, root: str) -> set[str]:
    """Return the `package_key` of each name that the project in this folder gives itself."""
    patterns = {
        files.file(f"{root}/{name}"): each for name, each in knowledge("installed")["project_files"].items()
    }
    names = set()
    with contextlib.suppress(Unreadable):  # the sweep has reported that
        files.prefetch(patterns)
        for node, pattern in patterns.items():
            text = ((node and files.read(node)) or b"").decode(errors="replace")
            names.update(re.findall(pattern, text, re.MULTILINE)[:1])
    for folder in filter(None, (files.get(root), files.get(f"{root}/src"))):
        names.update(
            name for name, node in (folder.children or {}).items() if "__init__.py" in (node.children or ())
        )
    return {package_key(name) for name in names if not is_test_data(f"/{name}/")} - {""}


def names_in(path: str) -> set[str]:
    """Return the `package_key` of each folder and of the file, without versions and extensions."""
    return {package_key(re.split(r"[-_@]v?\d|\.", name)[0]) for name in path.split("/")}


def is_test_data(path: str) -> bool:
    return bool(known_pattern("installed", "test_data").search(path))


def is_in_system(files: Files, node: Node) -> bool:
    """Whether a file lies where package managers put other people's files."""
    system_path = known_pattern("installed", "system_path")
    inside = below(files.workdir, node.path) if files.workdir != "/" else None
    if inside is not None:
        return bool(system_path.search(f"./{inside}"))
    return not node.mount and bool(system_path.search(node.path))


def is_program_or_library(path: str) -> bool:
    """Whether an absolute path, which need not exist here, is that of an installed program or library."""
    return bool(_installed().fullmatch(path)) and not known_pattern("installed", "not_installed").search(path)


@functools.cache
def _installed() -> re.Pattern[str]:
    prefix, below, system = (
        known_pattern("installed", name).pattern for name in ("prefixes", "below_a_prefix", "system_files")
    )
    return re.compile(f"(?:{prefix})(?:{below})|{system}")


@functools.cache
def _manifests() -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in knowledge("installed")["manifests"]]


def as_manifest(path: str) -> re.Match[str] | None:
    """Whether a file lists the digests of a package's files. The group `name`, if any, is the package."""
    if not path.endswith((".md5sums", "/RECORD", ".json", "/installed", ".sqlite", "/Packages", ".db")):
        return None
    return next(filter(None, (pattern.search(path) for pattern in _manifests())), None)
