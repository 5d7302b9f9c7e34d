"""Web tools in the body of a request or a response, found by structure and never in a prompt's words."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from leakaudit.agents.gateway.clock import number
from leakaudit.agents.gateway.literal import parse_json
from leakaudit.core.rulebook import known_pattern

_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_OPTIONS = ("extra_body", "config", "optional_params")
_SWITCHES = frozenset(("tools", "functions", "web_search_options", "mcp_servers", "plugins", *_OPTIONS))
_RESPONSE_PARTS = (
    *("body", "content", "output", "choices", "message", "tool_calls", "usage", "server_tool_use"),
    *("candidates", "annotations", "provider_specific_fields", "vertex_ai_grounding_metadata"),
    *("grounding_metadata", "groundingMetadata"),
)


def _known(table: str, name: Any) -> bool:
    return isinstance(name, str) and _matches(table, name[:200])


@functools.lru_cache(maxsize=1024)
def _matches(table: str, name: str) -> bool:
    return known_pattern("gateway", table).fullmatch(name) is not None


def _entries(value: Any) -> list[Any]:
    if isinstance(value, str) and value.startswith("["):
        value = parse_json(value)
    return value if isinstance(value, list) else [value] if isinstance(value, dict) else []


def offered(body: Mapping[str, Any]) -> Iterator[str]:
    """Yield the web tools that a request switches on."""
    if _known("searching_models", body.get("model")):
        yield body["model"].rpartition("/")[2]
    if body.keys().isdisjoint(_SWITCHES):
        return
    for part in (body, *(body[name] for name in _OPTIONS if isinstance(body.get(name), dict))):
        for name in ("tools", "functions"):
            for tool in _entries(part.get(name)):
                yield from _tool(tool)
        if isinstance(part.get("web_search_options"), dict):  # an empty one switches search on too
            yield "web_search_options"
        if part.get("mcp_servers"):
            yield "mcp_servers"
        for plugin in _entries(part.get("plugins")):
            if isinstance(plugin, dict) and plugin.get("id") == "web" and plugin.get("enabled") is not False:
                yield "plugins:web"


def _tool(tool: Any) -> Iterator[str]:
    if not isinstance(tool, dict):
        if _known("provider_tool_types", tool) or _known("client_tool_names", tool):
            yield tool
        return
    if _known("provider_tool_types", tool.get("type")):
        yield tool["type"]
        return
    declared = tool.get("function") or tool.get("functionDeclarations") or tool.get("function_declarations")
    for function in _entries(declared or tool.get("toolSpec") or tool):
        if isinstance(function, dict) and _known("client_tool_names", function.get("name")):
            yield function["name"]
    if "name" not in tool:
        for key, value in tool.items():
            name = _CAPITAL.sub("_", key).lower()
            if value not in (None, False, []) and _known("provider_tool_keys", name):
                yield name


def used(response: Any, depth: int = 0) -> Iterator[str]:
    """Yield the provider-side tools that a response shows at work, for logs that leave the request out."""
    if depth > 8:
        return
    for part in _entries(response) if not isinstance(response, str) else ():
        if not isinstance(part, dict):
            continue
        kind = part.get("type")
        if kind in ("web_search_call", "web_search_tool_result", "url_citation"):
            yield "web_search"
        elif kind == "web_fetch_tool_result":
            yield "web_fetch"
        elif kind in ("mcp_tool_use", "mcp_call"):
            yield "mcp_servers"
        elif kind == "server_tool_use" and part.get("name") in ("web_search", "web_fetch"):
            yield part["name"]
        for tool in ("web_search", "web_fetch"):
            if number(part.get(f"{tool}_requests")):
                yield tool
        if part.get("webSearchQueries") or part.get("web_search_queries"):
            yield "google_search"
        for name in part.keys() & _RESPONSE_PARTS:
            yield from used(part[name], depth + 1)
