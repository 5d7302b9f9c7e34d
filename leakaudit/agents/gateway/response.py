"""Provider-side tools that a response shows at work, for logs that leave the request out."""

from collections.abc import Iterator
from typing import Any

from leakaudit.agents.gateway.clock import number
from leakaudit.agents.gateway.tools import entries

_RESPONSE_PARTS = (
    *("body", "content", "output", "choices", "message", "tool_calls", "usage", "server_tool_use"),
    *("candidates", "annotations", "provider_specific_fields", "vertex_ai_grounding_metadata"),
    *("grounding_metadata", "groundingMetadata"),
)


def used(response: Any, depth: int = 0) -> Iterator[str]:
    """Yield the tools' names."""
    if depth > 8:
        return
    for part in entries(response) if not isinstance(response, str) else ():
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
