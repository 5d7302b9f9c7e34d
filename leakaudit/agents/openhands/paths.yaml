# The fields are those of `SettingsPaths` in ../catalog.py.
scopes:
  sdk:
    - $OPENHANDS_PERSISTENCE_DIR/agent_settings.json|~/.openhands/agent_settings.json
    - $OPENHANDS_PERSISTENCE_DIR/mcp.json|~/.openhands/mcp.json
  v0: [config.toml]
shared_scopes: [v0]
variables: [AGENT_ENABLE_BROWSING]
