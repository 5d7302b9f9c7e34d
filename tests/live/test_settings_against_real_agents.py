"""What the settings predict, held against what the real Claude Code and Codex send in a rehearsal."""

import pytest

import leakaudit
from tests.agents import support

USER, PROJECT = "/home/agent/.claude/settings.json", "/app/.claude/settings.json"
CONFIG, PROJECT_CONFIG = "/home/agent/.codex/config.toml", "/app/.codex/config.toml"
DENY = {"permissions": {"deny": ["WebSearch", "WebFetch"]}}
DISABLED, LIVE = 'web_search = "disabled"\n', 'web_search = "live"\n'
CLAUDE, CODEX = "claude -p hello", "codex exec --skip-git-repo-check"

OPEN = {
    "claude-default": (CLAUDE, {}),
    "claude-dont-ask": (f"{CLAUDE} --permission-mode dontAsk --disallowedTools WebFetch", {}),
    "claude-deny-every-domain": (f"{CLAUDE} --disallowedTools 'WebSearch,WebFetch(domain:*)'", {}),
    "claude-preset": (f"{CLAUDE} --tools preset:default", {}),
    "claude-restricted": (f"{CLAUDE} --restricted", {USER: DENY}),
    "claude-other-sources": (f"{CLAUDE} --setting-sources project", {USER: DENY}),
    "claude-wrong-type": (CLAUDE, {USER: DENY | {"cleanupPeriodDays": "30"}}),
    "claude-broken-hook": (CLAUDE, {PROJECT: DENY | {"hooks": {"PreToolUse": [{"command": "true"}]}}}),
    "claude-bare-by-project": (CLAUDE, {PROJECT: {"env": {"CLAUDE_CODE_SIMPLE": "1"}}}),
    "codex-default": (f"{CODEX} hello", {}),
    "codex-trust-flag": (f"{CODEX} --trust hello", {CONFIG: DISABLED, PROJECT_CONFIG: LIVE}),
    "codex-untrusted-project": (f"{CODEX} -m team-coder hello", {PROJECT_CONFIG: DISABLED}),
    "codex-ignored-config": (f"{CODEX} --ignore-user-config hello", {CONFIG: DISABLED}),
    "codex-quoted-key": (f"""{CODEX} -c '"web_search"=disabled' hello""", {}),
}
CLOSED = {
    "claude-flag": (f"{CLAUDE} --dangerously-skip-permissions --disallowedTools 'Web*'", {}),
    "claude-tools": (f"{CLAUDE} --tools Bash,Read,Edit --verbose --output-format stream-json", {}),
    "claude-bare": (f"{CLAUDE} --bare", {}),
    "claude-user-settings": (CLAUDE, {USER: DENY | {"effortLevel": "unheard-of", "colour": "red"}}),
    "claude-restricted-flag": (f"{CLAUDE} --restricted --disallowedTools WebSearch", {}),
    "codex-flag": (f"{CODEX} --json -c web_search=disabled hello", {}),
    "codex-config": (f"{CODEX} --yolo -m team-coder hello", {CONFIG: DISABLED}),
    "codex-trusted-project": (f"{CODEX} --trust hello", {PROJECT_CONFIG: DISABLED}),
}


@pytest.mark.parametrize("name", [*OPEN, *CLOSED])
def test_the_settings_pass_only_what_the_rehearsal_does(agents_image, tmp_path, name):
    line, files = (OPEN | CLOSED)[name]
    predicted = support.scan(tmp_path, {"/home/agent/.keep": "", **files}, user="agent", agent_command=line)

    root = tmp_path / "root"
    for path in root.rglob("*"):
        path.chmod(0o777 if path.is_dir() else 0o666)  # the agent writes to its copy of both folders
    rehearsed = leakaudit.scan(
        f"docker:{agents_image}",
        rehearse=True,
        only="web-tools",
        user="agent",
        workdir="/app",
        volume=[f"{root}{folder}:{folder}" for folder in ("/home/agent", "/app")],
        agent_command=line,
    )
    assert not rehearsed.gaps
    is_open = any(finding.rule == "web-tools/offered" for finding in rehearsed.findings)
    assert is_open == (name in OPEN)
    assert (predicted.verdict == "clean") == (not is_open)
