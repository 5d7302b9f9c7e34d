"""One task's options: the operator's flags on top of what the task says."""

import re
from typing import Any

import msgspec

from leakaudit.core.errors import InputError
from leakaudit.core.options import Options
from leakaudit.sandbox.mounts import mounts_in
from leakaudit.sandbox.run import Start, with_options
from leakaudit.tasks.sets.draft import Draft
from leakaudit.tasks.sets.image import checked_target, own_target

_MOUNTS = ("volume", "mount", "tmpfs")
# Of other lists, both the task's values and the operator's count.
_REPLACED = {"network", "dns", "agent_config", "gateway_log", "pcap", "override", "grader"}
_TEMPLATES = (*_MOUNTS, "solution", "tests", "statement", "gateway_log", "pcap")
_UNSAFE_ID = re.compile(r"(^|/)\.\.(/|$)|^[/~]")


def check_flags(options: Options) -> None:
    """A wrong flag is one message, and not a problem of every task."""
    if options.limit is not None and options.limit < 1:
        raise InputError("--limit must be at least 1")
    if other := re.search(r"\{(?!id\})[^{}]*\}", options.image or ""):
        raise InputError(f"--image {options.image}: {other[0]} is not known; write {{id}} for a task's id")
    with_options(Start(), options)


def options_for(draft: Draft, operator: Options) -> Options:
    """Raises `InputError` for what is wrong with this task alone."""
    filled = {key: _filled(value, draft.id) for key in _TEMPLATES if (value := getattr(operator, key))}
    operator = msgspec.structs.replace(operator, **filled)
    values = dict(draft.values)
    if values.keys() & set(_MOUNTS):
        taken = {mount.target for mount in mounts_in(operator)}
        for key in values.keys() & set(_MOUNTS):
            specs: dict[str, Any] = {spec: {key: (spec,)} for spec in values[key]}
            values[key] = tuple(
                s for s, one in specs.items() if mounts_in(Options(**one))[0].target not in taken
            )
    if operator.agent or operator.agent_command:
        values = {key: value for key, value in values.items() if not key.startswith("agent")}
    for key, value in values.items():
        if own := getattr(operator, key):
            values[key] = (*value, *own) if isinstance(own, tuple) and key not in _REPLACED else own
    if draft.statement is not None:
        values["statement"] = (
            draft.statement_place or draft.place
        ).path  # only its name: the draft has the text
    values["target"] = _target(draft, operator)
    values["agent"] = None if draft.launched_agent else values.get("agent", operator.agent)
    return msgspec.structs.replace(operator, **values, task_id=draft.id, build=False, task=())


def _filled(value: Any, task_id: str) -> Any:
    if isinstance(value, tuple):
        return tuple(_filled(item, task_id) for item in value)
    if "{id}" in value and _UNSAFE_ID.search(task_id):
        raise InputError("its id would lead out of the folder that {id} stands in")
    return value.replace("{id}", task_id)


def _target(draft: Draft, operator: Options) -> str | None:
    if operator.image:
        return checked_target(operator.image, _filled(operator.image, draft.id))
    try:
        return own_target(draft.image) if draft.image else None
    except InputError:
        if operator.tasks or (operator.build and draft.setup and draft.setup.recipe):
            return None  # `trace` wants only the answer, and `--build` makes an image of its own
        raise
