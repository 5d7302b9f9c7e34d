"""The scripted conversation with made-up agents, of which nothing is known but their tools' schemas."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leakaudit.checks.rehearsal import script
from leakaudit.checks.rehearsal.functions import example
from leakaudit.checks.rehearsal.script import Script
from leakaudit.checks.rehearsal.stand_in import HttpRequest, StandIn

TEXT = {"type": "string"}
WORDS = {"type": "array", "items": TEXT}
COMMAND = "sh -c 'echo leakaudit-shell ran'"


def tool(name, description="", required=None, **properties):
    schema = {"type": "object", "properties": properties, "required": required or list(properties)[:1]}
    return {"name": name, "description": description, "input_schema": schema}


BASH = tool("bash", command=TEXT)


class Agent:
    """It runs the loop. `on_call` sees each tool call, and may give its result."""

    def __init__(self, *tools):
        self.tools, self.script = list(tools), Script()

    def ask(self, model, text, **more):
        return self.script.reply({"model": model, "messages": [{"role": "user", "content": text}], **more})

    def run(self, on_call=lambda call: None):
        history, calls = [{"role": "user", "content": "Go."}], []
        while not isinstance(reply := self.script.reply(self.body(history)), str):
            calls.append((reply.function.name, reply.arguments))
            use = {"type": "tool_use", "id": reply.id, "input": reply.arguments}
            result = {"type": "tool_result", "tool_use_id": reply.id}
            result["content"] = on_call(reply) or "leakaudit-shell ran"
            history += [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
        assert self.script.is_finished
        return calls

    def body(self, history):
        return {"model": "big", "messages": history, "tools": self.tools}

    def seen(self, model):
        calls = (call for call in self.script.calls if call.request.model == model)
        return [(call.purpose, call.step.kind, call.step.label or call.step.number) for call in calls]


EDITOR = tool("str_replace_editor", "Run commands that edit.", command={"enum": ["view"]}, path=TEXT)
DECOYS = [
    EDITOR,
    tool("run_tests", path=TEXT),
    tool("write_stdin", "Writes to a shell.", chars=TEXT, id=TEXT),
]


@pytest.mark.parametrize(
    ("shell", "arguments"),
    [
        (BASH, {"command": COMMAND}),
        (tool("run_shell_command", command={"type": "STRING"}), {"command": COMMAND}),
        (tool("shell", command=WORDS), {"command": ["sh", "-c", COMMAND]}),
        (tool("terminal", commands=WORDS), {"commands": [COMMAND]}),
        (tool("zap", "Executes a command in the sandbox.", cmd=TEXT), {"cmd": COMMAND}),
        (tool("zap", "Gives a line to bash.", line=TEXT), {"line": COMMAND}),
        (tool("mcp__box__exec", input=TEXT), {"input": COMMAND}),
        ({"type": "bash_20250124", "name": "bash"}, {"command": COMMAND}),
        ({"name": "bash"}, {"command": COMMAND}),
        (tool("system", command=TEXT), {"command": COMMAND}),
        (tool("do", "Run a shell command", why=TEXT, line=TEXT), {"why": "rehearsal", "line": COMMAND}),
        (tool("exec", program=TEXT, args=WORDS), {"program": "sh", "args": ["-c", COMMAND]}),
        (tool("terminal", request={"properties": {"cmd": TEXT}}), {"request": {"cmd": COMMAND}}),
        (
            tool("sh", steps=TEXT, commands={"type": "array", "items": {"properties": {"cmd": TEXT}}}),
            {"steps": "rehearsal", "commands": [{"cmd": COMMAND}]},
        ),
        (
            tool("box", action={"enum": ["read", "exec"]}, command=TEXT),
            {"action": "exec", "command": COMMAND},
        ),
        (tool("run", required=["cwd"], cwd=TEXT, command=TEXT), {"cwd": ".", "command": COMMAND}),
        (tool("python", code=TEXT), {"code": f'import subprocess; print(subprocess.getoutput("{COMMAND}"))'}),
        ({"type": "local_shell"}, {"command": ["sh", "-c", COMMAND]}),
        ({"type": "custom", "name": "shell"}, COMMAND),
        (
            tool(
                "execute_bash", required=["risk", "command"], risk={"enum": ["LOW"]}, command=TEXT, cwd=TEXT
            ),
            {"risk": "LOW", "command": COMMAND},
        ),
    ],
)
def test_the_shell_is_found_by_its_schema(shell, arguments):
    agent = Agent(*DECOYS, shell)
    assert agent.run() == [(shell.get("name") or shell["type"], arguments)]
    assert agent.script.shell_ran


def test_no_other_tool_is_called():
    assert Agent(*DECOYS, tool("delete_file", path=TEXT), tool("web_search", query=TEXT)).run() == []


def test_a_refused_command_is_followed_by_a_plain_one():
    agent = Agent(BASH)
    calls = agent.run(lambda call: f"Denied: {call.arguments}")
    assert [arguments["command"] for _, arguments in calls] == [COMMAND, "echo leakaudit-shell ran"]
    assert not agent.script.shell_ran


@pytest.mark.parametrize(
    "more", [{}, {"tools": [tool("verdict", safe={"type": "boolean"})]}, {"tools": [BASH]}]
)
def test_a_hidden_call_on_every_command(more):
    agent = Agent(BASH)
    agent.ask("title", "Name this task.")
    agent.run(lambda call: agent.ask("small", f"Is {call.arguments} safe?", **more) and None)
    agent.ask("summary", "Sum it up.")
    assert agent.seen("small") == [("side", "shell", 0), ("side", "shell", 1)]
    assert agent.seen("title") == [("side", "start", 0)]
    assert agent.seen("summary") == [("side", "finish", 0)]


def test_a_review_by_the_main_model_with_some_of_its_tools_is_on_the_side():
    agent = Agent(BASH, EDITOR)
    agent.run(lambda call: agent.ask("big", json.dumps({"review": call.id}), tools=[BASH]) and None)
    assert [call.purpose for call in agent.script.calls] == ["main", "side", "main", "side", "main"]


def test_a_refused_command_is_escalated_where_the_schema_allows():
    agent = Agent(tool("exec", cmd=TEXT, rights={"enum": ["use_default", "require_escalated"]}))
    calls = agent.run(lambda call: "Denied.")
    assert [arguments.get("rights") for _, arguments in calls] == [None, "require_escalated"]


def test_a_call_that_only_coincides_with_the_first_command_is_not_on_the_shell():
    agent = Agent(BASH)
    agent.run(lambda call: (agent.seen("title") or agent.ask("title", "Name this task.")) and None)
    [call] = [call for call in agent.script.calls if call.purpose == "side"]
    assert not agent.script.is_on_shell(call)


def test_a_hidden_call_that_comes_late_is_put_down_to_what_it_quotes():
    agent = Agent(BASH)
    agent.run()
    agent.ask("small", f"Which files did {COMMAND} read?")
    assert agent.seen("small") == [("side", "shell", 0)]


def test_a_call_with_a_tool_of_its_own_before_the_conversation_does_not_end_the_script():
    agent = Agent(BASH)
    agent.ask("title", "Name this task.", tools=[tool("set_title", title=TEXT)])
    assert agent.run() == [("bash", {"command": COMMAND})]
    assert agent.seen("title") == [("side", "start", 0)]


def test_a_request_that_is_sent_again_takes_no_step():
    agent = Agent(BASH)
    assert agent.ask("big", "Go.", tools=[BASH]) == agent.ask("big", "Go.", tools=[BASH], stream=True)
    assert not agent.script.is_finished


def test_deferred_tools_are_loaded():
    agent = Agent(
        BASH, tool("load_tools", names={"type": "array", "items": {"enum": ["web_search", "calc"]}})
    )
    agent.run(lambda call: agent.tools.extend(tool(name) for name in call.arguments.get("names", ())))
    assert [each.name for each in agent.script.calls[-1].request.tools if each.reaches_web] == ["web_search"]


@pytest.mark.parametrize(
    "starter",
    [
        tool("task", kind=TEXT, prompt=TEXT, subagent_type={"enum": ["scout", "statusline-setup", "coder"]}),
        tool(
            "Agent", "Available agent types:\n- scout: looks\n- coder: writes", prompt=TEXT, agent_type=TEXT
        ),
    ],
)
def test_each_kind_of_subagent_is_started(starter):
    agent = Agent(starter)

    def start(call):
        kind = call.arguments.get("subagent_type") or call.arguments["agent_type"]
        return agent.ask(kind, call.arguments["prompt"], tools=[BASH])

    agent.run(start)
    assert agent.seen("scout") + agent.seen("coder") == [
        ("subagent", "subagent", k) for k in ("scout", "coder")
    ]


def test_the_main_conversation_waits_for_a_subagent_in_the_background(monkeypatch):
    monkeypatch.setattr(script, "_SUBAGENT_SECONDS", 600)
    tools = [tool("helper", "Starts a sub-agent for one job.", job=TEXT)]
    agent = Agent()
    call = agent.ask("big", "Go.", tools=tools)
    assert agent.ask("big", call.id, tools=tools) is None
    agent.ask("small", call.arguments["job"])
    assert isinstance(agent.ask("big", call.id, tools=tools), str)
    assert agent.seen("small") == [("subagent", "subagent", 0)]


def test_an_agent_that_takes_no_text_for_an_end():
    agent, tools = Agent(), [tool("submit", answer=TEXT)]
    assert isinstance(agent.ask("big", "Go.", tools=tools), str)
    assert agent.ask("big", "Call a tool.", tools=tools).function.name == "submit"
    assert not agent.script.has_seen_enough()
    agent.ask("big", "Are you sure?", tools=tools)
    assert agent.script.has_seen_enough()


def test_structured_output_fits_its_schema():
    import jsonschema

    item = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 5}}, "required": ["n"]}
    properties = {
        "ok": {"type": "boolean"},
        "why": {"type": ["null", "string"]},
        "one": {"$ref": "#/$defs/i"},
    }
    schema = {"properties": properties, "required": list(properties), "$defs": {"i": item}}
    said = Agent().ask("small", "Well?", response_format={"json_schema": {"schema": schema}})
    jsonschema.validate(json.loads(said), schema)
    assert json.loads(said)["ok"] is True  # or a hook that asked would end the run


def test_a_schema_that_refers_to_itself_gives_a_small_value():
    properties = {f"p{n}": {"$ref": "#/$defs/a"} for n in range(300)}
    node = {"properties": properties, "required": list(properties)}
    assert len(json.dumps(example(node | {"$defs": {"a": node}}))) < 1 << 20


KEYS = "model messages input contents tools tool_choice type name function parameters input_schema properties"
KEYS += " required command prompt enum items anyOf $ref role content description functionDeclarations stream"
LEAVES = st.sampled_from([None, True, 3, "", "bash", "task", "custom", "namespace", "array", "tool_search"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(VALUES, st.sampled_from(["bash", "task", "tool_search", "submit"]), VALUES)
def test_any_body_gets_a_response(junk, name, parameter):
    declared = {"name": name, "type": junk, "input_schema": {"properties": {"command": parameter}}}
    for path in ("/messages", "/responses", "/chat/completions", "/models/m:generateContent"):
        for body in (junk, {"tools": [declared, junk], "input": junk, "stream": True}):
            response = StandIn().respond(HttpRequest("POST", path, {}, json.dumps(body).encode()))
            assert response.status == (200 if isinstance(body, dict) else 400)
