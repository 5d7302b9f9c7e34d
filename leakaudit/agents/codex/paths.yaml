# The fields are those of `SettingsPaths` in ../catalog.py.
scopes:
  system: [/etc/codex/config.toml]
  user: [$CODEX_HOME/config.toml|~/.codex/config.toml]
  project: [^/.codex/config.toml]
  managed: [/etc/codex/managed_config.toml]
  requirements: [/etc/codex/requirements.toml]
