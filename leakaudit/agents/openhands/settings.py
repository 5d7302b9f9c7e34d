"""OpenHands: the SDK's agent specification, and V0's config.toml and variables."""

from collections.abc import Iterator
from dataclasses import replace

from leakaudit.agents import mcp
from leakaudit.agents.launch import Launch
from leakaudit.agents.model import AgentSetup, Opening
from leakaudit.agents.provider import request_tools
from leakaudit.formats.mcp import Server
from leakaudit.formats.settings import ConfigValue, last, merged, winner

_TOOL = "browser"


def read(launch: Launch) -> AgentSetup:
    flags = launch.flags
    files = [launch.argument("--config-file", word) for word in flags.words("--config-file")[-1:]]
    layers = [*launch.settings("sdk"), *(files or launch.settings("v0")), *launch.given]
    name = last([winner(layers, "core.default_agent"), flags.last("--agent-cls")])
    tables = [table for layer in layers if (table := layer["agent"]).is_table]
    sections = [
        table[key]
        for key in (name.text or "CodeActAgent", flags.last("--agent-config").text)
        for table in tables
    ]
    agents = [*layers, *tables, *sections]
    model = last([winner(agents, "llm.model"), launch.variable("LLM_MODEL")])
    tools = request_tools(
        last(winner(agents, f"llm.{key}") for key in ("completion_kwargs", "litellm_extra_body"))
    )
    return launch.setup(
        [*_browser(launch, layers, agents, name), *tools], _servers(launch, layers, agents), main=model
    )


def _browser(
    launch: Launch, layers: list[ConfigValue], agents: list[ConfigValue], name: ConfigValue
) -> Iterator[Opening]:
    if tools := winner(agents, "tools"):
        for entry in tools.entries():
            if "browser" in (entry["name"] if entry.is_table else entry).text.lower():
                yield Opening(_TOOL, "enabled", "it is in the list of tools", entry.place)
                break
        return
    in_core = last(layer["core"]["enable_browser"] for layer in layers)
    runtime = last([in_core, winner(agents, "enable_browser"), launch.variable("ENABLE_BROWSER")])
    browsing = last([winner(agents, "enable_browsing"), launch.variable("AGENT_ENABLE_BROWSING")])
    if runtime and not runtime.truth:
        return
    if "Browsing" in name.text:
        yield Opening(_TOOL, "enabled", f"{name.place.label} chooses a browsing agent", name.place)
    elif (browsing and not browsing.truth) or (winner(agents, "cli_mode").truth and not runtime):
        return
    elif on := last([runtime, browsing]):
        yield Opening(_TOOL, "enabled", f"turned on by {on.place.label}", on.place)
    else:
        yield Opening(_TOOL, "on-by-default", "the default tools include it")


def _servers(launch: Launch, layers: list[ConfigValue], agents: list[ConfigValue]) -> Iterator[Server]:
    configs = [config for agent in agents if (config := agent["mcp_config"])]
    tables = [layer["mcpServers"] for layer in layers] + [
        config["mcpServers"] or config for config in configs
    ]
    defined = mcp.definitions(tables) | {name: [server] for name, server in launch.added.items()}
    if last([winner(agents, "enable_mcp"), launch.variable("AGENT_ENABLE_MCP")]).truth is not False:
        for entry in merged(layers, "mcp.stdio_servers"):
            defined[entry["name"].text or f"unnamed {len(defined) + 1}"] = [entry]
        for entry in merged(layers, "mcp.sse_servers") + merged(layers, "mcp.shttp_servers"):
            server = entry if entry.is_table else replace(entry, value={"url": entry.text})
            defined.setdefault(mcp.host_of(server["url"].text), []).append(server)
        # V0 starts a search server by itself once it has a key.
        keys = [winner(layers, "core.search_api_key")]
        if launch.named:
            keys += map(launch.variable, launch.facts.lists["search_keys"])
        if key := last(key for key in keys if key.text):
            yield Server("tavily", "search", key.place, fix=f"Remove {key.place.label}.")
    yield from mcp.servers(defined)
