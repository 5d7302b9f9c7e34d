# Settings of opencode that are read, or that bring no tools; ../known.py explains the sections and the paths.
settings:
  any:
    [$schema, agent, agents, command, compaction, default_agent, disabled_providers, enabled_providers,
     experimental.policies|mcp_timeout|primary_tools|batch_tool|disable_paste_summary, formatter, instructions, keybinds,
     lsp, mcp, mode, model, permission, permissions, policies, provider, providers, server, small_model, tool_output, tools,
     tui, watcher, websearch]
  unread: [plugin, plugins]
