# The fields are those of `SettingsPaths` in ../catalog.py.
scopes:
  user: [$CLAUDE_CONFIG_DIR/settings.json|~/.claude/settings.json]
  project: [.claude/settings.json]
  local: [.claude/settings.local.json]
  managed: [/etc/claude-code/managed-settings.json, /etc/claude-code/managed-settings.d/*.json]
  state: [$CLAUDE_CONFIG_DIR/.claude.json|~/.claude.json]
  mcp: [^/.mcp.json]
  managed_mcp: [/etc/claude-code/managed-mcp.json]
  subagents:
    - $CLAUDE_CONFIG_DIR/agents/*.md|~/.claude/agents/*.md
    - $CLAUDE_CONFIG_DIR/agents/*/*.md|~/.claude/agents/*/*.md
  project_subagents: [^/.claude/agents/*.md, ^/.claude/agents/*/*.md]
  skills:
    - $CLAUDE_CONFIG_DIR/skills/*/.claude-plugin/plugin.json|~/.claude/skills/*/.claude-plugin/plugin.json
    - .claude/skills/*/.claude-plugin/plugin.json
shared_scopes: [subagents, project_subagents, skills]
