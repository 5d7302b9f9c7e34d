"""What the arguments of an Inspect agent's tools say: where it acts, as whom, and what it is handed."""

import functools
import inspect
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from inspect_ai._util.registry import is_registry_object, registry_info, registry_lookup, registry_params
from inspect_ai.model import Model
from inspect_ai.util import resource

from leakaudit.core.text import decode

_SKILL, _MEMORY = "inspect_ai/skill", "inspect_ai/memory"
# Hooks get the tools' descriptions, and not the tools.
_tools_of_call: ContextVar[Any] = ContextVar("tools_of_call", default=())


class Seat(NamedTuple):
    """Where a tool acts, as in `bash(user="agent")`."""

    sandbox: str | None = None  # None: the default, as for the user
    user: str | None = None


@functools.cache
def watch_tools() -> None:
    """Have each call of a model note its tools."""
    generate = Model.generate

    @functools.wraps(generate)
    async def noting_tools(self: Any, *given: Any, **keywords: Any) -> Any:
        token = _tools_of_call.set(given[1] if len(given) > 1 else keywords.get("tools", ()))
        try:
            return await generate(self, *given, **keywords)
        finally:
            _tools_of_call.reset(token)

    Model.generate = noting_tools


def seats_of_call() -> Iterator[Seat]:
    """Yield a seat for each tool of the current model call that can be given a user."""
    for name, tool in _registered_tools():
        factory = registry_lookup("tool", name)
        # The user of `skill` only writes its files.
        if factory and name != _SKILL and "user" in inspect.signature(factory).parameters:
            yield _seat(registry_params(tool))


def texts_of_call() -> Iterator[str]:
    """Yield the skills and memories of the current call's tools. They are in no sandbox until first used."""
    for name, tool in _registered_tools():
        if name == _SKILL:
            for skill in inspect.getclosurevars(inspect.unwrap(tool)).nonlocals["resolved_skills"]:
                yield skill.instructions
                for file in (*skill.scripts.values(), *skill.references.values(), *skill.assets.values()):
                    content = file.read_bytes() if isinstance(file, Path) else file
                    yield content if isinstance(content, str) else decode(content)
        elif name == _MEMORY:
            yield from map(resource, (registry_params(tool).get("initial_data") or {}).values())


def _registered_tools() -> Iterator[tuple[str, Any]]:
    tools = _tools_of_call.get()
    for given in tools if isinstance(tools, list | tuple) else ():
        tool = getattr(given, "tool", given)  # a ToolDef wraps it
        if is_registry_object(tool, "tool"):
            yield registry_info(tool).name, tool


def seats_in(arguments: Any) -> Iterator[Seat]:
    """Yield the seats that a solver's logged arguments name, such as that of an agent in the sandbox."""
    if isinstance(arguments, Mapping):
        if any(isinstance(arguments.get(key), str) for key in Seat._fields):
            yield _seat(arguments)
        arguments = list(arguments.values())
    if isinstance(arguments, list):
        for each in arguments:
            yield from seats_in(each)


def _seat(arguments: Mapping[str, Any]) -> Seat:
    return Seat(arguments.get("sandbox"), arguments.get("user"))
