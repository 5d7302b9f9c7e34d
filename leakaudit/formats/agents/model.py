"""What is known about an agent once its settings are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from leakaudit.core.model import Gap, Note

# These are also the names of the rules that report them.
Cause = Literal["enabled", "on-by-default", "conditional", "shell-online", "shell-network"]


@dataclass(frozen=True)
class Place:
    """Where something is set: in a file, or by the flag or variable that `label` names."""

    label: str
    path: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Opening:
    """A built-in tool that reaches the web. `why` quotes no setting's value, which could hold a token."""

    tool: str
    cause: Cause
    why: str
    place: Place | None = None
    # In place of the agent's usual off switch.
    fix: str | None = None
    # The hosts that it is limited to, if it is.
    hosts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Server:
    """An MCP server that the agent would load."""

    name: str
    # What it reaches, such as "search"; None if that is not known.
    kind: str | None
    place: Place
    # What must happen first, if it is not loaded as things stand.
    condition: str | None = None
    fix: str | None = None
    # The programs, packages and hosts in its definition, without their versions.
    runs: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class AgentSetup:
    agent: str
    # False when only settings in the sandbox suggest that this agent is used.
    named: bool
    env: Mapping[str, str] = field(repr=False)
    # Explicit choices by role: main, small, fallback, advisor, subagent.
    models: Mapping[str, str]
    openings: Sequence[Opening]
    servers: Sequence[Server]
    remarks: Sequence[Gap | Note]
