"""The part of a store's config that names no remote and starts no program."""

import os
from collections import defaultdict

from leakaudit.core.rulebook import known_pattern
from leakaudit.sandbox.files import Files
from leakaudit.sandbox.git.repository import GitFailed, Repository

Settings = list[tuple[str, str]]


def read_config(files: Files, repository: Repository, path: str) -> Settings:
    """Return the settings in a git config file of the sandbox.

    Git parses a copy as data: it follows no include, and obeys none of it.
    """
    copy = repository.path / "their-config"
    copy.write_bytes(files.read(path) or b"")
    try:
        listing = repository.output("config", "--file", str(copy), "--no-includes", "--list", "-z")
    except GitFailed:
        return []
    rows = (row.partition("\n") for row in os.fsdecode(listing).split("\0") if row)
    return [(key, value if has_value else "true") for key, has_value, value in rows]


def safe_part(settings: Settings) -> Settings:
    safe = known_pattern("seal", "git_config")
    kept = [(key, value) for key, value in settings if safe.fullmatch(f"{key}={value}")]
    # A submodule counts as initialised by its address, which is a remote like any other.
    for key, _ in settings:
        active = key.removesuffix("url") + "active"
        if key.startswith("submodule.") and key.endswith(".url") and active not in dict(kept):
            kept.append((active, "true"))
    return kept


def is_on(settings: Settings, key: str, default: bool) -> bool:
    return dict(settings).get(key, str(default)).lower() in ("true", "yes", "on", "1")


def config_bytes(settings: Settings) -> bytes:
    sections = defaultdict(list)
    for key, value in settings:
        section, _, name = key.rpartition(".")
        sections[section].append(f"\t{name} = {value if value.isalnum() else _quoted(value)}\n")
    text = ""
    for section, lines in sections.items():
        name, dot, part = section.partition(".")
        text += (f"[{name} {_quoted(part)}]\n" if dot else f"[{name}]\n") + "".join(lines)
    return os.fsencode(text)


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
