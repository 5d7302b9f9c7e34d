"""Recognise a file or folder of results, and read it as records."""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

from leakaudit.commands.gap import harbor, swe_bench
from leakaudit.commands.gap.delimited import read_table
from leakaudit.commands.gap.model import ReadOptions, Results, Sheet
from leakaudit.commands.gap.structured import read_structured
from leakaudit.commands.gap.tabulate import tabulate, task_columns
from leakaudit.commands.gap.values import fold, known
from leakaudit.core import limits
from leakaudit.core.errors import InputError
from leakaudit.core.text import decode, read_input
from leakaudit.formats.compressed import Uncompressed
from leakaudit.formats.rows import rows_in

_JSON = re.compile(r"\s*(?:\{|\[\s*[\[\]{])")
# Emptied, not removed, so that lines keep their numbers.
_FENCE = re.compile(r"^```\w*$", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*(?://|#).*", re.MULTILINE)
# JSON Lines under a title, or as `docker logs -t` and Compose print them. A table's cell does not match.
_PREFIX = re.compile(r'^[^{",;\t\n]{0,200}(?=\{")', re.MULTILINE)
_LOGGED = re.compile(_PREFIX.pattern + r".*\} *$", re.MULTILINE)
_FILLED = re.compile(r"\S.*")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_results(path: str, reading: ReadOptions) -> Results:
    """Return the outcomes in a file or a folder of any known format. Raises `InputError`."""
    sheet = _folder(Path(path), reading) if os.path.isdir(path) else _file(path, reading)
    return tabulate(path, sheet, reading)


def _folder(folder: Path, reading: ReadOptions) -> Sheet:
    try:
        sheet = harbor.read_job(folder, reading.where) or swe_bench.read_logs(folder)
    except OSError as error:
        raise InputError(f"cannot read results {error.filename}: {error.strerror}") from error
    if sheet is None:
        jobs = sorted(file.parents[1] for file in folder.glob("*/*/result.json"))
        advice = f"name one job, such as {jobs[-1]}" if jobs else "name a file of results"
        raise InputError(f"{folder}: neither a Harbor job nor SWE-bench's logs: {advice}")
    return sheet


def _content(path: str) -> bytes:
    saved = read_input(path, "results")
    source = Uncompressed(io.BytesIO(saved))
    data = source.read(most := len(saved) * limits.EXPANSION_RATIO + limits.ARCHIVE_ALLOWANCE)
    if source.damage or len(data) == most:
        cause = source.damage or f"it inflates to more than {limits.EXPANSION_RATIO} times its size"
        raise InputError(f"{path}: {cause}")
    return data


def _file(path: str, reading: ReadOptions) -> Sheet:
    data = _content(path)
    if data.startswith(_WORKBOOKS):
        raise InputError(f"{path}: a workbook or an archive: save the sheet as CSV")
    tasks = task_columns(reading)
    if data.startswith(b"PAR1"):
        return _structured(path, data, tasks)
    text = _FENCE.sub("", decode(data).lstrip("\ufeff"))
    if not text.strip():
        raise InputError(f"{path}: the file is empty")
    if "\0" in text:
        raise InputError(f"{path}: not text: expected CSV, JSON or JSON Lines")
    if _JSON.match(bare := _COMMENT.sub("", text)) or path.lower().endswith((".yaml", ".yml")):
        is_job = os.path.basename(path) == "result.json" and '"n_total_trials"' in text
        return _folder(Path(path).parent, reading) if is_job else _structured(path, bare.encode(), tasks)
    if 2 * len(logged := list(_LOGGED.finditer(bare))) >= len(_FILLED.findall(bare)) and logged:
        above = bare.count("\n", 0, logged[0].start())
        sheet = _structured(path, ("\n" * above + _PREFIX.sub("", bare[logged[0].start() :])).encode(), tasks)
        if bare[: logged[0].start()].strip():
            sheet.notes.append(f"The first row is on line {above + 1}. What stands above it was not read.")
        return sheet
    usual = [name for layout in known("layouts") for names in layout.values() for name in names]
    stages = [stage.column for stage in reading.stages] or usual
    return read_table(path, text, tasks, {*map(fold, [*stages, *reading.diagnostic])})


def _structured(path: str, data: bytes, tasks: Sequence[str]) -> Sheet:
    return read_structured(path, list(rows_in(io.BytesIO(data), path)), tasks)
