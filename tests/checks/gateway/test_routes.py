import pytest

import leakaudit
from tests.checks.gateway.gateway_logs import HAIKU, SAMPLES, config, rows, scan, unrouted, write


def routed(tmp_path, routes, model):
    return not unrouted(rows(tmp_path / "log", {"model": model}), gateway_config=routes)


@pytest.mark.parametrize(
    ("sample", "model", "expected"),
    [
        ("exact", "gpt-4o", True),
        ("exact", "GPT-4o", False),
        ("exact", "anthropic/claude-opus-4-1", True),
        ("exact", "claude-opus-4-1", False),
        ("alias", HAIKU, True),
        ("alias", "default", True),
        ("alias", "fast", False),
        ("alias", "gpt-4o-mini", False),
        ("wildcard", "claude-anything", True),
        ("wildcard", "haiku", False),
    ],
)
def test_real_configs(tmp_path, sample, model, expected):
    assert routed(tmp_path, SAMPLES / f"{sample}.yaml", model) == expected


@pytest.mark.parametrize(
    ("names", "router", "model", "expected"),
    [
        (["*"], {}, "anything", True),
        (["anthropic/*"], {}, HAIKU, True),
        (["anthropic/*"], {}, "gpt-4o", False),
        (["openai/*"], {}, "o3-mini", True),
        (["bedrock/*"], {}, HAIKU, False),
        (["*-mini"], {}, "gpt-4o-mini-2024", True),
        (["gpt-4.*"], {}, "gpt-4o", False),
        (["m[1m]*"], {}, "m1", False),
        (["m"], {"default_fallbacks": ["m"]}, "x", False),
        (["m", "z/*"], {"default_fallbacks": ["m"]}, "x", True),
        (["m", "z/*"], {"fallbacks": [{"x": ["gone", "m"]}]}, "x", True),
        (["m", "z/*"], {"fallbacks": [{"x": ["y"]}, {"y": ["x"]}]}, "x", False),
        (["m", "z/*"], {"context_window_fallbacks": [{"x": ["m"]}]}, "x", False),
        (["m"], {"model_group_alias": {"x": "gone"}, "fallbacks": [{"*": ["m"]}]}, "x", True),
        (["m"], {"model_group_alias": {"x": "y", "y": "m"}}, "x", False),
        (["z/*"], {"model_group_alias": {"x": "z/1"}}, "x", True),
        (["m"], {"routing_groups": [{"group_name": "x", "models": ["m"]}]}, "x", True),
        (["m"], {"routing_groups": [{"group_name": "x", "models": ["gone"]}]}, "x", False),
        (["m", "z/*"], {"fallbacks": [{"openai/gpt-4o": ["m"]}]}, "gpt-4o", True),
        (["m", "z/*"], {"fallbacks": [{"x": ["gone"]}], "default_fallbacks": ["m"]}, "x", True),
        (["m", "n"], {}, "m, n", True),
        (["m", "n"], {}, "m,x", False),
        (["bedrock/*"], {}, "us.deepseek.v3.2", True),
        (["m"], {"router_general_settings": {"pass_through_all_models": True}}, "x", True),
    ],
)
def test_resolution(tmp_path, names, router, model, expected):
    assert routed(tmp_path, config(tmp_path, *names, router_settings=router), model) == expected


@pytest.mark.parametrize(
    ("route", "environment", "verdict"),
    [
        ("model_info: {blocked: true}", {}, "leak"),
        ("model_info: {supported_environments: [staging]}", {"LITELLM_ENVIRONMENT": "staging"}, "clean"),
        ("model_info: {supported_environments: [staging]}", {"LITELLM_ENVIRONMENT": "production"}, "leak"),
        ("model_info: {supported_environments: [staging]}", {}, "incomplete"),
        ("model_info: {blocked: true}", {"STORE_MODEL_IN_DB": "True"}, "incomplete"),
        ("litellm_params: {model: ours}", {}, "incomplete"),
        ("litellm_params: {model: ours, custom_llm_provider: openai}", {}, "clean"),
        ("litellm_params: {model: gpt-4o}", {}, "clean"),
    ],
)
def test_routes_that_the_proxy_does_not_load(tmp_path, monkeypatch, route, environment, verdict):
    monkeypatch.delenv("LITELLM_ENVIRONMENT", raising=False)
    text = f"model_list: [{{model_name: x, {route}}}]\nenvironment_variables: {environment}"
    report = scan(rows(tmp_path / "log", {"model": "x"}), gateway_config=write(tmp_path / "c.yaml", text))
    assert report.verdict == verdict


def test_an_alias_does_not_lead_to_an_id(tmp_path):
    text = "model_list: [{model_name: m, model_info: {id: i}}]\nrouter_settings: {model_group_alias: {x: i}}"
    routes = write(tmp_path / "c.yaml", text)
    assert (routed(tmp_path, routes, "i"), routed(tmp_path, routes, "x")) == (True, False)


def test_settings_that_rename(tmp_path):
    assert routed(tmp_path, config(tmp_path, "m", litellm_settings={"model_alias_map": {"x": "m"}}), "x")
    assert routed(tmp_path, config(tmp_path, "m", general_settings={"completion_model": "m"}), "x")


def test_includes_add_routes_and_may_loop(tmp_path):
    write(
        tmp_path / "more.yaml",
        "include: [config.yaml]\nmodel_list:\n- {model_name: 4.10, model_info: {id: 007}}",
    )
    routes = config(tmp_path, "m", include=["more.yaml"])
    assert [routed(tmp_path, routes, name) for name in ("m", "4.10", "007", "x")] == [True, True, True, False]


def test_names_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.delenv("ROUTE_NAME", raising=False)
    name = "os.environ/ROUTE_NAME"
    assert routed(tmp_path, config(tmp_path, name, environment_variables={"ROUTE_NAME": "x"}), "x")
    report = scan(tmp_path / "log", gateway_config=config(tmp_path, name))
    assert report.verdict == "incomplete"
    assert "ROUTE_NAME" in report.gaps[0].reason
    monkeypatch.setenv("ROUTE_NAME", "x")
    assert routed(tmp_path, config(tmp_path, name), "x")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no model_list"),
        ("services: {}", "no model_list"),
        ("- a", "expected LiteLLM's settings"),
        ("model_list: [", "not valid YAML"),
        ("include: [/dev/zero]", "larger than 16 MiB"),
        ("model_list: x", "must be a list"),
        ("model_list: [{name: x}]", "entry 1 of model_list has no model_name"),
        ("include: [gone.yaml]", "cannot read gateway config .*gone.yaml"),
        ("model_list: []\nrouter_settings: {model_group_alias: {x: [y]}}", "names no model"),
    ],
)
def test_a_broken_config_is_an_input_error(tmp_path, text, message):
    with pytest.raises(leakaudit.InputError, match=message):
        scan(gateway_config=write(tmp_path / "config.yaml", text), agent="claude-code")


def test_routes_alone_check_nothing_but_show_dead_ends():
    report = leakaudit.scan(gateway_config=SAMPLES / "alias.yaml", network="none")
    assert [check.status for check in report.checks if check.id == "gateway"] == ["skipped"]
    (note,) = (note.text for note in report.notes if note.check == "gateway")
    assert "fast -> small-pool" in note
    assert "team-reviewer -> spare-pool" in note
