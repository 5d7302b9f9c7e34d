"""The folders that a grader's command puts on Python's import path, and what pytest loads from them."""

import re
from collections.abc import Iterator, Sequence

from leakaudit.checks.grading.vocabulary import PYTHON_PROGRAMS
from leakaudit.core.rulebook import knowledge
from leakaudit.formats.shell import Command, join_path

# The options of Python itself, up to the module or the text that it runs.
_INTERPRETER = re.compile(r"(?:^|[ /])(?:python|pypy)[\d.]*((?: -[XW] ?\S+| -[A-Za-z]+)*?) -([A-Za-z]*?)[mc]")
_EDITABLE = re.compile(r" (?:-e ?|--editable[ =])([^\s\[]+)")


def leading_folders(command: Command) -> Iterator[str]:
    """Yield the folders that come before the installed packages, as words of the command."""
    interpreter = _INTERPRETER.search(" ".join(command.words[:12]))
    options = re.sub(r" -[XW] ?\S+", "", interpreter[1]) + interpreter[2] if interpreter else ""
    variables = {} if {"I", "E"} & set(options) else command.env
    runs_module = interpreter or ("coverage" in command.words[:4] and "-m" in command.words)
    if runs_module and not ({"I", "P"} & set(options) or variables.get("PYTHONSAFEPATH")):
        yield "."
    if path := variables.get("PYTHONPATH"):
        # An empty part means the current folder, as in `PYTHONPATH=$PYTHONPATH:/tests` when it was not set.
        yield from ("." if part in ("", "$PYTHONPATH", "${PYTHONPATH}") else part for part in path.split(":"))


def editable_installs(commands: Sequence[Command]) -> Iterator[str]:
    """Yield the folders that `pip install -e` adds after the installed packages."""
    for command in commands:
        is_pip = command.program.startswith(("pip", "uv")) or PYTHON_PROGRAMS.matches(command.program)
        if is_pip and "install" in command.words:
            for folder in _EDITABLE.findall(" ".join(command.words)):
                yield join_path(command.cwd, folder)


def plugin_folders(command: Command) -> list[str]:
    """Return the names of the folders whose entry points pytest loads, unless that is switched off."""
    options = (*command.words, *command.env.get("PYTEST_ADDOPTS", "").split())
    is_off = command.env.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD") or "--disable-plugin-autoload" in options
    return [] if is_off else list(knowledge("grading")["plugin_folders"])
