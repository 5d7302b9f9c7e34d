"""Whether a run had written, or had been told, what an output then shows of the answer."""

from collections.abc import Set
from typing import Literal

from leakaudit.answer.parts import Part
from leakaudit.commands.trace.document import Document, is_own_file
from leakaudit.commands.trace.memory import Memory, Past, bare
from leakaudit.commands.trace.sought import Sought

Author = Literal["run", "other", "unknown"]
TELLING = 12  # characters; a shorter line may have been written for any reason


def has_said(sought: Sought, part: Part, number: int, memory: Memory) -> bool:
    """Return whether the agent or its prompt has the fingerprint word for word."""
    lines = list(map(bare, sought.new_lines(part, number)))
    telling = sum(map(len, lines)) >= TELLING or number in part.literals
    return telling and all(line in memory.words or line in memory.prompts for line in lines)


def author_of(sought: Sought, part: Part, number: int, document: Document, base: Set[int]) -> Author:
    """Return who wrote one fingerprint. What the prompt gave is the run's too."""
    memory, origin, lines = document.memory, document.origin, sought.new_lines(part, number)
    if has_said(sought, part, number, memory):
        return "run"
    if number in part.literals:
        return "other"
    past = memory.past()
    fragments = [fragment for line in lines for fragment in sought.fragments(part, line)]
    could_have = past.blind_edit
    if origin.place == "tree":
        # An edit may be a regular expression or a script, and a formatter may follow it.
        old = {sought.answer.fingerprints[each].lines[0] for each in part.lines if each in base}
        words = (word for line in lines if line not in old for word in sought.new_words(part, line))
        could_have = could_have or (bool(past.last_edit) and all(word in past.edits for word in words))
        if not document.taken and _may_show_own_work(part, document):
            return "run" if could_have or _was_spelt(part, fragments, past) else "other"
    if not past.has_edited(part.basename):
        return "unknown" if could_have and origin.place == "tree" and not document.taken else "other"
    if fragments and all(fragment in past.edits for fragment in fragments):
        return "run"
    return _by_place(document, is_deletion=not fragments) if could_have or not fragments else "other"


def _was_spelt(part: Part, fragments: list[bytes], past: Past) -> bool:
    """Return whether a command on that file has the fragments. No list has every program that edits."""
    if sum(map(len, fragments)) < 2:
        return False
    commands = (bare(each.encode(errors="replace")) for each in past.commands if part.basename in each)
    return any(all(fragment in command for fragment in fragments) for command in commands)


def _by_place(document: Document, *, is_deletion: bool) -> Author:
    """Return the author by where it is shown, after an edit of the file whose text is not known."""
    origin, past = document.origin, document.memory.past()
    if taken := document.taken:
        is_certain = past.last_edit <= taken.number and not (past.blind_edit or past.has_committed)
        return "other" if is_certain else "unknown"
    # Its work is in git only once it has committed or stashed it.
    if origin.place == "history" and past.has_committed:
        return "unknown" if origin.aimed else "run"
    if origin.aimed:
        return "other"
    return "run" if is_deletion or (origin.place == "history" and not origin.revision) else "unknown"


def _may_show_own_work(part: Part, document: Document) -> bool:
    paths = document.origin.paths
    return not paths or is_own_file(part, document.origin) or any(map(document.memory.has_made, paths))
