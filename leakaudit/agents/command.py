"""Find the agent in a shell line, behind assignments, wrappers and other commands."""

import contextlib
import json
import posixpath
import re
import shlex
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from leakaudit.agents import catalog
from leakaudit.agents.shell import Command, Word, commands, is_assignment, unescape
from leakaudit.core.errors import InputError
from leakaudit.core.rulebook import knowledge

_DEEPEST = 16
_MOST_COMMANDS = 2000
_KEYWORDS = {"{", "}", "!", "if", "then", "elif", "else", "fi", "do", "done", "while", "until"}


@dataclass(kw_only=True)
class Invocation:
    """One program that the line starts, and what the commands before it have prepared."""

    env: dict[str, str]
    program: str | None = None  # None if the line has only arguments
    agent: str | None = None
    args: list[Word] = field(default_factory=list)
    # Each change of folder, in order.
    folders: tuple[str, ...] = ()
    user: str | None = None
    reads_input: bool = False
    # The flags with which a wrapper such as `docker run` gives it files.
    mount_flags: tuple[str, ...] = ()
    # Path, text, and whether it is appended.
    written: list[tuple[str, str, bool]] = field(default_factory=list)


@dataclass
class _Reading:
    """What the shells of one line share. Through variables, a short line can start very many."""

    home: str
    commands: int = 0

    def count_command(self) -> None:
        self.commands += 1
        if self.commands > _MOST_COMMANDS:
            raise InputError(f"--agent-command: it is longer than {_MOST_COMMANDS:,} commands")


def invocations(line: str, env: Mapping[str, str], home: str) -> list[Invocation]:
    if re.match(r'\s*\[\s*"', line):  # a list of arguments, as in a Dockerfile
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            line = shlex.join(json.loads(line))
    return list(_script(line, Invocation(env=dict(env)), _Reading(home), 0))


def _script(line: str, outer: Invocation, reading: _Reading, depth: int) -> Iterator[Invocation]:
    if depth > _DEEPEST:
        raise InputError("--agent-command: shells are nested too deeply")
    shell = replace(outer, env=dict(outer.env))
    unexported = {} if "HOME" in shell.env else {"HOME": "~" if shell.user else reading.home}
    for command in commands(line, ChainMap(shell.env, unexported)):
        words = command.words
        if words:
            reading.count_command()
        while words and words[0] in _KEYWORDS:
            words = words[1:]
        if all(map(is_assignment, words)):
            for name, _, value in (word.partition("=") for word in words):
                (shell.env if name in shell.env else unexported)[name] = value
        elif words[0] == "export":
            for name, equals, value in (word.partition("=") for word in words[1:]):
                if equals or name in unexported:
                    shell.env[name] = value if equals else unexported[name]
        elif words[0] == "unset":
            for name in words[1:]:
                shell.env.pop(name, None)
        elif words[0] in ("cd", "pushd"):
            shell.folders += (words[-1] if words[1:] else "~",)
        elif words[0] in ("echo", "printf", "cat"):
            if command.output and (text := _printed(command, words)) is not None:
                shell.written.append((command.output, text, command.appends))
        else:
            run = replace(shell, env=dict(shell.env), reads_input=shell.reads_input or command.reads_input)
            yield from _unwrap(list(words), run, reading, depth)


def _printed(command: Command, words: list[Word]) -> str | None:
    if words[0] == "cat":
        return command.given
    if words[0] == "echo":
        text = " ".join(word for word in words[1:] if word not in ("-n", "-e")) + "\n"
        return unescape(text) if "-e" in words else text
    template = re.sub(r"\\n", "\n", "".join(words[1:2]))
    return "".join(template.replace("%s", word) for word in words[2:]) or template


def _unwrap(words: list[Word], run: Invocation, reading: _Reading, depth: int) -> Iterator[Invocation]:
    wrappers = knowledge("web-tools")["wrappers"]
    while words:
        if is_assignment(words[0]):
            name, _, value = words.pop(0).partition("=")
            run.env[name] = value
            continue
        program = posixpath.basename(words[0]).rstrip("0123456789.")
        names = (" ".join([program, *words[1:length]]) for length in (3, 2, 1))
        wrapper = next((name for name in names if name in wrappers), None)
        if wrapper is None:
            program_name = None if words[0].startswith("-") else words[0]
            yield replace(
                run,
                program=program_name,
                agent=_agent_of(words[0]),
                written=list(run.written),
                args=words[1:] if program_name else words,
            )
            return
        del words[: len(wrapper.split())]
        script = _strip_options(words, wrappers[wrapper], run)
        if script is not None:
            yield from _script(script, run, reading, depth + 1)
            return


def _strip_options(words: list[Word], wrapper: Mapping[str, Any], run: Invocation) -> str | None:
    """Take a wrapper's own words off the front. Gives the shell line that it runs, if it takes one."""
    operands = list(wrapper.get("operands", ()))
    roles = {
        flag: role
        for role in ("values", "env", "unset", "cd", "user", "mounts")
        for flag in wrapper.get(role, ())
    }
    takes_script = False
    while words and (operands or (words[0].startswith("-") and not wrapper.get("passes_flags"))):
        word = words.pop(0)
        flag, equals, value = word.partition("=")
        if not word.startswith("-"):
            if takes_script:
                return word
            if operands.pop(0) == "user":
                run.user = run.user or word
        elif re.fullmatch(wrapper.get("script", ""), flag):
            if equals or operands:
                # `su -c LINE USER` names the user last.
                script = value if equals or not words else words.pop(0)
                _strip_options(words, {**wrapper, "operands": operands}, run)
                return script
            takes_script = True
        elif flag in wrapper.get("clear", ()):
            run.env.clear()
        elif roles.get(flag) == "mounts":
            run.mount_flags += (flag,)
            del words[: 0 if equals else 1]
        elif flag in roles or not re.fullmatch(wrapper.get("switches", ".*"), flag):
            _apply(roles.get(flag), value if equals or not words else words.pop(0), run)
    run.user = run.user or wrapper.get("default_user")
    if wrapper.get("joins") and words and " " in words[0]:
        return " ".join(words)
    return " ".join(words[:1]) if takes_script else None


def _apply(role: str | None, value: str, run: Invocation) -> None:
    if role == "env" and is_assignment(value):
        name, _, text = value.partition("=")
        run.env[name] = text
    elif role == "unset":
        run.env.pop(value, None)
    elif role == "cd":
        run.folders += (value,)
    elif role == "user":
        run.user = value


def _agent_of(program: str) -> str | None:
    program = re.sub(r"(?<=\w)(@|==)[^/]*$|\.(exe|cmd)$", "", program)
    for name, agent in catalog.agents().items():
        if any(re.search(rf"(?:^|/)(?:{pattern})$", program) for pattern in agent.programs):
            return name
    return None
