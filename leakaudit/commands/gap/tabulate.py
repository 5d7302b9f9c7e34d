"""From records to one outcome for each task and stage."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from leakaudit.commands.gap.model import (
    Attempts,
    GradingStage,
    Outcome,
    Outcomes,
    ReadOptions,
    Record,
    Results,
    Sheet,
)
from leakaudit.commands.gap.totals import is_label, sums_up
from leakaudit.commands.gap.values import TWICE, Values, fold, folded, known, task_id, tidy
from leakaudit.core.errors import InputError, unknown
from leakaudit.core.text import listing, shortened

_Attempt = tuple[Outcome, ...]  # by stage
_ABSENT = object()


def task_columns(reading: ReadOptions) -> list[str]:
    return list(map(fold, [reading.task_column] if reading.task_column else known("task_columns")))


def tabulate(path: str, sheet: Sheet, reading: ReadOptions) -> Results:
    """Return one outcome for each task and stage. Raises `InputError` where the records are ambiguous."""
    if not sheet.records:
        raise InputError(f"{path}: there are no results in it")
    columns = list(dict.fromkeys(name for record in sheet.records for name in record.fields))
    id_column = next((name for name in task_columns(reading) if name in columns), None)
    if id_column is None and sheet.records[0].key is None:
        raise _no_column(sheet, reading.task_column or "task", columns, "name it with --task-column")
    stages = _stages(sheet, reading, columns)
    if sheet.stages:
        id_column = None  # a format with stages of its own names its tasks too
    if id_column:
        _drop_totals(path, sheet, id_column, stages)
    rule = reading.attempts or ("first" if sheet.has_attempts else None)
    values = Values(reading)
    tasks: dict[str, list[_Attempt]] = {}
    firsts: dict[str, Record] = {}
    for record in _chosen(path, sheet, reading, columns):
        task = _task_of(record, id_column)
        if firsts.setdefault(task, record) is not record and rule is None:
            raise InputError(
                f"{record.place}: task '{task}' is a duplicate (first at "
                f"{firsts[task].place.removeprefix(path + ', ')}): remove one, choose rows with --where, "
                "or say how attempts count with --attempts"
            )
        tasks.setdefault(task, []).append(tuple(_outcome(record, stage, values) for stage in stages))

    outcomes = _outcomes_by_stage(tasks, stages, rule)
    combined = _combined_outcomes(tasks, stages, rule)
    tries = {task: sum(map(_is_measured, attempts)) for task, attempts in tasks.items()}
    aliases = {task: record.aliases for task, record in firsts.items()}
    return Results(path, sheet, stages, outcomes, combined, tries, aliases, _attempts(tasks, stages, rule))


def _task_of(record: Record, id_column: str | None) -> str:
    named = _cell(record, id_column) if id_column else None
    return task_id(record.key if named is None else named, record.place)


def _outcomes_by_stage(
    tasks: Mapping[str, list[_Attempt]], stages: Sequence[GradingStage], rule: str | None
) -> dict[str, Outcomes]:
    decided = {task: _decide(attempts, rule) for task, attempts in tasks.items()}
    return {stage.name: {task: each[n] for task, each in decided.items()} for n, stage in enumerate(stages)}


def _combined_outcomes(
    tasks: Mapping[str, list[_Attempt]], stages: Sequence[GradingStage], rule: str | None
) -> Outcomes | None:
    """Return whether each task passes all scored stages, if there are several and each was measured."""
    scored = [n for n, stage in enumerate(stages) if not stage.diagnostic]
    decided = [_decide(attempts, rule) for attempts in tasks.values()]
    if len(scored) < 2 or any(all(each[n] is None for each in decided) for n in scored):
        return None
    # Within one attempt: two halves of a solution in two attempts are no solution.
    return {
        task: _decide([(*each, _all([each[n] for n in scored])) for each in attempts], rule)[-1]
        for task, attempts in tasks.items()
    }


def _stages(sheet: Sheet, reading: ReadOptions, columns: Sequence[str]) -> list[GradingStage]:
    stages = list(reading.stages) or [GradingStage(name, name) for name in sheet.stages]
    if not stages:
        fitting = (each for each in known("layouts") if any(fold(name) in columns for name in each["scored"]))
        layout = next(fitting, known("layouts")[0])
        stages = [GradingStage(name, name) for name in layout["scored"]]
        stages += [GradingStage(name, name, True) for name in layout.get("diagnostic", ()) if name in columns]
    for name in reading.diagnostic:
        if not any(fold(stage.name) == fold(name) for stage in stages):
            stages.append(GradingStage(name, name))
        stages = [
            replace(each, diagnostic=True) if fold(each.name) == fold(name) else each for each in stages
        ]
    for stage in stages:
        is_there = any(_find(record.fields, stage.column) is not _ABSENT for record in sheet.records)
        if not is_there and stage.column not in sheet.stages:
            raise _no_column(sheet, stage.column, columns, "name the stages in their order with --stage")
    return stages


def _drop_totals(path: str, sheet: Sheet, id_column: str, stages: Sequence[GradingStage]) -> None:
    def text(value: Any) -> str:
        return "" if value is None else tidy(str(value))

    kept: list[Record] = []
    rows: list[list[str]] = []
    for record in sheet.records:
        name = text(_cell(record, id_column)) or text(record.key)
        row = [text(_cell(record, stage.column)) for stage in stages]
        has_label = is_label(name or next(filter(None, map(text, record.fields.values())), ""))
        place = record.place.removeprefix(f"{path}, ")
        place = place[:1].upper() + place[1:]
        if (has_label or not name) and sums_up(row, rows, has_label=has_label):
            sheet.notes.append(f"{place} was read as totals, not as a task.")
            continue
        task_id(name, record.place)
        if has_label:
            sheet.notes.append(f"{place} was read as a task named {name}, not as totals.")
        kept.append(record)
        rows.append(row)
    if not kept:
        raise InputError(f"{path}: there are no results in it")
    sheet.records = kept


def _no_column(sheet: Sheet, name: str, columns: Sequence[str], advice: str) -> InputError:
    written_columns = {fold(each): each for each in sheet.written_columns}
    there = (
        listing([f"'{shortened(written_columns.get(each, each), 40)}'" for each in columns if each], 12)
        or "none"
    )
    return InputError(f"{sheet.header or sheet.records[0].place}: no column '{name}' among {there}: {advice}")


def _chosen(path: str, sheet: Sheet, reading: ReadOptions, columns: Sequence[str]) -> list[Record]:
    records = sheet.records
    for column, wanted in reading.where:
        if all(_find(record.fields, column) is _ABSENT for record in records):
            raise _no_column(sheet, column, columns, "correct --where")
        cells = [tidy(str(_cell(record, column))) for record in records]
        if wanted not in cells:
            raise InputError(f"{path}: {unknown(column, wanted, sorted(set(cells))[:50])}")
        records = [record for record, cell in zip(records, cells, strict=True) if cell == wanted]
    if reading.where:
        sheet.notes.append(f"Only rows with {listing([f'{key} {value}' for key, value in reading.where])}.")
    return records


def _find(fields: Mapping[str, Any], column: str) -> Any:
    """Return a column's value, or `_ABSENT`. A dot leads into an object."""
    if (name := fold(column)) in fields:
        return fields[name]
    outer, dot, inner = column.partition(".")
    within = fields.get(fold(outer)) if dot else None
    return _find(folded(within.items()), inner) if isinstance(within, dict) else _ABSENT


