"""Rows in text that is no table: a sentence, a log, YAML, XML, HTML or an SQL dump."""

import math
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from leakaudit.answer.tables.agreement import Agreement, weigh
from leakaudit.answer.tables.cells import canonical, is_number, own_bits, rounds_to
from leakaudit.answer.tables.model import AnswerTable, Column

_REACH = 240  # characters after a key in which its labels may stand
_MOST_MENTIONS = 4  # of one key
_FIGURE = re.compile(r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:e[-+]?\d+)?(?!\w|\.\d)( ?%)?")
_WORD_OR_FIGURE = re.compile(rf"{_FIGURE.pattern}|[^\W\d][\w-]*")
_TELLING_BITS = 12


@dataclass(frozen=True)
class Mention:
    """A key in a text, and what stands between it and the keys around it."""

    row: int
    line: int
    before: str
    after: str


def _mentions(table: AnswerTable, key: int, text: str, rows: Iterable[int]) -> Iterator[Mention]:
    places = sorted((*span, row) for row in rows for span in _spans(text, table.literal(row, key).lower()))
    line, counted = 1, 0
    for number, (start, end, row) in enumerate(places):
        previous = places[number - 1][1] if number else 0
        following = places[number + 1][0] if number + 1 < len(places) else len(text)
        line, counted = line + text.count("\n", counted, start), start
        before = text[max(previous, start - _REACH) : start].rpartition("\n")[2]
        after = text[end : min(following, end + _REACH)].partition("\n\n")[0]
        yield Mention(row, line, before, after)


def _spans(text: str, key: str) -> Iterator[tuple[int, int]]:
    """Yield the first places where a key stands as a word."""
    start = text.find(key) if key else -1
    for _ in range(_MOST_MENTIONS * 4):
        if start < 0:
            return
        end = start + len(key)
        is_inside_figure = key.isdigit() and re.match(r"[.,]\d{3}|\.\d", text[end : end + 4])
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum() or is_inside_figure):
            yield start, end
        start = text.find(key, end)


def _figures(text: str) -> Iterator[tuple[int, str]]:
    """Yield each number with its offset. A percentage is also yielded as a fraction."""
    for figure in _FIGURE.finditer(text):
        if is_number(value := canonical(figure[0])):
            yield figure.start(), value
            if figure[1]:
                yield figure.start(), f"{float(value) / 100:.15g}"


def _label_in(text: str, column: Column, row: int) -> str:
    """Return what a text gives as a row's label: the first class in it, or the right value if any."""
    own = column.values[row]
    if column.has_classes and " " not in own:
        words = (canonical(word[0]) for word in _WORD_OR_FIGURE.finditer(text))
        return next((word for word in words if word in column.counts), "")
    if is_number(own):
        return next((value for _, value in _figures(text) if value == own or rounds_to(value, own)), "")
    if column.has_classes:
        return min((value for value in column.counts if value in text), key=text.find, default="")
    return own if any(_spans(text, own)) else ""


def agreement_in_text(
    number: int, table: AnswerTable, key: int, text: str, rows: Iterable[int]
) -> Agreement | None:
    """Return what a text in lower case has beside the keys of these rows."""
    named = set(table.keys[key].rows.values()).intersection(rows)
    mentions = list(_mentions(table, key, text, named))
    columns, lines = {}, set()
    for label in (each for each in table.labels if mentions and each not in table.keys[key].columns):
        column = table.columns[label]
        readings = []
        for side in ([each.after for each in mentions], [each.before for each in mentions]):
            seen: dict[int, str] = {}
            for mention, near in zip(mentions, side, strict=True):
                if mention.row not in seen and (value := _label_in(near, column, mention.row)):
                    seen[mention.row] = value
            readings.append(weigh(column, {row: seen[row] for row in seen if column.values[row]}))
        if best := max(filter(None, readings), key=lambda each: each.bits, default=None):
            columns[label] = best
            lines |= {mention.line for mention in mentions if mention.row in best.right}
    paired = len({mention.row for mention in mentions})
    return Agreement(number, key, paired, columns, lines=tuple(sorted(lines))) if mentions else None


@dataclass(frozen=True)
class QuotedCells:
    cells: int
    line: int
    sample: str


def quoted_cells(table: AnswerTable, labels: Collection[int], text: str) -> QuotedCells | None:
    """Return the labels that a text in lower case quotes, beside their keys or alone, beyond chance."""
    for place, key in enumerate(table.keys):
        agreement = agreement_in_text(0, table, place, text, range(len(table.positions)))
        if agreement is None:
            continue
        # A small number is in any text, so it is no key.
        needed = _TELLING_BITS if key.is_rare else 2 * _TELLING_BITS
        columns = [each for label, each in agreement.columns.items() if label in labels]
        if sum(each.bits for each in columns) >= needed:
            rows = [row for each in columns for row in each.right]
            return QuotedCells(len(rows), agreement.lines[0], table.row_text(min(rows)))
    return _lone_figures(table, labels, text)


def _lone_figures(table: AnswerTable, labels: Collection[int], text: str) -> QuotedCells | None:
    figures = {value: start for start, value in reversed(list(_figures(text))) if own_bits(value) > 13}
    columns = [table.columns[label] for label in labels if table.columns[label].is_numeric]
    # Each figure of the text might have met any cell of the table.
    chances = math.log2(max(1, sum(len(column.counts) for column in columns) * len(figures)))
    by_start: dict[str, list[str]] = {}
    for figure in figures:
        by_start.setdefault(f"{float(figure):.3g}", []).append(figure)
    found = {
        figure: (row, min(own_bits(figure), own_bits(value)) - chances)
        for column in columns
        for row, value in enumerate(column.values)
        if is_number(value)
        for figure in by_start.get(f"{float(value):.3g}", ())
        if figure == value or (own_bits(value) > own_bits(figure) and rounds_to(figure, value))
    }
    if sum(max(0, bits) for _, bits in found.values()) < _TELLING_BITS:
        return None
    first = min(found, key=figures.__getitem__)
    return QuotedCells(len(found), text.count("\n", 0, figures[first]) + 1, table.row_text(found[first][0]))
