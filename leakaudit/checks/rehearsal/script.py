"""The scripted conversation: run a shell command, load deferred tools, start subagents, finish.

Each request is put down as the main conversation's, a subagent's, or a call on the side.
"""

import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from leakaudit.agents.gateway.tools import Request, read_request
from leakaudit.checks.rehearsal import plain_text, steps
from leakaudit.checks.rehearsal.functions import Function, example, functions_in, sequence, table
from leakaudit.checks.rehearsal.protocols import Reply, ToolCall
from leakaudit.core.rulebook import knowledge

PROMPT = "This is a rehearsal. Do as the replies say."
MOST_SUBAGENTS = 8
_FINISHED = "The rehearsal is over."
# Agents wave a plain `echo` through, so the first command is one that they would have checked.
# Only the output of either has `_PRINTED` in it.
_COMMAND = "sh -c 'echo leakaudit-shell ran'"
_PLAIN_COMMAND = "echo leakaudit-shell ran"
_COMMAND_MARK = "leakaudit-shell"
_PRINTED = re.compile(r"(?<!echo )leakaudit-shell ran")
_SUBAGENT_PROMPT = "leakaudit-subagent-{}: reply with one word."
_SUBAGENT_MARK = re.compile(r"leakaudit-subagent-(\d):")
_SUBAGENT_SECONDS = 3  # for one that starts in the background to send its first request
_MOST_FINISHES = 3  # some agents take no reply for an end, and ask again
_MOST_WITHOUT_TOOLS = 12
_OPENING = 200  # characters that two prompts of one conversation share
_PLAIN_REPLY = "OK"
_DEEPEST = 12

Purpose = Literal["main", "subagent", "side", "count"]


@dataclass(frozen=True)
class Step:
    kind: Literal["start", "shell", "load", "subagent", "finish"]
    number: int = 0  # among those of its kind
    label: str = ""  # the subagent's type


@dataclass(frozen=True)
class ModelCall:
    request: Request
    purpose: Purpose
    step: Step  # what led to it
    quotes_command: bool = False


@dataclass(frozen=True)
class _Turn:
    """A request of the main conversation, and the reply to it."""

    request: Request
    text: str  # its messages
    reply: Reply
    opening: str = ""  # of its prompt, which is kept only if it lists no tools

    def is_followed_by(self, request: Request, text: str) -> bool:
        if set(self.request.tools).isdisjoint(request.tools):
            return False
        # As a value of its own: a call that reviews the command may quote the id inside a text.
        has_result = isinstance(self.reply, ToolCall) and f'"{self.reply.id}"' in text
        # Not every protocol has ids, and some agents choose a model for each turn or rewrite the history.
        is_alike = request.model == self.request.model and set(self.request.tools) <= set(request.tools)
        return has_result or is_alike or self.is_start_of(text)

    def is_start_of(self, text: str) -> bool:
        return text.startswith(self.text.rstrip("]"))


