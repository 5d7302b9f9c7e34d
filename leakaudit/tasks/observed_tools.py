"""The tools that a harness is seen to give the agent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from leakaudit.agents.gateway.tools import offered
from leakaudit.core.examination import Examination
from leakaudit.core.findings import make_finding
from leakaudit.core.model import Confidence
from leakaudit.core.rulebook import Rule, known_pattern


def with_tools(examination: Examination, tools: Sequence[Any], rules: Mapping[str, Rule]) -> Examination:
    """Return the examination with a finding for each web tool. The list is enough for the check to pass."""
    findings = [
        make_finding(
            rules["web-tools/enabled"],
            title=f"The agent has {name}",
            evidence=f"{name} is among the agent's tools, and --network none may not stop it",
            fix=f"Take {name} out of the agent's tools.",
            confidence=Confidence.PROVEN,
            key=name,
            content=[name],
            details={"tools": [name]},
        )
        for name in sorted(set(_web_tools(tools)))
    ]
    run = examination.checks["web-tools"]
    run = replace(run, results=[*run.results, *findings], skipped=None)
    return replace(examination, checks={**examination.checks, "web-tools": run})


def _web_tools(tools: Sequence[Any]) -> Iterator[str]:
    yield from offered({"tools": [each if isinstance(each, str) else dict(each) for each in tools]})
    for tool in tools:
        name = tool if isinstance(tool, str) else (tool.get("function") or tool).get("name")
        if isinstance(name, str) and known_pattern("repo/launchers", "web_tools").fullmatch(name):
            yield name
