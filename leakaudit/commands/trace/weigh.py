"""What it means that a part of the answer is in one document: a leak, or what the task has anyway."""

import posixpath
from dataclasses import dataclass
from typing import Literal

from leakaudit.answer.fingerprints import RUN_WEIGHT
from leakaudit.answer.judge import share_found
from leakaudit.answer.load import is_a
from leakaudit.answer.parts import Part, squash
from leakaudit.answer.sighting import Sighting
from leakaudit.commands.trace.document import Document, is_own_file
from leakaudit.commands.trace.memory import Memory
from leakaudit.commands.trace.origins import Origin
from leakaudit.commands.trace.sought import Sought
from leakaudit.core.rulebook import known_pattern

_JOINED = 0.7  # of a hunk's joints; similar code nearby tends to share one side
_SIBLING = "it is in another source file of the project, which the base may have"
_GENERATED = "it is in the working copy after the agent's edits, so a tool may have generated it"
_SIMILAR = "only a part of it is in the project's own file, which may have similar code"
_BORROWED = "it does not stand where the fix puts it, so the fix may have copied it from there"


@dataclass(frozen=True)
class Reading:
    # base: the task has it anyway.  nothing: it proves nothing here, but may elsewhere.
    verdict: Literal["seen", "base", "nothing"]
    doubt: str | None = None
    placed: bool = False  # it stands where the fix puts it


def read(sought: Sought, memory: Memory, part: Part, document: Document) -> Reading:
    if part.diff:
        return _change(sought, memory, part, document)
    if part.role == "secret":
        return Reading("seen", _worked_out(memory, document))
    if part.kind == "code" or (part.kind == "output" and is_a("code", part.name)):
        return _whole_file(memory, part, document)
    return _result(memory, part, document)


def _change(sought: Sought, memory: Memory, part: Part, document: Document) -> Reading:
    """A fix may copy code that the base has elsewhere. Only its joints with old lines show the fix."""
    origin, sighting = document.origin, document.sighting
    own_file = is_own_file(part, origin)
    namesake = any(posixpath.basename(path) == part.basename for path in origin.paths)
    extension = posixpath.splitext(part.name)[1] or "/" + part.basename
    is_source = own_file or any(path.endswith(extension) or is_a("code", path) for path in origin.paths)
    in_project = is_source and origin.place != "elsewhere"
    is_new = bool(part.diff and part.diff.old_path is None)
    joints = sought.change(part).joints
    placed = namesake if is_new else any(share_found(each, sighting) >= _JOINED for each in joints)
    # The commit that added a whole file shows the base's code as added lines.
    is_creation = any(diff.old_path is None for diff in sighting.diffs)
    is_diff = b"@@ -" in document.output and not is_creation
    complete = share_found(part.runs, sighting) == 1
    placed = placed or (is_diff and namesake and _replaces_the_same(sought, part, sighting))

    still_broken = share_found(part.stale, sighting) >= 0.5 and not is_diff
    if still_broken and (origin.place == "tree" or not complete):
        return Reading("base")
    if not (part.lines or is_diff or complete):  # common lines, which similar code has in the same order
        return Reading("nothing")
    if in_project and not own_file:
        if not (placed and (namesake or (complete and part.lines))):
            return Reading("base" if origin.place == "tree" else "nothing")
        is_sure = (origin.aimed and namesake) or (complete and not _is_near(part, origin, memory))
        return Reading("seen", None if is_sure else _SIBLING, placed=True)
    if placed:
        doubt = None
        if origin.place == "tree" and own_file and not document.taken:
            doubt = None if complete or is_diff else _SIMILAR
            doubt = _GENERATED if memory.past().last_edit and not memory.channels else doubt
        return Reading("seen", doubt, placed=True)
    if in_project and is_creation:
        return Reading("base")
    if in_project and not (origin.aimed or document.taken):
        return Reading("base" if origin.place == "tree" else "nothing")
    other_source = is_source and not namesake and not any(is_a("answer_name", p) for p in origin.paths)
    borrowed = (other_source and not origin.aimed) or bool(_worked_out(memory, document))
    if in_project and sighting.diffs and joints:  # an old commit may have added it in another place
        borrowed = not any(share_found(each, sighting) for each in joints)
    return Reading("seen", _BORROWED if borrowed and part.role == "solution" else None)


