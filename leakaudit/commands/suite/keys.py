"""What a cached entry depends on, and which results may be kept."""

import functools
import hashlib
import importlib.util
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import entry_points
from pathlib import Path

from leakaudit.answer.parts import Answer
from leakaudit.checks.catalog import Registry
from leakaudit.commands.suite.images import settings_alone
from leakaudit.commands.suite.model import Survey
from leakaudit.core.digests import folder_stamp, key_of
from leakaudit.core.errors import InputError
from leakaudit.core.examination import Examination
from leakaudit.core.model import Finding, Gap
from leakaudit.core.options import Options
from leakaudit.core.rulebook import BUILT_IN
from leakaudit.sandbox.mounts import is_engine_socket, is_host_system, mounts_in
from leakaudit.tasks.sets.plans import TaskPlan

_GROUPS = ("leakaudit.checks", "leakaudit.adapters")


def tool_digest(registry: Registry) -> str:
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
    return key_of(digest.hexdigest(), plugins, sorted(registry.rules.items()), sys.version_info[:2])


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
    parts = [(p.kind, p.basename, p.incidental, len(p.content or b"")) for p in answer.parts]
    return key_of(fingerprints, parts)


def result_key(tool: str, plan: TaskPlan, survey: Survey, scratch: Path) -> str | None:
    """Return the key of a task's result, or None if it depends on what only the audit itself can tell.

    The options are in the task's own digest. The files that the audit goes on to read are kept with
    the result: see `reads`.
    """
    options = plan.options
    if survey.digest is None or options.probe or options.verify or options.rehearse or options.volumes_from:
        return None
    if any(mount.kind == "volume" and mount.source for mount in mounts_in(options)):
        return None
    with settings_alone(options, scratch) as source:
        start = source.start  # with the operator's variables, and what the engine says of named networks
    binds = [m for m in start.mounts if m.kind == "bind" and not is_engine_socket(m.source)]
    stamps = [folder_stamp(mount.source) for mount in binds if not is_host_system(mount)]
    if None in stamps:
        return None
    return key_of(tool, machine_digest(), plan.digest, survey.digest, start, stamps, _routes(options))


def _routes(options: Options) -> object:
    """Return the gateway's routes, which depend on the host's variables as well as on its config."""
    if not options.gateway_config:
        return None
    from leakaudit.agents.gateway.config import read_routes

    try:
        routes = vars(read_routes(options.gateway_config))
    except InputError as error:
        return str(error)
    return {name: sorted(value) if isinstance(value, frozenset) else value for name, value in routes.items()}


def is_lasting(examination: Examination, answer: Answer) -> bool:
    """Return whether a result may be cached: no finding's key is a secret, and it has no gap."""
    results = (*examination.remarks, *(r for run in examination.checks.values() for r in run.results))
    keys = [each.key for each in results if isinstance(each, Finding)]
    return not any(isinstance(each, Gap) for each in results) and all(answer.mask(key) == key for key in keys)
