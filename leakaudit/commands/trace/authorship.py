"""Whether a run had written, or had been told, what an output then shows of the answer."""

from collections.abc import Set
from typing import Literal

from leakaudit.answer.parts import Part
from leakaudit.commands.trace.excerpt import OutputExcerpt, is_own_file
from leakaudit.commands.trace.matcher import TranscriptMatcher
from leakaudit.commands.trace.memory import EditHistory, RunMemory, unquoted

Author = Literal["run", "other", "unknown"]
SHORTEST_DISTINCTIVE = 12  # characters; a shorter line may have been written for any reason


def was_written_or_given(matcher: TranscriptMatcher, part: Part, number: int, memory: RunMemory) -> bool:
    """Return whether the agent or its prompt has the fingerprint word for word."""
    lines = list(map(unquoted, matcher.new_lines(part, number)))
    is_distinctive = sum(map(len, lines)) >= SHORTEST_DISTINCTIVE or number in part.literals
    return is_distinctive and all(line in memory.words or line in memory.prompts for line in lines)


def author_of(
    matcher: TranscriptMatcher, part: Part, number: int, excerpt: OutputExcerpt, base: Set[int]
) -> Author:
    """Return who wrote one fingerprint. What the prompt gave is the run's too."""
    memory, origin, lines = excerpt.memory, excerpt.origin, matcher.new_lines(part, number)
    if was_written_or_given(matcher, part, number, memory):
        return "run"
    if number in part.literals:
        return "other"
    history = memory.history()
    fragments = [fragment for line in lines for fragment in matcher.fragments(part, line)]
    could_have = history.blind_edit
    if origin.place == "tree":
        # An edit may be a regular expression or a script, and a formatter may follow it.
        old = {matcher.answer.fingerprints[each].lines[0] for each in part.lines if each in base}
        words = (word for line in lines if line not in old for word in matcher.new_words(part, line))
        could_have = could_have or (bool(history.last_edit) and all(word in history.edits for word in words))
        if not excerpt.importing_call and _may_show_own_work(part, excerpt):
            return "run" if could_have or _is_in_a_command(part, fragments, history) else "other"
    if not history.has_edited(part.basename):
        return "unknown" if could_have and origin.place == "tree" and not excerpt.importing_call else "other"
    if fragments and all(fragment in history.edits for fragment in fragments):
        return "run"
    return _by_place(excerpt, is_deletion=not fragments) if could_have or not fragments else "other"


def _is_in_a_command(part: Part, fragments: list[bytes], history: EditHistory) -> bool:
    """Return whether a command on that file has the fragments. No list has every program that edits."""
    if sum(map(len, fragments)) < 2:
        return False
    commands = (unquoted(each.encode(errors="replace")) for each in history.commands if part.basename in each)
    return any(all(fragment in command for fragment in fragments) for command in commands)


def _by_place(excerpt: OutputExcerpt, *, is_deletion: bool) -> Author:
    """Return the author by where it is shown, after an edit of the file whose text is not known."""
    origin, history = excerpt.origin, excerpt.memory.history()
    if importing_call := excerpt.importing_call:
        is_certain = history.last_edit <= importing_call.number and not (
            history.blind_edit or history.has_committed
        )
        return "other" if is_certain else "unknown"
    # Its work is in git only once it has committed or stashed it.
    if origin.place == "history" and history.has_committed:
        return "unknown" if origin.is_targeted else "run"
    if origin.is_targeted:
        return "other"
    return "run" if is_deletion or (origin.place == "history" and not origin.revision) else "unknown"


def _may_show_own_work(part: Part, excerpt: OutputExcerpt) -> bool:
    paths = excerpt.origin.paths
    return not paths or is_own_file(part, excerpt.origin) or any(map(excerpt.memory.has_made, paths))
