model_list:
- model_name: claude-sonnet-4-5
  litellm_params:
    model: anthropic/claude-sonnet-4-5
- model_name: gpt-4o
  litellm_params:
    model: openai/gpt-4o-2024-08-06
- model_name: team-coder
  litellm_params:
    model: openai/gpt-4o-2024-08-06
- model_name: deep-thinker
  litellm_params:
    model: anthropic/claude-opus-4-1
    timeout: 2
- model_name: claude-3-opus-20240229
  litellm_params:
    model: anthropic/claude-3-opus-20240229
router_settings:
  num_retries: 1