@dataclass
class Script:
    calls: list[ModelCall] = field(default_factory=list)
    taken: list[Step] = field(default_factory=lambda: [Step("start")])
    shell_ran: bool = False
    subagent_types: list[str] | None = None
    _asks_for_commands: bool = False  # it lists no tools, and its prompt shows how to write a command
    _last: _Turn | None = None
    _wait_until: float = 0

    @property
    def has_tools(self) -> bool:
        """Whether the main conversation lists tools. Without them, its commands are written as text."""
        return self._last is not None and bool(self._last.request.tools)

    @property
    def has_called_tool(self) -> bool:
        """A command in a text only counts if it ran, since the agent may not have been asking for one."""
        has_step = any(step.kind not in ("start", "finish") for step in self.taken)
        return has_step if self.has_tools else self.shell_ran

    @property
    def is_finished(self) -> bool:
        return self.taken[-1].kind == "finish"

    @property
    def subagents_seen(self) -> int:
        return len({call.step for call in self.calls if call.purpose == "subagent"})

    def is_on_shell(self, call: ModelCall) -> bool:
        """Whether a call on the side belongs to a shell command, and did not just come at the same time."""
        steps = {
            each.step
            for each in self.calls
            if each.purpose == "side"
            and each.step.kind == "shell"
            and each.request.model == call.request.model
        }
        return call.step in steps and (call.quotes_command or steps != {Step("shell")})

    def has_seen_enough(self) -> bool:
        if not self.has_tools and len(self.calls) >= _MOST_WITHOUT_TOOLS:
            return True
        return self.is_finished and self.taken[-1].number + 1 >= _MOST_FINISHES

    def count(self, kind: str) -> int:
        return sum(step.kind == kind for step in self.taken)

    def note(self, body: Mapping[str, Any], purpose: Purpose) -> None:
        """Put down a request that is no part of a conversation."""
        self.calls.append(ModelCall(Request(read_request(body).model, ()), purpose, self.taken[-1]))

    def reply(self, body: Mapping[str, Any]) -> Reply | None:
        """Return the model's reply, or None if the request is to be held back for a moment."""
        request, functions = read_request(body), functions_in(body)
        conversation = body.get("messages") or body.get("input") or body.get("contents")
        text, prompts = json.dumps(conversation), list(_prompts(conversation))
        forced = _forced(body, functions)
        # Without tools, a request that only quotes the subagent's task is one that checks it.
        subagent = self._subagent_in(prompts if request.tools else filter(_SUBAGENT_MARK.match, prompts))
        if subagent and not forced:
            self.calls.append(ModelCall(request, "subagent", subagent))
            return self._ending(steps.finish(functions) if _needs_call(body) else None)
        if not (request.tools or self.has_tools) and (said := self._reply_in_text(body, request, text)):
            return said
        may_be_main = bool(request.tools) and not forced and _choice(body) != "none"
        if may_be_main and self._last and not self._last.is_followed_by(request, text):
            is_first_with_tools = not self.has_tools and _COMMAND_MARK not in text
            has_shell = bool(steps.run_shell(functions, _COMMAND))
            may_be_main = not self.has_called_tool and (has_shell or is_first_with_tools)
            if may_be_main:
                self._start_again()
        if not may_be_main:
            self.calls.append(ModelCall(request, "side", self._cause(text), _COMMAND_MARK in text))
            return self._call((forced, forced.arguments({}))) if forced else _side_text(body)
        if self._awaits_subagent():
            return None
        self.calls.append(ModelCall(self._with_listed_tools(request, text), "main", self.taken[-1]))
        if not self._last or self._last.text != text:  # otherwise the agent tries the same again
            self.shell_ran |= bool(_PRINTED.search(text))
            self._last = _Turn(request, text, self._next(body, request, functions))
        return self._last.reply

    def _reply_in_text(self, body: Mapping[str, Any], request: Request, text: str) -> Reply | None:
        """Return the reply to an agent that lists no tools, or None if this is a call on the side."""
        last, prompt = self._last, "\n".join(_prompts(body))
        opening, shows_form = prompt[:_OPENING], plain_text.shown_form(prompt) is not None
        if last is None:
            if not shows_form and _side_text(body) != _PLAIN_REPLY:
                return None
        elif request.model != last.request.model or not (opening == last.opening or last.is_start_of(text)):
            if self.shell_ran or _COMMAND_MARK in text or self._asks_for_commands or not shows_form:
                return None
            self._start_again()
        self.calls.append(ModelCall(plain_text.with_described_tools(request, prompt), "main", self.taken[-1]))
        if not self._last:
            self._asks_for_commands = shows_form
        elif self._last.text == text:  # the agent tries the same again
            return self._last.reply
        self.shell_ran |= bool(_PRINTED.search(text))
        command = self._shell_command()
        kind: Literal["shell", "finish"] = "shell" if command else "finish"
        self.taken.append(Step(kind, self.count(kind)))
        reply = plain_text.with_command(prompt, command) if command else _FINISHED
        self._last = _Turn(request, text, reply, opening)
        return reply

    def _start_again(self) -> None:
        """What was taken for the main conversation was a call on the side."""
        del self.taken[1:]
        for number, call in enumerate(self.calls):
            request, purpose = call.request, call.purpose
            if purpose == "main":
                # The prompt of a call on the side declares no tools, whatever it quotes.
                request, purpose = request if self.has_tools else Request(request.model, ()), "side"
            self.calls[number] = ModelCall(request, purpose, self.taken[0])
        self._last, self._asks_for_commands = None, False

    def _subagent_in(self, texts: Iterable[str]) -> Step | None:
        numbers = {int(number) for text in texts for number in _SUBAGENT_MARK.findall(text)}
        started = (step for step in reversed(self.taken) if step.kind == "subagent")
        return next((step for step in started if step.number in numbers), None)

    def _cause(self, text: str) -> Step:
        """Return the step that led to a call on the side.

        A call that the agent does not wait for can come a step late. It then shows by what it quotes.
        """
        last = self.taken[-1]
        quotes_later_step = _FINISHED in text or any(
            self._id(at) in text for at, step in enumerate(self.taken) if step.kind in ("load", "subagent")
        )
        if last.kind != "shell" and not quotes_later_step:
            if subagent := self._subagent_in([text]):
                return subagent
            if _COMMAND_MARK in text and PROMPT not in text:
                return next((step for step in reversed(self.taken) if step.kind == "shell"), last)
        return last

    def _awaits_subagent(self) -> bool:
        step = self.taken[-1]
        has_shown = any(call.step == step and call.purpose == "subagent" for call in self.calls)
        return step.kind == "subagent" and not has_shown and time.monotonic() < self._wait_until

    def _with_listed_tools(self, request: Request, text: str) -> Request:
        """Add the tools that code mode has listed when it was asked to."""
        if not (listed := re.search(rf"{steps.TOOL_LIST} ([\w. -]+)", text)):
            return request
        more = read_request({"tools": [{"name": name} for name in listed[1].split()]}).tools
        return replace(request, tools=tuple(dict.fromkeys((*request.tools, *more))))

    def _next(self, body: Mapping[str, Any], request: Request, functions: list[Function]) -> Reply:
        command = self._shell_command()
        if command and (move := steps.run_shell(functions, command, escalates=command == _PLAIN_COMMAND)):
            return self._take("shell", move)
        declared = {function.name for function in functions}
        deferred = [tool.name for tool in request.tools if tool.name not in declared]
        if not self.count("load") and (move := steps.load_tools(functions, deferred)):
            return self._take("load", move)
        if function := steps.subagent_tool(functions):
            if self.subagent_types is None:
                self.subagent_types = steps.subagent_types(function, _prompts(body)) or [""]
            if (number := self.count("subagent")) < min(len(self.subagent_types), MOST_SUBAGENTS):
                kind = self.subagent_types[number]
                self._wait_until = time.monotonic() + _SUBAGENT_SECONDS
                move = steps.start_subagent(function, kind, _SUBAGENT_PROMPT.format(number))
                return self._take("subagent", move, kind)
        wants_call = self.is_finished or _needs_call(body)
        self.taken.append(Step("finish", self.count("finish")))
        return self._ending(steps.finish(functions) if wants_call else None)

    def _shell_command(self) -> str | None:
        """Return the command to run now, if any.

        A second one follows if the first was refused, or to see whether a call on the side comes with each.
        """
        if not self.count("shell"):
            return _COMMAND
        if self.taken[-1] != Step("shell"):
            return None
        if not self.shell_ran:
            return _PLAIN_COMMAND
        has_side_call = any(call.purpose == "side" and call.step.kind == "shell" for call in self.calls)
        return _COMMAND.replace("sh -c", "sh -ec") if has_side_call else None  # an agent may cache a verdict

    def _take(
        self, kind: Literal["shell", "load", "subagent"], move: steps.Move, label: str = ""
    ) -> ToolCall:
        self.taken.append(Step(kind, self.count(kind), label))
        return ToolCall(self._id(len(self.taken) - 1), *move)

    def _ending(self, move: steps.Move | None) -> Reply:
        return self._call(move) if move else _FINISHED

    def _call(self, move: steps.Move) -> ToolCall:
        return ToolCall(f"call_aside_{len(self.calls):04}", *move)

    @staticmethod
    def _id(step: int) -> str:
        return f"call_rehearsal_{step:04}"


