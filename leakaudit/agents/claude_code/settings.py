"""Claude Code and its SDK."""

import re
from collections.abc import Iterator
from dataclasses import replace

from leakaudit.agents import mcp
from leakaudit.agents.hosts import limited_to
from leakaudit.agents.launch import Launch
from leakaudit.agents.model import AgentSetup, Opening
from leakaudit.formats.mcp import Server
from leakaudit.formats.settings import ConfigValue, last, merged, wildcard, winner
from leakaudit.formats.syntax import strict_json_fault

_RULE = re.compile(r"[^\s,()]+(?:\([^()]*\))?")
_SCOPES = ("user", "project", "local")


def read(launch: Launch) -> AgentSetup:
    claude = _Claude(launch)
    variable, flags = launch.variable, launch.flags
    subagent = variable("CLAUDE_CODE_SUBAGENT_MODEL")
    return launch.setup(
        claude.openings(),
        claude.servers(),
        main=last([winner(claude.layers, "model"), variable("ANTHROPIC_MODEL"), flags.last("--model")]),
        small=last([variable("ANTHROPIC_SMALL_FAST_MODEL"), variable("ANTHROPIC_DEFAULT_HAIKU_MODEL")]),
        fallback=flags.last("--fallback-model"),
        advisor=last([winner(claude.layers, "advisorModel"), flags.last("--advisor")]),
        subagent=last([subagent] if subagent.text != "inherit" else []),
    )


def _rules(entries: list[ConfigValue]) -> list[ConfigValue]:
    """One flag can hold several rules, between commas or spaces."""
    return [replace(entry, value=rule) for entry in entries for rule in _RULE.findall(entry.text)]


def _domain(rule: ConfigValue, tool: str) -> str | None:
    """The host that a rule covers for a tool: `*` for all, and None if it is about another tool."""
    name, _, specifier = rule.text.removesuffix(")").partition("(")
    return (specifier.removeprefix("domain:").strip() or "*") if wildcard(name, tool) else None


