"""Weigh what a document has beside the answer's keys against what chance would put there."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from leakaudit.answer.tables.cells import (
    canonical_column,
    is_number,
    last_place,
    list_items,
    own_bits,
    rounds_to,
)
from leakaudit.answer.tables.joins import Join
from leakaudit.answer.tables.model import AnswerTable, Column

LEAST_KAPPA = 0.6  # a feature or a baseline that predicts the label stays below this
_CODE_KAPPA = 0.95  # any feature with as many values as there are classes could pass for a code
_TRIAL_ROWS = 60  # on which a column must do well before all rows are compared
_ROWS_PER_CLASS = 8  # it takes to tell a code for each class from coincidence


@dataclass(frozen=True)
class ColumnAgreement:
    right: frozenset[int]  # rows of the answer
    wrong: int
    kappa: float  # Cohen's: 0 for the agreement that chance gives, 1 for all rows
    bits: float  # of evidence against chance
    is_literal: bool = True  # neither rounded nor in another code


@dataclass(frozen=True)
class Agreement:
    """What one table of a document has of one table of the answer."""

    table: int  # its number in the answer
    key: int | None  # as in `Join`
    paired: int  # rows of the answer's sample
    columns: dict[int, ColumnAgreement]  # the labels that agree beyond chance
    size: int = 0  # the rows of the document's table. 0 for text that is no table.
    width: int = 0
    in_order: bool = False
    same_names: bool = False
    lines: tuple[int, ...] = ()


def agreement_of(number: int, table: AnswerTable, join: Join, size: int, header: Sequence[str]) -> Agreement:
    rows = list(join.rows)
    names = dict.fromkeys(name for cells in join.rows.values() for name in cells)
    free = [name for name in names if name not in join.key_columns]
    if len(table.labels) > 1 and not any(table.columns[label].name for label in table.labels):
        join = _with_lists_split(join, free, len(table.labels))
        free += dict.fromkeys(name for cells in join.rows.values() for name in cells if name not in names)
    key = None if join.key is None else table.keys[join.key]
    trial = rows[:: len(rows) // _TRIAL_ROWS + 1]
    tried = {name: _values(join, trial, name) for name in free}
    columns = {}
    for label in (label for label in table.labels if not key or label not in key.columns):
        column = table.columns[label]
        # Without keys only a bare list is tried, since a wider table has too many columns that might do.
        may_be_coded = table.is_labelling and column.has_classes and (key is not None or len(names) == 1)
        found = {
            name: agreement
            for name in free
            if _is_promising(column, tried[name], may_be_coded=may_be_coded)
            if (agreement := _best_reading(column, _values(join, rows, name), may_be_coded=may_be_coded))
        }
        if found and key is None:
            found = _beyond_order(table, column, found, len(names))
        if found:
            best = max(found, key=lambda name: found[name].bits)
            free.remove(best)
            # Any two tables may count alike.
            columns[label] = (
                found[best] if (key and key.is_rare) or not column.is_serial else _weightless(found[best])
            )
    same_names = _has_same_names(table, header)
    return Agreement(number, join.key, len(rows), columns, size, len(names), rows == sorted(rows), same_names)


def _has_same_names(table: AnswerTable, header: Sequence[str]) -> bool:
    own = {column.name.casefold() for column in table.columns} - {""}
    return bool(own) and own <= {name.strip().casefold() for name in header}


def _beyond_order(
    table: AnswerTable, column: Column, found: dict[str, ColumnAgreement], width: int
) -> dict[str, ColumnAgreement]:
    """Keep only a bare copy of labels that are sorted or come in turns, as training data's do too."""
    if not column.is_regular(table.positions):
        return found
    is_bare = width == 1 or not table.keys
    return {name: each for name, each in found.items() if is_bare and each.is_literal}


def _with_lists_split(join: Join, names: list[str], length: int) -> Join:
    """Give each item of a list a column too. A box's four numbers may be four cells, or one."""
    rows = {row: dict(cells) for row, cells in join.rows.items()}
    for cells in rows.values():
        for name in names:
            if len(items := list_items(cells.get(name, ""))) == length:
                cells.update((f"{name}[{place}]", item) for place, item in enumerate(items))
    return replace(join, rows=rows)


