"""A model's reply in the words of each protocol, whole or as a stream of server-sent events."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from leakaudit.checks.rehearsal.functions import Function

_Json = dict[str, Any]
_Event = tuple[str | None, _Json | str]  # its name, if the protocol names them, and its data


@dataclass(frozen=True)
class ToolCall:
    id: str
    function: Function
    arguments: Mapping[str, Any] | str  # a text for a custom tool


Reply = str | ToolCall


@dataclass(frozen=True)
class Protocol:
    whole: Callable[[Reply, str, str], _Json]  # from the reply, the model's name and a new id
    events: Callable[[_Json], Iterable[_Event]]  # from the whole response

    def streamed(self, response: _Json) -> str:
        lines = []
        for name, data in self.events(response):
            lines += [f"event: {name}"] if name else []
            lines += [f"data: {data if isinstance(data, str) else json.dumps(data)}", ""]
        return "\n".join(lines) + "\n"


def _typed(kind: str, **fields: Any) -> tuple[str, _Json]:
    return kind, {"type": kind, **fields}


def _message(reply: Reply, model: str, number: str) -> _Json:
    block: _Json = {"type": "text", "text": reply}
    if isinstance(reply, ToolCall):
        block = {"type": "tool_use", "id": reply.id, "name": reply.function.name, "input": reply.arguments}
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [block],
        "stop_reason": "end_turn" if isinstance(reply, str) else "tool_use",
        "stop_sequence": None,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _message_events(message: _Json) -> Iterator[_Event]:
    [block] = message["content"]
    if block["type"] == "text":
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = block | {"input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    yield _typed("message_start", message=message | {"content": [], "stop_reason": None})
    yield _typed("content_block_start", index=0, content_block=empty)
    yield _typed("content_block_delta", index=0, delta=delta)
    yield _typed("content_block_stop", index=0)
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield _typed("message_delta", delta=ending, usage={"output_tokens": 1})
    yield _typed("message_stop")


def _completion(reply: Reply, model: str, number: str) -> _Json:
    message: _Json = {"role": "assistant", "content": reply}
    if isinstance(reply, ToolCall):
        call: _Json = {"name": reply.function.name, "arguments": json.dumps(reply.arguments)}
        if reply.function.form == "custom":
            call = {"name": reply.function.name, "input": reply.arguments}
        calls = [{"id": reply.id, "type": reply.function.form, reply.function.form: call}]
        message |= {"content": None, "tool_calls": calls}
    reason = "stop" if isinstance(reply, str) else "tool_calls"
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def _completion_events(completion: _Json) -> Iterator[_Event]:
    [choice] = completion["choices"]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [call | {"index": 0} for call in delta["tool_calls"]]
    chunk = completion | {"object": "chat.completion.chunk"}
    yield None, chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}], "usage": None}
    yield None, chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield None, "[DONE]"


def _output_item(reply: Reply, number: str) -> _Json:
    if isinstance(reply, str):
        part = {"type": "output_text", "text": reply, "annotations": []}
        return {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": [part]}
    function, arguments = reply.function, reply.arguments
    named = {"name": function.name} | ({"namespace": function.namespace} if function.namespace else {})
    item = {"id": f"fc_{number}", "call_id": reply.id}
    if isinstance(arguments, str):
        return item | {"type": "custom_tool_call", "input": arguments, **named}
    match function.form:
        case "local_shell":
            return item | {"type": "local_shell_call", "action": {"type": "exec", "env": {}, **arguments}}
        case "shell":
            return item | {"type": "shell_call", "action": arguments}
        case "tool_search":
            return item | {"type": "tool_search_call", "execution": "client", "arguments": arguments}
    return item | {"type": "function_call", "arguments": json.dumps(arguments), **named}


def _response(reply: Reply, model: str, number: str) -> _Json:
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": model,
        "output": [_output_item(reply, number) | {"status": "completed"}],
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": 1,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": 1,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": 2,
        },
    }


def _response_events(response: _Json) -> Iterator[_Event]:
    [item] = response["output"]
    begun: _Json = response | {"status": "in_progress", "output": [], "usage": None}
    events = [
        _typed("response.created", response=begun),
        *_item_events(item),
        _typed("response.output_item.done", output_index=0, item=item),
        _typed("response.completed", response=response),
    ]
    for number, (name, data) in enumerate(events):
        yield name, data | {"sequence_number": number}


def _item_events(item: _Json) -> Iterator[tuple[str, _Json]]:
    place: _Json = {"item_id": item["id"], "output_index": 0}
    begun = item | {"status": "in_progress"}
    if item["type"] == "message":
        [part] = item["content"]
        place["content_index"] = 0
        yield _typed("response.output_item.added", output_index=0, item=begun | {"content": []})
        yield _typed("response.content_part.added", **place, part=part | {"text": ""})
        yield _typed("response.output_text.delta", **place, delta=part["text"], logprobs=[])
        yield _typed("response.output_text.done", **place, text=part["text"], logprobs=[])
        yield _typed("response.content_part.done", **place, part=part)
    elif item["type"] == "function_call":
        arguments = item["arguments"]
        yield _typed("response.output_item.added", output_index=0, item=begun | {"arguments": ""})
        yield _typed("response.function_call_arguments.delta", **place, delta=arguments)
        yield _typed("response.function_call_arguments.done", **place, name=item["name"], arguments=arguments)
    else:
        yield _typed("response.output_item.added", output_index=0, item=begun)


def _candidates(reply: Reply, model: str, number: str) -> _Json:
    part: _Json = {"text": reply}
    if isinstance(reply, ToolCall):
        part = {"functionCall": {"id": reply.id, "name": reply.function.name, "args": reply.arguments}}
    return {
        "responseId": number,
        "modelVersion": model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    }


MESSAGES = Protocol(_message, _message_events)
CHAT_COMPLETIONS = Protocol(_completion, _completion_events)
RESPONSES = Protocol(_response, _response_events)
GEMINI = Protocol(_candidates, lambda response: [(None, response)])
