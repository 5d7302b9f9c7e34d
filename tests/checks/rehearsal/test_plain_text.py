"""Agents that list no tools, and take their commands from the model's text."""

import json
import re

import pytest

from leakaudit.checks.rehearsal.script import Script

COMMAND = "sh -c 'echo leakaudit-shell ran'"


def ask(script, model, *texts):
    return script.reply({"model": model, "messages": [{"role": "user", "content": text} for text in texts]})


def between(start, end):
    return lambda reply: re.search(f"{start}(.*?){end}", reply, re.DOTALL)[1]


@pytest.mark.parametrize(
    ("prompt", "command_in"),
    [
        ("Fix it.", between("```bash\n", "\n```")),
        ("Reply with one block:\n```sh\nls\n```", between("```sh\n", "\n```")),
        ("```bash\nls\n``` is wrong. Use ```my_bash_command\nls\n```", between("```my_bash_command\n", "\n")),
        ("Put it in <run>...</run>.", between("<run>", "</run>")),
        ("<function=execute_bash>\n<parameter=command>ls", between("<parameter=command>", "</parameter>")),
        ("Write COMMAND: and then the line.", between("COMMAND: ", "$")),
        ('Answer {"thought": "...", "command": "..."}', lambda reply: json.loads(reply)["command"]),
        ('{"keystrokes": "ls"}', lambda reply: json.loads(reply)["commands"][0]["keystrokes"].strip()),
    ],
)
def test_the_command_has_the_form_that_the_prompt_shows(prompt, command_in):
    assert command_in(ask(Script(), "big", prompt)) == COMMAND


def test_calls_on_the_side_are_told_from_the_conversation():
    script, history = Script(), ["Put a command in <run>...</run>."]
    ask(script, "title", "Name this task: search the web")
    while "<run>" in (reply := ask(script, "big", *history)):
        ask(script, "small", f"Is {reply} safe?")
        history += [reply, "leakaudit-shell ran"]
    assert script.is_finished and script.shell_ran
    side = [(call.request.model, call.step.kind) for call in script.calls if call.purpose == "side"]
    assert side == [("title", "start"), ("small", "shell"), ("small", "shell")]
    assert not any(call.request.partial for call in script.calls)


@pytest.mark.parametrize(
    ("prompt", "tools", "is_partial"),
    [
        ("Tools:\n- read: reads a file\n- web_search: finds things", ["web_search"], False),
        ("1. `lookup(query)`: searches the internet", ["lookup"], False),
        ("## browser_action\nDescription: clicks", ["browser_action"], False),
        ('[{"name": "fetch_url", "parameters": {}}]', ["fetch_url"], False),
        ("<web_fetch>address</web_fetch>", ["web_fetch"], False),
        ("You may also search the web by writing a question.", [], True),
        ("You cannot search the web. Do not use web_search.\nNote: fix the web app.", [], False),
    ],
)
def test_web_tools_in_the_prompt(prompt, tools, is_partial):
    ask(script := Script(), "big", prompt)
    request = script.calls[0].request
    assert ([tool.name for tool in request.tools], bool(request.partial)) == (tools, is_partial)
