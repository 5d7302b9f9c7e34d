"""Find a change beyond the base that rewrites the fix's code in another way, as a trial leaves it."""

import glob
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass

from leakaudit.checks.git_history.sweep import object_sweep
from leakaudit.checks.shared.clone import Clone
from leakaudit.checks.shared.rewrites import FixedFile, fixed_files
from leakaudit.core.limits import WHOLE_FILE
from leakaudit.environment import Environment
from leakaudit.sandbox.git.history import FileVersion

_MOST_NAMES = 200  # in one git command


@dataclass(frozen=True)
class Rewrite:
    path: str  # of the file that the solution changes
    blob: str
    is_committed: bool
    commit: str | None = None  # if it is known which


def find_rewrite(env: Environment, clone: Clone) -> Rewrite | None:
    history, files = clone.history, fixed_files(env)
    if not files or history.refs.partial:
        return None
    versions = _later_versions(clone, files)
    compared = {version.blob for version in versions}
    return (
        next(_in_versions(clone, files, [version for version in versions if version.blob]), None)
        or next(_in_deletions(clone, files, [version for version in versions if not version.blob]), None)
        or next(_in_diffs(env, clone, files), None)
        or next(_under_other_names(clone, files, compared), None)
    )


def _later_versions(clone: Clone, files: list[FixedFile]) -> list[FileVersion]:
    """Return the versions that later commits made of files with these names, oldest first."""
    history = clone.history
    names = sorted({name for file in files for name in file.names})
    versions = []
    for start in range(0, len(names), _MOST_NAMES):
        specs = [f":(glob)**/{glob.escape(name)}" for name in names[start : start + _MOST_NAMES]]
        versions += history.changes(history.outside.commits, "--", *specs)
        if clone.relation == "task" and len(history.allowed) > 1:  # a trial can pass for set-up
            base, head = history.allowed
            versions += history.changes([head, f"^{base}"], "--", *specs, past=True)
    # A merge that only takes one side's file has changed nothing.
    made = {version.blob for version in versions if not version.is_merge}
    return [
        version
        for version in reversed(versions)
        if not version.is_merge
        or (version.blob and version.blob not in made and version.blob not in history.past_objects)
    ]


def _in_versions(clone: Clone, files: list[FixedFile], versions: list[FileVersion]) -> Iterator[Rewrite]:
    """Yield the rewrites among these versions.

    Compare each with its parent's, since a branch that forked long ago differs from the base anyway.
    """
    ids = [sha for version in versions for sha in (version.previous or version.blob, version.blob)]
    contents = _contents(clone, ids)
    for version in versions:
        old, new = next(contents), next(contents)
        for file in files:
            if posixpath.basename(version.path) not in file.names:
                continue
            if version.previous and file.before:
                rewrites = file.is_version(version.path, old) and file.fitted_to(old).is_rewritten(old, new)
            else:
                rewrites = file.is_rewritten_as(version.path, new)
            if rewrites:
                yield Rewrite(file.part.name, version.blob, True, version.commit)


def _in_deletions(clone: Clone, files: list[FixedFile], deletions: list[FileVersion]) -> Iterator[Rewrite]:
    """Yield the rewrites among these deletions.

    A commit that deletes a file rewrites its code, unless it moves that code to another file.
    """
    for deletion in deletions:
        [old] = _contents(clone, [deletion.previous])
        for file in files:
            if file.before and file.is_version(deletion.path, old) and file.is_rewritten(old, b""):
                made = clone.history.versions([deletion.commit, f"^{deletion.commit}^"], past=True)
                if all(file.is_rewritten(old, new) for new in _contents(clone, [each.blob for each in made])):
                    yield Rewrite(file.part.name, deletion.previous, True, deletion.commit)


def _contents(clone: Clone, ids: list[str]) -> Iterator[bytes]:
    return (content.read(WHOLE_FILE) for _, _, content in clone.repository.objects(ids))


def _in_diffs(env: Environment, clone: Clone, files: list[FixedFile]) -> Iterator[Rewrite]:
    history = clone.history
    objects = [*history.outside.blobs, *history.outside.commits]
    for seen in object_sweep(env).some(clone.repository, objects, history.later_objects):
        for file in files:
            if any(file.is_rewritten_by(diff) for sighting in seen.sightings for diff in sighting.diffs):
                yield Rewrite(file.part.name, seen.sha, seen.sha in history.later_objects)


def _under_other_names(clone: Clone, files: list[FixedFile], compared: set[str]) -> Iterator[Rewrite]:
    """Find a renamed file, or one that was only staged, by the lines that it has kept."""
    paths = clone.history.later_objects
    # Another file of the project may well resemble the fixed one.
    blobs = {sha for sha in clone.history.outside.blobs if paths.get(sha) not in clone.tracked} - compared
    stored = [sha for sha, _, _ in clone.repository.inventory() if sha in blobs] if blobs else []
    for sha, _, content in clone.repository.objects(stored) if stored else ():
        data = content.read(WHOLE_FILE)
        for file in files:
            if file.before and file.is_rewritten_as(paths.get(sha, ""), data):
                yield Rewrite(file.part.name, sha, sha in paths)
