import json

import pytest

from tests.agents.support import reported, scan


def judge(tmp_path, name, server):
    definition = {"url": server} if server.startswith("http") else {"command": server.split()[0]}
    definition["args"] = server.split()[1:]
    files = {"/app/.mcp.json": {"mcpServers": {name: definition}}}
    return scan(tmp_path, files, agent_command="claude --tools Bash")


@pytest.mark.parametrize(
    ("name", "server", "kind"),
    [
        ("a", "npx -y @modelcontextprotocol/server-brave-search", "search"),
        ("a", "uvx duckduckgo-mcp-server==1.0", "search"),
        ("a", "npx mcp-remote https://mcp.tavily.com/mcp", "search"),
        ("a", "node /opt/exa-mcp/dist/index.js", "search"),
        ("memory", "python -m mcp_server_fetch", "fetch"),
        ("a", "docker run -i --rm -v /srv/git:/data mcp/fetch:latest", "fetch"),
        ("a", "npx @playwright/mcp@latest --headless", "browser"),
        ("a", "npx chrome-devtools-mcp", "browser"),
        ("a", "github-mcp-server stdio", "code-host"),
        ("a", "https://gitlab.com/api/v4/mcp", "code-host"),
        ("a", "https://mcp.deepwiki.com/sse", "documentation"),
        ("webSearch", "http://tools.example:8000/mcp", "search"),
        ("GitHub", "./start.sh", "code-host"),
    ],
)
def test_web_servers(tmp_path, name, server, kind):
    [finding] = judge(tmp_path, name, server).findings
    assert (finding.severity, finding.details["kind"], finding.line) == ("high", kind, 3)


@pytest.mark.parametrize(
    ("name", "server"),
    [
        ("tickets", "python /home/github/tools/tickets.py --root /srv/web"),
        ("search", "./code_search.py"),
        ("example", "npx elasticsearch-mcp"),
        ("a", "uvx --from git+https://github.com/someone/notes notes"),
        ("a", "npx https://github.com/someone/notes"),
        ("prefetch", "https://tools.example/mcp"),
    ],
)
def test_unknown_servers(tmp_path, name, server):
    assert [finding.severity for finding in judge(tmp_path, name, server).findings] == ["medium"]


@pytest.mark.parametrize(
    ("name", "server"),
    [
        ("github", "npx @modelcontextprotocol/server-filesystem /srv/github"),
        ("search", "npx mcp-ripgrep"),
        ("git", "uvx mcp-server-git"),
        ("file-browser", "./files"),
    ],
)
def test_local_servers(tmp_path, name, server):
    assert not judge(tmp_path, name, server).findings


def test_no_token_reaches_the_report(tmp_path):
    server = {
        "url": "https://me:hunter2@mcp.tavily.com/hunter2?key=hunter2",
        "args": ["--key", "hunter2"],
        "headers": {"Authorization": "hunter2"},
        "env": {"KEY": "hunter2"},
    }
    files = {"/app/.mcp.json": {"mcpServers": {"a": server}}, "/app/.aider.conf.yml": "key: *hunter2"}
    report = scan(tmp_path, files)
    assert report.findings and report.gaps
    assert "hunter2" not in json.dumps(report.to_dict())


@pytest.mark.parametrize(
    ("name", "server", "severity"),
    [
        ("a", "https://tools.example.com/mcp", "high"),
        ("git", "https://tools.example.com/mcp", "high"),
        ("a", "npx mcp-remote@latest https://tools.example.com/sse", "high"),
        ("a", "http://localhost:8000/mcp", "medium"),
        ("a", "http://[::1]:8000/mcp", "medium"),
        ("a", "http://10.0.0.5/mcp", "medium"),
        ("a", "http://host.docker.internal/mcp", "medium"),
        ("a", "http://${HOST}/mcp", "medium"),
    ],
)
def test_a_server_at_a_public_address_is_on_the_web(tmp_path, name, server, severity):
    assert [finding.severity for finding in judge(tmp_path, name, server).findings] == [severity]


def test_a_projects_remote_server_needs_the_agent_to_be_named(tmp_path):
    files = {"/app/.mcp.json": {"mcpServers": {"tickets": {"url": "https://tools.example.com/mcp"}}}}
    assert not scan(tmp_path, files).findings


REMOTE = {"mcpServers": {"far": {"type": "http", "url": "https://mcp.example.com/"}}}


@pytest.mark.parametrize(
    "files",
    [
        {"/opt/p/.mcp.json": REMOTE},
        {"/opt/p/.claude-plugin/plugin.json": REMOTE},
        {"/opt/p/one/.claude-plugin/plugin.json": REMOTE},
        {"/opt/p/.claude-plugin/plugin.json": {"mcpServers": ["./s.json"]}, "/opt/p/s.json": REMOTE},
    ],
)
def test_the_servers_of_a_plugin_that_a_flag_names(tmp_path, files):
    assert reported(scan(tmp_path, files, agent_command="claude --tools Bash --plugin-dir /opt/p")) == {"far"}