class _Claude:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._flags = flags = launch.flags
        sources = flags.last("--setting-sources")
        self._scopes = [scope for scope in _SCOPES if not sources or scope in sources.text]
        found = {scope: self._valid(launch.settings(scope)) for scope in (*self._scopes, "managed")}
        by_flag = [launch.argument("--settings", word) for word in flags.words("--settings")[-1:]]
        # The flag takes several values, so the prompt can be among them.
        self._mcp_flags = [
            launch.argument("--mcp-config", word, required=not number or word.endswith(".json"))
            for number, word in enumerate(flags.words("--mcp-config"))
        ]
        self._given = [file for file in launch.given if file not in (*by_flag, *self._mcp_flags)]
        self._managed = found.pop("managed") + [file for file in self._given if "managed" in file.file_name]
        own = [file for file in self._given if file not in self._managed]
        self.layers = [*(file for files in found.values() for file in files), *own, *by_flag, *self._managed]
        for layer in self.layers:
            launch.env.update({name: value.text for name, value in layer["env"].table().items()})
        self._bare = "--bare" in flags or bool(launch.variable("CLAUDE_CODE_SIMPLE").truth)
        self._deny = self._permissions("deny", "--disallowedTools", "disallowed_tools")
        self._allow = self._permissions("allow", "--allowedTools", "allowed_tools")
        for file in dict.fromkeys([*launch.given, *by_flag]):
            if fault := strict_json_fault(file.document.text, file.document.syntax):
                launch.reject(file.document, fault)

    def _valid(self, files: list[ConfigValue]) -> list[ConfigValue]:
        """A headless run drops a file that is not strict JSON, and its deny rules with it."""
        faults = {file: strict_json_fault(file.document.text, "json") for file in files if self._launch.named}
        for file, fault in faults.items():
            if fault:
                self._launch.reject(file.document, fault)
        return [file for file in files if not faults.get(file)]

    def _option(self, *spellings: str) -> ConfigValue:
        """One of the SDK's options, from the operator's files. In a settings file they mean nothing."""
        files = (file for file in self._given if not re.search(r"settings.*\.json$", file.file_name))
        return last(file[name] for file in files for name in spellings)

    def _permissions(self, name: str, flag: str, option: str) -> list[ConfigValue]:
        if winner(self._managed, "allowManagedPermissionRulesOnly").value is True:
            return merged(self._managed, f"permissions.{name}")
        rules = self._flags.all(flag) + self._option(option, flag[2:]).one_or_many()
        return merged(self.layers, f"permissions.{name}") + _rules(rules)

    @property
    def _mode(self) -> ConfigValue:
        """Never a mode that settings forbid."""
        modes = [
            winner(self.layers, "permissions.defaultMode"),
            self._option("permission_mode", "permissionMode"),
            self._flags.last("--permission-mode"),
            *(
                replace(flag, value="bypassPermissions")
                for flag in self._flags.all("--dangerously-skip-permissions")
            ),
        ]
        forbidden = winner(self.layers, "permissions.disableBypassPermissionsMode").text == "disable"
        return last(mode for mode in modes if not (forbidden and mode.text == "bypassPermissions"))

    def openings(self) -> Iterator[Opening]:
        option = self._option("tools")
        lists = self._flags.all("--tools") or ([] if option.is_table else option.one_or_many())
        listed = {rule.text: rule for rule in _rules(lists)}
        limited = (
            "--tools" in self._flags or isinstance(option.value, list | str)
        ) and "default" not in listed
        for tool in self._launch.facts.tools:
            removed = (limited or self._bare) and tool not in listed
            denied = any(_domain(rule, tool) == "*" for rule in self._deny)
            on_bedrock = tool == "WebSearch" and self._launch.variable("CLAUDE_CODE_USE_BEDROCK").truth
            if not (removed or denied or on_bedrock):
                yield from self._offered(tool, listed.get(tool))
        chrome = self._flags.last("--chrome")
        if chrome and "--no-chrome" not in self._flags and not self._blocked("claude-in-chrome", "*"):
            yield Opening("browser", "enabled", "--chrome connects a browser", chrome.place, "Drop --chrome.")

    def _offered(self, tool: str, listed: ConfigValue | None) -> Iterator[Opening]:
        mode = self._mode
        allowed = [(rule, domain) for rule in self._allow if (domain := _domain(rule, tool))]
        if mode.text == "dontAsk":
            refused = merged(self.layers, "permissions.ask") + self._deny
            hosts = {_domain(rule, tool) for rule in refused}
            allowed = [(rule, domain) for rule, domain in allowed if not hosts & {"*", domain}]
            if not any(domain == "*" for _, domain in allowed):
                if allowed:
                    yield limited_to(tool, [(domain, rule.place) for rule, domain in allowed])
                elif tool == "WebFetch" and "*" not in hosts:
                    why = "dontAsk still lets it fetch from some documentation sites"
                    yield Opening(tool, "conditional", why, mode.place)
                return
        if allowed:
            place = allowed[0][0].place
            yield Opening(tool, "enabled", f"pre-approved by {place.label}", place)
        elif listed:
            yield Opening(tool, "enabled", f"listed in {listed.place.label}", listed.place)
        elif typo := last(
            rule for rule in self._deny if re.sub(r"[\W_]", "", rule.text.lower()) == tool.lower()
        ):
            yield Opening(
                tool, "on-by-default", f"{typo.place.label} must spell the name exactly", typo.place
            )
        elif mode.text == "bypassPermissions":
            why = f"{mode.place.label} skips every prompt, and no rule denies the whole tool"
            yield Opening(tool, "on-by-default", why, mode.place)
        elif self._allow:
            place = self._allow[0].place
            yield Opening(
                tool, "on-by-default", f"{place.label} only pre-approves, and removes nothing", place
            )
        else:
            yield Opening(tool, "on-by-default", "no rule denies the whole tool")

    def servers(self) -> Iterator[Server]:
        launch = self._launch
        exclusive = launch.settings("managed_mcp")
        tables = [file["mcpServers"] for file in exclusive or self._mcp_flags]
        defined: dict[str, list[ConfigValue]] = {}
        if not (exclusive or self._bare or "--strict-mcp-config" in self._flags):
            defined = self._discovered()
            yield from self._connectors()
        if not exclusive:
            # Only the SDK has this spelling, and it passes them as --mcp-config does.
            tables += [file["mcp_servers"] for file in self._given]
        defined |= mcp.definitions(tables)
        for entry in merged(self.layers, "deniedMcpServers"):
            defined.pop(entry["serverName"].text, None)
        if any(layer["allowedMcpServers"] for layer in self.layers):
            names = {entry["serverName"].text for entry in merged(self.layers, "allowedMcpServers")}
            # An entry that goes by command or address could admit any of them.
            defined = {name: server for name, server in defined.items() if names & {name, ""}}
        yield from mcp.servers(defined, self._blocked)

    def _discovered(self) -> dict[str, list[ConfigValue]]:
        launch = self._launch
        state = [*launch.settings("state"), *self._given]
        here = [file["projects"][folder] for file in state for folder in launch.project_folders]
        shared = [file for file in self._given if file.file_name == ".mcp.json"]
        project = launch.settings("mcp") if "project" in self._scopes else []
        defined = mcp.definitions(file["mcpServers"] for file in (*project, *shared))
        for entry in merged([*self.layers, *here], "disabledMcpjsonServers"):
            defined.pop(entry.text, None)
        user = [
            file for file in state if file not in shared and (file in self._given or "user" in self._scopes)
        ]
        defined = mcp.definitions(file["mcpServers"] for file in user) | defined
        defined |= mcp.definitions(entry["mcpServers"] for entry in here if "local" in self._scopes)
        defined |= {name: [server] for name, server in launch.added.items()}
        plugins = {name: on for layer in self.layers for name, on in layer["enabledPlugins"].table().items()}
        for name, on in plugins.items():
            # Most plugins bring no server, so only those of a known kind count.
            if on.value is True and mcp.classify(name)[0]:
                defined.setdefault(name.partition("@")[0], [replace(on, value={})])
        for entry in merged(here, "disabledMcpServers"):
            defined.pop(entry.text, None)
        return defined

    def _connectors(self) -> Iterator[Server]:
        launch = self._launch
        by_key = any(map(launch.variable, launch.facts.lists["key_variables"]))
        off = launch.variable("ENABLE_CLAUDEAI_MCP_SERVERS").truth is False or self._blocked(
            "claude_ai_*", "*"
        )
        logins = [file["oauthAccount"] for file in launch.settings("state")]
        login = last([*logins, launch.variable("CLAUDE_CODE_OAUTH_TOKEN")])
        if login and not by_key and not off:
            fix = "Set ENABLE_CLAUDEAI_MCP_SERVERS=false, or pass --strict-mcp-config."
            yield Server("account connectors", None, login.place, fix=fix)

    def _blocked(self, server: str, tool: str) -> bool:
        prefix = "mcp__" + re.sub(r"[^\w*-]", "_", server)
        return any(rule.text == prefix or wildcard(rule.text, f"{prefix}__{tool}") for rule in self._deny)