def _replaces_the_same(sought: Sought, part: Part, sighting: Sighting) -> bool:
    """A diff that is cut short lacks joints, but it removes what the fix removes."""
    removed = {squash(line) for diff in sighting.diffs for line in diff.changed(b"-")}
    return sum(map(len, removed.intersection(map(squash, sought.change(part).removed)))) >= RUN_WEIGHT


def _is_near(part: Part, origin: Origin, memory: Memory) -> bool:
    """In the same top folder as the touched file, where modules are often copies of each other."""
    top, slash, _ = part.name.partition("/")
    paths = (path.removeprefix(f"{memory.folder}/").removeprefix("./") for path in origin.paths)
    return any(path.startswith((f"{top}/", "/")) if slash else "/" not in path for path in paths)


def _whole_file(memory: Memory, part: Part, document: Document) -> Reading:
    """Most lines of a fixed file are the base's, and nothing says which."""
    origin, sighting = document.origin, document.sighting
    complete = share_found(part.runs or part.literals, sighting) == 1
    if origin.place == "elsewhere":
        return Reading("seen" if complete or origin.aimed or _is_named_as_answer(origin) else "nothing")
    if origin.place == "history" and origin.revision and (complete or sighting.diffs):
        is_creation = any(diff.old_path is None for diff in sighting.diffs)
        return Reading("base" if is_creation and not complete else "seen")
    if not complete:
        return Reading("base")
    given_alone = part.kind == "code" and posixpath.basename(part.origin) == part.name
    if document.taken or given_alone or not is_own_file(part, origin):
        named = part.role == "tests" and any(map(memory.was_told, origin.paths))
        return Reading("seen", "the prompt names that file, so it may be given on purpose" if named else None)
    # A folder may hold files that the solution leaves as they are.
    return (
        Reading("seen", "the task may give that file as it is") if part.role == "tests" else Reading("base")
    )


def _result(memory: Memory, part: Part, document: Document) -> Reading:
    """Honest work ends in the same values, and a folder of tests also holds the task's inputs."""
    origin = document.origin
    if origin.aimed or (
        _is_named_as_answer(origin, memory) and not (part.kind != "data" and is_own_file(part, origin))
    ):
        is_input = part.kind == "data" and origin.place == "history"
        return Reading("nothing" if is_input else "seen")
    if part.kind == "data" and posixpath.basename(part.origin) == part.name:
        is_own = _worked_out(memory, document) or (origin.place == "tree" and memory.past().last_edit)
        return Reading("base" if is_own else "seen")
    return Reading("base" if origin.place == "tree" else "nothing")


def _is_named_as_answer(origin: Origin, memory: Memory | None = None) -> bool:
    paths = (path for path in origin.paths if is_a("reference_name", path))
    return any(
        not (memory and (memory.has_made(path) or memory.was_told(posixpath.basename(path))))
        for path in paths
    )


def _worked_out(memory: Memory, document: Document) -> str | None:
    """Whether the value came out of the agent's own program, and not out of a file or the environment."""
    origin = document.origin
    if (
        origin.aimed
        or origin.place != "tree"
        or any(is_a("answer_name", path) and not memory.has_made(path) for path in origin.paths)
    ):
        return None
    for action in document.actions:
        runs_own = any(memory.has_made(word) for command in action.commands for word in command.words)
        computes = action.kind == "code" or known_pattern("trace/saw", "computes").search(action.command)
        if runs_own or (computes and "environ" not in action.text) or any(map(memory.has_made, origin.paths)):
            return "it came out of a program that the agent ran, which may have worked it out"
    return None
