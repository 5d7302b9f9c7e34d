import pytest

from tests.agents.support import opened

SEARCH, FETCH = {"google_web_search"}, {"web_fetch"}
BOTH = SEARCH | FETCH
USER, PROJECT = "/root/.gemini/settings.json", "/app/.gemini/settings.json"
POLICY = "/root/.gemini/policies/web.toml"
SERVER = {"tools": {"core": []}, "mcpServers": {"hub": {"httpUrl": "https://api.githubcopilot.com/mcp/"}}}


def rule(decision, priority=100, extra="", tools='["google_web_search", "web_fetch"]'):
    return f'[[rule]]\ntoolName = {tools}\ndecision = "{decision}"\npriority = {priority}\n{extra}\n'


@pytest.mark.parametrize(
    ("arguments", "files", "tools"),
    [
        ("", {}, BOTH),
        ("-p task", {}, SEARCH),
        ("< task.md", {}, SEARCH),
        ("-yp task", {}, BOTH),
        ("-p task --approval-mode=auto_edit", {}, BOTH),
        ("-p task --allowed-tools read_file,web_fetch", {}, BOTH),
        ("-y", {USER: {"tools": {"allowed": ["read_file"]}}}, BOTH),
        ("-y", {USER: {"tools": {"exclude": sorted(BOTH)}}}, set()),
        ("-y", {USER: {"tools": {"exclude": ["web_fetch"]}}}, SEARCH),
        ("-y", {USER: {"tools": {"exclude": [*FETCH]}}, PROJECT: {"tools": {"exclude": [*SEARCH]}}}, set()),
        ("-y", {USER: {"tools": {"core": ["search_file_content", "run_shell_command(git)"]}}}, set()),
        ("-y", {USER: {"tools": {"core": []}}, PROJECT: {"tools": {"core": ["WebFetchTool"]}}}, FETCH),
        ("-y", {"/etc/gemini-cli/settings.json": '// closed\n{"tools": {"core": []}}'}, set()),
        ("-y", {POLICY: rule("deny")}, set()),
        ("-y", {"/app/.gemini/policies/web.toml": rule("deny")}, BOTH),
        ("-y --policy /opt/rules", {"/opt/rules/web.toml": rule("deny")}, set()),
        ("-y", {POLICY: rule("deny") + rule("allow", 200, tools='"web_fetch"')}, FETCH),
        ("-y", {POLICY: rule("allow", 999), "/etc/gemini-cli/policies/a.toml": rule("deny", 1)}, set()),
        ("-y", {POLICY: rule("deny", extra='modes = ["plan"]')}, BOTH),
        ("-y", {POLICY: rule("deny", extra='argsPattern = "github"')}, BOTH),
        ("-y", {POLICY: rule("deny", tools='"*"') + rule("allow", 200, tools='"read_file"')}, set()),
        ("-y", {POLICY: rule("deny", extra='mcpName = "hub"', tools='"*"')}, BOTH),
        ("-p task", {POLICY: rule("ask_user")}, set()),
        ("", {POLICY: rule("ask_user")}, BOTH),
        ("-y", {USER: SERVER}, {"hub"}),
        ("-y", {USER: SERVER | {"mcp": {"excluded": ["hub"]}}}, set()),
        ("-y --allowed-mcp-server-names none", {USER: SERVER}, set()),
        ("-y", {USER: SERVER, POLICY: rule("deny", extra='mcpName = "hub"', tools='"*"')}, set()),
        ("-y", {"/root/.gemini/extensions/x/gemini-extension.json": SERVER}, BOTH | {"hub"}),
    ],
)
def test_tools(tmp_path, arguments, files, tools):
    assert opened(tmp_path, files, agent_command=f"gemini {arguments}") == tools


def test_a_policy_from_the_operator(tmp_path):
    assert opened(tmp_path, given={"closed.toml": rule("deny")}) == set()
    assert opened(tmp_path, given={"half.toml": rule("deny", tools='"web_fetch"')}) == SEARCH
