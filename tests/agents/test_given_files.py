import pytest

from tests.agents.support import opened, scan


@pytest.mark.parametrize("name", ["a.json", "a.toml", "a.yaml", "a"])
def test_content_wins_over_a_misleading_name(tmp_path, name):
    denied = {"permissions": {"deny": ["WebSearch"]}}
    assert opened(tmp_path, given={name: denied}, agent="claude-code") == {"WebFetch"}
    assert not opened(tmp_path, given={name: 'web_search = "disabled"'}, agent="codex")


@pytest.mark.parametrize("value", ["false", '"false"', "'false'  # off", "false # off"])
@pytest.mark.parametrize("command", [None, "openhands -t fix"])
def test_a_file_of_variables(tmp_path, value, command):
    given = {"run.env": f"# evaluation\nLLM_MODEL=a/b\nexport AGENT_ENABLE_BROWSING={value}\n"}
    assert not opened(tmp_path, given=given, agent="openhands", agent_command=command)


def test_the_command_line_wins_over_a_file_of_variables(tmp_path):
    given = {"run.env": "AGENT_ENABLE_BROWSING=false"}
    assert opened(tmp_path, given=given, agent_command="AGENT_ENABLE_BROWSING=true openhands") == {"browser"}


@pytest.mark.parametrize(
    ("arguments", "severities"),
    [
        (["--network", "host"], ["high"]),
        (["--net=bridge"], ["high"]),
        (["--network=host-only"], ["medium"]),
        (["--network=none-such"], ["medium"]),
        (["--network", "none"], []),
    ],
)
def test_the_network_of_an_agents_own_container(tmp_path, arguments, severities):
    report = scan(tmp_path, given={"a": {"environment": {"run_args": arguments}}}, agent="mini-swe-agent")
    assert [finding.severity for finding in report.findings] == severities
