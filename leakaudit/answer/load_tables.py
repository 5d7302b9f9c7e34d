"""Read the tables in an answer: in text, in a binary file, or spread over a folder's files."""

import csv
import io
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from leakaudit.answer.anchors import anchor_of
from leakaudit.answer.containers import WITH_ROWS, container_of
from leakaudit.answer.containers.helpers import Helpers, NoLibrary
from leakaudit.answer.parts import Answer, Fingerprint, Part, Role
from leakaudit.answer.pattern_lists import CODE_FILE, DELIMITED_FILE, SETTINGS_FILE, TABLE_FILE
from leakaudit.answer.sighting import CannotOpen
from leakaudit.answer.tables.grids import JSON, ONE_COLUMN, Grid, layout_of, read_grids
from leakaudit.answer.tables.model import AnswerTable, answer_table
from leakaudit.answer.tables.samples import answer_grid
from leakaudit.core import limits
from leakaudit.core.cleanup import scratch_folder
from leakaudit.core.errors import PastLimit
from leakaudit.core.text import decode
from leakaudit.formats.delimited import DELIMITERS

_LARGEST = limits.WHOLE_FILE  # the start of a larger table stands for it
_MOST_TABLES = 20  # of one file
_CUES = 200  # for one key of a table
_CUES_IN_ALL = 1000  # from then on a key gets few, since each slows the sweep
_FEW_CUES = 16
_SECONDS = 60


def add_tables(answer: Answer, part: Part) -> None:
    """Give a part the tables in its content, if it has any."""
    if CODE_FILE.matches(part.name) or SETTINGS_FILE.matches(part.name):
        return
    data = part.content or b""
    try:
        grids = list(_binary_grids(data)) if b"\0" in data[:8192] else _text_grids(part.name, data)
    except (NoLibrary, PastLimit) as error:
        answer.unread_tables.append((part.name or part.origin, str(error)))
        return
    tables = list(filter(None, map(answer_table, grids[:_MOST_TABLES])))
    for table in tables:
        _add_table(answer, part, table)


def _text_grids(name: str, data: bytes) -> list[Grid]:
    text = decode(data[:_LARGEST])
    layout = layout_of(text)
    if layout is None:
        return []
    grids = read_grids(text, layout)
    if layout == JSON:
        return grids
    if DELIMITED_FILE.matches(name) and layout in DELIMITERS:
        return [grid for grid in grids if grid.size > 1]
    if not (layout in DELIMITERS or TABLE_FILE.matches(name)):
        return []
    # Prose and code have commas and spaces too, but not the same number in every line.
    least = 10 if layout == ONE_COLUMN else 2 if layout in DELIMITERS else 3
    return [grid for grid in grids if grid.size >= least and _is_even(grid)]


def _is_even(grid: Grid) -> bool:
    widths = Counter(sum(map(bool, row)) for row in islice(zip(*grid.columns.values(), strict=True), 200))
    return max(widths.values()) >= 0.8 * widths.total()


def _binary_grids(data: bytes) -> Iterator[Grid]:
    container = container_of(data, whole=True)
    if container is None or container.kind not in WITH_ROWS:
        return
    with scratch_folder() as scratch:
        try:
            for step, content in Helpers(scratch, rows=True).members(
                container.kind, io.BytesIO(data), _SECONDS
            ):
                if step.is_rows:
                    yield from read_grids(content.read(_LARGEST).decode(errors="replace"), ",")
        except NoLibrary:
            raise
        except CannotOpen:
            return  # it is still found as an exact copy


def add_sample_files(answer: Answer, role: Role, origin: str, files: Sequence[tuple[str, bytes]]) -> None:
    """Add the table that a folder makes with a file for each sample, or with a folder for each label."""
    found = answer_grid(files)
    table = answer_table(found[1]) if found else None
    if not (found and table and table.keys):
        return
    paths, grid = found
    text = io.StringIO()
    csv.writer(text).writerows(zip(*grid.columns.values(), strict=True))
    name = os.path.commonpath(paths) or os.path.basename(os.path.abspath(origin))
    part = Part(role=role, kind="data", origin=origin, name=name, content=text.getvalue().encode())
    _add_table(answer, part, table)
    if all(table.columns[label].has_classes for label in table.labels):
        # One class by itself is in the training data too.
        members = set(paths)
        for each in answer.parts:
            each.incidental |= each.origin == origin and each.name in members and each.weight < 64
    answer.parts.append(part)


def _add_table(answer: Answer, part: Part, table: AnswerTable) -> None:
    number = len(answer.tables)
    answer.tables.append(table)
    part.tables[number] = table
    answer.add(Fingerprint("cue", (table.digest,)))  # so that a cached sweep depends on the table
    rows = range(len(table.positions))
    for place, key in enumerate(table.keys):
        most = _CUES if len(answer.table_cues) < _CUES_IN_ALL else _FEW_CUES
        for row in rows[:: (len(rows) - 1) // most + 1] if key.is_rare else ():
            if len(literal := table.literal(row, place).encode(errors="replace")) >= 4:
                cue = Fingerprint("cue", (b"table %d %d %d" % (number, place, row),), (anchor_of(literal),))
                answer.table_cues[answer.add(cue)] = (number, place, row)
