"""Hand each live file of a harness to the reader for its kind."""

import functools
import re
from collections.abc import Iterator, Sequence
from functools import partial

from leakaudit.commands.repo.files import Checkout, File, Kind
from leakaudit.commands.repo.launch.commands import RoleLookup, always, collect
from leakaudit.commands.repo.launch.compose_services import read_services
from leakaudit.commands.repo.launch.documents import read_document
from leakaudit.commands.repo.launch.knowledge import (
    PROSE_NAMES,
    RECORDS,
    SETTINGS_PATHS,
    TASK_MATERIAL,
    agent_programs,
    launcher_data,
)
from leakaudit.commands.repo.launch.model import Harness
from leakaudit.commands.repo.launch.python_code import PythonReader
from leakaudit.commands.repo.launch.shell_lines import ShellLine, ShellText
from leakaudit.commands.repo.launch.tables import read_tables
from leakaudit.commands.repo.launch.triggers import triggered
from leakaudit.commands.repo.roles import Role, role_of
from leakaudit.core.errors import Malformed
from leakaudit.formats.document import Place
from leakaudit.formats.python.evaluate import TooMuchWork
from leakaudit.formats.python.render import render
from leakaudit.formats.python.values import DictValue, ListValue, TextValue, Value
from leakaudit.formats.shell.makefile import as_script

_KINDS: tuple[Kind, ...] = ("python", "shell", "make", "compose", "yaml", "toml", "json")
_MOST_STEPS = 30_000  # for one Python file
_AROUND = 50  # lines of a long script that tell whose a command is
_LARGEST_SETTINGS = 200_000  # anything larger is data
_COMPOSE_HEREDOC = re.compile(
    r"<<-?\s*['\"]?(\w+)\b[^\n]{0,200}\n((?:version:.{0,200}\n)?services:\n(?s:.{0,20000}?))\n[ \t]*\1\b"
)
# Data sets mention anything in their strings. Settings have it as a key, or as a list's whole item.
_JSON_SETTING = re.compile(
    rb'(?i)"[\w/-]{0,30}(privileged|network|internet|_args|web_?(search|fetch)|brows|mcp_?servers|permission_?mode|hosts|domains|cap_add|command|cmd)[\w-]{0,20}"\s*[:,\]}]|docker\.sock'
)


def gather(checkout: Checkout, task_folders: Sequence[str]) -> Harness:
    """Return what the live files outside the task folders start, set and offer."""
    harness = Harness()
    python = PythonReader(checkout.python, harness)
    for file in checkout.live(*_KINDS, outside=task_folders):
        if TASK_MATERIAL.search(file.path) or (file.kind == "json" and not _may_be_settings(file)):
            continue
        data = checkout.data(file.path) or b""
        if file.kind == "json" and len(data) > _LARGEST_SETTINGS:
            if not RECORDS.search(file.path) and "settings" in triggered(data) and _JSON_SETTING.search(data):
                checkout.not_checked(file.path, "it may hold settings, but is over 200 kB and taken for data")
            continue
        lines = triggered(data)
        if "commands" in lines and not _names_a_program(data):
            del lines["commands"]
        if not lines or (file.kind == "json" and not _JSON_SETTING.search(data)):
            continue
        try:
            if file.kind == "python":
                if module := checkout.python.project.module(file.path):
                    with checkout.python.at_most(_MOST_STEPS):
                        python.read(module, lines)
            elif file.kind in ("shell", "make"):
                _script(file, checkout.text(file.path) or "", harness)
            elif not RECORDS.search(file.path):
                _settings(checkout, file, harness, commands="commands" in lines)
        except (TooMuchWork, RecursionError):
            checkout.not_checked(file.path, "too involved to follow to its end")
        except Malformed as fault:
            checkout.not_parsed(file.path, fault)
        except Exception as error:  # one odd file must not cost the others their audit
            checkout.not_checked(file.path, f"could not be followed: {type(error).__name__}: {error}")
    return harness


def _may_be_settings(file: File) -> bool:
    """Return whether a JSON file lies where settings do. Data sets come as thousands of them."""
    return file.path.count("/") < 3 or SETTINGS_PATHS.search(file.path)


def _names_a_program(data: bytes) -> bool:
    lower = data.lower()
    if any(name.encode() in lower for name in launcher_data("programs")):
        return True
    return bool(re.search(agent_programs().encode(), lower))


def _role_lookup(path: str, code: str, scope: str = "") -> RoleLookup:
    @functools.cache
    def role_for(names: tuple[str, ...]) -> tuple[Role, str]:
        return role_of(path, [*names, scope], code), scope or ".".join(filter(None, names[::-1]))

    return lambda names: role_for(tuple(names))


def _code(text: str) -> str:
    return re.sub(r"(?m)^[ \t]*#.*", "", text[:40_000])


def _script(file: File, text: str, harness: Harness) -> None:
    code, lines = _code(text), text.split("\n")
    targets: dict[int, str] = {}
    if file.kind == "make":
        text, targets = as_script(text)

    def role_for(line: ShellLine) -> RoleLookup:
        target = targets.get(line.command.line)
        near = "\n".join(lines[max(line.command.line - _AROUND, 0) : line.command.line + _AROUND])
        around = str(line.command) if target else _code(near) if len(lines) > 4 * _AROUND else code
        return _role_lookup(file.path, around, target or line.command.function or "")

    collect([ShellText.of_file(file.path, text)], role_for, harness)
    for block in _COMPOSE_HEREDOC.finditer(text):
        first = text.count("\n", 0, block.start(2))
        for document in read_document(block[2], "yaml", partial(_shifted, file.path, first)):
            read_tables(document, [], _role_lookup(file.path, code), harness)


def _shifted(path: str, by: int, line: int) -> Place:
    return Place(path, line + by)


def _settings(checkout: Checkout, file: File, harness: Harness, *, commands: bool) -> None:
    text = checkout.text(file.path) or ""
    role_for = _role_lookup(file.path, _code(text))
    if file.kind == "compose" and not file.templated and read_services(checkout, file, role_for, harness):
        return
    for document in read_document(
        text, "yaml" if file.kind == "compose" else file.kind, partial(Place, file.path)
    ):
        read_tables(document, [], role_for, harness)
        for keys, value in _strings(document, ()) if commands else ():
            scoped = _role_lookup(file.path, _code(text), keys[1] if keys[1:] else "")
            collect([ShellText.of_text(render(value))], always(scoped), harness)


def _strings(value: Value, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Value]]:
    """Yield the values that are commands, with their keys."""
    if isinstance(value, DictValue):
        for key, entry in value.entries.items():
            if not PROSE_NAMES.search(key) and "template" not in key:
                yield from _strings(entry, (key, *keys))
    elif keys and re.search(r"(?i)cmd|command|script|run|entrypoint|exec|setup|launch", keys[0]):
        for item in value.items if isinstance(value, ListValue) else [value]:
            if isinstance(item, TextValue) and "commands" in triggered(
                render(item).text.encode(errors="replace")
            ):
                yield keys, item
