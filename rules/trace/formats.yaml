knowledge:
  # Records that hold nothing that the agent did or saw.
  claude_code_bookkeeping:
    [summary, queue-operation, file-history-snapshot, progress, stream_event, ai-title, custom-title, last-prompt,
     tag, agent-name, agent-setting, permission-mode, mode, pr-link, rate_limit_event, tool_progress,
     tool_use_summary, auth_status, control_request, control_response]
  openhands_bookkeeping:
    [ConversationStateUpdateEvent, Condensation, CondensationRequest, CondensationSummaryEvent, PauseEvent,
     TokenEvent, LLMCompletionLogEvent, ConversationErrorEvent, HookExecutionEvent, change_agent_state,
     agent_state_changed, condensation, condensation_request, 'null']
  # A file that does not parse is a damaged transcript, and not some other file, if it is named or starts like this.
  transcript_names:
    - '(\.traj(\.json)?|trajectory[\w.-]*\.json|\.eval|^rollout-.*\.jsonl|^session-.*\.jsonl?)(\.(gz|zst|xz|bz2|lz4|br|sz))?$'
    - '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\.jsonl(\.(gz|zst|xz|bz2|lz4|br|sz))?$'
  transcript_starts:
    - '[^{"]{0,200}\{[^{"]{0,100}(?=")[\s\S]*"(ATIF-v[\d.]+|trajectory_format|mini_version|parentUuid|projectHash|session_meta|ActionEvent|SystemPromptEvent|tool_call_metadata|eval_id|task_version)"'
    - '[^{"]{0,200}\{[\s\S]{0,300}"trajectory":\s*\['
    - '\s*\{\s*"type":\s*"system",\s*"subtype":\s*"init"'
