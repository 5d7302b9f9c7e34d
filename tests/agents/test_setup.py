"""What other checks are told about the agent, seen through the gateway check."""

import leakaudit
from tests.agents.support import write


def unrouted(tmp_path, variables, line):
    routes = "model_list:\n  - {model_name: routed, litellm_params: {model: anthropic/routed}}\n"
    write(
        tmp_path, {"routes.yaml": routes, "app/.claude/settings.json": {"model": "other", "env": variables}}
    )
    report = leakaudit.scan(
        f"dir:{tmp_path / 'app'}", agent_command=line, gateway_config=tmp_path / "routes.yaml", only="gateway"
    )
    return {finding.details["model"] for finding in report.findings}


def test_a_flag_beats_the_model_in_settings(tmp_path):
    variables = {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "routed"}
    assert unrouted(tmp_path, variables, "claude") == {"other"}
    assert unrouted(tmp_path, variables, "claude --model routed") == set()
    assert unrouted(tmp_path, variables, "claude --model routed --fallback-model spare") == {"spare"}


def test_variables_in_settings_beat_those_of_the_shell(tmp_path):
    line = "ANTHROPIC_DEFAULT_HAIKU_MODEL=routed claude --model routed"
    assert unrouted(tmp_path, {}, line) == set()
    assert unrouted(tmp_path, {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "tiny"}, line) == {"tiny"}
