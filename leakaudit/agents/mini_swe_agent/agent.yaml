# The fields are those of `Agent` in ../catalog.py.
title: mini-swe-agent
aliases: [mini, mini-swe, mswea]
programs: [mini, mini-extra, mini-swe-agent, 'minisweagent[\w.]*']
headless: mini -y --exit-immediately -t {prompt}
file_names: '(^|/)[^/]*mini[-_]?swe[^/]*$'
keys:
  [agent.system_template, agent.instance_template, agent.step_limit, environment.run_args,
   environment.environment_class, model.model_name]
flags:
  one: [--config -c, --model -m, --task -t, --environment-class]

models:
  drops_provider: true
  roles:
    main: {variables: [MSWEA_MODEL_NAME], flag: --model}

in_harnesses:
  program: mini

transcripts:
  file_names: ['\.traj\.json']
  markers: [trajectory_format, mini_version]

# mini-swe-agent 2.4.6: the config classes of its agents, environments and models
container_keys:
  tables:
    agent:
      harmless: [step_limit, cost_limit, wall_time_limit_seconds, max_consecutive_format_errors, output_path, mode,
                 whitelist_actions, confirm_exit, action_regex]
      prompts: ["*_template"]
      choices: {agent_class: [default, interactive, "minisweagent.agents.*"]}
    environment:
      harmless: [timeout, "*_timeout", install_pipx, sandbox_build_retries, cwd_auto_create, image_tag,
                 import_username, import_password, contree_config]
      audited: [environment_class, image, cwd, env, forward_env, run_args]
      choices:
        executable: ["*docker", "*podman", "*singularity", "*apptainer"]
        interpreter: [sh, bash, zsh, "*/sh", "*/bash", "*/zsh", -c, -l, -lc, -ic, -ec, --login]
    model:
      harmless: [model_name, provider, "litellm_model_*", set_cache_control, cost_tracking, multimodal_regex, action_regex]
      prompts: ["*_template", model_kwargs]
      choices:
        model_class: ["litellm*", "openrouter*", "portkey*", "requesty*", deterministic, "minisweagent.models.*"]
    run:
      audited: [env_startup_command]
      prompts: [task]

lists:
  # Its environments that start the image, by name and by module.
  containers: [docker, singularity, swerex_docker, swerex_modal, contree]
  shipped_configs: [default, mini, mini_textbased, swebench, swebench_xml, swebench_backticks, swebench_modal, programbench]
