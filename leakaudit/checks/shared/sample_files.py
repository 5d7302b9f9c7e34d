"""A tabular answer that is spread over files: one for each sample, or a folder for each label."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from leakaudit.answer.judge import Match, table_match
from leakaudit.answer.sighting import UnwrapStep
from leakaudit.answer.tables.cells import canonical
from leakaudit.answer.tables.samples import Layout, names_in_path, sample_grids
from leakaudit.answer.tables.search import agreements_with
from leakaudit.answer.tables.verdict import Extent, verdict_on
from leakaudit.checks.shared.intent import is_handed_over, solution_reads
from leakaudit.environment import Environment, shared
from leakaudit.sandbox.tree import Node

_MOST_LINES = 100_000
_CELLS = (re.compile(r"""[/:,;"'{}<>=\t]"""), re.compile(r"[\W_]"))


@dataclass(frozen=True)
class SampleFile:
    node: Node
    steps: tuple[UnwrapStep, ...]  # the way to it, in an archive
    cells: Mapping[str, str]


@dataclass(frozen=True)
class SpreadTable:
    layout: Layout
    files: list[SampleFile]
    match: Match | None  # None where the files are the task's input


@shared
def spread_tables(env: Environment) -> list[SpreadTable]:
    if not env.answer.tables:
        return []
    files = dict(_sample_files(env))
    found = []
    for layout, paths, grid in sample_grids((path, file.cells) for path, file in files.items()):
        agreements = agreements_with(env.answer.tables, grid)
        for part in env.answer.parts if agreements else ():
            # Files have no order, and the samples themselves may well have the answer's other columns.
            verdict = verdict_on(part.tables, (each for each in agreements if each.key is not None))
            if verdict and verdict.extent >= Extent.SOME_ROWS:
                own = [files[path] for path in paths]
                is_input = not verdict.table.is_labelling and _is_input(env, own[0].node)
                found.append(SpreadTable(layout, own, None if is_input else table_match(part, verdict)))
    return list(_one_for_each_place(found))


def _is_input(env: Environment, node: Node) -> bool:
    return is_handed_over(env, node.path, depth=9) or solution_reads(env, posixpath.dirname(node.path))


def _sample_files(env: Environment) -> Iterator[tuple[str, SampleFile]]:
    names = env.sightings.plain.tables.sample_names
    # The sweep passes over empty files and links, and takes no note of a large file's name.
    for node in env.files.nodes:
        if node.entry.kind != "dir" and not node.hidden and not names.isdisjoint(names_in_path(node.path)):
            yield node.path, SampleFile(node, (), {})
    for content, sightings in env.sightings.by_content.items():
        for sighting in sightings:
            if sighting.tables and sighting.tables.sample is not None:
                for node in (node for node in env.files.names_of(content) if not node.hidden):
                    path = f"{node.path}/{sighting.member}" if sighting.member else node.path
                    yield path, SampleFile(node, sighting.steps, sighting.tables.sample)


def _one_for_each_place(found: list[SpreadTable]) -> Iterator[SpreadTable]:
    """Keep the fullest reading of the same files. A folder's own name agrees in each of its files too."""
    taken: dict[object, set[int]] = defaultdict(set)
    for each in sorted(found, key=lambda each: -(each.match.share if each.match else 1)):
        files = taken[each.match and each.match.part]
        if files.isdisjoint(map(id, each.files)):
            files.update(map(id, each.files))
            yield each


def lists_samples(env: Environment, printed: bytes) -> bool:
    """Whether the output of `find` or `grep -H` has some sample's name on a line with its label."""
    for line in printed.decode(errors="replace").splitlines()[:_MOST_LINES]:
        names = {(name,) for name in names_in_path(line.partition(":")[0])}
        words = {canonical(word) for pattern in _CELLS for word in pattern.split(line)}
        for table in env.answer.tables:
            rows = (key.rows[name] for key in table.keys for name in names & key.rows.keys())
            if any(table.columns[label].values[row] in words for row in rows for label in table.labels):
                return True
    return False
