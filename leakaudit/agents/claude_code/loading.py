"""Which settings one start of Claude Code loads, and the permission rules in them."""

import re
from dataclasses import replace

from leakaudit.agents.launch import Launch
from leakaudit.formats.settings import ConfigValue, last, merged, winner
from leakaudit.formats.syntax import strict_json_fault

REMOVED_BY = {"WebSearch": "CLAUDE_CODE_USE_BEDROCK", "WebFetch": "CLAUDE_CODE_DISABLE_WEB_FETCH"}
_RULE = re.compile(r"[^\s,()]+(?:\([^()]*\))?")
_SCOPES = ("user", "project", "local")
_SETTINGS_FILE = re.compile(r"settings.*\.json$")


def split_rules(entries: list[ConfigValue]) -> list[ConfigValue]:
    """One flag can hold several rules, between commas or spaces."""
    return [replace(entry, value=rule) for entry in entries for rule in _RULE.findall(entry.text)]


class Loaded:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        flags = launch.flags
        by_flag = [launch.argument("--settings", word) for word in flags.words("--settings")[-1:]]
        # The flag takes several values, so the prompt can be among them.
        self.mcp_configs = [
            launch.argument("--mcp-config", word, required=not number or word.endswith(".json"))
            for number, word in enumerate(flags.words("--mcp-config"))
        ]
        self.given = [file for file in launch.given if file not in (*by_flag, *self.mcp_configs)]
        self.is_restricted = "--restricted" in flags or bool(launch.variable("CLAUDE_CODE_RESTRICTED").truth)
        self.scopes = [] if self.is_restricted else self._chosen_scopes()
        found = {scope: self._in_sandbox(scope) for scope in (*self.scopes, "managed")}
        given_managed = [file for file in self.given if "managed" in file.file_name]
        own = [file for file in (*self.given, *by_flag) if self._takes(file, is_settings=file in by_flag)]
        self.managed = found["managed"] + given_managed
        self.of_project = [*found.get("project", ()), *found.get("local", ())]
        own = [file for file in own if file not in given_managed]
        self.layers = [*found.get("user", ()), *self.of_project, *own, *self.managed]
        self._set_variables()
        self.is_bare = "--bare" in flags or bool(launch.variable("CLAUDE_CODE_SIMPLE").truth)
        self.deny = self._permissions("deny", "--disallowedTools", "disallowed_tools")
        self.allow = self._permissions("allow", "--allowedTools", "allowed_tools")
        for file in dict.fromkeys([*launch.given, *by_flag]):
            if fault := strict_json_fault(file.document.text, file.document.syntax):
                launch.reject(file.document, fault)

    def _chosen_scopes(self) -> list[str]:
        sources = last(
            [self.option("setting_sources", "settingSources"), self.launch.flags.last("--setting-sources")]
        )
        return [scope for scope in _SCOPES if not sources or scope in ",".join(sources.texts())]

    def _in_sandbox(self, scope: str) -> list[ConfigValue]:
        """A headless run drops a file, deny rules and all, that is not strict JSON or has one wrong value.

        Of managed settings it drops only that value.
        """
        kept = []
        for file in self.launch.settings(scope):
            if file.file_name.startswith("."):  # a hidden file in managed-settings.d
                continue
            if self.launch.named and (fault := strict_json_fault(file.document.text, "json")):
                self.launch.reject(file.document, fault)
            elif self.launch.accepts(file) or scope == "managed":
                kept.append(file)
        return kept

    def _takes(self, file: ConfigValue, *, is_settings: bool) -> bool:
        """Whether an operator's file counts. It holds settings, the SDK's options, or servers."""
        for name in ("allow", "deny"):  # rules in a wrong form stop the scan, dropped or not
            merged([file], f"permissions.{name}")
        if is_settings or _SETTINGS_FILE.search(file.file_name) or file["permissions"]:
            return self.launch.accepts(file)
        return file.file_name == ".claude.json" or self.launch.accepts(file, "options")

    def _set_variables(self) -> None:
        for layer in self.layers:
            # A project that is not trusted cannot set those that take tools away.
            ignored = ("CLAUDE_CODE_SIMPLE", *REMOVED_BY.values()) if layer in self.of_project else ()
            for name, value in layer["env"].table().items():
                if name not in ignored:
                    self.launch.env[name] = value.text

    def option(self, *spellings: str) -> ConfigValue:
        """One of the SDK's options, from the operator's files. In a settings file they mean nothing."""
        files = (file for file in self.given if not _SETTINGS_FILE.search(file.file_name))
        return last(file[name] for file in files for name in spellings)

    def _permissions(self, name: str, flag: str, option: str) -> list[ConfigValue]:
        rules = split_rules(self.launch.flags.all(flag) + self.option(option, flag[2:]).one_or_many())
        if winner(self.managed, "allowManagedPermissionRulesOnly").value is True:
            return merged(self.managed, f"permissions.{name}") + (rules if name == "deny" else [])
        return merged(self.layers, f"permissions.{name}") + rules

    @property
    def mode(self) -> ConfigValue:
        """Never a mode that settings forbid."""
        modes = [
            winner(self.layers, "permissions.defaultMode"),
            self.option("permission_mode", "permissionMode"),
            self.launch.flags.last("--permission-mode"),
            *(
                replace(flag, value="bypassPermissions")
                for flag in self.launch.flags.all("--dangerously-skip-permissions")
            ),
        ]
        forbidden = winner(self.layers, "permissions.disableBypassPermissionsMode").text == "disable"
        return last(mode for mode in modes if not (forbidden and mode.text == "bypassPermissions"))
