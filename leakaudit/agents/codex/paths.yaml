# The fields are those of `SettingsPaths` in ../catalog.py.
scopes:
  system: [/etc/codex/config.toml]
  user: [$CODEX_HOME/config.toml|~/.codex/config.toml]
  project: [^/.codex/config.toml]
  roles: [$CODEX_HOME/agents/*.toml|~/.codex/agents/*.toml]
  project_roles: [^/.codex/agents/*.toml]
  login: [$CODEX_HOME/auth.json|~/.codex/auth.json]
  managed: [/etc/codex/managed_config.toml]
  requirements: [/etc/codex/requirements.toml]
shared_scopes: [login]
