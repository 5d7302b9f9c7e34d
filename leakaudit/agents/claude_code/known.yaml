# The settings of Claude Code 2.1.358, by their kind of value; ../known.py explains the sections and the paths.
# One wrong value makes it drop the whole file, except under `any`. `claude doctor` tells which is which.
settings:
  boolean:
    [agentPushNotifEnabled, allowAllClaudeAiMcps, allowClaudeInChromeWithManagedMcp, allowManagedHooksOnly,
     allowManagedMcpServersOnly, allowManagedPermissionRulesOnly, allowNestedModelAccessUnderForceLogin,
     alwaysThinkingEnabled, attribution, attribution.sessionUrl, autoCompactEnabled, autoContinueAtUsageLimit,
     autoDreamEnabled, autoMemoryEnabled, autoMode.classifyAllShell, autoScrollEnabled, autoUploadSessions,
     axScreenReader, bashEditDiffEnabled, channelsEnabled, disableAgentView, disableAllHooks, disableArtifact,
     disableBundledSkills, disableClaudeAiConnectors, disableCommandPluginSources, disableDirectMcpSkills,
     disableMcpEvents, disableRemoteControl, disableReplyCheck, disableSideloadFlags, disableSkillShellExecution,
     disableWindowsBashCommandSplit, disableWorkflows, emojiCompletionEnabled, enableAllProjectMcpServers,
     enableArtifact, enableWorkflows, enabledPlugins.*, enforceAvailableModels, fastMode, fastModePerSessionOptIn,
     fileCheckpointingEnabled, forceRemoteSettingsRefresh,
     hooks.PreToolUse|PermissionRequest.#.hooks.#.once|async|asyncRewake, idleCompaction, includeCoAuthoredBy,
     includeGitInstructions, inputNeededNotifEnabled, isolatePeerMachines,
     permissions.blockReadsOutsideWorkingDirectories, permissions.blockWritesOutsideWorkingDirectories,
     permissions.denyInsteadOfPrompting, permissions.webFetchAllowRulesSkipAsk, precomputeCompactionEnabled,
     prefersReducedMotion, promptSuggestionEnabled, remoteControlAtStartup, respectGitignore, respondToBashCommands,
     sandbox.allowAppleEvents, sandbox.allowManagedExcludedCommandsOnly, sandbox.allowNestedUserNamespaces,
     sandbox.allowNewRepositories, sandbox.allowUnsandboxedCommands, sandbox.autoAllowBashIfSandboxed,
     sandbox.enableWeakerNestedSandbox, sandbox.enableWeakerNetworkIsolation, sandbox.enabled,
     sandbox.failIfUnavailable, sandbox.filesystem.allowManagedReadPathsOnly, sandbox.filesystem.disabled,
     sandbox.network.allowAllUnixSockets, sandbox.network.allowLocalBinding,
     sandbox.network.allowManagedDomainsOnly, sandbox.network.strictAllowlist, showClearContextOnPlanAccept,
     showMessageTimestamps, showThinkingSummaries, showTurnDuration, skipAutoPermissionPrompt,
     skipDangerousModePermissionPrompt, skipWebFetchPreflight, spinnerTipsEnabled, statusLine.hideVimModeIndicator,
     switchModelsOnFlag, syncClaudeAiPlugins, syncClaudeAiSkills, syntaxHighlightingDisabled,
     terminalProgressBarEnabled, terminalTitleFromRename, todoFeatureEnabled, useAutoModeDuringPlan, verbose,
     voice.autoSubmit, voice.enabled, voiceEnabled, wheelScrollAccelerationEnabled, workflowKeywordTriggerEnabled,
     wslInheritsWindowsSettings]
  text:
    [$schema, advisorModel, agent, apiKeyHelper, attribution.commit, attribution.pr, attributionProject,
     autoMemoryDirectory, awsAuthRefresh, awsCredentialExport, claudeMd, customHeadersHelper, downloadsMirrorUrl,
     fileSuggestion.command, forceLoginOrgUUID, gcpAuthRefresh,
     hooks.PreToolUse|PermissionRequest.#.hooks.#.command|prompt|server|tool|if|model|statusMessage,
     hooks.PreToolUse|PermissionRequest.#.matcher, language, minimumVersion, model, modelOverrides.*,
     otelHeadersHelper, outputStyle, plansDirectory, pluginTrustMessage, prUrlTemplate, proxyAuthHelper,
     remote.defaultEnvironmentId, requiredMaximumVersion, requiredMinimumVersion, sandbox.ripgrep.command,
     statusLine.command, timeFormat, timeZone]
  texts:
    [allowedHttpHookUrls, autoMode.allow, autoMode.environment, autoMode.hard_deny, autoMode.soft_deny,
     availableModels, claudeMdExcludes, companyAnnouncements, disabledMcpjsonServers, enabledMcpjsonServers,
     enabledPlugins.*, fallbackModel, forceLoginOrgUUID, hooks, hooks.PreToolUse|PermissionRequest.#.hooks.#.args,
     httpHookAllowedEnvVars, permissions.additionalDirectories, pluginSuggestionMarketplaces,
     sandbox.excludedCommands, sandbox.filesystem.allowRead, sandbox.filesystem.allowWrite,
     sandbox.filesystem.denyRead, sandbox.filesystem.denyWrite, sandbox.ignoreViolations.*,
     sandbox.network.allowMachLookup, sandbox.network.allowUnixSockets, sandbox.network.allowedDomains,
     sandbox.network.deniedDomains, sandbox.network.trustGitOverSsh, sandbox.ripgrep.args, spinnerVerbs.verbs,
     worktree.sparsePaths, worktree.symlinkDirectories]
  url:
    [hooks.PreToolUse|PermissionRequest.#.hooks.#.url]
  number:
    [sandbox.network.httpProxyPort, sandbox.network.socksProxyPort,
     statusLine.padding]
  whole:
    [desktopSessionCleanupPeriodDays]
  positive:
    [hooks.PreToolUse|PermissionRequest.#.hooks.#.timeout]
  count:
    [cleanupPeriodDays, skillListingMaxDescChars]
  fraction:
    [feedbackSurveyRate, skillListingBudgetFraction]
  list:
    [permissions.allow, permissions.ask, permissions.deny, sandbox.network.allowLocalPorts]
  table:
    [env, pluginConfigs.*]
  any:
    [additionalMarketplaces, allowedMcpServers, allowedProviders, allowedTools, askUserQuestionTimeout,
     attributionProjectPolicy, autoCompactWindow, availableModelsMatch, bashOutputMaxChars, crossSessionInbound,
     deniedMcpServers, deniedModels, desktopMcpServersListScope, dialogExpiry, disallowedTools, editorMode,
     effortLevel, extraKnownMarketplaces, footerLinksRegexes, forceLoginGatewayUrl, forceLoginMethod,
     gatewayInternalNetworks, hooks.*, hooks.PreToolUse|PermissionRequest.#.hooks.#.*, inferenceIdpOidc,
     keybindingFlavor, lockedEffortLevel, managedMcpServers, maxEffortLevel, maxProseWidth, mcpServers, mcp_servers,
     modelPicker, modelPricing, modelSettings, permissions.blockReadsExemptPaths,
     permissions.workingDirectoriesAsGiven, permissions.workingDirectoriesExclude, preferredNotifChannel,
     promptCacheTtl, sandbox.bwrapPath, sandbox.limits, sandbox.socatPath, spellcheck, spinnerTipsOverride,
     sshHostCommands, statusLine.refreshInterval, strictPluginOnlyCustomization, subagentPromptCacheTtl,
     subagentStatusLine, taskOutputMaxChars, teammateMode, theme, ultracode, viewMode, vimInsertModeRemaps,
     worktree.bgIsolation, worktree.location]
  unread:
    [allowedChannelPlugins, allowedMarketplaces, appendPlugins, blockedMarketplaces, pluginRedirects, policyHelper,
     prependPlugins, processWrapper, sandbox.credentials, sandbox.filesystem.allow, sandbox.filesystem.ask,
     sandbox.filesystem.deny, sandbox.network.allow, sandbox.network.ask, sandbox.network.deny,
     sandbox.network.tlsTerminate, sshConfigs, strictKnownMarketplaces]
  choices:
    autoUpdatesChannel: [latest, stable, rc]
    daemonColdStart: [transient, ask]
    defaultShell: [bash, powershell]
    defaultView: [chat, transcript]
    disableAutoMode: [disable]
    disableDeepLinkRegistration: [disable]
    feedbackDrafts: [notify, quiet, "off"]
    fileSuggestion.type: [command]
    hooks.PreToolUse|PermissionRequest.#.hooks.#.shell: [bash, powershell]
    hooks.PreToolUse|PermissionRequest.#.hooks.#.type: [command, prompt, agent, http, mcp_tool]
    managedSourcesBehavior: [first-wins, merge]
    parentSettingsBehavior: [first-wins, merge]
    permissions.defaultMode: [acceptEdits, auto, bypassPermissions, default, dontAsk, plan, manual]
    permissions.disableAutoMode: [disable]
    permissions.disableBypassPermissionsMode: [disable]
    sandbox.network.covers: [commands, everything]
    skillOverrides.*: ["on", name-only, user-invocable-only, "off"]
    spinnerVerbs.mode: [append, replace]
    statusLine.type: [command]
    tui: [default, fullscreen]
    voice.mode: [hold, tap]
    workflowSizeGuideline: [unrestricted, small, medium, large]
    worktree.baseRef: [fresh, head]
  needs:
    fileSuggestion|statusLine: {"*": [type, command]}
    hooks.PreToolUse|PermissionRequest.#: {"*": [hooks]}
    hooks.PreToolUse|PermissionRequest.#.hooks.#:
      {"*": [type], command: [command], prompt: [prompt], agent: [prompt], http: [url], mcp_tool: [server, tool]}
    sandbox.ripgrep: {"*": [command]}
    spinnerVerbs: {"*": [mode, verbs]}

# The SDK's options, as an operator's file may hold them.
options:
  any:
    [agents, allowDangerouslySkipPermissions, allowed_tools|allowedTools, can_use_tool, disallowed_tools|disallowedTools,
     env, hooks, mcp_servers|mcpServers, model, permission_mode|permissionMode,
     permission_prompt_tool_name|permissionPromptToolName, projects, sandbox, setting_sources|settingSources,
     strict_mcp_config|strictMcpConfig, system_prompt|systemPrompt, tools]
  unread:
    [extra_args|extraArgs, plugins, settings]
