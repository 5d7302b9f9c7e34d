"""What an MCP server reaches, judged by the program or address behind it and then by its name."""

import functools
import ipaddress
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from leakaudit.core.rulebook import knowledge
from leakaudit.formats.mcp import Server
from leakaudit.formats.settings import ConfigValue, bounded, last, short, stated

LOCAL = "local"
_MOST_WORDS = 40
_MOST_TOOLS = 4
_LONGEST_WORD = 300
_MOST_SERVERS = 100
_URL = re.compile(r"(?:https?|wss?)://(?:[^/@]*@)?([^/:?#]*)[^/?#]*([^?#]*)", re.IGNORECASE)
# An argument that is a path, but neither a script nor a server.
_DATA_PATH = re.compile(r"(?!.*(mcp|\.(py|[cm]?js|ts|sh)$))[/.~].*")

# One server's definition in each layer of settings, in rising precedence.
Definition = Sequence[ConfigValue]


def definitions(tables: Iterable[ConfigValue], *, merge: bool = False) -> dict[str, list[ConfigValue]]:
    """Return each server's layers by name. A later one replaces it, or with `merge` changes single fields."""
    found: dict[str, list[ConfigValue]] = {}
    for table in tables:
        for name, entry in table.table().items():
            if entry:
                found[name] = [*found.get(name, ()), entry] if merge else [entry]
    return found


def field(definition: Definition, *names: str) -> ConfigValue:
    return last(layer[name] for layer in definition for name in names)


def servers(
    defined: Mapping[str, Definition], blocked: Callable[[str, str], bool] = lambda server, tool: False
) -> Iterator[Server]:
    """Yield the servers that are on and not known to be local. `blocked` is asked about each tool, or `*`."""
    for name, definition in bounded(defined.items(), lambda item: item[1][0], _MOST_SERVERS):
        if field(definition, "enabled").value is False or field(definition, "disabled").value is True:
            continue
        kind, product = classify(name, definition)
        if kind in (None, LOCAL) and any(map(_is_public, _addresses(definition))):
            kind = "remote"
        only = field(definition, "enabled_tools", "includeTools")
        without = field(definition, "disabled_tools", "excludeTools").texts()
        tools = only.texts() if only else knowledge("web-tools")["mcp"]["tools"].get(product, ["*"])
        usable = sorted(set(tools) - set(without))
        usable = usable if len(usable) <= _MOST_TOOLS else ["*"]
        if kind != LOCAL and not all(blocked(short(name), short(tool)) for tool in usable):
            yield Server(
                short(name), kind, definition[-1].place, runs=tuple(map(_plain, _named_in(definition)))
            )


def classify(name: str, definition: Definition = ()) -> tuple[str | None, str]:
    """Return the server's kind, and the word that told."""
    keys = field(definition, "env", "environment").table()
    credentials = [key.rsplit("_", 2)[0] for key in keys if key.endswith("_API_KEY")]
    for clue in map(_plain, (*_named_in(definition), name[:_LONGEST_WORD], *credentials[:_MOST_WORDS])):
        for kind, pattern in _kinds().items():
            if found := pattern.search(clue):
                return kind, found[0].strip("-")
    return None, ""


def _named_in(definition: Definition) -> list[str]:
    """The programs, packages and hosts in a server's command or address."""
    words = [
        word[:_LONGEST_WORD]
        for key in ("command", "args", "url", "httpUrl", "serverUrl")
        for text in field(definition, key).texts()
        for word in text.split()[:_MOST_WORDS]
    ]
    return [clue for at, word in enumerate(words[:_MOST_WORDS]) for clue in _clues(word, is_program=not at)]


def _addresses(definition: Definition) -> list[str]:
    """Where the server listens, if the agent connects to it directly or through a bridge program."""
    words = [
        word[:_LONGEST_WORD]
        for key in ("command", "args")
        for text in field(definition, key).texts()[:_MOST_WORDS]
        for word in text.split()[:_MOST_WORDS]
    ]
    bridges = knowledge("web-tools")["mcp"]["bridges"]
    if not any(word.rpartition("/")[2].partition("@")[0] in bridges for word in words):
        words = []
    return [field(definition, "url", "httpUrl", "serverUrl").text[:_LONGEST_WORD], *words]


def _is_public(url: str) -> bool:
    host = host_of(url).lower().rstrip(".")
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        found = re.fullmatch(r"[\w.-]+\.([a-z]+)", host)
        return found is not None and found[1] not in knowledge("web-tools")["mcp"]["private_domains"]


def host_of(url: str) -> str:
    found = _URL.match(url)
    return found[1] if found else "unnamed"


def added_by(words: Sequence[str]) -> dict[str, ConfigValue]:
    """Return the server that the arguments after `mcp add` define."""
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        if word in knowledge("web-tools")["mcp"]["add_flags"]:
            next(rest, None)
        elif not word.startswith("-"):
            operands.append(word)
    return {name: stated({"args": operands[1:]}, "mcp add") for name in operands[:1]}


def _clues(word: str, *, is_program: bool) -> list[str]:
    """The part of a word that names a product. Where a package is downloaded from says nothing."""
    if word.startswith("-") or (_DATA_PATH.fullmatch(word) and not is_program):
        return []
    url = _URL.match(word)
    parts = [part for part in re.split(r"[/\\]", url[2] if url else word) if _plain(part)]
    if url and (url[1] not in knowledge("web-tools")["source_hosts"] or url[2].rstrip("/").endswith("/mcp")):
        return [url[1], *parts[:1]]
    return [*parts[-1:], parts[0]] if word.startswith("@") and parts else parts[-1:]


def _plain(word: str) -> str:
    """`mcp_server_fetch==1.2` and `fetchMcp` are both `fetch`."""
    word = re.sub(r"(?<=\w)(@|==|:).*", "", word)
    tokens = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", word).lower())
    return "-".join(token for token in tokens if token not in knowledge("web-tools")["mcp"]["filler"])


@functools.cache
def _kinds() -> dict[str, re.Pattern[str]]:
    table = knowledge("web-tools")["mcp"]["kinds"]
    return {kind: re.compile(rf"(?:^|-)(?:{'|'.join(names)})(?:-|$)") for kind, names in table.items()}
