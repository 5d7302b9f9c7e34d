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
- model_name: team-reviewer
  litellm_params:
    model: openai/gpt-4o-2024-08-06
router_settings:
  num_retries: 0
  model_group_alias:
    claude-haiku-4-5-20251001: claude-sonnet-4-5
    default:
      model: gpt-4o
      hidden: true
    fast: small-pool
  fallbacks:
  - team-coder:
    - gpt-4o
  - team-reviewer:
    - spare-pool
  - gpt-4o-mini:
    - gpt-4o
