"""Several commits as one change. What a later one undoes is no part of the answer."""

import difflib
import itertools
from collections import defaultdict
from dataclasses import dataclass, replace

from leakaudit.formats.diff import FileDiff, Hunk

_MOST_LINES = 300_000  # in all files that have several steps
_MOST_STEPS = 200
_LONGEST_STRETCH = 2000  # lines; comparing takes up to the square of this


@dataclass(slots=True)
class _Line:
    text: bytes | None = None  # unknown until some hunk shows it


def net_changes(diffs: list[FileDiff]) -> list[FileDiff]:
    """Return one diff per file, where its steps fit together. `git log -p` lists the newest first."""
    series = defaultdict(list)
    for diff in diffs:
        series[diff.path].append(diff)
    changes, room = [], _MOST_LINES
    for steps in series.values():
        if 1 < len(steps) <= _MOST_STEPS and (length := _length(steps)) <= room:
            room -= length
            steps = _net_change(steps)
        changes += steps
    return changes


def _length(steps: list[FileDiff]) -> int:
    """Return as many lines as the file can have had up to the last that a step shows."""
    hunks = [hunk for step in steps for hunk in step.hunks]
    return max((hunk.start for hunk in hunks), default=0) + sum(len(hunk.lines) for hunk in hunks)


def _net_change(steps: list[FileDiff]) -> list[FileDiff]:
    for order in (steps, steps[::-1]):
        if all(itertools.starmap(_follows, itertools.pairwise(order))) and (sides := _sides(order)):
            first, last = order[0], order[-1]
            net = replace(last, old_path=first.old_path, old_blob=first.old_blob, hunks=_hunks(*sides))
            net.binary = any(step.binary for step in order)
            net.moved = any(step.moved for step in order)
            for hunk in net.hunks[-1:]:
                hunk.ends_without_newline = any(each.ends_without_newline for each in last.hunks)
            return [net] if net.path and (net.hunks or net.binary or net.moved) else []
    return steps


def _follows(earlier: FileDiff, later: FileDiff) -> bool:
    ours, theirs = earlier.new_blob or "", later.old_blob or ""
    return earlier.new_path == later.old_path and (ours.startswith(theirs) or theirs.startswith(ours))


def _sides(steps: list[FileDiff]) -> tuple[list[_Line], list[_Line]] | None:
    """Return the file before and after all steps, as far as they show it.

    None if they contradict each other.
    """
    before = [_Line() for _ in range(_length(steps))]
    after = list(before)
    for hunk in (hunk for step in steps for hunk in reversed(step.hunks)):
        size = len(hunk.before)
        start = max(0, hunk.start - (1 if size else 0))
        for line, text in zip(after[start : start + size], hunk.before, strict=False):
            if line.text not in (None, text):
                return None
            line.text = text
        after[start : start + size] = map(_Line, hunk.after)
    return before, after


def _hunks(before: list[_Line], after: list[_Line]) -> list[Hunk]:
    """Return the hunks that turn `before` into `after`.

    Both sides have the same unknown lines, so the stretches between those pair up.
    """
    hunks = []
    for (offset, old), (_, new) in zip(_stretches(before), _stretches(after), strict=True):
        if old == new:
            continue
        if len(old) + len(new) > 2 * _LONGEST_STRETCH:
            groups = [[("replace", 0, len(old), 0, len(new))]]
        else:
            groups = list(map(list, difflib.SequenceMatcher(None, old, new).get_grouped_opcodes()))
        for group in groups:
            hunk = Hunk(offset + group[0][1] + (1 if group[-1][2] > group[0][1] else 0))
            for action, old_start, old_end, new_start, new_end in group:
                hunk.lines += [(b" " if action == "equal" else b"-", text) for text in old[old_start:old_end]]
                hunk.lines += [(b"+", text) for text in new[new_start:new_end] if action != "equal"]
            hunks.append(hunk)
    return hunks


def _stretches(lines: list[_Line]) -> list[tuple[int, list[bytes]]]:
    stretches: list[tuple[int, list[bytes]]] = [(0, [])]
    for number, line in enumerate(lines, 1):
        if line.text is None:
            stretches.append((number, []))
        else:
            stretches[-1][1].append(line.text)
    return stretches
