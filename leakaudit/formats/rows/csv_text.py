"""The rows of a delimited table, by column. The header is the first line with a column of ids."""

import re
from collections.abc import Iterator

from leakaudit.core.errors import Malformed
from leakaudit.core.text import count
from leakaudit.formats.delimited import DelimitedTable, Header, possible_headers

_ID_COLUMNS = {"id", "instance_id", "task_id", "task", "name", "input"}
_MOST_TITLE_LINES = 20
_NAME = re.compile(r"[\w./()-]*")
_YAML = re.compile(r"\s*(?:- |---\s*$|[\w-]+:\s*(?:[|>\[{].*)?$)")


def header_of(text: str) -> Header | None:
    """Return the header, or None if the text is no table."""
    for header in possible_headers(text[:100_000].split("\n"), _MOST_TITLE_LINES):
        if _YAML.match(header.text):
            break
        names = list(map(_folded, header.cells))
        if len(names) > 1 and not _ID_COLUMNS.isdisjoint(names) and all(map(_NAME.fullmatch, names)):
            return header
    return None


def csv_rows(first_line: int, text: str, header: Header) -> Iterator[tuple[int, dict[str, str] | Malformed]]:
    """Yield each row's line, and its cells by column or its fault. A column without a name is left out."""
    table = DelimitedTable(text.split("\n"), header, tidy=_stripped, fold=_folded, first_line=first_line)
    names = [_folded(cell) for cell in header.cells]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise Malformed(f"the column '{twice}' is given twice", table.header_line)
    width = max(at for at, name in enumerate(names, 1) if name)
    for line, cells in table.rows():
        if len(cells) < width or any(map(str.strip, cells[len(names) :])):
            found = count(len(cells), "cell")
            yield line, Malformed(f"it has {found}, and the header on line {table.header_line} has {width}")
        else:
            yield line, {name: cell for name, cell in zip(names, cells, strict=False) if name}


def _stripped(cell: str) -> str:
    return cell if "\n" in cell else cell.strip()  # blanks at the end of a patch are part of it


def _folded(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip().strip('"').strip().lower())
    return "" if name.startswith("unnamed:") else name  # pandas' index
