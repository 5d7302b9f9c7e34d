# Settings of Gemini CLI that are read, or that bring no tools; ../known.py explains the sections and the paths.
settings:
  any:
    [$schema, admin, adminPolicyPaths, advanced, allowMCPServers, bugCommand, context, coreTools, excludeTools,
     extensions, general, hooks, hooksConfig, ide, mcp.allowed|excluded, mcpServers, model, output, policyPaths, privacy,
     security, selectedAuthType, skills, summarizeToolOutput, telemetry, ui,
     tools.allowed|core|exclude|sandbox|sandboxNetworkAccess|shell|truncateToolOutputThreshold|truncateToolOutputLines,
     tools.enableToolOutputTruncation|disableLLMCorrection|useRipgrep|autoAccept|enableHooks]
  unread: [mcp.serverCommand, mcpServerCommand, tools.discoveryCommand, toolDiscoveryCommand]
