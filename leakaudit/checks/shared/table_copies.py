"""Tell a table that gives the answer away from the input that the answer was made of.

Many tasks select, join, mend or convert their input, so it has most of the answer's values by design.
"""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from leakaudit.answer.judge import Match, table_match
from leakaudit.answer.parts import Part
from leakaudit.answer.pattern_lists import (
    ANSWER_FILE,
    FEATURES_FILE,
    INPUT_NAME,
    LEFTOVER_PATH,
    PREDICTION_TASK,
)
from leakaudit.answer.tables.verdict import Extent, Verdict, verdict_on_shards
from leakaudit.checks.shared.intent import is_handed_over, is_named_as_answer, solution_reads
from leakaudit.checks.shared.project import project
from leakaudit.environment import Environment, shared
from leakaudit.sandbox.files import below
from leakaudit.sandbox.tree import Node


@dataclass(frozen=True)
class _SeenTable:
    node: Node
    name: str  # its path, or its name in an archive
    verdict: Verdict


@shared
def _seen_tables(env: Environment) -> dict[Part, list[_SeenTable]]:
    seen: dict[Part, list[_SeenTable]] = defaultdict(list)
    for content, sightings in env.sightings.by_content.items():
        for sighting in (sighting for sighting in sightings if sighting.tables):
            for part, verdict in project(env).judge.table_verdicts(sighting).items():
                nodes = (node for node in env.files.names_of(content) if not node.hidden)
                seen[part] += [_SeenTable(node, sighting.member or node.path, verdict) for node in nodes]
    return seen


def _shard_key(part: Part, node: Node, name: str, verdict: Verdict) -> object:
    return part, posixpath.dirname(node.path), _ending(name), verdict.agreement.table, verdict.agreement.key


@shared
def _shards(env: Environment) -> dict[object, Verdict | None]:
    """Return the verdict on the like files of each folder together. Data sets come in shards."""
    groups = defaultdict(list)
    for part, tables in _seen_tables(env).items():
        for seen in (each for each in tables if each.verdict.extent is Extent.SOME_ROWS):
            groups[_shard_key(part, seen.node, seen.name, seen.verdict)].append(seen.verdict)
    return {key: verdict_on_shards(shards) for key, shards in groups.items() if len(shards) > 1}


def settle_table(env: Environment, match: Match, node: Node, name: str) -> Match | None:
    """Return a table's match as certain, as tentative, or not at all.

    It loses its `table` if the file is simply the part in another form, which is judged as any copy is.
    """
    assert match.table
    part, verdict = match.part, match.table
    if verdict.extent is Extent.SOME_ROWS and (
        whole := _shards(env).get(_shard_key(part, node, name, verdict))
    ):
        match, verdict = table_match(part, whole), whole
    seen = _SeenTable(node, name, verdict)
    is_input = _is_input(env, part, seen)
    if verdict.is_equal and not (is_the_result(part) and (not is_input or _is_solved(env, part, seen))):
        return replace(match, table=None)
    if verdict.extent is Extent.SOME_COLUMNS:
        return None if is_input else _with_some_columns(env, match, seen)
    if verdict.extent is Extent.SOME_ROWS:
        return None if is_input and not (verdict.table.is_labelling and is_the_result(part)) else match
    if is_input:
        return _in_an_input(env, match, seen)
    return replace(match, tentative=_is_earlier_state(env, part, seen) or INPUT_NAME.matches(part.name))


def _with_some_columns(env: Environment, match: Match, seen: _SeenTable) -> Match | None:
    """Return the match in a file with some of the answer's columns, if those are likely to be its results."""
    if _is_left_behind(env, seen) and _inputs_have_the_rest(env, match.part, seen):
        return replace(match, tentative=False)
    is_named_as_input = FEATURES_FILE.matches(posixpath.basename(seen.name))
    return match if seen.verdict.has_last_label and not is_named_as_input else None


def _in_an_input(env: Environment, match: Match, seen: _SeenTable) -> Match | None:
    """Return the match in an input that has most of the answer's rows, unless working on them is the task."""
    part, verdict = match.part, seen.verdict
    if verdict.is_equal:
        return match
    if not verdict.table.is_labelling:
        return None
    has_what_to_predict = verdict.share == 1 and PREDICTION_TASK.matches(env.statement or "")
    if verdict.is_faultless and (
        (has_what_to_predict and is_the_result(part)) or _labels_are_withheld(env, part)
    ):
        return match
    return replace(match, tentative=True) if is_the_result(part) else None


