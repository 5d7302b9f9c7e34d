"""Small gateway logs and configs for tests. The files in samples/ are trimmed output of real proxies."""

import json
from pathlib import Path

import yaml

import leakaudit

SAMPLES = Path(__file__).parent / "samples"
HAIKU = "claude-haiku-4-5-20251001"
ALIAS = {"claude-3-5-haiku-20241022": 2, "fast": 1, "gpt-4o-mini": 1}
EXACT = {"GPT-4o": 1, HAIKU: 4, "claude-opus-4-5": 1, "gpt-4o-mini": 2}
WILDCARD = {"gpt-4o-mini": 3, "haiku": 2}
START = 1_790_035_200  # a midnight in UTC
ANSWERED = 'INFO:     10.0.0.2:5000 - "POST /v1/messages?beta=true HTTP/1.1" 200 OK\n'


def scan(*logs, **options):
    return leakaudit.scan(gateway_log=logs, only="gateway", **options)


def unrouted(*logs, **options):
    report = scan(*logs, **options)
    assert not report.gaps
    return {finding.details["model"]: finding.details.get("requests") for finding in report.findings}


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def rows(path, *items):
    return write(path, "".join(json.dumps(item) + "\n" for item in items))


def config(folder, *names, **sections):
    deployments = [{"model_name": name, "litellm_params": {"model": "openai/behind"}} for name in names]
    return write(folder / "config.yaml", yaml.safe_dump({"model_list": deployments, **sections}))


def invalid(model):
    return f"400: {{'error': '/messages: Invalid model name passed in model={model}. Call `/v1/models`.'}}"


def no_deployment(model):
    cause = "There are no healthy deployments for this model"
    return f"litellm.BadRequestError: You passed in model={model}. {cause}"


def record(second, error):
    clock = f"{second // 3600 % 24:02}:{second // 60 % 60:02}:{second % 60:02}"
    source = "litellm.proxy.proxy_server._handle_llm_api_exception()"
    return f"{clock} - LiteLLM Proxy:ERROR: proxy.py:1 - {source}: Exception occured - {error}\n"


def payload(model, second=0, seconds=0.01, error=None, **more):
    return {
        "call_type": "acompletion",
        "status": "failure" if error else "success",
        "model": model,
        "startTime": START + second,
        "endTime": START + second + seconds,
        "error_str": error,
        "model_parameters": {},
        **more,
    }
