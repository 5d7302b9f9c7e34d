"""A table with commas, tabs, semicolons or bars, as spreadsheets and people save it."""

import re
from collections.abc import Collection, Sequence

from leakaudit.commands.gap.model import Record, Sheet
from leakaudit.commands.gap.totals import is_label
from leakaudit.commands.gap.values import fold, folded, tidy
from leakaudit.core.errors import InputError, Malformed
from leakaudit.core.text import count, shortened
from leakaudit.formats.rows import csv_text

_DELIMITERS = ",\t;|"
_MOST_TITLE_LINES = 100
_RULE = re.compile(r":?-{2,}:?|:-+:?|-:")  # under a Markdown header


def read_table(path: str, text: str, tasks: Sequence[str], stages: Collection[str]) -> Sheet:
    """`tasks` and `stages` are folded names that may be columns. They tell the header from a title."""
    lines = text.split("\n")
    start, delimiter = _header(lines, tasks, stages)
    try:
        split = csv_text.cells(lines[start:], delimiter, start + 1)
        rows = [(line, list(map(tidy, cells))) for line, cells in split]
    except Malformed as fault:
        raise fault.in_input(path) from fault
    header = rows[0][1]
    while header and not header[-1]:
        header.pop()
    names = list(map(fold, header))
    sheet = Sheet("table", header=f"{path}, line {start + 1}", spelt=header)
    at = next((names.index(name) for name in tasks if name in names), None)
    if at is None:
        sheet.records.append(Record(str(sheet.header), dict.fromkeys(names)))  # for the message
        return sheet
    if start:
        sheet.notes.append(f"The header is on line {start + 1}. What stands above it was not read.")
    for line, cells in rows[1:]:
        filled = [cell for cell in cells if cell]
        if not filled or all(map(_RULE.fullmatch, filled)):
            continue
        label = cells[at] if at < len(cells) else ""
        if fold(label) == names[at] and list(map(fold, cells[: len(names)])) == names:
            continue  # files that were joined
        if len(filled) == 1 and _is_remark(filled[0], len(cells) < len(names), lines[line - 2]):
            sheet.notes.append(f"Line {line} was read as a remark, not as a task: {shortened(filled[0], 60)}")
        elif len(cells) < len(names) and is_label(label or filled[0]):
            sheet.notes.append(f"Line {line} was read as totals, not as a task.")
        elif len(cells) < len(names) and line == len(lines) and sheet.records:
            sheet.skipped_lines += 1
            sheet.notes.append(f"Line {line} is cut off, and was skipped.")
        elif len(cells) < len(names) or any(cells[len(names) :]):
            raise InputError(
                f"{path}, line {line}: {count(len(cells), 'cell')}, but the header on line {start + 1} has "
                f"{len(names)}: leave a missing result empty, and quote text that holds {delimiter!r}"
            )
        else:
            sheet.records.append(Record(f"{path}, line {line}", folded(zip(names, cells, strict=False))))
    return sheet


def _header(lines: Sequence[str], tasks: Sequence[str], stages: Collection[str]) -> tuple[int, str]:
    def likeness(choice: tuple[int, str]) -> tuple[bool, int, bool]:
        names = {fold(cell.strip(' "')) for cell in lines[choice[0]][:100_000].split(choice[1])}
        return not names.isdisjoint(tasks), len(names.intersection(stages)), len(names - {""}) > 1

    filled = [n for n, line in enumerate(lines) if line.strip()][:_MOST_TITLE_LINES]
    return max(((n, delimiter) for n in filled for delimiter in _DELIMITERS), key=likeness)


def _is_remark(text: str, is_short: bool, line_above: str) -> bool:
    """A comment, or a sentence set apart from the table. One word may be a task without results."""
    stands_apart = not line_above.strip(_DELIMITERS + ' "')
    return (text.startswith("#") and (is_short or " " in text)) or (stands_apart and " " in text)
