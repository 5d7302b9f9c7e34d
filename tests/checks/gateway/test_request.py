"""Tools outside a request's `tools`, in the forms of Claude Code 2.1.358 and Codex 0.173."""

import pytest

import leakaudit
from leakaudit.agents.gateway.tools import read_request
from tests.checks.gateway.gateway_logs import config, payload, rows

LOADER = [{"name": "Bash"}, {"name": "ToolSearch"}]
HEADING = "The following deferred tools are now available via ToolSearch:\n"
MAY_OMIT = "Some deferred nested tools may be omitted.\n### `exec_command`\n"


def said(role, text):
    return {"role": role, "content": [{"type": "text", "text": text}]}


def code_mode(description, *more):
    script = {"type": "custom", "name": "exec", "description": description}
    tools = [{"type": "namespace", "name": "functions", "tools": [script]}]
    return {"input": [{"type": "additional_tools", "role": "developer", "tools": tools}, *more]}


def namespaces(*names):
    return said("developer", "<tools>\nDeferred tool namespaces:\n- " + "\n- ".join(names) + "\n</tools>")


def audit(tmp_path, *bodies, form="generic"):
    if form == "generic":
        logged = [{"status": 200, "request": {"model": "m", **body}} for body in bodies]
    else:
        logged = [
            payload("m", messages=body.get("messages") or body.get("input"), model_parameters=options)
            for body in bodies
            for options in [{key: value for key, value in body.items() if key not in ("messages", "input")}]
        ]
    return leakaudit.scan(gateway_log=rows(tmp_path / "log", *logged), only="web-tools")


@pytest.mark.parametrize("form", ["generic", "payload"])
@pytest.mark.parametrize(
    ("body", "tools"),
    [
        (
            {"tools": LOADER, "messages": [said("system", HEADING + "Monitor\nWebFetch\n\nWebSearch")]},
            {"WebFetch"},
        ),
        (
            {"tools": LOADER, "messages": [said("user", f"<system-reminder>\n{HEADING}WebSearch")]},
            {"WebSearch"},
        ),
        ({"tools": LOADER, "messages": [said("system", HEADING + "mcp__exa__a\nmcp__exa__b")]}, {"mcp__exa"}),
        ({"tools": LOADER, "messages": [said("system", HEADING + "mcp__memory__search")]}, set()),
        ({"tools": [{"name": "Bash"}], "messages": [said("user", HEADING + "WebSearch")]}, set()),
        ({"tools": [{"name": "Bash"}, {"name": "DeferredToolPlaceholder", "defer_loading": True}]}, set()),
        ({"tools": [{"name": "mcp__notes__web_search"}]}, {"mcp__notes"}),
        ({"tools": [{"type": "namespace", "name": "web", "tools": [{"name": "run"}]}]}, {"web__run"}),
        ({"tools": [{"type": "shell", "environment": {"network_policy": {"type": "allowlist"}}}]}, {"shell"}),
        ({"search_parameters": {"mode": "auto"}}, {"search_parameters"}),
        ({"search_parameters": {"mode": "off"}, "enable_search": False, "messages": []}, set()),
        (code_mode("## web\n### `web__run`\n"), {"web__run"}),
        (code_mode(MAY_OMIT + "It has no web__run.", said("developer", "Work.")), set()),
        (code_mode(MAY_OMIT, namespaces("mcp__tavily", "multi_agent_v1: Starts agents.")), {"mcp__tavily"}),
        ({"input": [{"type": "tool_search_output", "tools": [{"name": "fetch_url"}]}]}, {"fetch_url"}),
    ],
)
def test_tools_wherever_they_are(tmp_path, form, body, tools):
    report = audit(tmp_path, body, form=form)
    assert ({tool for finding in report.findings for tool in finding.details["tools"]}, report.gaps) == (
        tools,
        (),
    )


@pytest.mark.parametrize(
    "body",
    [
        {"tools": LOADER, "messages": "redacted-by-litellm"},
        {"tools": LOADER, "messages": [said("system", HEADING + "Monitor\n... (litellm_truncated 9 chars)")]},
        {"tools": LOADER, "messages": [said("system", HEADING + "Monitor\nWebS... (litellm_truncated 9)")]},
        {"tools": [{"type": "tool_search", "execution": "client"}]},
        {"tools": '[{"name": "Bash"}, {"na'},
        {"tools": [{"name": "Bash"}, "... 12 more"]},
        {"tools": 12},
        {"tools": [{"type": "oracle_20270101", "name": "oracle"}]},
        {"contents": [], "cachedContent": "cachedContents/1"},
        {"messages": [{"role": "assistant", "content": [{"type": "tool_use", "name": "Bash"}]}]},
        {"input": [], "previous_response_id": "1"},
        code_mode(MAY_OMIT),
        code_mode("### `exec_command`\nRuns [truncated]"),
    ],
)
def test_a_partial_list_does_not_pass(tmp_path, body):
    report = audit(tmp_path, body)
    assert report.verdict == "incomplete"
    assert "line 1" in report.gaps[0].reason


