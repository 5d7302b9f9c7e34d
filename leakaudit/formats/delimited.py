"""A table with commas, tabs, semicolons or bars, as spreadsheets, pandas and people save it."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from leakaudit.core.errors import Malformed

DELIMITERS = ",\t;|"
_LONGEST_HEADER = 100_000
_MARKDOWN_RULE = re.compile(r":?-{2,}:?|:-+:?|-:")


class Header(NamedTuple):
    """A line that may name the columns, if it is split at `delimiter`."""

    lines_above: int
    delimiter: str
    text: str

    @property
    def cells(self) -> list[str]:
        """The cells as a plain split gives them, which is enough to tell a header from a title."""
        return [cell.strip().strip('"').strip() for cell in self.text.split(self.delimiter)]


def possible_headers(lines: Sequence[str], most: int) -> Iterator[Header]:
    """Yield each of the first `most` lines that are not blank, with each delimiter.

    `csv.Sniffer` fails on a title above the header, so the caller chooses by the columns that it expects.
    """
    filled = ((index, line) for index, line in enumerate(lines) if line.strip())
    for index, line in islice(filled, most):
        for delimiter in DELIMITERS:
            yield Header(index, delimiter, line[:_LONGEST_HEADER])


class DelimitedTable:
    """The header's cells as `columns`, and the rows under it, which can be read once. Raises `Malformed`.

    `tidy` cleans each cell. `fold` gives the same text for two spellings of a column's name.
    """

    def __init__(
        self,
        lines: Sequence[str],
        header: Header,
        *,
        tidy: Callable[[str], str],
        fold: Callable[[str], str],
        first_line: int = 1,
    ) -> None:
        self._tidy, self._fold = tidy, fold
        self.header_line = first_line + header.lines_above
        self._rows = _split(lines[header.lines_above :], header.delimiter, self.header_line)
        _, cells = next(self._rows)
        self.columns = list(map(tidy, cells))
        while self.columns and not self.columns[-1]:
            self.columns.pop()
        self.names = list(map(fold, self.columns))

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's line and cells, but no empty row, Markdown or header of a joined file."""
        for line, written in self._rows:
            cells = list(map(self._tidy, written))
            if not (_holds_no_data(cells) or self._repeats_header(cells)):
                yield line, cells

    def _repeats_header(self, cells: list[str]) -> bool:
        if len(cells) < len(self.names):
            return False
        pairs = zip(cells, self.names, strict=False)
        return all(self._fold(cell[:_LONGEST_HEADER]) == name for cell, name in pairs)


def _holds_no_data(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    return filled == ["```"] or all(map(_MARKDOWN_RULE.fullmatch, filled))


def _split(lines: Iterable[str], delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its line. Raises `Malformed`, since an unclosed quote would swallow later rows."""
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
