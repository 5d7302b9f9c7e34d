rules: []

knowledge:
  # The keys of other people's settings. Each table sorts its keys, which may be globs:
  #   harmless  cannot show the agent anything, whatever stands below it
  #   audited   is read by the format's own module
  #   prompts   is text that the agent gets, and is searched for the answer
  #   choices   is harmless with one of these values
  #   tables    has keys of its own, or is a list of such tables
  # Any other key that has a value makes the audit incomplete.

  # harbor 0.26.0: models/task/config.py
  harbor-task:
    harmless: [schema_version, version, task, metadata, source, solution, verifier, artifacts, multi_step_reward_strategy]
    # Where Harbor does not read these, network/setting-ignored says so.
    audited: [network_mode, allowed_hosts, allow_internet, allow_network, internet, internet_access, network_access, network]
    tables:
      agent: &task_agent
        audited: [timeout_sec, user, network_mode, allowed_hosts, allow_internet, allow_network, internet, internet_access,
                  network_access, network]
      environment:
        # Harbor drops `image`, and builds the Dockerfile.
        harmless: [build_timeout_sec, cpus, memory, memory_mb, storage, storage_mb, gpus, gpu_types, tpu, image]
        audited: [docker_image, workdir, env, skills_dir, network_mode, allowed_hosts, allow_internet, allow_network,
                  internet, internet_access, network_access, network]
        choices: {os: [linux]}
        tables:
          mcp_servers: &mcp_servers
            harmless: [name, transport]
            prompts: [url, command, args, headers]
          healthcheck: &healthcheck
            harmless: [interval_sec, timeout_sec, start_period_sec, start_interval_sec, retries]
            audited: [command]
      steps:
        harmless: [verifier, min_reward, artifacts]
        audited: [name]
        tables: {agent: *task_agent, healthcheck: *healthcheck}

  # harbor 0.26.0: models/job/config.py, models/trial/config.py, and the options of its agents
  harbor-job:
    harmless: [schema_version, job_name, job_id, jobs_dir, trial_name, trials_dir, n_attempts, n_concurrent_trials,
               install_only, skip_credential_checks, "*timeout_multiplier", debug, quiet, retry, override_error_policy,
               verifier, metrics, artifacts]
    audited: [extra_instruction_paths]
    prompts: [extra_instructions]
    tables:
      orchestrator:  # of earlier releases
        harmless: [type, n_concurrent_trials, quiet, retry]
      datasets: &sources
        harmless: [version, ref, source, overwrite, download_dir, registry, registry_url, registry_path, git_commit_id]
        audited: [path, name, repo, git_url, task_names, exclude_task_names, n_tasks]
      tasks: *sources
      task: *sources
      agents: &job_agent
        harmless: [model_name, base_url, model_api_key_name, model_api_format, skip_model_parsing, n_concurrent,
                   concurrency_group, override_timeout_sec, override_setup_timeout_sec, max_timeout_sec,
                   resume_trajectory, include_logs, exclude_logs]
        audited: [name, skills, env, load_trajectory, extra_allowed_hosts]
        tables:
          mcp_servers: *mcp_servers
          kwargs:
            harmless: [version, skip_install, base_url, api_base, api_key, reasoning_effort, reasoning_summary, temperature, top_p,
                       max_turns, max_episodes, max_iterations, max_tokens, max_thinking_tokens, max_budget_usd, cost_limit,
                       thinking_display, interleaved_thinking, fallback_model, permission_mode, parser_name, model_info,
                       collect_rollout_details, session_id, session_id_headers, enable_summarize, trajectory_config,
                       proactive_summarization_threshold, tmux_pane_width, tmux_pane_height, store_all_messages,
                       record_terminal_session, suppress_max_turns_warning, use_responses_api, llm_backend,
                       litellm_model_registry, litellm_model_registry_file, sandbox]
            audited: [disable_web_search, web_search, allowed_tools, disallowed_tools, prompt_template_path, memory_dir]
            prompts: [append_system_prompt, system_prompt]
      agent: *job_agent
      environment:
        harmless: [force_build, delete, stream, "*_enforcement_policy", override_cpus, override_memory_mb,
                   override_storage_mb, override_gpus, override_tpu, suppress_override_warnings]
        audited: [env, extra_docker_compose, extra_allowed_hosts]
        choices:
          # Providers that start the task's own image, apart from the host's files.
          type: [docker, podman, apple-container, kata, daytona, e2b, modal, runloop, gke, ack, openshift, novita, islo,
                 tensorlake, cwsandbox, blaxel, opensandbox, beam, vercel, langsmith]
        tables:
          kwargs: {harmless: [keep_containers]}
          mounts: &job_mounts
            harmless: [read_only, bind]
            audited: [source, target]
            choices: {type: [bind]}
          mounts_json: *job_mounts

  # terminal-bench 0.2.18: handlers/trial_handler.py, and keys that earlier releases had
  terminal-bench-task:
    harmless: [author_name, author_email, difficulty, category, tags, parser_name, max_test_timeout_sec,
               run_tests_in_same_shell, disable_asciinema, estimated_duration_sec, "*_time_estimate_min", test_scripts]
    audited: [instruction, max_agent_timeout_sec]
    tables:
      descriptions: {harmless: [key, difficulty], prompts: [description]}

  # inspect-ai 0.3.298: the arguments of Task, and the fields of Sample
  inspect-task:
    harmless: [cleanup, scorer, metrics, model, model_roles, approval, review, epochs, epochs_reducer, fail_on_error,
               continue_on_fail, score_on_error, message_limit, max_messages, token_limit, turn_limit, cost_limit,
               early_stopping, display_name, name, version, metadata, tags, viewer, headline_metric, description, max_samples]
    audited: [dataset, setup, solver, plan, config, sandbox, time_limit, working_limit]
  inspect-sample:
    # Inspect drops a column that Sample lacks. These are the usual ones for people.
    harmless: [id, description, title, name, category, difficulty, tags, source, author, canary, canary_string, level, split,
               license, version]
    audited: [input, target, choices, metadata, sandbox, files, setup]
  # Of inspect_ai's own tools and solvers.
  inspect_web_tools: [web_search, web_browser]
  inspect_unread_calls: [sandbox, sandbox_with, "mcp_*", skill, bridge, "*_bridge", open, read_text, read_bytes, resource,
                         glob, rglob, iterdir, listdir, scandir, popen, system, getenv, "create_subprocess_*", open_connection,
                         subprocess, exec, __import__, "*_dataset"]
  inspect_sandbox_tools: [bash, python, bash_session, text_editor, read_file, list_files, grep]  # they take `user`
  inspect_template_calls: [system_message, user_message, assistant_message, prompt_template, chain_of_thought,
                           self_critique, multiple_choice]
  # A tool's own code runs on the host, where these modules reach the dataset and the network.
  inspect_host_modules: [subprocess, socket, urllib, http, ftplib, sqlite3, shelve, dbm, shutil, glob, fileinput, linecache,
                         zipfile, tarfile, importlib, pkgutil, runpy, pty, ctypes]

  # Regular expressions, matched without regard to case.
  # A template that is filled from a field of the dataset that gives the answer away.
  answer_fields: ['\{[{%](?:(?!\}\}|%\})[\s\S]){0,400}?(?<![a-z0-9_])(patch|test_patch|fix_patch|gold_patch|eval_script|hints_text|solution|target|answer)\b']
  # A variable of the host that tells how to reach a service, and so is no task's answer.
  service_variables: ['(^|_)(API_?KEY|ACCESS_KEY(_ID)?|AUTH_TOKEN|OAUTH_TOKEN|(HF|GH|GITHUB|SESSION)_TOKEN|TOKEN_(ID|SECRET)|BASE_URL|API_BASE|ENDPOINT|PROXY|REGION|MODEL)$']
  # Commands of a set-up script that put no content in a file, unless their output is redirected.
  inert_commands:
    - '(set|cd|pushd|popd|export|unset|local|readonly|shift|umask|true|false|:|test|\[\[?|exit|return|sleep|wait|sync)( |$)'
    - '(echo|printf|cat|ls|pwd|grep|head|tail|wc|id|whoami|date|which|type|stat|command -v|base64|dirname|basename)( |$)'
    - '(rm|rmdir|unlink|mkdir|touch|pgrep|pidof|pg_isready|nc -\w*z\w*|redis-cli ping|mysqladmin ping|wget .*--spider)( |$)'
    - 'git( -C \S+)? config( --(global|system|local|add|replace-all))* (safe\.directory|user\.(name|email)|init\.defaultBranch|core\.(autocrlf|filemode|pager|editor)|advice\.\w+|color\.\w+|commit\.gpgsign)( |$)'
    - 'curl( -[fsSLkI]+| --(fail|silent|show-error|head)| -o /dev/null| (-m|--max-time) \d+| [^\s-]\S*)+$'
