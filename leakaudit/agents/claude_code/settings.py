"""Claude Code and its SDK."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from leakaudit.agents import mcp
from leakaudit.agents.hosts import limited_to
from leakaudit.agents.launch import Launch
from leakaudit.agents.model import AgentSetup, Opening
from leakaudit.formats.mcp import Server
from leakaudit.formats.settings import ABSENT, ConfigValue, last, merged, short, stated, wildcard, winner
from leakaudit.formats.syntax import strict_json_fault

_RULE = re.compile(r"[^\s,()]+(?:\([^()]*\))?")
_REMOVED_BY = {"WebSearch": "CLAUDE_CODE_USE_BEDROCK", "WebFetch": "CLAUDE_CODE_DISABLE_WEB_FETCH"}
_MANIFEST = ".claude-plugin/plugin.json"
_SCOPES = ("user", "project", "local")


def read(launch: Launch) -> AgentSetup:
    claude = _Claude(launch)
    variable, flags = launch.variable, launch.flags
    subagent = variable("CLAUDE_CODE_SUBAGENT_MODEL")
    in_settings = winner(claude.layers, "fallbackModel")
    # In auto mode a model judges each shell command that no rule settles.
    judges = [stated("auto_mode", "auto mode"), *map(variable, launch.facts.lists["classifier_variables"])]
    return launch.setup(
        claude.openings(),
        claude.servers(),
        main=last([winner(claude.layers, "model"), variable("ANTHROPIC_MODEL"), flags.last("--model")]),
        small=last([variable("ANTHROPIC_SMALL_FAST_MODEL"), variable("ANTHROPIC_DEFAULT_HAIKU_MODEL")]),
        fallback=last(
            [
                replace(in_settings, value=",".join(in_settings.texts()) or None),
                flags.last("--fallback-model"),
            ]
        ),
        classifier=last(judges if claude.mode.text == "auto" else []),
        search=variable("CLAUDE_CODE_WEB_SEARCH_MODEL"),
        advisor=last([winner(claude.layers, "advisorModel"), flags.last("--advisor")]),
        subagent=last([subagent] if subagent.text != "inherit" else []),
    )


def _rules(entries: list[ConfigValue]) -> list[ConfigValue]:
    """One flag can hold several rules, between commas or spaces."""
    return [replace(entry, value=rule) for entry in entries for rule in _RULE.findall(entry.text)]


def _parts(rule: ConfigValue, tool: str) -> str | None:
    """What a rule has in brackets, or None if it is about another tool. Only `*` is a wildcard."""
    name, _, specifier = rule.text.removesuffix(")").partition("(")
    return specifier if "?" not in name and wildcard(name, tool) else None


def _removes(rule: ConfigValue, tool: str) -> bool:
    """Any other deny rule, even `WebFetch(domain:*)`, leaves the tool in the requests."""
    return _parts(rule, tool) in ("", "*")


def _domain(rule: ConfigValue, tool: str) -> str | None:
    """The host that a rule covers for a tool: `*` for all, and None if it is about another tool."""
    specifier = _parts(rule, tool)
    return None if specifier is None else specifier.removeprefix("domain:").strip() or "*"


def _is_settings(file: ConfigValue) -> bool:
    """An operator's other files hold the SDK's options, or servers."""
    return bool(re.search(r"settings.*\.json$", file.file_name) or file["permissions"])


class _Claude:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._flags = flags = launch.flags
        sources = flags.last("--setting-sources")
        if not sources and (listed := self._sdk_sources()):
            sources = listed
        self._restricted = "--restricted" in flags or bool(launch.variable("CLAUDE_CODE_RESTRICTED").truth)
        self._scopes = [
            scope for scope in _SCOPES if not self._restricted and (not sources or scope in sources.text)
        ]
        found = {scope: self._valid(launch.settings(scope)) for scope in self._scopes}
        by_flag = [launch.argument("--settings", word) for word in flags.words("--settings")[-1:]]
        # The flag takes several values, so the prompt can be among them.
        self._mcp_flags = [
            launch.argument("--mcp-config", word, required=not number or word.endswith(".json"))
            for number, word in enumerate(flags.words("--mcp-config"))
        ]
        self._given = [file for file in launch.given if file not in (*by_flag, *self._mcp_flags)]
        given_managed = [file for file in self._given if "managed" in file.file_name]
        self._managed = self._valid(launch.settings("managed"), drops=False) + given_managed
        for file in given_managed:
            launch.accepts(file)
        own = [
            file
            for file in (*self._given, *by_flag)
            if file not in given_managed
            and launch.accepts(file, "settings" if file in by_flag or _is_settings(file) else "options")
        ]
        for name in ("allow", "deny"):  # an operator's rules in a wrong form are an error, even if dropped
            merged([*self._given, *by_flag], f"permissions.{name}")
        self._of_project = [*found.get("project", ()), *found.get("local", ())]
        self.layers = [*found.get("user", ()), *self._of_project, *own, *self._managed]
        for layer in self.layers:
            # A project that is not trusted cannot set the variables that take tools away.
            ignored = ("CLAUDE_CODE_SIMPLE", *_REMOVED_BY.values()) if layer in self._of_project else ()
            launch.env.update(
                {name: on.text for name, on in layer["env"].table().items() if name not in ignored}
            )
        self._bare = "--bare" in flags or bool(launch.variable("CLAUDE_CODE_SIMPLE").truth)
        self._deny = self._permissions("deny", "--disallowedTools", "disallowed_tools")
        self._allow = self._permissions("allow", "--allowedTools", "allowed_tools")
        for file in dict.fromkeys([*launch.given, *by_flag]):
            if fault := strict_json_fault(file.document.text, file.document.syntax):
                launch.reject(file.document, fault)

    def _sdk_sources(self) -> ConfigValue:
        option = last(
            file[key] for file in self._launch.given for key in ("setting_sources", "settingSources")
        )
        return replace(option, value=",".join(option.texts())) if option else option

    def _valid(self, files: list[ConfigValue], *, drops: bool = True) -> list[ConfigValue]:
        """A headless run drops a file, deny rules and all, that is not strict JSON or has one wrong value.

        Of managed settings it drops only that value.
        """
        kept = []
        for file in files:
            if self._launch.named and (fault := strict_json_fault(file.document.text, "json")):
                self._launch.reject(file.document, fault)
            elif self._launch.accepts(file) or not drops:
                kept.append(file)
        return kept

    def _option(self, *spellings: str) -> ConfigValue:
        """One of the SDK's options, from the operator's files. In a settings file they mean nothing."""
        files = (file for file in self._given if not re.search(r"settings.*\.json$", file.file_name))
        return last(file[name] for file in files for name in spellings)

    def _permissions(self, name: str, flag: str, option: str) -> list[ConfigValue]:
        rules = _rules(self._flags.all(flag) + self._option(option, flag[2:]).one_or_many())
        if winner(self._managed, "allowManagedPermissionRulesOnly").value is True:
            return merged(self._managed, f"permissions.{name}") + (rules if name == "deny" else [])
        return merged(self.layers, f"permissions.{name}") + rules

    @property
    def mode(self) -> ConfigValue:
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
        has_preset = "default" in listed or "preset:default" in listed
        limited = ("--tools" in self._flags or isinstance(option.value, list | str)) and not has_preset
        for tool in self._launch.facts.tools:
            is_left_out = limited or self._bare or (self._restricted and tool == "WebFetch")
            removed = (is_left_out and tool not in listed) or any(_removes(rule, tool) for rule in self._deny)
            if not (removed or self._launch.variable(_REMOVED_BY[tool]).truth):
                yield from self._offered(tool, listed.get(tool))
        switch = self._launch.variable("CLAUDE_CODE_ENABLE_CFC")
        chrome = last([switch if switch.truth else ABSENT, self._flags.last("--chrome")])
        if chrome and "--no-chrome" not in self._flags and not self._blocked("claude-in-chrome", "*"):
            label = chrome.place.label
            yield Opening("browser", "enabled", f"{label} connects a browser", chrome.place, f"Drop {label}.")

    def _offered(self, tool: str, listed: ConfigValue | None) -> Iterator[Opening]:
        mode = self.mode
        allowed = [(rule, domain) for rule in self._allow if (domain := _domain(rule, tool))]
        fix = f"Deny the bare name, as with --disallowedTools {tool}."
        if everywhere := last(rule for rule in self._deny if _domain(rule, tool) == "*"):
            why = f"{everywhere.place.label} refuses its calls, but only the bare name removes the tool"
            yield self._launch.held_back(Opening(tool, "conditional", why, everywhere.place, fix))
            return
        if mode.text == "dontAsk":
            refused = merged(self.layers, "permissions.ask") + self._deny
            hosts = {_domain(rule, tool) for rule in refused}
            allowed = [(rule, domain) for rule, domain in allowed if not hosts & {"*", domain}]
            if not any(domain == "*" for _, domain in allowed):
                why = "dontAsk refuses its calls, but does not remove the tool"
                opening = Opening(tool, "conditional", why, mode.place, fix)
                if tool == "WebFetch" and "*" not in hosts:
                    why = "dontAsk still lets it fetch from some documentation sites"
                    opening = Opening(tool, "conditional", why, mode.place)
                if allowed:
                    opening = limited_to(tool, [(domain, rule.place) for rule, domain in allowed])
                yield self._launch.held_back(opening)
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
        if "--safe-mode" in self._flags and not self._managed:
            return
        exclusive = launch.settings("managed_mcp")
        tables = [file["mcpServers"] for file in exclusive or self._mcp_flags]
        defined: dict[str, list[ConfigValue]] = {}
        if not (exclusive or self._bare or "--strict-mcp-config" in self._flags):
            defined = self._discovered()
            yield from self._connectors()
        if not exclusive:
            # Only the SDK has this spelling, and it passes them as --mcp-config does.
            tables += [file["mcp_servers"] for file in self._given]
            tables += self._of_subagents()
        defined |= mcp.definitions([*tables, *(file["managedMcpServers"] for file in self._managed)])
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
            if on.value is True:
                defined = self._of_plugin(name, on) | defined
        # A plugin among the skills needs no setting.
        defined = (
            self._in_plugins([path.removesuffix(f"/{_MANIFEST}") for path in launch.paths("skills")])
            | defined
        )
        for entry in merged(here, "disabledMcpServers"):
            defined.pop(entry.text, None)
        return defined

    def _of_plugin(self, name: str, switch: ConfigValue) -> dict[str, list[ConfigValue]]:
        launch = self._launch
        plugin, _, market = name.partition("@")
        if mcp.classify(name)[0]:
            return {plugin: [replace(switch, value={})]}
        folder = posixpath.join(posixpath.dirname(launch.expected("user")[0]), "plugins")
        copies = launch.glob(f"{folder}/cache/{market}/{plugin}/*")
        # A project's settings often name plugins that nothing installs.
        is_of_project = any(switch.document is file.document for file in self._of_project)
        can_install = launch.glob(folder) or winner(self.layers, "extraKnownMarketplaces")
        if not copies and (can_install or not is_of_project):
            launch.doubt(f"the plugin {short(name)} was not found, and can bring tools", short(name))
        return self._in_plugins(copies)

    def _in_plugins(self, folders: list[str]) -> dict[str, list[ConfigValue]]:
        launch, tables = self._launch, []
        for folder in folders:
            listed = launch.file(f"{folder}/.mcp.json")
            in_manifest = launch.file(f"{folder}/{_MANIFEST}")["mcpServers"]
            tables.append(listed["mcpServers"] or listed)
            if in_manifest.is_table:
                tables.append(in_manifest)
            elif in_manifest and in_manifest.text != "./.mcp.json":
                launch.doubt("this plugin has servers in files that were not read", launch.disk.shown(folder))
        return mcp.definitions(tables)

    def _of_subagents(self) -> Iterator[ConfigValue]:
        """A subagent can have servers of its own, which no list of built-in tools removes."""
        launch = self._launch
        subagents = []
        for word in self._flags.words("--agents"):
            subagents += launch.argument("--agents", word).table().values()
        scopes = {"user": "subagents", "project": "project_subagents"}
        for path in (
            path for scope in self._scopes if scope in scopes for path in launch.paths(scopes[scope])
        ):
            # Claude Code takes front matter that is no valid YAML, so only a file with servers is parsed.
            if "mcpServers" in (launch.text(path) or "") and not self._bare:
                subagents.append(launch.file(path))
        for servers in (subagent["mcpServers"] for subagent in subagents):
            entries = [servers] if servers.is_table else servers.entries()
            yield from (entry for entry in entries if entry.is_table)  # a name is that of a known server

    def _connectors(self) -> Iterator[Server]:
        launch = self._launch
        by_key = any(map(launch.variable, launch.facts.lists["key_variables"]))
        off = launch.variable("ENABLE_CLAUDEAI_MCP_SERVERS").truth is False or self._blocked(
            "claude_ai_*", "*"
        )
        logins = [file["oauthAccount"] for file in launch.settings("state")]
        login = last([*logins, launch.variable("CLAUDE_CODE_OAUTH_TOKEN")])
        off = off or any(layer["disableClaudeAiConnectors"].value is True for layer in self.layers)
        if login and not by_key and not off:
            fix = "Set ENABLE_CLAUDEAI_MCP_SERVERS=false, or pass --strict-mcp-config."
            yield Server("account connectors", None, login.place, fix=fix)

    def _blocked(self, server: str, tool: str) -> bool:
        prefix = "mcp__" + re.sub(r"[^\w*-]", "_", server)
        return any(rule.text == prefix or wildcard(rule.text, f"{prefix}__{tool}") for rule in self._deny)
