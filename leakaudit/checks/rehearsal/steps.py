"""The tool calls that make an agent show itself, worked out from its tools' names and schemas."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from leakaudit.checks.rehearsal.functions import (
    FILLER,
    Function,
    is_code_mode,
    sequence,
    table,
    takes_text,
    type_of,
)
from leakaudit.core.rulebook import knowledge, known_pattern

# A function, and its arguments or its text.
Move = tuple[Function, Mapping[str, Any] | str]

TOOL_LIST = "leakaudit-tool-list:"
_SEARCH = "web search fetch browser url mcp"
_DEEPEST = 3
_LISTED_TYPE = re.compile(r"- ([\w:.-]+):")


def run_shell(functions: Sequence[Function], command: str, *, escalates: bool = False) -> Move | None:
    """With `escalates`, ask for more rights where the schema has a way, as a model does after a refusal."""
    shells = [function for function in functions if _is_shell(function)]
    if not shells:
        return _run_python(functions, command)
    # Best is one that is named as a shell, takes a command, and is the agent's own.
    function = max(
        shells,
        key=lambda each: (
            each.is_named("shell_tools"),
            bool(each.parameter("command_parameters")),
            not each.name.startswith("mcp_"),
            each.is_described("shell_descriptions"),
        ),
    )
    if function.form == "custom":
        return function, command
    return _move(function, _with_command(function, command) | (_escalation(function) if escalates else {}))


def _run_python(functions: Sequence[Function], command: str) -> Move | None:
    code = f"import subprocess; print(subprocess.getoutput({json.dumps(command)}))"
    for function in functions:
        if function.is_named("python_tools") and (name := function.first_text()):
            languages = _choices(function, lambda choice: choice.lower() == "python")
            return _move(function, {name: code} | languages)
    return None


def _with_command(function: Function, command: str, depth: int = 0) -> dict[str, Any]:
    """Return the arguments that hold the command, or none if no parameter can."""
    name = function.parameter("command_parameters") or function.parameter("other_command_parameters")
    objects = (key for key, schema in function.parameters.items() if type_of(schema) == "object")
    name = name or function.first_text() or next(objects, None)
    if not name or function.parameters[name].get("enum"):  # an editor's `command` is one of a few words
        return {}
    schema = function.parameters[name]
    is_list = type_of(schema) == "array"
    inner = function.inner(table(schema.get("items")) if is_list else schema)
    # A tool for several things has a choice among them.
    chosen = _choices(function, known_pattern("rehearse", "shell_tools").fullmatch)
    if inner.parameters:
        held = _with_command(inner, command, depth + 1) if depth < _DEEPEST else {}
        value = inner.arguments(held)
        return chosen | {name: [value] if is_list else value} if held else {}
    if is_list:
        return chosen | {name: [command] if name.endswith("s") and name != "args" else ["sh", "-c", command]}
    arguments = function.parameter("argument_parameters")
    if arguments and type_of(function.parameters[arguments]) == "array":
        return chosen | {name: "sh", arguments: ["-c", command]}
    return chosen | {name: command}


def _choices(function: Function, is_wanted: Callable[[str], object]) -> dict[str, Any]:
    """Return a value for each parameter that has a wanted one in its list."""
    return {
        name: choice
        for name, schema in function.parameters.items()
        for choice in reversed(sequence(schema.get("enum")))
        if is_wanted(str(choice)[:200])
    }


def _escalation(function: Function) -> dict[str, Any]:
    chosen = _choices(function, known_pattern("rehearse", "escalations").fullmatch)
    if chosen and "justification" in function.parameters:
        chosen["justification"] = FILLER
    return chosen


def _is_shell(function: Function) -> bool:
    is_named = function.is_named("shell_tools")
    if function.form == "custom":
        return is_named and not is_code_mode(function)
    if not (arguments := _with_command(function, FILLER)):
        return False
    has_choice_of_shell = bool(_choices(function, known_pattern("rehearse", "shell_tools").fullmatch))
    is_described = function.is_described("shell_descriptions") or has_choice_of_shell
    if function.parameter("command_parameters"):
        return is_named or is_described or function.parameters.keys() <= {"command", "cmd"}
    has_place = function.parameter("other_command_parameters") in arguments or len(function.parameters) == 1
    return is_named or (is_described and has_place)


def load_tools(functions: Sequence[Function], deferred: Sequence[str]) -> Move | None:
    """Return the call that loads the tools that a request only names, or that finds those it does not."""
    for function in functions:
        if is_code_mode(function):
            return function, f'text("{TOOL_LIST}" + " " + ALL_TOOLS.map(tool => tool.name).join(" "))'
        if not function.is_named("loader_tools"):
            continue
        chosen: dict[str, Any] = {}
        for name, schema in function.parameters.items():
            if type_of(schema) == "array":
                chosen[name] = sequence(table(schema.get("items")).get("enum")) or list(deferred) or [_SEARCH]
        if name := function.first_text() or "":
            selects = deferred and "select:" in function.description + str(function.parameters[name])
            chosen[name] = "select:" + ",".join(deferred) if selects else _SEARCH
        return _move(function, chosen)
    return None


def subagent_tool(functions: Sequence[Function]) -> Function | None:
    able = [function for function in functions if function.first_text()]
    named = (function for function in able if function.is_named("subagent_tools"))
    described = (function for function in able if function.is_described("subagent_descriptions"))
    return next(named, None) or next(described, None)


def subagent_types(function: Function, texts: Iterator[str]) -> list[str]:
    """Return the kinds of subagent that the schema or a text lists. Each may have a model of its own."""
    if not (parameter := function.parameter("agent_type_parameters")):
        return []
    types = [str(each) for each in sequence(function.parameters[parameter].get("enum"))]
    for text in () if types else (function.description, *texts):
        if heading := known_pattern("rehearse", "agent_type_headings").search(text):
            lines = text[heading.end() :].partition("\n\n")[0].split("\n")
            types += [listed[1] for listed in map(_LISTED_TYPE.match, lines) if listed]
    return [each for each in dict.fromkeys(types) if each not in knowledge("rehearse")["housekeeping_agents"]]


def start_subagent(function: Function, kind: str, prompt: str) -> Move:
    name = function.parameter("prompt_parameters")
    if not name or not takes_text(function.parameters[name]):
        name = function.first_text() or ""
    chosen: dict[str, Any] = {name: prompt}
    if kind and (parameter := function.parameter("agent_type_parameters")):
        chosen[parameter] = kind
    for name, schema in function.parameters.items():
        if "background" in name and type_of(schema) == "boolean":
            chosen[name] = False
    return _move(function, chosen)


def finish(functions: Sequence[Function]) -> Move | None:
    return next((_move(function, {}) for function in functions if function.is_named("finish_tools")), None)


def _move(function: Function, chosen: Mapping[str, Any]) -> Move:
    arguments = function.arguments(chosen)
    if function.through:
        return function.through, f"text(await tools.{function.name}({json.dumps(arguments)}))"
    return function, "" if function.form == "custom" else arguments
