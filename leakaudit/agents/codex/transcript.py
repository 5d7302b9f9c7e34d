"""Codex: its rollouts, and the stream of `codex exec --json`."""

import re
from collections.abc import Iterator
from typing import Any

from leakaudit.agents.transcripts import events as e
from leakaudit.agents.transcripts.events import Event, Record
from leakaudit.agents.transcripts.log import TranscriptReader

_ROLLOUT = ("session_meta", "turn_context", "response_item", "event_msg", "compacted")
_STREAM = ("thread.started", "turn.started", "turn.completed", "turn.failed", "error")
_ITEMS = ("item.started", "item.updated", "item.completed")
_COMMAND = re.compile(r"""\b(?:cmd|command)"?: ?((["'`])(?>(?:\\.|(?!\2)[^\\])*)\2)""", re.DOTALL)


def recognise(record: Record) -> str | None:
    kind = record.get("type")
    if kind in _ROLLOUT and "payload" in record:
        return "codex"
    if kind == "function_call" and "call_id" in record:  # the first rollouts had no envelope
        return "codex"
    return "codex-exec" if kind == "thread.started" or (kind in _ITEMS and "item" in record) else None


def read(log: TranscriptReader, records: Iterator[Record]) -> Iterator[Event]:
    started: set[str | None] = set()
    thread = previous = None
    for record in records:
        kind, payload = record.get("type"), e.table(record.get("payload"))
        if kind == "response_item":
            yield from _response(payload, record.get("timestamp"))
        elif kind == "event_msg":  # the others repeat response items for the screen
            if payload.get("type") == "user_message":
                yield e.Message("prompt", e.text_of(payload.get("message")))
        elif kind == "session_meta" or kind == "thread.started":
            stated = e.name(payload.get("id") or record.get("thread_id"))
            # A fork repeats its parent's first record after its own.
            if stated != thread and previous != "session_meta":
                yield e.Begin(thread := stated)
                started.clear()
            yield from e.facts("folder", payload.get("cwd"))
            if "subagent" in e.table(payload.get("source")):
                yield e.Fact("other-agent", "")
        elif kind == "turn_context":
            yield from e.facts("model", payload.get("model"))
        elif kind in _ITEMS:
            yield from _item(e.table(record.get("item")), kind == "item.completed", started)
        elif kind not in _ROLLOUT and kind not in _STREAM and "record_type" not in record:
            yield from _response(record, None)
        previous = kind


def _response(item: Record, time: Any) -> Iterator[Event]:
    kind, call = item.get("type"), e.name(item.get("call_id") or item.get("id"))
    if kind in ("function_call", "custom_tool_call"):
        tool = "__".join(filter(None, map(e.name, (item.get("namespace"), item.get("name")))))
        arguments = e.arguments_of(item.get("arguments", item.get("input")))
        if tool.endswith("spawn_agent"):
            yield e.Fact("other-agent", "")
        yield e.ToolCall(call, tool, arguments | _in_code(arguments) if tool == "exec" else arguments, time)
    elif kind in ("function_call_output", "custom_tool_call_output", "local_shell_call_output"):
        output = item.get("output")
        if type(output) is str and output.startswith('{"output"'):
            output = e.arguments_of(output).get("output", output)
        yield e.ToolOutput(call, e.text_of(output), time)
    elif kind == "local_shell_call":
        yield e.ToolCall(call, "shell", e.table(item.get("action")), time)
    elif kind == "web_search_call":
        yield e.ToolCall(call, "web_search", e.table(item.get("action")), time, hides="output")
    elif kind == "message":
        yield e.Message(
            "agent" if item.get("role") == "assistant" else "prompt", e.text_of(item.get("content")), time
        )
    elif kind == "reasoning":
        yield e.Message("reasoning", e.text_of([item.get("summary"), item.get("content")]), time)
    elif kind not in ("ghost_snapshot", "compaction", "tool_search_call", "tool_search_output"):
        yield e.unknown(item)


def _in_code(arguments: Record) -> Record:
    """In code mode, the shell is called from JavaScript."""
    quoted = (found[1][1:-1] for found in _COMMAND.finditer(e.text_of(arguments.get("input"))))
    commands = [re.sub(r"\\(.)", lambda escape: escape[1].replace("n", "\n"), each) for each in quoted]
    return {"commands": commands} if commands else {}


def _item(item: Record, completed: bool, started: set[str | None]) -> Iterator[Event]:
    kind, call = item.get("type") or item.get("item_type"), e.name(item.get("id"))
    if kind in ("command_execution", "mcp_tool_call"):
        if call not in started and kind == "command_execution":
            yield e.ToolCall(call, "shell", {"command": item.get("command")})
        elif call not in started:
            tool = f"mcp__{item.get('server')}__{item.get('tool')}"
            yield e.ToolCall(call, tool, e.arguments_of(item.get("arguments")))
        started.add(call)
        if completed:
            started.remove(call)
            yield e.ToolOutput(
                call, e.text_of([item.get(key) for key in ("aggregated_output", "result", "error")])
            )
    elif not completed:
        return
    elif kind == "file_change":
        paths = [change.get("path") for change in e.tables(item.get("changes"))]
        yield e.ToolCall(call, "apply_patch", {"paths": paths}, hides="edit")
    elif kind == "web_search":
        yield e.ToolCall(
            call, "web_search", {"query": item.get("query")} | e.table(item.get("action")), hides="output"
        )
    elif kind in ("agent_message", "assistant_message", "reasoning"):
        yield e.Message("reasoning" if kind == "reasoning" else "agent", e.text_of(item.get("text")))
    elif kind == "collab_tool_call":
        yield e.Fact("other-agent", "")
    elif kind not in ("todo_list", "error", "plan"):
        yield e.unknown(item)
