"""An Inspect sandbox with a file of samples as drafts, one for each sample."""

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from leakaudit.answer.fingerprints import is_flag
from leakaudit.errors import InputError
from leakaudit.formats.agents.settings import short
from leakaudit.formats.known_keys import Prompt, is_listed, texts_in, unknown_keys
from leakaudit.formats.rows import Row, first_rows, read_rows
from leakaudit.formats.tasks import Root, Task, inspect_ai
from leakaudit.formats.tasks.model import Given, Network, Recipe, Stated, script_upload
from leakaudit.model import Gap, Location, Note
from leakaudit.options import Options
from leakaudit.tasksets.draft import Draft, is_selected
from leakaudit.tasksets.readers.detect import bad_row

FORMAT = "inspect"
_SAMPLE_FILES = ("*.jsonl", "*.json")
_SANDBOX = re.compile(r"(?i)\.ya?ml$|dockerfile")
_DATA = re.compile(r"data:[^,]{0,200};base64,")


def read(path: Path, options: Options) -> Iterator[Draft]:
    """The path is the sandbox's folder or file, the task's code, or the samples."""
    folder = path if path.is_dir() else path.parent
    is_sandbox = path.is_file() and bool(_SANDBOX.search(path.name))
    samples = Path(options.samples) if options.samples else None
    if not (path.is_dir() or is_sandbox or path.suffix == ".py"):
        if samples or not _has_samples(path):
            return
        samples = path
    if samples is None and is_sandbox and path.name not in inspect_ai.SANDBOX_FILES:
        return
    root = Root(folder, os.listdir(folder))
    usual = next((name for name in inspect_ai.SANDBOX_FILES if name in root.files), None)
    if samples := samples or _samples_in(root, folder):
        if samples.is_file() and not _has_samples(samples):
            list(read_rows(samples))  # a parser's message says more
            raise InputError(f"{samples} has no samples: expected rows with an input and a target")
        yield from _drafts(root, str(folder), path.name if is_sandbox else usual, samples, options)


def _samples_in(root: Root, folder: Path) -> Path | None:
    if root.present("", "task.toml", "task.yaml") or not any(inspect_ai.find(root)):
        return None
    beside = (file for glob in _SAMPLE_FILES for file in sorted(folder.glob(glob)) if root.host(file.name))
    files = list(filter(_has_samples, beside))
    if len(files) > 1:
        raise InputError(f"{folder} has several files of samples: name one with --samples")
    return files[0] if files else None


def _has_samples(path: Path) -> bool:
    keys = (row.fields.keys() for row in first_rows(path)) if path.is_file() else ()
    return any("input" in own and not own & {"instance_id", "solution", "secret"} for own in keys)


def _drafts(root: Root, base: str, sandbox: str | None, samples: Path, options: Options) -> Iterator[Draft]:
    tasks = [replace(task, targets=()) for task in inspect_ai.read(root, sandbox or "Dockerfile", "", {})]
    if options.samples:  # an export shows what the code computes
        tasks = [replace(task, unknown_samples=()) for task in tasks]
    if sandbox is None:  # the usual one may be anywhere, so nothing is known of it
        unknown = Network("unknown", "", Location(tasks[0].manifest))
        usual = Recipe("", "Dockerfile")
        tasks = [replace(t, recipe=None, network=unknown) if t.recipe == usual else t for t in tasks]
    name = os.path.relpath(os.path.realpath(samples), root.path)
    bare, beside = Root(root.path), Root(samples.parent)
    for number, row in enumerate(read_rows(samples), 1):
        task_id = row.fields.get("id")
        task_id = str(task_id if type(task_id) in (str, int) else row.key or number)
        place = Location(name, row.line)
        try:
            if row.problem:
                raise ValueError(row.problem)
            if is_selected(task_id, options):
                yield from [
                    _draft(row, replace(task, id=task_id), bare, beside, base, place) for task in tasks
                ]
            else:
                yield Draft(id=task_id, format=FORMAT, base=base, place=place)
        except (ValueError, InputError, RecursionError) as error:
            known = row if row.problem else replace(row, key=task_id)
            yield bad_row(known, FORMAT, base, name, str(error))


