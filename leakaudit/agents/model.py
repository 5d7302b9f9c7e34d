"""What is known about an agent once its settings are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from leakaudit.core.model import Gap, Note
from leakaudit.formats.mcp import Server
from leakaudit.formats.settings import SettingOrigin

# These are also the names of the rules that report them.
Cause = Literal["enabled", "on-by-default", "conditional", "shell-online", "shell-network"]


@dataclass(frozen=True)
class Opening:
    """A built-in tool that reaches the web. `why` quotes no setting's value, which could hold a token."""

    tool: str
    cause: Cause
    why: str
    place: SettingOrigin | None = None
    # In place of the agent's usual off switch.
    fix: str | None = None
    # The hosts that it is limited to, if it is.
    hosts: tuple[str, ...] = ()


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
    # Those of the remarks that a rehearsal does not settle.
    lasting_gaps: Sequence[Gap] = ()
