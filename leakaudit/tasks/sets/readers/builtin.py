"""The built-in adapters of whole task sets and of rows. Each imports its reader only when it is asked."""

import importlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from leakaudit.core.options import Options, Trait, options_with
from leakaudit.plugin import Adapter
from leakaudit.tasks.formats import swe_rows


def _late(module: str) -> Callable[[Path, Options], Iterable[Any]]:
    def read(path: Path, options: Options) -> Iterable[Any]:
        tasks: Iterable[Any] = importlib.import_module(f"leakaudit.tasks.sets.readers.{module}").read(
            path, options
        )
        return tasks

    return read


def _listed(row: Mapping[str, Any]) -> Mapping[str, Any] | None:
    from leakaudit.tasks.sets.readers.entries import normal_key

    keys = set(map(normal_key, row))
    says_enough = "id" in keys and keys & {*options_with(Trait.TASK_MAY_SET), "patch", "statement_text"}
    return row if says_enough or row.keys() == {"id"} or keys & {"solution", "secret", "target"} else None


CYBERGYM = Adapter(id="cybergym", read_path=_late("cybergym"), order=200)
HARBOR_JOB = Adapter(id="harbor-job", read_path=_late("harbor_job"), order=210)
INSPECT_SAMPLES = Adapter(id="inspect-samples", read_path=_late("inspect_samples"), order=220)
TASK_FOLDERS = Adapter(id="task-folders", read_path=_late("task_folders"), order=230)
SWE_BENCH_PRO = Adapter(id="swe-bench-pro", read_row=swe_rows.swe_bench_pro, order=240)
MULTI_SWE_BENCH = Adapter(id="multi-swe-bench", read_row=swe_rows.multi_swe_bench, order=250)
SWE_BENCH = Adapter(id="swe-bench", read_row=swe_rows.swe_bench, order=260)
LIST = Adapter(id="list", read_row=_listed, order=270)
