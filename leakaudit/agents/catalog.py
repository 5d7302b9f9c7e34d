"""The known agents: one for each folder of this package that has an agent.yaml.

The folder `claude_code` is the agent `claude-code`. A folder holds:

    agent.yaml     its facts, as `Agent` describes them
    paths.yaml     where its settings lie, as `SettingsPaths` describes it; optional
    known.yaml     the settings that it has, as known.py describes them; optional
    settings.py    `read(launch)`, and `own_container(given, args, find)` if it has `container_keys`
    transcript.py  `recognise(record)` and `read(log, records)`; optional

Every scan looks for every agent's settings, so paths.yaml is apart: the rest is loaded only for an agent
that is named or whose settings are found.
"""

import functools
import importlib
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import msgspec

from leakaudit.core.rulebook import load_built_in


class _Facts(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class SettingsPaths(_Facts, frozen=True):
    """Where an agent's settings lie in a sandbox."""

    # Paths by scope, in rising precedence. `~` is the agent's home, `^` each folder from the repository's
    # root down to the workdir, and `$A/x|~/y` means ~/y unless A is set.
    scopes: Mapping[str, tuple[str, ...]] = {}
    # Scopes whose files do not show that this agent is used. They count only if the agent is named.
    shared_scopes: tuple[str, ...] = ()
    # Variables that are settings of this agent alone.
    variables: tuple[str, ...] = ()


class WebTool(_Facts, frozen=True):
    at_provider: bool = False  # the model's provider runs it, not the sandbox
    also: tuple[str, ...] = ()  # its other names
    prompts: bool = False  # it asks the user first


class DenyList(_Facts, frozen=True):
    """The settings that `seal` prints to switch tools off."""

    text: str  # a template, as `Agent.off_switch` is
    note: str
    server: str | None = None  # how the list names an MCP server, which `{}` stands for


class ModelDefault(_Facts, frozen=True):
    """A model that an agent asks for without being told its name."""

    # By the release that sent each, oldest first. The first stays, since findings are keyed by it.
    names: Mapping[str, str] = {}
    family: str | None = None  # a regular expression for its name in yet other releases


class ModelRole(ModelDefault, frozen=True):
    """How the model for one role, such as main or small, is chosen."""

    variables: tuple[str, ...] = ()  # the first is the one to recommend
    flag: str | None = None
    setting: str | None = None
    certain: bool = True  # that the default is requested


class ModelAlias(ModelDefault, frozen=True):
    variable: str = ""  # which replaces it


class Models(_Facts, frozen=True):
    """Which model names an agent sends to the gateway."""

    roles: Mapping[str, ModelRole] = {}
    aliases: Mapping[str, ModelAlias] = {}
    # Words that stand for several aliases, or for none that can be told in advance.
    compound: Mapping[str, tuple[str, ...]] = {}
    # With one of these variables set, the default names are not known.
    other_providers: tuple[str, ...] = ()
    drops_provider: bool = False  # of provider/model, it sends only the part after the slash


class InHarnesses(_Facts, frozen=True):
    """How `repo` recognises an agent in a harness's code. Each string but a flag is a regular expression."""

    program: str | None = None  # its command
    name: str | None = None  # in the name of a file or function, split into words
    # `repo` reads its command lines, and knows that harnesses also use it for their own chores.
    is_followed: bool = False
    package: str | None = None  # in a Dockerfile that installs it
    own_flags: tuple[str, ...] = ()  # no other agent has them, so they tell what a variable runs


class HarnessCommand(_Facts, frozen=True):
    """How a harness, such as Harbor, starts an agent."""

    command: str
    kwargs: Mapping[str, tuple[str, ...]] = {}  # the words that each adds; `{}` stands for its value
    switch_from: str | None = None  # the first release whose switch for web tools covers the agent


class Transcripts(_Facts, frozen=True):
    """The first three are regular expressions that tell a damaged transcript from some other file."""

    file_names: tuple[str, ...] = ()  # for the end of the name, before that of a compression
    markers: tuple[str, ...] = ()  # for a JSON string near the start
    starts: tuple[str, ...] = ()
    bookkeeping: frozenset[str] = frozenset()  # records that hold nothing that the agent did or saw


class Agent(_Facts, frozen=True):
    """The content of an agent.yaml."""

    title: str
    programs: tuple[str, ...]  # regular expressions for a command, package or module, after any `/`
    file_names: str  # a regular expression for the path of a file of its settings
    keys: tuple[str, ...]  # typical of its settings: `a.b` is a nested key, and `a[]` a list
    aliases: tuple[str, ...] = ()
    headless: str = ""  # its usual command for one task, as a shell line with {prompt}
    tools: Mapping[str, WebTool] = {}
    # The fix. It may use the open tools as {names}, a JSON {list}, a {denied} map or opencode's {policies}.
    off_switch: str = ""
    mcp_off_switch: str = ""  # may use the server's {name}
    # By how many values they take. Each entry has all the spellings of one flag.
    flags: Mapping[Literal["one", "many", "switch"], tuple[str, ...]] = {}
    # The release of which `flags` has every flag. Any other flag then makes the check incomplete. Without
    # it, only a flag whose name suggests tools does, unless one of `harmless_flags` matches its start.
    all_flags_of: str = ""
    harmless_flags: tuple[str, ...] = ()
    # A variable with this start is held to the same, unless it is among `known_variables`.
    variable_prefix: str | None = None
    known_variables: tuple[str, ...] = ()
    deciding_flags: tuple[str, ...] = ()  # a value that only the shell knows makes the check incomplete
    unread_flags: tuple[str, ...] = ()  # any use makes the check incomplete
    deny_list: DenyList | None = None
    models: Models = Models()
    in_harnesses: InHarnesses = InHarnesses()
    started_by: Mapping[str, HarnessCommand] = {}
    transcripts: Transcripts = Transcripts()
    # If it starts its own container: all the keys of its settings, sorted as in rules/suite/settings.yaml.
    container_keys: Mapping[str, Any] | None = None
    lists: Mapping[str, tuple[str, ...]] = {}  # for its own settings.py


@functools.cache
def _folders() -> dict[str, Path]:
    files = Path(__file__).parent.glob("*/agent.yaml")
    return dict(sorted((file.parent.name.replace("_", "-"), file.parent) for file in files))


def names() -> list[str]:
    """Return the agents' names in alphabetical order, without loading any file."""
    return list(_folders())


@functools.cache
def agent(name: str) -> Agent:
    """Return the facts of the agent that has one of the `names`."""
    return msgspec.convert(load_built_in(_folders()[name] / "agent.yaml"), Agent)


def agents() -> dict[str, Agent]:
    """Return every agent's facts by name."""
    return {name: agent(name) for name in names()}


@functools.cache
def settings_paths(name: str) -> SettingsPaths:
    """Return where an agent's settings lie."""
    path = _folders()[name] / "paths.yaml"
    return msgspec.convert(load_built_in(path), SettingsPaths) if path.is_file() else SettingsPaths()


def known_settings(name: str) -> Any:
    """Return an agent's known.yaml."""
    return load_built_in(_folders()[name] / "known.yaml")


def settings_reader(name: str) -> ModuleType:
    """Return an agent's settings.py."""
    return importlib.import_module(f"{__package__}.{_folders()[name].name}.settings")


def transcript_readers() -> list[ModuleType]:
    """Return the transcript.py of each agent that has one."""
    folders = (folder for folder in _folders().values() if (folder / "transcript.py").is_file())
    return [importlib.import_module(f"{__package__}.{folder.name}.transcript") for folder in folders]


def harness_patterns(field: Literal["program", "name", "package"], *, followed: bool = False) -> list[str]:
    """Return one field of `InHarnesses` for each agent that has it, or only for those that `repo` follows."""
    known = (each.in_harnesses for each in agents().values())
    patterns = (getattr(each, field) for each in known if each.is_followed or not followed)
    return [pattern for pattern in patterns if pattern]


def programs_by_own_flag() -> dict[str, str]:
    """Return the program that each flag in `InHarnesses.own_flags` gives away."""
    known = (each.in_harnesses for each in agents().values())
    return {flag: each.program for each in known if each.program for flag in each.own_flags}
