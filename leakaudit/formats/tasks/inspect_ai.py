"""Inspect AI: a folder with a sandbox, and the code that names it."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from leakaudit.formats.agents.settings import short
from leakaudit.formats.known_keys import Prompt, texts_in
from leakaudit.formats.tasks.harness import Versions
from leakaudit.formats.tasks.model import Compose, Network, Recipe, Stated, Task, Upload, script_upload
from leakaudit.formats.tasks.root import Root
from leakaudit.model import Gap, Location

_COMPOSE = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml", ".compose.yaml")
SANDBOX_FILES = (*_COMPOSE, "Dockerfile")  # the first that a folder has counts
_SANDBOX_NAME = re.compile(r"(?i)compose.*\.ya?ml$|dockerfile")
_DEFAULT_SERVICE = re.compile(r"(?m)^[ \t]{1,4}default:\s*$|^[ \t]+x-default:[ \t]*true")
_RECORD = re.compile(r"[^/]*\.(jsonl?|ya?ml)")
_TARGET = re.compile(r"""(?m)(?:^|[\s{,])["']?(?:target|flag)["']?[ \t]*:[ \t]*["']?([^\s"',]{8,200})""")
SAMPLE_INPUT = "Sample(input)"
_SCAN = "start the sandbox, and scan container:NAME"
_MOST_SANDBOXES = 100


def find(root: Root) -> Iterator[str]:
    for folder, names in _sandbox_folders(root).items():
        compose = next((posixpath.join(folder, name) for name in _COMPOSE if name in names), None)
        if code := next(_task_files(root, folder, names), None):
            yield compose or code[0]
        elif compose and (text := root.text(compose, [])):
            services = re.split(r"(?m)^(?=\w)", text.value)
            if any(part.startswith("services") and _DEFAULT_SERVICE.search(part) for part in services):
                yield compose


def read(root: Root, manifest: str, task_id: str, versions: Versions) -> Iterator[Task]:
    """One task for each sandbox that the code names, or else for that of `manifest`."""
    from leakaudit.formats.tasks.inspect_code import is_known, read_code  # most task sets have no code

    folder, name = posixpath.split(manifest)
    names = _names_in(root, folder)
    # Samples and prompts are often made in another module than the task.
    modules = (root.text(posixpath.join(folder, n), []) for n in names if n.endswith(".py"))
    code = read_code({text.place.path or "": text.value for text in modules if text})
    records = (root.text(posixpath.join(folder, n), []) for n in names if _RECORD.fullmatch(n) and n != name)
    targets = [target for record in records if record for target in _TARGET.findall(record.value)]
    targets += [text for each in code.values("Sample.target") for text in texts_in(each.value)]
    inputs = [
        Prompt("\n".join(texts_in(each.value)), SAMPLE_INPUT, each.place.path, each.place.line)
        for each in code.values("Sample.input")
    ]
    limits = (
        Stated(float(each.value), each.place)
        for each in (*code.values("Task.time_limit"), *code.values("Task.working_limit"))
        if isinstance(each.value, int) and 0 < each.value < 1e9
    )
    computed = (
        Gap(
            f"line {each.place.line}: Sample({key}) is only known at run time: "
            "export the samples, and pass them to `leakaudit suite` with --samples",
            each.place.path,
        )
        for key in ("files", "setup", "sandbox")
        for each in code.values(f"Sample.{key}")
        if not is_known(each.value)
    )
    task = Task(
        id=task_id,
        harness="inspect",
        folder=folder,
        manifest=manifest,
        shares_folder=True,
        solution=root.present(folder, "solution", "solution.sh", "solution.py"),
        targets=tuple(dict.fromkeys(targets)),
        budget=next(limits, None),
        uploads=tuple(_uploads(root, folder, code.values("Sample.files"), code.values("Sample.setup"))),
        prompts=(*code.prompts, *inputs),
        web_tools=tuple(code.web_tools),
        gaps=tuple(code.faults),
        unaudited=tuple(code.unaudited),
        unknown_samples=tuple(computed),
    )
    usual = in_file(task, manifest if not name.endswith(".py") else posixpath.join(folder, "Dockerfile"))
    of_samples = [each for each in code.values("Sample.sandbox") if each.value and is_known(each.value)]
    of_tasks = code.values("Task.sandbox") or [Stated(None, Location(manifest))]
    distinct = list({repr(each.value): each for each in (*of_tasks, *of_samples)}.values())
    if len(distinct) > _MOST_SANDBOXES:
        gap = Gap(f"only the first {_MOST_SANDBOXES} sandboxes were read", manifest)
        usual = replace(usual, unaudited=(*usual.unaudited, gap))
    for number, sandbox in enumerate(distinct[:_MOST_SANDBOXES]):
        if is_known(sandbox.value):
            own = in_sandbox(root, usual, sandbox, folder)
        else:
            own = _elsewhere(usual, sandbox.place, "the sandbox is only known at run time")
        yield replace(own, step=f"line {sandbox.place.line}" if number else None)


def has_code(root: Root, folder: str) -> bool:
    return any(_task_files(root, folder, _names_in(root, folder)))


def _names_in(root: Root, folder: str) -> list[str]:
    return [posixpath.basename(path) for path in root.files if posixpath.dirname(path) == folder]


def in_file(task: Task, path: str) -> Task:
    """Return the task with this Compose file or Dockerfile as its sandbox."""
    if path.endswith((".yaml", ".yml")):
        return replace(task, recipe=None, compose=Compose((path,)), runs_image_command=True, network=None)
    generated = Network("none", "Inspect generates a Compose file without a network", Location(task.manifest))
    recipe = Recipe(posixpath.dirname(path), path)
    return replace(task, recipe=recipe, compose=None, runs_image_command=False, network=generated)


def in_sandbox(root: Root, task: Task, sandbox: Stated[Any], *folders: str) -> Task:
    """Return the task in a sandbox such as "local" or ["docker", FILE]. FILE is in one of `folders`."""
    place = sandbox.place
    match sandbox.value:
        case None | "":
            return task
        case str(kind) | [str(kind)]:
            config = None
        case [str(kind), config] | {"type": str(kind), "config": config}:
            pass
        case {"type": str(kind)}:
            config = None
        case _:
            return _elsewhere(task, place, "the sandbox is not a type, or a type with its config")
    if kind == "local":
        why = 'the sandbox "local" runs commands on the host'
        gap = Gap(f"line {place.line}: {why}, where the dataset is too: use docker", place.path)
        return replace(_without_sandbox(task, gap), network=Network("open", why, place))
    if kind != "docker":
        return _elsewhere(task, place, f'how the sandbox "{short(kind)}" is started is not known')
    if config is None:
        return task
    if isinstance(config, Mapping):
        inline = Stated(json.dumps(_without_nulls(config), default=str), place)
        compose = Compose((place.path or "",), inline=inline)
        return replace(task, recipe=None, compose=compose, runs_image_command=True, network=None)
    paths = (posixpath.join(folder, config) for folder in folders) if isinstance(config, str) else ()
    if path := next((root.relative(path) for path in paths if root.host(path)), None):
        return in_file(task, path)
    return _elsewhere(task, place, "the sandbox's config is not a file inside the task set's folder")


def _without_nulls(value: Any) -> Any:
    """Pydantic writes the fields that are not set."""
    if not isinstance(value, Mapping):
        return value
    is_declared = ("networks", "volumes")  # a name with nothing below it declares one
    return {
        key: item if key in is_declared else _without_nulls(item)
        for key, item in value.items()
        if item is not None
    }


def _elsewhere(task: Task, place: Location, why: str) -> Task:
    gap = Gap(f"line {place.line}: {why}: {_SCAN}", place.path)
    return replace(_without_sandbox(task, gap), network=Network("unknown", why, place))


def _without_sandbox(task: Task, gap: Gap) -> Task:
    return replace(task, recipe=None, compose=None, unaudited=(*task.unaudited, gap))


def _sandbox_folders(root: Root) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for folder, _, name in (path.rpartition("/") for path in root.files):
        folders.setdefault(folder, []).append(name)
    return {folder: names for folder, names in folders.items() if any(map(_SANDBOX_NAME.search, names))}


def _task_files(root: Root, folder: str, names: list[str]) -> Iterator[tuple[str, str]]:
    for name in names:
        code = root.text(posixpath.join(folder, name), []) if name.endswith(".py") else None
        if code and all(word in code.value for word in ("inspect_ai", "@task", "sandbox")):
            yield posixpath.join(folder, name), code.value


def _uploads(
    root: Root, folder: str, files: Iterable[Stated[Any]], scripts: Iterable[Stated[Any]]
) -> Iterator[Upload]:
    def file(text: str) -> str | None:
        """A value is a path if there is such a file, and else the content itself."""
        source = posixpath.join(folder, text)
        return root.relative(source) if 0 < len(text) < 256 and root.host(source) else None

    for table in files:
        for target, text in table.value.items() if isinstance(table.value, dict) else ():
            if isinstance(text, str) and (":" not in target or target.startswith("default:")):
                yield Upload(target.removeprefix("default:"), table.place, file(text), text)
    for script in scripts:
        if isinstance(script.value, str):
            yield script_upload("the sample's setup", script.place, script.value, file(script.value))