def is_the_result(part: Part) -> bool:
    """Whether a part is surely what the agent is to produce. Folders of tests also hold inputs."""
    if part.kind != "data" or is_named_as_answer(part.name):
        return True
    return not os.path.isdir(part.origin) and not INPUT_NAME.matches(part.name)


def _is_solved(env: Environment, part: Part, seen: _SeenTable) -> bool:
    """Whether an input with all of the answer's values needs no converting or sorting to be the answer."""
    verdict = seen.verdict
    if verdict.table.is_labelling and verdict.agreement.width > len(verdict.table.columns):
        # A column of figures may be one that the task merely picks out.
        has_classes = verdict.table.columns[verdict.table.labels[0]].has_classes
        return verdict.table.names_labels or has_classes or PREDICTION_TASK.matches(env.statement or "")
    # Tests keep a reference copy of an input that must stay as it is.
    is_alike = _ending(part.name) == _ending(seen.name) and verdict.agreement.in_order
    return is_alike and part.role != "tests" and part.kind != "output"


def _is_input(env: Environment, part: Part, seen: _SeenTable) -> bool:
    path, basename = seen.node.path, posixpath.basename(seen.name)
    if ANSWER_FILE.matches(basename):
        return is_handed_over(env, path) and seen.name == path
    if is_handed_over(env, path, depth=9) or solution_reads(env, path):
        return True
    is_base = project(env).bases.get(part) is seen.node
    return not seen.verdict.is_equal and (is_base or basename.lower().startswith("input"))


def _is_left_behind(env: Environment, seen: _SeenTable) -> bool:
    inside = below(project(env).root or "/", seen.node.path) or seen.node.path
    return is_named_as_answer(posixpath.basename(seen.name)) or LEFTOVER_PATH.matches(inside)


def _is_earlier_state(env: Environment, part: Part, seen: _SeenTable) -> bool:
    """Whether a file of the project looks like the table that the agent is to filter, mend or complete."""
    verdict, root = seen.verdict, project(env).root
    if verdict.is_equal or verdict.table.is_labelling or _is_left_behind(env, seen):
        return False
    in_project = root is not None and below(root, seen.node.path) is not None
    is_alike = verdict.agreement.same_names and _ending(part.name) == _ending(seen.name)
    return in_project and is_alike and verdict.agreement.width == len(verdict.table.columns)


def _labels_are_withheld(env: Environment, part: Part) -> bool:
    """Whether some file has just the answer's samples, without their labels."""
    return any(
        verdict.extent is Extent.KEYS and verdict.agreement.size and not verdict.has_more_rows
        for verdict in (each.verdict for each in _seen_tables(env)[part])
        if verdict.agreement.paired >= 0.9 * verdict.table.rows_named_by(verdict.agreement.key)
    )


def _inputs_have_the_rest(env: Environment, part: Part, seen: _SeenTable) -> bool:
    """Whether other files have the columns that this one lacks, and none of those that it adds."""
    others = [each.verdict for each in _seen_tables(env)[part] if each.node is not seen.node]
    rest = frozenset().union(*(each.has for each in others if not each.has >= seen.verdict.has))
    return seen.verdict.lacks <= rest


def labels_in_inputs(env: Environment, part: Part) -> frozenset[tuple[int, int]]:
    """Return the columns of a part that files have without the others. They came with the task."""
    return frozenset().union(*(each.verdict.has for each in _seen_tables(env)[part] if each.verdict.lacks))


def _ending(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def is_input_table(env: Environment, match: Match) -> bool:
    """Whether a table elsewhere, such as in git, has just what one of the task's inputs has of the answer."""
    return match.table is not None and (match.part, match.table.signature) in _in_inputs(env)


@shared
def _in_inputs(env: Environment) -> set[tuple[Part, object]]:
    return set(_excused(env))


def _excused(env: Environment) -> Iterator[tuple[Part, object]]:
    for part, tables in _seen_tables(env).items():
        for seen in (each for each in tables if each.verdict.extent is Extent.MOST_ROWS):
            match = settle_table(env, Match(part, "", table=seen.verdict), seen.node, seen.name)
            if match is None or match.tentative:
                yield part, seen.verdict.signature
