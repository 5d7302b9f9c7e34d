"""SWE-bench's report of a run, and its folder of logs with one report an instance."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from leakaudit.commands.gap.model import Outcome, Record, Sheet
from leakaudit.commands.gap.values import folded, task_id
from leakaudit.core.errors import InputError
from leakaudit.core.text import count
from leakaudit.formats.rows import read_rows

# An empty patch is the agent's answer, so it fails. The first list that has an id decides it.
_RUN_REPORT: Mapping[str, Outcome] = {
    "resolved_ids": True,
    "unresolved_ids": False,
    "empty_patch_ids": False,
    "error_ids": None,
    "incomplete_ids": None,
    "submitted_ids": None,
}
_OLD_REPORT: Mapping[str, Outcome] = {
    "resolved": True,
    "no_generation": False,
    "no_logs": None,
    "install_fail": None,
    "reset_failed": None,
    "generated": False,
}


def is_summary(document: Mapping[str, Any]) -> bool:
    return isinstance(document.get("resolved_ids", document.get("resolved")), list)


def read_summary(path: str, report: Mapping[str, Any]) -> Sheet:
    is_old = "resolved_ids" not in report
    lists = _OLD_REPORT if is_old else _RUN_REPORT
    if ("generated" if is_old else "unresolved_ids") not in report:
        raise InputError(
            f"{path}: it lists the resolved tasks but not the unresolved ones, so it gives no rate: "
            "use the harness's report of the run, or its folder of logs"
        )
    lines = getattr(report, "lines", {})
    found: dict[str, Record] = {}
    for name, outcome in lists.items():
        place = f"{path}, line {lines.get(name, 1)}"
        if not isinstance(ids := report.get(name, []), list):
            raise InputError(f"{place}: '{name}' must be a list of task ids")
        stated = report.get(name.replace("_ids", "_instances"))
        if outcome is not None and isinstance(stated, int) and stated != len(ids):
            raise InputError(f"{place}: '{name}' has {count(len(ids), 'id')}, but the report counts {stated}")
        if name == "submitted_ids" and "total_instances" in report:
            continue  # it has predictions for tasks outside the run too
        for task in (task_id(each, place) for each in ids):
            if task not in found:
                found[task] = Record(place, {"resolved": outcome}, task)
            elif outcome is not None and not is_old:
                raise InputError(f"{place}: task '{task}' is listed twice (first at {found[task].place})")
    sheet = Sheet("swe-bench", list(found.values()), stages=["resolved"])
    passed = sum(record.fields["resolved"] is True for record in sheet.records)
    measured = sum(record.fields["resolved"] is not None for record in sheet.records)
    total = report["total_instances"] if isinstance(report.get("total_instances"), int) else len(found)
    if total > measured:
        sheet.notes.append(
            f"Not measured, for an error or no prediction: {total - measured:,} of {total:,} tasks. "
            f"SWE-bench's own score counts them as failures, which gives {passed:,} of {total:,}. "
            "Its errors include patches that did not apply."
        )
    if isinstance(suspect := report.get("infra_failure_ids"), list) and suspect:
        sheet.notes.append(
            f"SWE-bench suspects its environment in {count(len(suspect), 'task')} not resolved."
        )
    return sheet


def read_logs(folder: Path) -> Sheet | None:
    """Return the results in the folder of one model's run, or in one or two folders above it."""
    for depth in range(4):
        files = (
            file for name in ("report.json", "run_instance.log") for file in folder.glob("*/" * depth + name)
        )
        if instances := sorted({file.parent for file in files if file.is_file()}):
            break
    else:
        return None
    sheet = Sheet("swe-bench", stages=["resolved"])
    for instance in instances:
        file = instance / "report.json"
        rows = list(read_rows(file)) if file.is_file() else []
        for row in rows:
            if row.problem or row.key is None or "resolved" not in row.fields:
                cause = row.problem or "not SWE-bench's report of one instance"
                raise InputError(f"{file}, line {row.line}: {cause}")
        about = {"model": instance.parent.name}
        found = [
            Record(f"{file}, line {row.line}", folded(row.fields.items()) | about, row.key) for row in rows
        ]
        sheet.records += found or [Record(str(instance), {"resolved": None, **about}, instance.name)]
    sheet.notes.append(
        "Tasks with an empty patch or no prediction leave no logs, so they are not counted here. "
        "The report of the whole run has them."
    )
    return sheet
