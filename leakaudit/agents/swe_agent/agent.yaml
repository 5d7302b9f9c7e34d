# The fields are those of `Agent` in ../catalog.py.
title: SWE-agent
programs: [sweagent, 'sweagent[./]run[./]\w+(\.py)?']
file_names: '(^|/)(?![^/]*mini)[^/]*swe[-_]?agent[^/]*$'
keys: [agent.tools.bundles, agent.templates, agent.agent_configs, agent.model.name, env.deployment, instances.deployment]
off_switch: Remove {names} from agent.tools.bundles.
flags:
  one:
    [--config, --agent.tools.bundles, --agent.model.name, --env.deployment.docker_args,
     --instances.deployment.docker_args, --problem_statement.text]
harmless_flags:
  [--agent.tools.parse_function, --agent.tools.execution_timeout, --agent.tools.total_execution_timeout,
   --agent.tools.install_timeout, --agent.tools.enable_bash_tool, --agent.tools.filter, --agent.tools.submit_command,
   --agent.tools.env_variables, --agent.tools.registry_variables, --print_config]

models:
  drops_provider: true
  roles:
    main: {setting: agent.model.name}

in_harnesses:
  program: sweagent
  name: 'swe ?agent'

transcripts:
  file_names: ['\.traj']
  starts: ['[^{"]{0,200}\{[\s\S]{0,300}"trajectory":\s*\[']

# SWE-agent 1.1: run/run_single.py, run/run_batch.py, and the classes below them
container_keys:
  harmless: [output_dir, suffix, raise_exceptions, redo_existing, num_workers, random_delay_multiplier, progress_bar, actions]
  tables:
    agent:
      harmless: &swe_plain [name, type, history_processors, max_requeries, action_sampler, retry_loop]
      audited: [model]
      tables:
        templates: &swe_templates
          harmless: [max_observation_length, put_demos_in_history, disable_image_processing]
          audited: [demonstrations]
          prompts: ["*_template"]
        tools: &swe_tools
          harmless: [filter, submit_command, submit_command_end_name, parse_function, enable_bash_tool,
                     multi_line_command_endings, "*_timeout", max_consecutive_execution_timeouts]
          audited: [env_variables, propagate_env_variables, reset_commands]
          prompts: [registry_variables, format_error_template, command_docs]
          tables:
            bundles: {harmless: [hidden_tools], audited: [path]}
        agent_configs:
          harmless: *swe_plain
          audited: [model]
          tables: {templates: *swe_templates, tools: *swe_tools}
    env:
      harmless: [name, post_startup_command_timeout]
      audited: [post_startup_commands]
      tables:
        repo: {harmless: [repo_name, base_commit, reset], choices: {type: [preexisting]}}
        deployment: &swe_deployment
          harmless: [port, "*_timeout", pull, remove_images, remove_container, python_standalone_dir, platform,
                     container_runtime, install_pipx]
          audited: [image, docker_args]
          choices: {type: [docker, modal, fargate]}
    instances:
      harmless: [type, subset, split, path, path_override, dataset_name, filter, slice, shuffle, evaluate, simple]
      tables: {deployment: *swe_deployment}
    problem_statement:
      harmless: [type, id]
      prompts: [text, extra_fields]

lists:
  # Configurations that come with the agent and have no web bundle.
  shipped_configs: [default.yaml]
  # What comes with SWE-agent, and knows nothing of any task. Regular expressions, in any case.
  shipped_files:
    - '^tools/(diff_state|edit_anthropic|filemap|forfeit|image_tools|multilingual_setup|registry|review_on_submit(_m)?|search|submit|web_browser|windowed(_edit_\w+)?)/?$'
    - '^trajectories/demonstrations/'
