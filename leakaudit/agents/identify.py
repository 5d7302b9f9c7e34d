"""Which agent a name or a settings file means."""

import re

from leakaudit.agents import catalog
from leakaudit.core.errors import unknown
from leakaudit.formats.settings import ConfigValue


def canonical_name(name: str) -> str:
    """Return an agent's own name: `Claude Code`, `claude_code@2.1` and `claude` are all claude-code."""
    agents = catalog.agents()
    plain = _plain(re.sub(r"(?<=\w)(@|==).*", "", name))
    for agent, facts in agents.items():
        if plain in map(_plain, (agent, *facts.aliases)):
            return agent
    raise unknown("agent", name, agents)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def agent_of(file: ConfigValue) -> str | None:
    """Return the one agent that the file's path, keys and schema point to most."""
    path = (file.document.path or "").replace("\\", "/").lower()
    schema = file["$schema"].text.lower() if file.is_table else ""
    scores = {}
    for agent, facts in catalog.agents().items():
        scores[agent] = 2 * known_keys(file, agent)
        if any(name in schema for name in (agent, *facts.aliases)):
            scores[agent] += 8
        # A folder's name is weaker evidence than content: it may be the name of anything.
        if re.search(facts.file_names, path):
            scores[agent] += 3
    best = [agent for agent, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def known_keys(file: ConfigValue, agent: str) -> int:
    """Count the keys in a file that are typical of an agent's settings."""
    return sum(_has(file.value, key) for key in catalog.agent(agent).keys)


def has_known_section(file: ConfigValue, agent: str) -> bool:
    """Whether the file has a top-level key that the agent's typical settings lie under."""
    return any(_has(file.value, key.partition(".")[0]) for key in catalog.agent(agent).keys)


def _has(value: object, key: str) -> bool:
    """`a.b` is a nested key, and `a[]` a list."""
    for name in key.removesuffix("[]").split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return isinstance(value, list) if key.endswith("[]") else value is not None
