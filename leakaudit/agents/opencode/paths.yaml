# The fields are those of `SettingsPaths` in ../catalog.py.
scopes:
  user:
    - $XDG_CONFIG_HOME/opencode/config.json|~/.config/opencode/config.json
    - $XDG_CONFIG_HOME/opencode/opencode.json|~/.config/opencode/opencode.json
    - $XDG_CONFIG_HOME/opencode/opencode.jsonc|~/.config/opencode/opencode.jsonc
    - $OPENCODE_CONFIG
  project: [^/opencode.json, ^/opencode.jsonc]
  folders: [^/.opencode/opencode.json, ^/.opencode/opencode.jsonc]
  custom: [$OPENCODE_CONFIG_DIR/opencode.json, $OPENCODE_CONFIG_DIR/opencode.jsonc]
  managed: [/etc/opencode/opencode.json, /etc/opencode/opencode.jsonc]
  agents: [$XDG_CONFIG_HOME/opencode/agent*/*.md|~/.config/opencode/agent*/*.md]
  project_agents: [^/.opencode/agent*/*.md]
variables: [OPENCODE_CONFIG_CONTENT, OPENCODE_PERMISSION, OPENCODE_ENABLE_EXA]
