# The fields are those of `SettingsPaths` in ../catalog.py.
scopes:
  defaults: [$GEMINI_CLI_SYSTEM_DEFAULTS_PATH|/etc/gemini-cli/system-defaults.json]
  user: [$GEMINI_CLI_HOME/.gemini/settings.json|~/.gemini/settings.json]
  project: [.gemini/settings.json]
  system: [$GEMINI_CLI_SYSTEM_SETTINGS_PATH|/etc/gemini-cli/settings.json]
  policies: [$GEMINI_CLI_HOME/.gemini/policies/*.toml|~/.gemini/policies/*.toml]
  admin: [/etc/gemini-cli/policies/*.toml]
  ignored: [.gemini/policies/*.toml]
  extensions:
    - $GEMINI_CLI_HOME/.gemini/extensions/*/gemini-extension.json|~/.gemini/extensions/*/gemini-extension.json
  mcp_switches: [$GEMINI_CLI_HOME/.gemini/mcp-server-enablement.json|~/.gemini/mcp-server-enablement.json]
