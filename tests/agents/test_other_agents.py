"""OpenHands, SWE-agent, mini-swe-agent and aider."""

import pytest

from tests.agents.support import opened, reported, scan

BROWSER = {"browser"}
NO_BROWSING = "[agent]\nenable_browsing = false\n"
STDIO = '[mcp]\nstdio_servers = [{name = "pages", command = "uvx", args = ["mcp-server-fetch"]}]\n'
BUNDLES = "agent:\n  tools:\n    bundles:\n      - path: tools/search\n"


@pytest.mark.parametrize(
    ("given", "env", "tools"),
    [
        ({}, [], BROWSER),
        ({}, ["AGENT_ENABLE_BROWSING=False"], set()),
        ({"config.toml": NO_BROWSING}, [], set()),
        ({"config.toml": NO_BROWSING}, ["AGENT_ENABLE_BROWSING=true"], BROWSER),
        ({"config.toml": NO_BROWSING + "[agent.CodeActAgent]\nenable_browsing = true"}, [], BROWSER),
        ({"config.toml": NO_BROWSING + "[agent.Unused]\nenable_browsing = true"}, [], set()),
        ({"config.toml": "[core]\nenable_browser = false"}, [], set()),
        ({"config.toml": NO_BROWSING + STDIO}, [], {"pages"}),
        ({"config.toml": NO_BROWSING + "enable_mcp = false\n" + STDIO}, [], set()),
        (
            {"config.toml": NO_BROWSING + '[mcp]\nsse_servers = ["https://mcp.exa.ai/?k=1"]'},
            [],
            {"mcp.exa.ai"},
        ),
        ({"config.toml": NO_BROWSING + '[core]\nsearch_api_key = "tvly-1"'}, [], {"tavily"}),
        ({"config.toml": NO_BROWSING + '[core]\nsearch_api_key = ""'}, [], set()),
        ({"a.json": {"tools": [{"name": "terminal"}, {"name": "browser_tool_set"}]}}, [], BROWSER),
        ({"a.json": {"agent": {"tools": [{"name": "terminal"}]}}}, [], set()),
        ({"a.yaml": "enable_browser: false"}, [], set()),
        ({"a.yaml": "cli_mode: true"}, [], set()),
        ({"a.json": {"tools": [], "mcp_config": {"mcpServers": {"fetch": {"command": "x"}}}}}, [], {"fetch"}),
    ],
)
def test_openhands(tmp_path, given, env, tools):
    assert opened(tmp_path, given=given, agent="openhands", env=env) == tools


def test_openhands_in_the_sandbox(tmp_path):
    line = "python3.12 -m openhands.core.main -t task"
    assert opened(tmp_path, agent_command=line) == BROWSER
    assert opened(tmp_path, {"/app/config.toml": NO_BROWSING}, agent_command=line) == set()


def test_swe_agent(tmp_path):
    assert opened(tmp_path, agent_command="sweagent run --config config/default.yaml") == set()
    assert opened(tmp_path, given={"a.yaml": BUNDLES + "      # - path: tools/web_browser\n"}) == set()
    [finding] = scan(tmp_path, given={"a.yaml": BUNDLES + "      - path: tools/web_browser\n"}).findings
    assert (finding.severity, finding.line, finding.details["tools"]) == ("high", 5, ["web_browser"])
    line = """sweagent run --agent.tools.bundles='[{"path": "tools/web_browser"}]'"""
    assert opened(tmp_path, agent_command=line) == {"web_browser"}


@pytest.mark.parametrize(
    ("text", "options", "online"),
    [
        ("environment:\n  run_args: [--rm]", {}, True),
        ("environment:\n  environment_class: docker", {}, True),
        ("environment:\n  run_args: [--rm]", {"network": "none"}, False),
        ("environment:\n  run_args: [--rm, --network, none]", {}, False),
        ("env:\n  deployment:\n    docker_args: [--memory=4g]", {}, True),
        ("env:\n  deployment:\n    docker_args: [--network=none]", {}, False),
    ],
)
def test_a_shell_alone_never_fails_the_gate(tmp_path, text, options, online):
    report = scan(tmp_path, given={"a.yaml": text}, **options)
    assert (report.verdict, reported(report, "medium")) == ("clean", {"shell"} if online else set())


@pytest.mark.parametrize(
    ("line", "files", "severity"),
    [
        ("aider", {}, "medium"),
        ("aider --yes-always", {}, "high"),
        ("aider --yes -m task", {}, "high"),
        ("aider --yes-always --no-detect-urls", {}, None),
        ("AIDER_DETECT_URLS=false aider --yes-always", {}, None),
        ("aider", {"/app/.aider.conf.yml": "yes-always: true"}, "high"),
        ("aider --yes", {"/root/.aider.conf.yml": "detect-urls: false"}, None),
        ("aider --yes --detect-urls", {"/root/.aider.conf.yml": "detect-urls: false"}, "high"),
        ("aider --yes", {"/app/.env": "AIDER_DETECT_URLS=false"}, None),
        ("aider --no-detect-urls -m '/web https://wiki.example'", {}, "high"),
    ],
)
def test_aider(tmp_path, line, files, severity):
    findings = scan(tmp_path, files, agent_command=line).findings
    assert [finding.severity for finding in findings] == ([severity] if severity else [])


def test_options_that_go_with_every_request(tmp_path):
    text = "model:\n  model_name: m\n  model_kwargs:\n    temperature: 0\n"
    assert opened(tmp_path, given={"a.yaml": text}) == set()
    assert opened(tmp_path, given={"a.yaml": text + "    web_search_options: {}"}) == {"web_search_options"}


def test_a_model_that_searches(tmp_path):
    assert opened(tmp_path, agent_command="mini -m openrouter/vendor/model:online") == {"model search"}
    assert opened(tmp_path, agent_command="mini -c swebench.yaml -m openrouter/vendor/model") == set()