def _cell(record: Record, column: str) -> Any:
    value = _find(record.fields, column)
    if value is TWICE:
        raise InputError(f"{record.place}: there are two columns named '{column}'")
    return None if value is _ABSENT else value


def _outcome(record: Record, stage: GradingStage, values: Values) -> Outcome:
    try:
        return values.outcome(_cell(record, stage.column))
    except ValueError as error:
        raise InputError(f"{record.place}, column '{stage.column}': {error}") from error


def _is_measured(attempt: Sequence[Outcome]) -> bool:
    return any(outcome is not None for outcome in attempt)


def _all(outcomes: Sequence[Outcome]) -> Outcome:
    if False in outcomes:
        return False
    return None if None in outcomes else True


def _decide(attempts: Sequence[_Attempt], rule: str | None) -> _Attempt:
    if rule in (None, "first"):
        return next(filter(_is_measured, attempts), attempts[0])
    join = any if rule == "any" else all
    by_stage = ([each for each in stage if each is not None] for stage in zip(*attempts, strict=True))
    return tuple(join(measured) if measured else None for measured in by_stage)


def _attempts(
    tasks: Mapping[str, list[_Attempt]], stages: Sequence[GradingStage], rule: str | None
) -> Attempts | None:
    every = [attempt for attempts in tasks.values() for attempt in attempts]
    if rule is None or len(every) == len(tasks):
        return None
    by_stage = {stage.name: [attempt[n] for attempt in every] for n, stage in enumerate(stages)}
    passed = {name: each.count(True) for name, each in by_stage.items()}
    return Attempts(
        rule, len(every), passed, {name: len(each) - each.count(None) for name, each in by_stage.items()}
    )
