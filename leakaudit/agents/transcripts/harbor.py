"""The Harbor trial that a transcript lies in."""

import functools
import os
from dataclasses import dataclass

from leakaudit.agents.transcripts.events import name, table
from leakaudit.agents.transcripts.log import first_record

_ABOUT = ("result.json", "config.json")


@dataclass(frozen=True)
class HarborTrial:
    folder: str  # the agent's logs, which hold one run in up to three formats
    name: str
    tasks: tuple[str, ...]  # its task's names; the trial's own is cut to 32 characters


def trial_of(path: str) -> HarborTrial | None:
    above, found, _ = os.path.abspath(path).rpartition(f"{os.sep}agent{os.sep}")
    return _trial(above) if found else None


@functools.lru_cache(maxsize=64)
def _trial(folder: str) -> HarborTrial | None:
    in_step = os.path.basename(os.path.dirname(folder)) == "steps"
    top = os.path.dirname(os.path.dirname(folder)) if in_step else folder
    tasks: list[object] = []
    for file in _ABOUT:
        record = first_record(top, file)
        task = table(record.get("task") or record.get("task_id"))
        tasks += [record.get("task_name"), task.get("name"), os.path.basename(str(task.get("path") or ""))]
    names = tuple(dict.fromkeys(filter(None, map(name, tasks))))
    logs = os.path.join(folder, "agent")
    if not names and not os.path.isfile(os.path.join(logs, "trajectory.json")):
        return None
    return HarborTrial(logs, os.path.relpath(folder, os.path.dirname(top)), names)
