"""An MCP server, as an agent's or a task's settings define it."""

from dataclasses import dataclass

from leakaudit.formats.settings import SettingOrigin


@dataclass(frozen=True)
class Server:
    """An MCP server that the agent would load."""

    name: str
    # What it reaches, such as "search"; None if that is not known.
    kind: str | None
    place: SettingOrigin
    # What must happen first, if it is not loaded as things stand.
    condition: str | None = None
    fix: str | None = None
    # The programs, packages and hosts in its definition, without their versions.
    runs: tuple[str, ...] = ()
