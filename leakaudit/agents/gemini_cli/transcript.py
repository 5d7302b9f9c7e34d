"""Gemini CLI: its saved sessions, as JSON or JSON Lines, and `--output-format stream-json`."""

import re
from collections.abc import Iterator

from leakaudit.agents.transcripts import events as e
from leakaudit.agents.transcripts.events import Event, Record
from leakaudit.agents.transcripts.log import TranscriptReader

_READERS = (
    "read_file",
    "read_many_files",
    "web_fetch",
    "google_web_search",
    "search_file_content",
    "grep_search",
)
_SUMMARY = re.compile(r"((Read|Found|Successfully|Search results|Web search|Content processed) .*)?")
_LABEL = re.compile(r"^(?:Output|Stdout): ", re.MULTILINE)  # before the first line of a command's output
_REMEMBERED = 100_000


def recognise(record: Record) -> str | None:
    kind = record.get("type")
    if kind == "gemini" or ("sessionId" in record and record.keys() & {"projectHash", "messages"}):
        return "gemini-cli"
    streamed = (kind == "init" and "session_id" in record) or (kind == "tool_use" and "tool_name" in record)
    return "gemini-cli-stream" if streamed else None


def read(log: TranscriptReader, records: Iterator[Record]) -> Iterator[Event]:
    """Yield the events, also those that a rewind takes back. A message is saved again whenever it grows."""
    done: set[tuple[str, str | None]] = set()
    session, tools = None, {}
    for record in records:
        kind, time = record.get("type"), record.get("timestamp")
        stated = record.get("session_id") if kind == "init" else None if kind else record.get("sessionId")
        if stated and stated != session:
            yield e.Begin(e.name(session := stated))
            done.clear()
            if record.get("kind") == "subagent":
                yield e.Fact("other-agent", "")
        if len(done) > _REMEMBERED:
            done.clear()
        if kind == "init":
            yield from e.facts("model", record.get("model"))
        elif kind == "message":
            by_agent = record.get("role") == "assistant"
            yield e.Message("agent" if by_agent else "prompt", e.text_of(record.get("content")), time)
        elif kind == "tool_use":
            call = e.name(record.get("tool_id"))
            tools[call] = str(record.get("tool_name"))
            yield e.ToolCall(call, tools[call], e.arguments_of(record.get("parameters")), time)
        elif kind == "tool_result":
            call, text = e.name(record.get("tool_id")), e.text_of([record.get("output"), record.get("error")])
            # The stream has what the screen shows, which for these tools is a line of summary.
            hidden = tools.pop(call, None) in _READERS and _SUMMARY.fullmatch(text.strip())
            yield e.ToolOutput(call, text, time, "hidden" if hidden else None)
        elif kind == "result":
            yield from e.facts("model", *e.table(e.table(record.get("stats")).get("models")))
        elif kind:
            yield from _message(record, done)
        elif stated or "$set" in record:
            for message in e.tables(e.table(record.get("$set", record)).get("messages")):
                yield from _message(message, done)
        elif "$rewindTo" not in record:
            yield e.unknown(record)


def _printed(result: object) -> str:
    return _LABEL.sub("", e.text_of(result), count=1)


def _message(message: Record, done: set[tuple[str, str | None]]) -> Iterator[Event]:
    def is_new(what: str, stated: object) -> bool:
        key = (what, e.name(stated))
        new = key[1] is None or key not in done
        done.add(key)
        return new

    kind, time, content = message.get("type"), message.get("timestamp"), message.get("content")
    if kind == "user":
        for part in content if type(content) is list else [content]:
            if response := e.table(e.table(part).get("functionResponse")):
                if is_new("output", response.get("id")):
                    yield e.ToolOutput(e.name(response.get("id")), _printed(response), time)
            else:
                yield e.Message("prompt", e.text_of(part))
    elif kind == "gemini":
        if is_new("message", message.get("id")):
            yield from e.facts("model", message.get("model"))
            yield e.Message("reasoning", e.text_of(message.get("thoughts")), time)
        if content and is_new("content", message.get("id")):
            yield e.Message("agent", e.text_of(content))
        calls = list(e.tables(message.get("toolCalls")))
        for call in calls:
            if is_new("call", call.get("id")):
                yield e.ToolCall(
                    e.name(call.get("id")), str(call.get("name")), e.arguments_of(call.get("args"))
                )
        for call in calls:
            if call.get("result") and is_new("output", call.get("id")):
                yield e.ToolOutput(e.name(call.get("id")), _printed(call["result"]), call.get("timestamp"))
    elif kind not in ("info", "warning", "error"):
        yield e.unknown(message)
