"""How to switch an agent's tools off, in its own terms."""

import json


def off_switch(template: str, tools: list[str]) -> str:
    """Return a template such as `Agent.off_switch`, filled in with these tools."""
    policies = [{"action": "tool.use", "resource": f"{tool}:*", "effect": "deny"} for tool in tools]
    for name, value in (("list", tools), ("denied", dict.fromkeys(tools, "deny")), ("policies", policies)):
        template = template.replace(f"{{{name}}}", json.dumps(value))
    return template.replace("{names}", ",".join(tools))