def _weightless(agreement: ColumnAgreement) -> ColumnAgreement:
    return replace(agreement, bits=0)


def _values(join: Join, rows: list[int], name: str) -> dict[int, str]:
    return dict(zip(rows, canonical_column([join.rows[row].get(name, "") for row in rows]), strict=True))


def _is_promising(column: Column, seen: dict[int, str], *, may_be_coded: bool) -> bool:
    """A cheap test on a few rows. A column that is blank in them may have labels in others."""
    filled = {row: value for row, value in seen.items() if value}
    if not filled or (may_be_coded and len(set(filled.values())) <= len(column.counts)):
        return True
    unit = _unit(column, filled)
    right = sum(
        value == column.values[row] or (unit is not None and rounds_to(value, column.values[row], unit))
        for row, value in filled.items()
    )
    return right > 0 or len(set(filled.values())) == 1


def _unit(column: Column, seen: dict[int, str]) -> float | None:
    """Return the unit to which one side may have been rounded, or None if values must be equal.

    A probability that rounds to the class is a prediction, and not the label.
    """
    numbers = set(filter(is_number, seen.values())) if column.is_numeric and not column.has_classes else ()
    if not numbers:
        return None
    is_varied = len(numbers) >= 20 or len(numbers) > max(2, len(seen) / 2)
    return max(column.unit, min(map(last_place, numbers))) if is_varied else 0


def _best_reading(column: Column, seen: dict[int, str], *, may_be_coded: bool) -> ColumnAgreement | None:
    seen = _without_placeholder(column, seen, may_be_coded=may_be_coded)
    found = weigh(column, seen)
    if found is None and may_be_coded and (code := _code(column, seen)):
        found = weigh(column, {row: code[value] for row, value in seen.items()})
        if found is None or found.kappa < _CODE_KAPPA:
            return None
        return replace(found, bits=found.bits - _log_factorial(len(code)), is_literal=False)
    return found


def _without_placeholder(column: Column, seen: dict[int, str], *, may_be_coded: bool) -> dict[int, str]:
    """Leave out blanks, and one value such as `?` or -1 that stands for a withheld label."""
    counts = Counter(filter(None, seen.values()))
    foreign = [value for value, rows in counts.most_common(3) if rows > 2 and value not in column.counts]
    is_code = may_be_coded and len(counts) == len(column.counts) and len(foreign) > 1
    blank = ("", *([] if is_code else foreign[:1]))
    return {row: value for row, value in seen.items() if value not in blank and column.values[row]}


def _code(column: Column, seen: dict[int, str]) -> dict[str, str] | None:
    """Return the class that each value stands for, if they pair one to one, as numbered classes do."""
    code: dict[str, str] = {}
    for (value, label), _ in Counter(
        (value, column.values[row]) for row, value in seen.items()
    ).most_common():
        code.setdefault(value, label)
    is_one_to_one = len(set(code.values())) == len(code) > 1
    return code if is_one_to_one and len(seen) >= _ROWS_PER_CLASS * len(code) else None


def weigh(column: Column, seen: dict[int, str]) -> ColumnAgreement | None:
    """Return how well some rows' values agree with a column, if that is well beyond chance."""
    unit = _unit(column, seen)
    right, bits, by_chance, is_literal = set(), 0.0, 0.0, True
    for row, value in seen.items():
        own = column.values[row]
        by_chance += column.shares.get(value, 0) if len(column.values) > 1 else 0
        if value == own:
            right.add(row)
            bits += column.bits(own)
        elif unit is not None and rounds_to(value, own, unit):
            right.add(row)
            bits += min(column.bits(own), own_bits(value))
            is_literal = False
    if not right or by_chance >= len(seen):
        return None
    wrong = len(seen) - len(right)
    kappa = (len(right) - by_chance) / (len(seen) - by_chance)
    # Any of the rows might have been the wrong ones.
    bits -= _log_factorial(len(seen)) - _log_factorial(wrong) - _log_factorial(len(right))
    return ColumnAgreement(frozenset(right), wrong, kappa, bits, is_literal) if kappa >= LEAST_KAPPA else None


def _log_factorial(number: int) -> float:
    return math.lgamma(number + 1) / math.log(2)
