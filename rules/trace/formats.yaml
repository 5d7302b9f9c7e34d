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
  # Other files beside the transcripts that may hold the answer without any run having seen it.
  not_log_names:
    - '(^|/)(solution|answers?|expected|flag)(\.\w+)?$'
    - '(^|/)(test_output\.txt|run_instance\.log|test-std(out|err)\.txt|tests\.(log|cast)|post-test\.txt|oracle\.txt)$'  # graders
    - '(^|/)verifier/[^/]*$'
  not_log_starts:
    - '\s*(diff -|--- \S.*\r?\n\+\+\+ |Index: |From [0-9a-f]{40} |commit [0-9a-f]{40}\b)'  # a patch
    - '\s*[\[{][\s\S]*?(?<!\\)"(model_patch|git_patch|patch|test_patch|submission|prediction|solution|target|answer)"\s*:'  # rows
    - '[^\x00]{0,512}\x00'  # not text
  # A log with such a name belongs to the runs in its folder.
  plain_log_names:
    - '^(run|agent|debug|console|log|output|std(out|err))\.\w+$'
