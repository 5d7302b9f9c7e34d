# The settings of Codex 0.173, by their kind of value; ../known.py explains the sections and the paths.
# With one wrong value it does not start.
settings:
  boolean:
    [allow_login_shell, check_for_update_on_startup, disable_paste_burst, hide_agent_reasoning,
     include_apps_instructions, include_environment_context, include_permissions_instructions,
     model_supports_reasoning_summaries, show_raw_agent_reasoning, suppress_unstable_features_warning,
     mcp_servers.*.enabled|required, plugins.*.enabled,
     sandbox_workspace_write.network_access|exclude_slash_tmp|exclude_tmpdir_env_var]
  text:
    [chatgpt_base_url, compact_prompt, default_permissions, developer_instructions, instructions, log_dir,
     mcp_oauth_callback_url, mcp_oauth_credentials_store, model, model_catalog_json, model_instructions_file,
     model_provider, model_reasoning_effort, openai_base_url, profile, review_model, service_tier, sqlite_home,
     mcp_servers.*.command|url, model_providers.*.name|base_url|env_key]
  texts:
    [notify, project_doc_fallback_filenames, project_root_markers, mcp_servers.*.args|enabled_tools|disabled_tools,
     sandbox_workspace_write.writable_roots]
  number:
    [background_terminal_max_timeout, mcp_oauth_callback_port, mcp_optional_startup_grace_ms,
     model_auto_compact_token_limit, model_context_window, project_doc_max_bytes, tool_output_token_limit]
  table:
    [agents, analytics, approval_policy,
     apps, auto_review, feedback, history, hooks, marketplaces, memories, notice, otel,
     permissions, profiles, shell_environment_policy, skills, tool_suggest, tui, windows]
  any:
    [experimental_use_unified_exec_tool, include_apply_patch_tool, include_plan_tool,
     sandbox_permissions, mcp_servers.*.*, model_providers.*.*, plugins.*.*,
     tools.web_search|view_image|update_plan|experimental_request_user_input, features.*]
  choices:
    approval_policy: [never, on-request, on-failure, untrusted]
    approvals_reviewer: [user, auto_review, guardian_subagent]
    forced_login_method: [chatgpt, api]
    model_reasoning_summary: [auto, concise, detailed, none]
    model_providers.*.wire_api: [responses]
    model_verbosity: [low, medium, high]
    personality: [none, friendly, pragmatic]
    projects.*.trust_level: [trusted, untrusted]
    sandbox_mode: [read-only, workspace-write, danger-full-access]
    web_search: [disabled, cached, indexed, live]

# Its [features] table. Most features are tools, so one that is not listed may bring any.
features:
  unread: ["*"]
  any:
    [analytics_plan_history, api_key_cyber_access_programs, api_key_model_discovery, apply_patch_freeform,
     apply_patch_preserve_line_endings, apply_patch_streaming_events, apps, apps_mcp_path_override,
     auth_elicitation, bedrock_setup_wizard, browser_annotation_api, browser_use, browser_use_external,
     browser_use_full_cdp_access, child_agents_md, cli_daybreak, code_mode, code_mode_buffered_exec, code_mode_host,
     code_mode_host_grpc, code_mode_host_output_truncation, code_mode_interrupt, code_mode_only,
     code_mode_tool_description_first, codex_git_commit, collab, collaboration_modes, compaction_image_budget,
     computer_use, content_item_kinds, daemon_auto_start, daemon_updates, default_mode_request_user_input,
     deferred_tool_world_state, elevated_windows_sandbox, enable_fanout, enable_request_compression,
     exec_permission_approvals, experimental_windows_sandbox, external_migration, fast_mode, gateway_setup_wizard,
     gcp_setup_wizard, goals, guardian_approval, guardian_ext, guardian_include_additional_context,
     guardian_reuse_parent_compaction, hooks, image_detail_original, image_generation, in_app_browser, in_app_chat,
     in_app_dictation, in_app_local_automation, in_app_updates, in_app_voice, incremental_tools,
     incremental_tools_legacy, incremental_tools_legacy_gcp, instant_interrupt, item_ids, js_repl,
     js_repl_tools_only, local_thread_store_shared_compression, login_shell_package_path, mcp_connection_sharing,
     mcp_lazy_stdio_startup, mcp_oauth_refresh_coordination, memories, mentions_v2, multi_agent, multi_agent_mode,
     multi_agent_v2, network_proxy, personality, plugin_discovery_prefetch, plugin_hooks, plugin_sharing, plugins,
     prediction_preserve_parent_tools, prevent_idle_sleep, realtime_conversation, reasoning_effort_override,
     recommended_plugins, remote_compaction_v2, remote_control, remote_models, remote_plugin,
     request_permissions_tool, request_rule, resize_all_images, respect_system_proxy, responses_websockets,
     responses_websockets_v2, retain_client_tool_outputs, rmcp_client, search_tool, secret_auth_storage,
     send_async_message, shell_snapshot, shell_tool, shell_zsh_fork, skill_env_var_dependency_prompt,
     skill_mcp_dependency_install, skill_search, sleep_tool, sqlite, stable_environment_tools,
     standalone_web_search, steer, streamable_shell, suppress_model_change_announcements, system_proxy_fallback,
     terminal_resize_reflow, tool_call_mcp_elicitation, tool_search, tool_search_always_defer_mcp_tools,
     tool_suggest, transcript_v2, tui_app_server, tui_extensions_statusline, tui_workspace, ultrafast_mode,
     unavailable_dummy_tools, unbounded_connection_retries, undo, unified_exec, unified_exec_tty,
     unified_exec_zsh_fork, unified_image_budget, untrusted_as_tool_output, use_legacy_landlock,
     use_linux_sandbox_bwrap, view_image, view_image_tool, web_search, web_search_cached, web_search_request,
     workspace_dependencies, workspace_owner_usage_nudge, worktrees, write_stdin_approval]
