"""What the entries about a layer or a git store depend on."""

import functools
import hashlib
import importlib.util
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import entry_points

from leakaudit.answer.parts import Answer
from leakaudit.core import limits
from leakaudit.core.digests import key_of
from leakaudit.core.rulebook import BUILT_IN, Rule
from leakaudit.sandbox.folder import FolderLayer
from leakaudit.sandbox.layers import Layer

WORTH_AN_ENTRY = 4 * limits.MIB  # less is searched about as quickly as it is looked up
_GROUPS = ("leakaudit.checks", "leakaudit.adapters")


def tool_digest(rules: Mapping[str, Rule]) -> str:
    """Return a digest of the code and the rules, since a version says nothing about work in progress."""
    installed = entry_points()
    points = [point for group in _GROUPS for point in installed.select(group=group)]
    packages = {"leakaudit"} | {point.module.partition(".")[0] for point in points}
    digest = hashlib.sha256()
    for root in (*(place for name in sorted(packages) for place in _places(name)), str(BUILT_IN)):
        for path in _sources(root):
            with open(path, "rb", buffering=0) as file:
                digest.update(os.fsencode(path.removeprefix(root)) + b"\0" + file.read())
    plugins = sorted((point.name, point.value) for point in points)
    return key_of(digest.hexdigest(), plugins, sorted(rules.items()), sys.version_info[:2])


@functools.cache
def machine_digest() -> str:
    """Return a digest of the installed packages and of git, which decide what can be opened."""
    folders = filter(os.path.isdir, sys.path)
    packages = sorted(name for folder in folders for name in os.listdir(folder) if name.endswith("-info"))
    git = shutil.which("git")
    return key_of(packages, git and os.path.getsize(git))


def _places(package: str) -> list[str]:
    spec = importlib.util.find_spec(package)
    return list(spec.submodule_search_locations or [spec.origin or ""]) if spec else []


def _sources(root: str) -> Iterator[str]:
    if os.path.isfile(root):
        yield root
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(set(folders) - {"__pycache__"})
        for path in (os.path.join(folder, name) for name in sorted(names)):
            if path.endswith((".py", ".so", ".yaml", ".yml", ".json", ".toml", ".txt")) and os.path.isfile(
                path
            ):
                yield path


def answer_digest(answer: Answer) -> str:
    """Return a digest of all that the sweep takes from an answer."""
    fingerprints = [(each.kind, each.lines, each.anchors) for each in answer.fingerprints]
    parts = [(p.role, p.kind, p.name, p.incidental, p.content, p.diff) for p in answer.parts]
    return key_of(fingerprints, parts)


def search_key(tool: str, content: str, answer: str) -> str:
    """Return the key of the entry that says which parts of some content hold anything of an answer."""
    return key_of(tool, machine_digest(), content, answer)


def layer_content(identity: str, layer: Layer) -> str:
    """Return what stands for a layer in `search_key`, whose entry names files by their numbers.

    An engine's folder is listed for that. One that was built has more in it than the same layer when loaded.
    """
    if not isinstance(layer, FolderLayer):
        return identity
    layer.index()
    names = "\0".join([entry.name for entry in layer.entries])
    return key_of(identity, hashlib.sha256(os.fsencode(names)).hexdigest())


def engine_layers(digests: Iterable[str]) -> Iterator[str]:
    """Yield the identity of the engine's folder for each layer of an image, lowest first."""
    chain = ""
    for digest in digests:
        chain = key_of(chain, digest)  # what a layer's folder holds can depend on the layers below it
        yield f"engine {chain}"
