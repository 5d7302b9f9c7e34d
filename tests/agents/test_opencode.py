import pytest

from tests.agents.support import opened, reported, scan

FETCH, SEARCH = {"webfetch"}, {"websearch"}
BOTH = FETCH | SEARCH
USER, PROJECT = "/root/.config/opencode/opencode.json", "/app/opencode.json"
DENY = {"permission": {"webfetch": "deny", "websearch": "deny"}}
SERVER = {"type": "local", "command": ["npx", "-y", "@playwright/mcp@latest"]}


def v2(action, effect, resource="*"):
    return {"action": action, "resource": resource, "effect": effect}


FIRM = {"policies": [v2("tool.use", "deny", "webfetch:*"), v2("tool.use", "deny", "websearch:*")]}


@pytest.mark.parametrize(
    ("settings", "tools"),
    [
        ({}, FETCH),
        ({"model": "opencode/any"}, BOTH | {"codesearch"}),
        (DENY | {"model": "opencode/any"}, {"codesearch"}),
        (DENY, set()),
        ({"permission": "deny"}, set()),
        ({"permission": {"webfetch": "ask", "websearch": "allow"}}, BOTH),
        ({"permission": {"*": "allow", **DENY["permission"]}}, set()),
        ({"permission": {**DENY["permission"], "*": "allow"}}, FETCH),
        ({"permission": {"*": "deny", "bash": "allow"}}, set()),
        ({"tools": {"webfetch": False, "websearch": False}}, set()),
        ({"tools": {"webfetch": False}, "permission": {"webfetch": "allow"}}, FETCH),
        (DENY | {"agent": {"build": {"permission": {"webfetch": "allow"}}}}, FETCH),
        (DENY | {"agent": {"plan": {"permission": {"webfetch": "allow"}}}}, set()),
        (DENY | {"agent": {"scout": {"mode": "subagent", "tools": {"websearch": True}}}}, SEARCH),
        (DENY | {"agent": {"scout": {"disable": True, "tools": {"websearch": True}}}}, set()),
        ({"agent": {"build": DENY}}, FETCH),
        ({"agent": {"build": {"permission": {**DENY["permission"], "task": "deny"}}}}, set()),
        ({"permissions": [v2("edit", "ask")]}, BOTH),
        ({"permissions": [v2("web*", "deny")]}, set()),
        ({"permissions": [v2("web*", "deny"), v2("*", "allow")]}, BOTH),
        ({"permissions": [v2("web*", "deny", "*github.com*")]}, BOTH),
        ({"permissions": [v2("web*", "deny"), v2("webfetch", "allow", "https://github.com/*")]}, FETCH),
        ({"permissions": [v2("web*", "deny"), v2("webfetch", "allow", "https://wiki.example/*")]}, set()),
        (
            {"permissions": [v2("web*", "deny")], "agents": {"build": {"permissions": [v2("*", "allow")]}}},
            BOTH,
        ),
        (FIRM | {"agents": {"build": {"permissions": [v2("webfetch", "allow")]}}}, set()),
        ({"experimental": FIRM}, set()),
        ({"policies": [v2("websearch.use", "deny")]}, FETCH),
        (DENY | {"mcp": {"ui": SERVER}}, {"ui"}),
        (DENY | {"mcp": {"ui": SERVER | {"enabled": False}}}, set()),
        (DENY | {"mcp": {"ui": SERVER}, "tools": {"ui_*": False}}, set()),
        (DENY | {"mcp": {"timeout": {"startup": 5}, "servers": {"ui": SERVER}}}, {"ui"}),
        (DENY | {"mcp": {"servers": {"ui": SERVER | {"disabled": True}}}}, set()),
        (DENY | {"mcp": {"servers": {"ui": SERVER}}, "policies": [v2("mcp.use", "deny")]}, set()),
    ],
)
def test_rules(tmp_path, settings, tools):
    assert opened(tmp_path, {PROJECT: settings}, agent="opencode") == tools


def test_the_project_overrides_permissions_but_not_policies(tmp_path):
    project = {"permission": {"webfetch": "allow"}, "policies": [v2("tool.use", "allow")]}
    assert opened(tmp_path, {USER: DENY, PROJECT: project}, agent="opencode") == FETCH
    assert opened(tmp_path, {USER: FIRM, PROJECT: project}, agent="opencode") == set()


def test_variables(tmp_path):
    assert opened(tmp_path, agent_command="OPENCODE_ENABLE_EXA=1 opencode run x") == BOTH | {"codesearch"}
    assert opened(tmp_path, agent_command="""OPENCODE_PERMISSION='{"web*":"deny"}' opencode run x""") == set()
    assert opened(tmp_path, agent="opencode", env='OPENCODE_CONFIG_CONTENT={"permission":"deny"}') == set()


def test_search_without_a_backend_is_a_warning(tmp_path):
    report = scan(tmp_path, {PROJECT: {"permission": {"webfetch": "deny"}}}, agent="opencode")
    assert (reported(report), reported(report, "medium")) == (set(), SEARCH)


def test_a_subagent_in_markdown(tmp_path):
    text = "---\nmode: subagent\npermission:\n  webfetch: allow\n---\nLook things up.\n"
    [finding] = scan(tmp_path, {PROJECT: DENY, "/app/.opencode/agents/a.md": text}, agent="opencode").findings
    assert (finding.path, finding.line) == ("/app/.opencode/agents/a.md", 4)


def test_comments_keep_lines_and_addresses(tmp_path):
    text = '{\n"$schema": "https://opencode.ai/config.json", /* a\nb */\n"permission": {\n'
    text += '// "webfetch": "deny",\n"websearch": "deny",\n"webfetch": "allow",\n},\n}'
    [finding] = scan(tmp_path, given={"settings.jsonc": text}).findings
    assert (finding.details["tools"], finding.line) == (["webfetch"], 7)