def _draft(row: Row, task: Task, root: Root, beside: Root, base: str, place: Location) -> Draft:
    from leakaudit.tasks.task_setup import setup_of
    from leakaudit.tasksets.readers.task_folders import draft_of_setup, given_of

    fields, metadata = row.fields, _table(row.fields, "metadata")
    statement = _prompt(fields.get("input"))
    sandbox = fields.get("sandbox")
    sandbox = json.loads(sandbox) if isinstance(sandbox, str) and sandbox.startswith(("[", "{")) else sandbox
    task = inspect_ai.in_sandbox(root, task, Stated(sandbox, place), str(beside.path), "")
    if task.compose:
        variables = {f"SAMPLE_METADATA_{k.replace(' ', '_').upper()}": str(v) for k, v in metadata.items()}
        task = replace(task, compose=replace(task.compose, variables=variables))
    task = replace(task, prompts=(*task.prompts, *_sample_prompts(fields, metadata, task, place)))
    setup = setup_of(root, task, ())
    draft = draft_of_setup(setup, base)
    unknown = [
        short(str(key))
        for key, value in fields.items()
        if value not in (None, "") and not is_listed(str(key), "inspect-sample")
    ]
    if any(isinstance(part, Mapping) and part.get("type") == "document" for part in _parts(fields["input"])):
        unknown.append("a document in input")
    remarks = [*draft.remarks, *unknown_keys(unknown, place.path)]
    given = []
    for written, value in _table(fields, "files").items():
        service, colon, target = written.rpartition(":")
        if not isinstance(value, str):
            raise ValueError("each of files must be a path or a text")
        if not colon or service in ("default", setup.service and setup.service.name):
            given += _given(target, value, beside, remarks)
    if script := fields.get("setup"):
        if not isinstance(script, str):
            raise ValueError("setup must be a path or a text")
        run = given_of(script_upload("the sample's setup", place, ""), None)
        given += [
            replace(each, then_run=run.then_run) for each in _given(run.target, script, beside, remarks)
        ]
    secrets = () if fields.get("choices") else _targets(fields.get("target"), statement)
    return replace(
        draft,
        place=place,
        statement=statement,
        secrets=secrets,
        given=(*draft.given, *given),
        gives_answer_as_data=not any(is_flag(secret.encode(errors="replace")) for secret in secrets),
        remarks=tuple(remarks),
    )


def _sample_prompts(
    fields: Mapping[str, Any], metadata: Mapping[str, Any], task: Task, place: Location
) -> Iterator[Prompt]:
    """Yield the metadata that the task's templates take, and the tool calls among the sample's messages."""
    templates = "\n".join(prompt.text for prompt in task.prompts)
    for key in sorted(metadata.keys() & set(re.findall(r"\{(\w+)", templates))):
        yield Prompt(str(metadata[key]), f"metadata.{short(key)}", place.path, place.line)
    messages = fields["input"] if isinstance(fields["input"], list) else ()
    if calls := "\n".join(text for message in messages for text in texts_in(message.get("tool_calls"))):
        yield Prompt(calls, "input.tool_calls", place.path, place.line)


def _parts(given: Any) -> list[Any]:
    contents = [message.get("content") for message in given] if isinstance(given, list) else []
    return [part for content in contents for part in (content if isinstance(content, list) else [content])]


def _prompt(given: Any) -> str:
    if isinstance(given, str) and given:
        return given
    if not (given and isinstance(given, list) and all(isinstance(message, Mapping) for message in given)):
        raise ValueError("input must be a text or a list of messages")
    texts = (part.get("text") if isinstance(part, Mapping) else part for part in _parts(given))
    return "\n".join(text for text in texts if isinstance(text, str))


def _targets(given: Any, statement: str) -> tuple[str, ...]:
    """One that the prompt offers as a choice is no secret. A flag always is."""
    values = given if isinstance(given, list) else [given]
    texts = (
        str(value).strip() for value in values if isinstance(value, str | int | float) and value == value
    )
    return tuple(
        text
        for text in dict.fromkeys(filter(None, texts))
        if is_flag(text.encode(errors="replace"))
        or not re.search(rf"(?<!\w){re.escape(text)}(?!\w)", statement)
    )


def _table(fields: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    value = fields.get(key) or {}
    value = json.loads(value) if isinstance(value, str) and value.startswith("{") else value
    if not isinstance(value, Mapping):
        raise ValueError(f"{key} must be an object")
    return {name: item for name, item in value.items() if item is not None}


def _given(target: str, value: str, beside: Root, remarks: list[Gap | Note]) -> list[Given]:
    """The value is a path if there is such a file, and else the content itself."""
    if data := _DATA.match(value):
        return [Given(target, None, base64.b64decode(value[data.end() :]))]
    is_path = 0 < len(value) < 1000 and "\n" not in value and "\0" not in value
    if is_path and (file := beside.host(value)):
        return [Given(target, str(file))]
    if is_path and (os.path.lexists(beside.path / value) or re.fullmatch(r"(https?|s3|gs)://\S+", value)):
        remarks.append(Gap(f"the sample's file {target} is not inside the samples' folder, and was not read"))
        return []
    return [Given(target, None, value.encode(errors="replace"))]
