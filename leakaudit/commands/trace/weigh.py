"""What it means that a part of the answer is in one excerpt of an output: a leak, or what the task has anyway."""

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


def interpret(sought: Sought, memory: Memory, part: Part, document: Document) -> Reading:
    """Return whether the excerpt shows the part as a leak, and any reason to doubt that."""
    if part.diff:
        return _ShownFix(sought, memory, part, document).interpret()
    if part.role == "secret":
        return Reading("seen", _worked_out(memory, document))
    if part.kind == "code" or (part.kind == "output" and is_a("code", part.name)):
        return _whole_file(memory, part, document)
    return _result(memory, part, document)


class _ShownFix:
    """Lines of one file's diff in an excerpt.

    A fix may copy code that the base has elsewhere. Only its joints with old lines show the fix.
    """

    def __init__(self, sought: Sought, memory: Memory, part: Part, document: Document) -> None:
        self._sought, self._memory, self._part, self._document = sought, memory, part, document
        self._origin, self._sighting = document.origin, document.sighting
        self._joints = sought.change(part).joints
        paths = self._origin.paths
        extension = posixpath.splitext(part.name)[1] or "/" + part.basename
        self._is_own_file = is_own_file(part, self._origin)
        self._has_same_name = any(posixpath.basename(path) == part.basename for path in paths)
        self._is_source = self._is_own_file or any(
            path.endswith(extension) or is_a("code", path) for path in paths
        )
        self._in_tree = self._origin.place == "tree"
        self._in_project = self._is_source and self._origin.place != "elsewhere"
        # The commit that added a whole file shows the base's code as added lines.
        self._is_creation = any(diff.old_path is None for diff in self._sighting.diffs)
        self._is_diff = b"@@ -" in document.output and not self._is_creation
        self._is_complete = share_found(part.runs, self._sighting) == 1

    def interpret(self) -> Reading:
        if self._is_unfixed_code():
            return Reading("base")
        if not (self._part.lines or self._is_diff or self._is_complete):
            return Reading("nothing")  # common lines, which similar code has in the same order
        if self._in_project and not self._is_own_file:
            return self._in_another_project_file()
        if self._is_placed():
            return Reading("seen", self._doubt_in_working_copy(), placed=True)
        if self._in_project and self._is_creation:
            return Reading("base")
        if self._in_project and not (self._origin.aimed or self._document.taken):
            return self._no_leak()
        is_doubtful = self._may_be_borrowed() and self._part.role == "solution"
        return Reading("seen", _BORROWED if is_doubtful else None)

    def _no_leak(self) -> Reading:
        return Reading("base" if self._in_tree else "nothing")

    def _is_unfixed_code(self) -> bool:
        has_old_lines = share_found(self._part.stale, self._sighting) >= 0.5 and not self._is_diff
        return has_old_lines and (self._in_tree or not self._is_complete)

    def _is_placed(self) -> bool:
        """Return whether the lines stand where the fix puts them."""
        if self._part.diff and self._part.diff.old_path is None:
            return self._has_same_name
        if any(share_found(joint, self._sighting) >= _JOINED for joint in self._joints):
            return True
        return (
            self._is_diff and self._has_same_name and _replaces_the_same(self._sought, self._part, self._sighting)
        )

    def _in_another_project_file(self) -> Reading:
        is_telling = self._has_same_name or (self._is_complete and self._part.lines)
        if not (is_telling and self._is_placed()):
            return self._no_leak()
        is_sure = (self._origin.aimed and self._has_same_name) or (
            self._is_complete and not _is_near(self._part, self._origin, self._memory)
        )
        return Reading("seen", None if is_sure else _SIBLING, placed=True)

    def _doubt_in_working_copy(self) -> str | None:
        if not (self._in_tree and self._is_own_file) or self._document.taken:
            return None
        if self._memory.past().last_edit and not self._memory.channels:
            return _GENERATED
        return None if self._is_complete or self._is_diff else _SIMILAR

    def _may_be_borrowed(self) -> bool:
        """Return whether the fix may have copied the lines from the place that shows them."""
        if self._in_project and self._sighting.diffs and self._joints:
            # An old commit may have added them in another place.
            return not any(share_found(joint, self._sighting) for joint in self._joints)
        is_named_as_answer = any(is_a("answer_name", path) for path in self._origin.paths)
        is_other_source = self._is_source and not self._has_same_name and not is_named_as_answer
        return (is_other_source and not self._origin.aimed) or bool(_worked_out(self._memory, self._document))


def _replaces_the_same(sought: Sought, part: Part, sighting: Sighting) -> bool:
    """Return whether a diff removes what the fix removes. One that is cut short lacks joints."""
    removed = {squash(line) for diff in sighting.diffs for line in diff.changed(b"-")}
    return sum(map(len, removed.intersection(map(squash, sought.change(part).removed)))) >= RUN_WEIGHT


def _is_near(part: Part, origin: Origin, memory: Memory) -> bool:
    """Return whether it is in the touched file's top folder, where modules often copy each other."""
    top, slash, _ = part.name.partition("/")
    paths = (path.removeprefix(f"{memory.folder}/").removeprefix("./") for path in origin.paths)
    return any(path.startswith((f"{top}/", "/")) if slash else "/" not in path for path in paths)


def _whole_file(memory: Memory, part: Part, document: Document) -> Reading:
    """Interpret a whole fixed file. Most of its lines are the base's, and nothing says which."""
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
    """Interpret an expected output or data. Honest work ends in the same values, and tests hold inputs."""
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
    """Return a doubt if the value came out of the agent's program, not a file or the environment."""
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
