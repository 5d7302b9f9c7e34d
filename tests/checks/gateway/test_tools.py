import json

import pytest

import leakaudit
from leakaudit.agents.gateway.logs import read_logs
from tests.checks.gateway.gateway_logs import SAMPLES, payload, rows, write

DEBUG = "00:00:01 - LiteLLM Proxy:DEBUG: proxy.py:1 - "
PROMPT = [{"role": "user", "content": """Fix {'tools': [{'type': 'web_search'}]} and "WebFetch" please"""}]


def tools(log):
    logs = read_logs([str(log)])
    assert any(each.shows_requests for each in logs)
    return {tool: requests for each in logs for tool, (requests, _) in each.tools().items()}


@pytest.fixture(params=["payload", "generic", "repr", "debug", "json debug"])
def logged(request, tmp_path):
    """Writes two requests with these parameters, in each kind of log that shows them."""

    def make(parameters):
        body = {"model": "m", "messages": PROMPT, **parameters}
        received = f"receiving data: {body!r}"
        text = {
            "payload": json.dumps(payload(body["model"], messages=PROMPT, model_parameters=parameters)),
            "generic": json.dumps({"request": {"body": body}, "status": 200}),
            "repr": DEBUG + received,
            "debug": f"{DEBUG}Request received by LiteLLM:\n{json.dumps(body, indent=4)}\n{DEBUG}{received}",
            "json debug": json.dumps({"message": received, "level": "DEBUG"}),
        }[request.param]
        return write(tmp_path / "log", f"{text}\n" * 2)

    return make


@pytest.mark.parametrize(
    ("parameters", "tool"),
    [
        ({"tools": [{"type": "web_fetch_20260309", "name": "web_fetch"}]}, "web_fetch_20260309"),
        ({"tools": [{"type": "web_search_preview_2025_03_11"}]}, "web_search_preview_2025_03_11"),
        ({"tools": [{"type": "web_search", "external_web_access": False}]}, "web_search"),
        ({"tools": [{"type": "openrouter:web_search"}]}, "openrouter:web_search"),
        ({"tools": [{"googleSearch": {}, "urlContext": None}]}, "google_search"),
        ({"tools": [{"exa_ai_search": {}}]}, "exa_ai_search"),
        ({"tools": [{"name": "Bash"}, {"name": "WebSearch", "input_schema": {}}]}, "WebSearch"),
        ({"tools": [{"type": "function", "function": {"name": "WebFetch"}}]}, "WebFetch"),
        ({"tools": [{"name": "exec", "description": "Runs scripts.\n### `web__run`\n"}]}, "web__run"),
        ({"system": "Today.\nThe following deferred tools are available:\nWebFetch\n"}, "WebFetch"),
        ({"web_search_options": {}}, "web_search_options"),
        ({"mcp_servers": [{"type": "url", "name": "docs"}]}, "mcp_servers"),
        ({"extra_body": {"plugins": [{"id": "web"}]}}, "plugins:web"),
        ({"model": "openai/gpt-4o:online"}, "gpt-4o:online"),
        ({"model": "gpt-4o-search-preview"}, "gpt-4o-search-preview"),
        ({"model": "o3-deep-research"}, "o3-deep-research"),
    ],
)
def test_every_form(logged, parameters, tool):
    assert tools(logged(parameters)) == {tool: 2}


def test_look_alikes(logged):
    parameters = {
        "tools": [{"name": "Task", "description": "may use WebSearch", "input_schema": {"url_context": {}}}],
        "supports_web_search": True,
        "web_search_options": None,
        "mcp_servers": [],
        "plugins": [{"id": "web", "enabled": False}, {"id": "file-parser"}],
        "usage": {"server_tool_use": {"web_search_requests": 0}},
    }
    assert tools(logged(parameters)) == {}


@pytest.mark.parametrize(
    ("response", "tool"),
    [
        ({"usage": {"server_tool_use": {"web_search_requests": 2}}}, "web_search"),
        ({"output": [{"type": "web_search_call"}]}, "web_search"),
        ({"content": [{"type": "server_tool_use", "name": "web_fetch"}]}, "web_fetch"),
        ({"candidates": [{"groundingMetadata": {"webSearchQueries": ["q"]}}]}, "google_search"),
    ],
)
def test_a_response_shows_what_the_request_hides(tmp_path, response, tool):
    assert tools(rows(tmp_path / "a", payload("m", response=response))) == {tool: 1}
    assert tools(rows(tmp_path / "b", {"model": "m", "response": response})) == {tool: 1}


def test_a_redaction_that_eats_a_quote(tmp_path):
    line = "receiving data: {'model': 'm', 'oREDACTED, 'stream': True, 'tools': [{'type': 'web_search'}]}\n"
    assert tools(write(tmp_path / "log", DEBUG + line)) == {"web_search": 1}


def test_real_logs():
    assert tools(SAMPLES / "new-exact.debug.log") == {"web_search_20250305": 1}
    assert tools(SAMPLES / "old-wildcard.payloads.jsonl") == {}
    found = leakaudit.scan(gateway_log=SAMPLES / "new-exact.payloads.jsonl", only="web-tools").findings
    assert {f.details["tools"][0]: f.line for f in found} == {"web_search": 8, "web_search_20250305": 3}


@pytest.mark.parametrize("sample", ["new-exact.json.log", "old-alias.console.log"])
def test_error_logs_do_not_show_tools(sample):
    assert not any(log.shows_requests for log in read_logs([str(SAMPLES / sample)]))
