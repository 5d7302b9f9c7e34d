"""Find the tracked code that a project cannot do without, even though it matches the answer."""

import posixpath
import re
from collections.abc import Collection

from leakaudit.answer.pattern_lists import CODE_FILE, GIVEAWAY_NAME, SHELL_SCRIPT, TEST_FILE
from leakaudit.checks.shared.clone import Clone
from leakaudit.checks.shared.clones import clones
from leakaudit.checks.shared.copies import Hit
from leakaudit.checks.shared.project import project
from leakaudit.commands.seal.plan import SealPlan
from leakaudit.core.limits import WHOLE_FILE
from leakaudit.sandbox.files import below
from leakaudit.sandbox.tree import Node

_TELLING = 8  # characters of a line


def is_needed_code(plan: SealPlan, hit: Hit, leaks: Collection[Node]) -> bool:
    """Whether removing a file would take the project's own code. `leaks` are all files that may go."""
    node, part, task = hit.node, hit.match.part, clones(plan.env).task
    path = below(task.worktree or "/", node.path) if task else None
    if not (task and path and path in task.tracked and CODE_FILE.matches(node.name)):
        return False
    if hit.sighting.is_wrapped or hit.sighting.diffs or TEST_FILE.matches(path):
        return False
    base = project(plan.env).bases.get(part)
    if base and base is not node and (part.diff or base not in leaks):
        return False  # the file to fix is another one
    files = plan.env.files
    others = _other_tracked_code(plan, task, leaks)
    is_script = SHELL_SCRIPT.matches(node.name)
    if GIVEAWAY_NAME.matches(node.name):
        return not others and not is_script and part.role == "solution" and node.name != part.basename
    files.prefetch(others)
    texts, own = [files.read(other) or b"" for other in others], _lines(plan.content(node))
    if any(_are_versions(own, _lines(text)) for text in texts):
        return False
    is_whole_file = part.role == "solution" and not part.diff
    is_only_source = not is_script and (is_whole_file or not others)
    return is_only_source or any(map(_use_of(node.name).search, texts))


def _other_tracked_code(plan: SealPlan, task: Clone, leaks: Collection[Node]) -> list[Node]:
    """Return the tracked source files that stay, and are small enough to read."""
    names = [name for name in task.tracked if CODE_FILE.matches(name)]
    nodes = [plan.env.files.file(posixpath.join(task.worktree or "/", name)) for name in names]
    return [node for node in nodes if node and node not in leaks and node.entry.size <= WHOLE_FILE]


def _lines(text: bytes) -> set[bytes]:
    return {line for line in map(bytes.strip, text.split(b"\n")) if len(line) >= _TELLING}


def _are_versions(one: set[bytes], other: set[bytes]) -> bool:
    """Whether the other file is mostly this one's lines, and more than a shared import or two."""
    shared = len(one & other)
    return shared > 0 and 2 * shared >= len(other) and 4 * shared >= len(one)


def _use_of(name: str) -> re.Pattern[bytes]:
    """Match the file's name, or a line that imports it."""
    stem = re.escape(posixpath.splitext(name)[0])
    pattern = rf"\b{re.escape(name)}\b|\b(?:import|from|require|use|mod)\b.{{0,200}}\b{stem}\b"
    return re.compile(pattern.encode(errors="surrogateescape"))