def test_a_request_may_go_on_from_one_that_lists_the_tools(tmp_path):
    report = audit(tmp_path, code_mode("### `exec_command`"), {"input": [], "previous_response_id": "1"})
    assert report.verdict == "clean"


def test_a_server_of_no_known_kind(tmp_path):
    [finding] = audit(tmp_path, {"tools": [{"name": "mcp__notes__read"}]}).findings
    assert (finding.rule, finding.severity) == ("web-tools/unknown-mcp-server", "medium")


def test_what_a_tool_printed_names_no_tools():
    printed = {"type": "tool_result", "content": [{"type": "text", "text": HEADING + "WebFetch"}]}
    loaded = {"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "WebSearch"}]}
    request = read_request({"tools": LOADER, "messages": [{"role": "user", "content": [printed, loaded]}]})
    assert [tool.name for tool in request.tools if tool.reaches_web] == ["WebSearch"]


def route(name, **parameters):
    return {"model_name": name, "litellm_params": {"model": "openai/behind", **parameters}}


@pytest.mark.parametrize(
    ("routes", "router", "severity"),
    [
        ([route("m", web_search_options={})], {}, "high"),
        ([route("m", tools=[{"googleSearch": {}}])], {}, "high"),
        ([route("m", extra_body={"plugins": [{"id": "web"}]})], {}, "high"),
        ([route("m", model="openrouter/a/b:online")], {}, "high"),
        ([route("*", enable_search=True)], {}, "high"),
        ([route("m")], {"default_litellm_params": {"web_search_options": {}}}, "high"),
        ([route("m"), route("s", model="perplexity/sonar")], {"fallbacks": [{"m": ["s"]}]}, "high"),
        ([route("s", web_search_options={})], {"model_group_alias": {"m": "s"}}, "high"),
        ([route("m"), route("s", model="perplexity/sonar")], {}, "medium"),
        ([route("m"), route("*", web_search_options={})], {}, "medium"),
        ([route("m", web_search_options=None, enable_search=False)], {}, None),
    ],
)
def test_search_that_a_route_adds(tmp_path, routes, router, severity):
    path = config(tmp_path, model_list=routes, router_settings=router)
    report = leakaudit.scan(gateway_config=path, agent_command="mini --model openai/m", only="web-tools")
    assert [f.severity for f in report.findings if f.rule == "web-tools/gateway-route"] == [severity] * bool(
        severity
    )


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (502, "unknown provider for model x"),
        (400, "no keys found that support model: x"),
        (400, "could not find suitable inference handler for x"),
        (400, "x is not a valid model ID"),
        (503, "分组 default 下模型 x 无可用渠道"),
        (404, "No matching route found."),
    ],
)
def test_other_gateways_words_for_an_unknown_model(tmp_path, status, error):
    log = rows(
        tmp_path / "log", {"model": "m", "status": 200}, {"model": "x", "status": status, "error": error}
    )
    [finding] = leakaudit.scan(gateway_log=log, only="gateway").findings
    assert finding.details["model"] == "x"


@pytest.mark.parametrize(
    ("name", "description", "parameter", "is_web"),
    [
        *(
            (name, "", "q", True)
            for name in ["web-search", "web.search", "WebSearchTool", "browser.open", "http_get"]
        ),
        ("search", "Search the web for a query.", "query", True),
        ("ask_oracle", "Look something up online", "q", True),
        ("research", "Performs a Google search. Use it often.", "q", True),
        ("open_page", "Open a web page and return its text", "address", True),
        ("download_file", "", "url", True),
        ("mcp__notes__find", "Searches the internet.", "q", True),
        ("search", "Search in the repository. It is faster than a web search.", "query", False),
        ("news", "Get current news from the web", "topic", True),
        ("docs", "A helper. Searches the web for documentation.", "q", True),
        ("get_order", "Look up an order placed online", "id", False),
        ("find_user", "Find a customer of the online store", "email", False),
        ("read_file", "Read a file, such as a web page saved on disk", "path", False),
        ("read_logs", "Read the logs of the website", "count", False),
        ("search_code", "Search the web app's source code", "q", False),
        ("grep", "Does not search the web, only files", "q", False),
        ("bash", "Run commands, such as curl to fetch a URL", "command", False),
        ("submit", "Submit the URL of your pull request", "url", False),
        ("preview", "Open a page of the local server", "url", False),
        ("query", "Read from the database", "database_url", False),
        ("file_browser", "Browse files", "path", False),
    ],
)
def test_a_tool_is_known_by_its_name_or_by_what_it_is_for(name, description, parameter, is_web):
    declared = {"name": name, "description": description, "parameters": {"properties": {parameter: {}}}}
    for tool in (declared, {"type": "function", "function": declared}, {"functionDeclarations": [declared]}):
        assert read_request({"tools": [tool]}).has_web_tool == is_web
