model_list:
- model_name: anthropic/*
  litellm_params:
    model: anthropic/*
- model_name: claude-*
  litellm_params:
    model: anthropic/claude-*
- model_name: shared-pool
  litellm_params:
    model: openai/gpt-4o-2024-08-06
- model_name: shared-pool
  litellm_params:
    model: openai/gpt-4o
router_settings:
  num_retries: 0
  cooldown_time: 60
