"""What is not known, or what the agent would reject, is no pass. Ordinary settings still are."""

import pytest

from tests.agents.support import reported, scan, status

CLAUDE, CODEX = "/root/.claude/settings.json", "/root/.codex/config.toml"
DENY = {"deny": ["WebSearch", "WebFetch"]}
CLOSED = {
    "claude": "claude -p --disallowedTools WebSearch,WebFetch",
    "codex": "codex exec -c web_search=disabled",
    "aider": "aider --no-detect-urls",
    "opencode": """OPENCODE_PERMISSION='{"*":"deny"}' opencode run""",
}
HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "true", "timeout": 5}]}


def assert_doubted(report, name):
    [gap] = report.gaps
    assert name in gap.reason
    assert "--rehearse" in gap.reason


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"permissions": DENY | {"defaultMode": "bypass"}}, "permissions.defaultMode"),
        ({"permissions": DENY | {"allow": None}}, "permissions.allow"),
        ({"cleanupPeriodDays": "30"}, "cleanupPeriodDays"),
        ({"cleanupPeriodDays": 0}, "cleanupPeriodDays"),
        ({"includeCoAuthoredBy": "false"}, "includeCoAuthoredBy"),
        ({"model": None}, "model"),
        ({"pluginConfigs": {"a@b": 3}}, "pluginConfigs.a@b"),
        ({"hooks": {"PreToolUse": [{"hooks": [{"type": "http", "url": "x"}]}]}}, "hooks.url"),
        ({"desktopSessionCleanupPeriodDays": -1}, "desktopSessionCleanupPeriodDays"),
        ({"hooks": {"PreToolUse": [{"hooks": [{"type": "prompt", "command": "x"}]}]}}, "PreToolUse.hooks"),
        ({"statusLine": {"command": "true"}}, "statusLine"),
        ({"sandbox": {"network": {"allowedDomains": [1]}}}, "sandbox.network.allowedDomains"),
        ({"hooks": {"PreToolUse": [{"matcher": "Bash", "command": "true"}]}}, "hooks.PreToolUse"),
    ],
)
@pytest.mark.parametrize("given", [False, True])
def test_one_wrong_value_voids_the_deny_rules(tmp_path, settings, name, given):
    settings = {"permissions": DENY} | settings
    files = {"given": {"settings.json": settings}} if given else {"files": {CLAUDE: settings}}
    report = scan(tmp_path, agent="claude", **files)
    assert reported(report) == {"WebSearch", "WebFetch"}
    assert_doubted(report, f"{name} should")


def test_ordinary_settings_of_claude_code_pass(tmp_path):
    settings = {
        "$schema": "https://example.test/schema.json",
        "permissions": DENY | {"allow": ["Bash(git *)", 3], "defaultMode": "acceptEdits"},
        "env": {"BASH_DEFAULT_TIMEOUT_MS": 1000, "CLAUDE_CODE_MAX_TOOL_USE_CONCURRENCY": "2"},
        "hooks": {"PreToolUse": [HOOK], "Stop": [{"command": "only this hook is dropped"}]},
        "statusLine": {"type": "command", "command": "true"},
        "sandbox": {"enabled": False},
        "attribution": {"commit": ""},
        "effortLevel": "only this value is dropped",
        "cleanupPeriodDays": 30,
        "_comment": "No web tools for this run",
        "colourOfTheCursor": "red",
        "enableWebPreview": False,
    }
    line = "claude -p --verbose --output-format stream-json --max-turns 9 --effort high -d api 'fix it'"
    assert scan(tmp_path, {CLAUDE: settings}, agent_command=line).verdict == "clean"


def test_ordinary_settings_of_codex_pass(tmp_path):
    text = """
        web_search = "disabled"
        model_reasoning_effort = "high"
        approval_policy = "never"
        tool_output_token_limit = 9000
        colour_of_the_cursor = "red"
        features = {unified_exec = true, some_new_thing = false}
        shell_environment_policy.inherit = "all"
        model_providers.m = {name = "m", base_url = "http://gateway/v1", wire_api = "responses"}
    """
    line = "codex exec --json --skip-git-repo-check --ephemeral --color never --enable hooks -- --fix"
    assert scan(tmp_path, {CODEX: text}, agent_command=line).verdict == "clean"


@pytest.mark.parametrize(
    ("agent", "line", "files", "name"),
    [
        ("claude", "{} --turbo", {}, "--turbo"),
        ("claude", "{} --plugin-url=x", {}, "--plugin-url"),
        ("claude", "CLAUDE_CODE_PLUGIN_DIRS=/opt {}", {}, "CLAUDE_CODE_PLUGIN_DIRS"),
        ("claude", "{}", {CLAUDE: {"enableWebPreview": True}}, "enableWebPreview"),
        ("claude", "{}", {CLAUDE: {"extras": ["WebSearch"]}}, "extras"),
        ("claude", "{}", {CLAUDE: {"permissions": {"extraTools": ["x"]}}}, "permissions.extraTools"),
        ("claude", """{} --settings '{"model": 1}'""", {}, "model should"),
        ("codex", "{} -c approval_policy=always", {}, "approval_policy should"),
        ("codex", "{} --turbo", {}, "--turbo"),
        ("codex", "{} --enable some_new_thing", {}, "features.some_new_thing"),
        ("codex", "{} -c tools.reader.browser=true", {}, "tools.reader"),
        ("codex", "{}", {CODEX: 'sandbox_mode = "full"'}, "sandbox_mode should"),
        ("codex", "{}", {CODEX: '[plugins."mail@market"]'}, "mail@market"),
        ("aider", "{} --dark-mode --web-lookup", {}, "--web-lookup"),
        ("opencode", "{}", {"/app/opencode.json": {"plugin": ["x"], "theme": "dark"}}, "plugin"),
    ],
)
def test_what_is_not_known_is_no_pass(tmp_path, agent, line, files, name):
    report = scan(tmp_path, files, agent_command=line.replace("{}", CLOSED[agent], 1))
    assert report.verdict == "incomplete"
    assert_doubted(report, name)


def test_settings_of_an_agent_that_nobody_named_are_not_doubted(tmp_path):
    report = scan(tmp_path, {"/app/.claude/settings.json": {"model": None, "webThing": True}})
    assert status(report) == "skipped"
