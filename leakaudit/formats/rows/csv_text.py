"""Rows as a spreadsheet or pandas saves them. The header is the first line with a column of ids."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from leakaudit.core.errors import Malformed
from leakaudit.core.text import count

_ID_COLUMNS = {"id", "instance_id", "task_id", "task", "name", "input"}
_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_NAME = re.compile(r"[\w./()-]*")
_YAML = re.compile(r"\s*(?:- |---\s*$|[\w-]+:\s*(?:[|>\[{].*)?$)")


class Header(NamedTuple):
    lines_above: int
    delimiter: str
    names: list[str]


def header_of(text: str) -> Header | None:
    """None if the text is no table."""
    for index, line in enumerate(text[:100_000].split("\n")[:_MOST_TITLE_LINES]):
        if _YAML.match(line):
            break
        for delimiter in (each for each in _DELIMITERS if each in line):
            names = [_folded(cell) for cell in line.split(delimiter)]
            if not _ID_COLUMNS.isdisjoint(names) and all(map(_NAME.fullmatch, names)):
                return Header(index, delimiter, names)
    return None


def _folded(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower())
    return "" if name.startswith("unnamed:") else name  # pandas' index


def csv_rows(first_line: int, text: str, header: Header) -> Iterator[tuple[int, dict[str, str] | Malformed]]:
    """A column without a name is left out."""
    names, first_line = header.names, first_line + header.lines_above
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise Malformed(f"the column '{twice}' is given twice", first_line)
    width = max(at for at, name in enumerate(names, 1) if name)
    lines = text.split("\n")[header.lines_above + 1 :]
    for line, row in cells(lines, header.delimiter, first_line + 1):
        if "".join(row).strip() in ("", "```") or [_folded(cell[:200]) for cell in row] == names:
            continue  # an empty row, the end of a Markdown fence, or the header of a file that was joined on
        if len(row) < width or any(map(str.strip, row[len(names) :])):
            problem = f"it has {count(len(row), 'cell')}, and the header on line {first_line} has {width}"
            yield line, Malformed(problem)
            continue
        # Blanks at the end of a patch are part of it.
        values = (cell if "\n" in cell else cell.strip() for cell in row)
        yield line, {name: value for name, value in zip(names, values, strict=False) if name}


def cells(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line. Raises `Malformed`, since an unclosed quote would swallow the rows after it."""
    csv.field_size_limit(2**31 - 1)  # a cell may hold a patch or a log
    padded = re.compile(rf'(?<!")((?:"")*") +(?={re.escape(delimiter)}|$)')
    source = (padded.sub(r"\1", line) + "\n" for line in lines)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise Malformed("a quote is not closed, or text follows it", line) from error