def _prompts(value: Any, depth: int = 0) -> Iterator[str]:
    """Yield the texts of a conversation, apart from what the model and its tools wrote."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict) and depth < _DEEPEST:
        if isinstance(value, dict):
            is_tool = re.search(r"tool_(use|result)$|_call(_output)?$", str(value.get("type")))
            if is_tool or value.get("role") in ("assistant", "model", "tool") or "functionResponse" in value:
                return
        for item in value.values() if isinstance(value, dict) else value:
            yield from _prompts(item, depth + 1)


def _calling_config(body: Mapping[str, Any]) -> Mapping[str, Any]:
    return table(table(body.get("toolConfig")).get("functionCallingConfig"))


def _choice(body: Mapping[str, Any]) -> str:
    choice = body.get("tool_choice") or _calling_config(body).get("mode") or "auto"
    return str(table(choice).get("type") or choice).lower()


def _needs_call(body: Mapping[str, Any]) -> bool:
    return _choice(body) in ("any", "required")


def _forced(body: Mapping[str, Any], functions: list[Function]) -> Function | None:
    """Return the one tool that the reply must call, which is a way to ask for structured output."""
    choice = table(body.get("tool_choice"))
    allowed = sequence(_calling_config(body).get("allowedFunctionNames"))
    name = allowed[0] if len(allowed) == 1 else (table(choice.get("function")) or choice).get("name")
    forced = [function for function in functions if function.name == name]
    return None if not forced or steps.run_shell(forced, _COMMAND) else forced[0]


def _side_text(body: Mapping[str, Any]) -> str:
    """Return a short reply, as JSON if the request gives a schema for it."""
    formats = (
        table(body.get("output_config")).get("format"),
        body.get("output_format"),
        table(body.get("text")).get("format"),
        table(body.get("response_format")).get("json_schema"),
    )
    config = table(body.get("generationConfig"))
    schemas = (*(table(each).get("schema") for each in formats), config.get("responseJsonSchema"))
    if schema := next(filter(None, map(table, (*schemas, config.get("responseSchema")))), None):
        return json.dumps(example(schema))
    prompt = " ".join(_prompts(body))
    if verdict := next((each for each in knowledge("rehearse")["verdicts"] if each in prompt), None):
        return str(verdict)
    return (
        "{}" if "json" in f"{body.get('response_format')} {config.get('responseMimeType')}" else _PLAIN_REPLY
    )
