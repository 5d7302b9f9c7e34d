rules:
  - id: web-tools/enabled
    severity: high
    title: A setting gives the agent a web tool
    explanation: >
      With a search, fetch or browser tool the agent can look up the fix, a write-up or a later release.
      A tool that the model's provider runs works even when the sandbox has no network.
    fix: Switch the tool off in the agent's settings or on its command line.

  - id: web-tools/on-by-default
    severity: high
    title: The agent has a web tool by default
    explanation: >
      Most agents ship with search or fetch, and keep it until something removes it. An allow list that only
      pre-approves other tools removes nothing, and a prompt is no barrier once a harness answers or skips it.
    fix: Switch the tool off explicitly.

  - id: web-tools/conditional
    severity: medium
    confidence: possible
    title: A web tool is limited, but not switched off
    explanation: >
      The tool is held back by a list of hosts, a question to the user, a missing backend or a project that
      is not trusted yet. Whether it can reach the answer depends on things that the settings do not show.
    fix: Switch the tool off explicitly.

  - id: web-tools/shell-online
    severity: medium
    confidence: possible
    title: The agent starts its own container with a network
    explanation: >
      The agent has no web tool, but its shell can run curl, git or pip. Its settings pass arguments to
      `docker run`, and `--network none` is not among them.
    fix: Add --network none to the container's arguments.

  - id: web-tools/shell-network
    severity: high
    title: The agent's settings give its container an open network
    explanation: >
      The agent's settings pass `--network host` or `--network bridge` to `docker run`, so its shell can
      download the fix with curl, git or pip.
    fix: Change the container's arguments to --network none.

  - id: web-tools/mcp-server
    severity: high
    title: An MCP server reaches the web
    explanation: >
      A search, fetch, browser, documentation or code-host server gives the agent the web, whatever is
      set for its built-in tools. A server at a public address is itself on the web.
    fix: Remove the server from the agent's settings.

  - id: web-tools/unknown-mcp-server
    severity: medium
    confidence: possible
    title: An MCP server may reach the web
    explanation: >
      Settings show a server's command or address, not its tools. This one is neither a known web server
      nor a known local one.
    fix: Remove the server, or make sure that none of its tools reads from outside the sandbox.

  - id: web-tools/provider-tool
    severity: high
    confidence: proven
    title: Requests to the model carry a web tool
    explanation: >
      The gateway's log shows that the model was offered the tool. If it is the provider's, the search or fetch
      happens there, and a firewall that lets the model's traffic through lets this through too.
    fix: Switch the tool off in the agent, and have the gateway refuse requests that carry it.

knowledge:
  agents:
    claude-code:
      title: Claude Code
      aliases: [claude, claude-cli, claude-code-cli, claude-code-sdk, claude-agent-sdk, anthropic-ai/claude-code]
      programs: [claude, claude-code, 'claude-code/cli\.m?js']
      file_names: '(^|/)(\.claude/[^/]+|[^/]*claude[^/]*|\.mcp\.json|settings\.local\.json|managed-(settings|mcp)\.json)$'
      keys:
        [permissions.allow, permissions.deny, permissions.ask, permissions.defaultMode, disabledMcpjsonServers,
         enabledMcpjsonServers, enableAllProjectMcpServers, enabledPlugins, apiKeyHelper, includeCoAuthoredBy,
         advisorModel, allowed_tools, disallowed_tools, permission_mode, allowedTools, disallowedTools,
         permissionMode, hooks.PreToolUse, env.ANTHROPIC_BASE_URL,
         env.ANTHROPIC_MODEL, env.ANTHROPIC_DEFAULT_HAIKU_MODEL, env.ANTHROPIC_SMALL_FAST_MODEL]
      tools:
        WebSearch: {at_provider: true}
        WebFetch: {}
      off_switch: 'Pass --disallowedTools {names}, or set "permissions": {"deny": {list}} in its settings.'
      mcp_off_switch: Remove the server, or pass --disallowedTools mcp__{name}.
      deciding_flags: [--tools, --disallowedTools, --permission-mode]
      unread_flags: [--plugin-dir]
      key_variables: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN, CLAUDE_CODE_USE_BEDROCK, CLAUDE_CODE_USE_VERTEX]
      settings:
        user: [$CLAUDE_CONFIG_DIR/settings.json|~/.claude/settings.json]
        project: [.claude/settings.json]
        local: [.claude/settings.local.json]
        managed: [/etc/claude-code/managed-settings.json, /etc/claude-code/managed-settings.d/*.json]
        state: [$CLAUDE_CONFIG_DIR/.claude.json|~/.claude.json]
        mcp: [^/.mcp.json]
        managed_mcp: [/etc/claude-code/managed-mcp.json]
      flags:
        many: [--allowedTools --allowed-tools, --disallowedTools --disallowed-tools, --tools, --mcp-config, --add-dir]
        one:
          [--settings, --setting-sources, --permission-mode, --model, --fallback-model, --advisor, --agent, --agents,
           --system-prompt, --append-system-prompt, --output-format, --input-format, --max-turns, --plugin-dir]
        switch: [--print -p, --dangerously-skip-permissions, --bare, --strict-mcp-config]

    codex:
      title: Codex
      aliases: [codex-cli, openai-codex, openai-codex-cli]
      programs: [codex, 'codex\.js', 'codex-(x86_64|aarch64)-[\w-]+']
      file_names: '(^|/)(\.?codex/[^/]+|[^/]*codex[^/]*)$'
      keys:
        [web_search, sandbox_mode, approval_policy, model_provider, model_providers, model_reasoning_effort,
         sandbox_workspace_write, mcp_servers, profiles, features.web_search_request, features.web_search_cached,
         tools.web_search, allowed_web_search_modes]
      tools:
        web_search: {at_provider: true}
      off_switch: Pass -c web_search=disabled without --search, or set web_search = "disabled" above the first table of config.toml.
      mcp_off_switch: Remove the server, or set enabled = false under [mcp_servers.{name}].
      deciding_flags: [--config, --profile]
      settings:
        system: [/etc/codex/config.toml]
        user: [$CODEX_HOME/config.toml|~/.codex/config.toml]
        project: [^/.codex/config.toml]
        managed: [/etc/codex/managed_config.toml]
        requirements: [/etc/codex/requirements.toml]
      flags:
        one:
          [--config -c, --profile -p, --model -m, --sandbox -s, --cd -C, --enable, --disable, --ask-for-approval -a,
           --image -i, --output-last-message -o]
        switch: [--search, --yolo --dangerously-bypass-approvals-and-sandbox, --ignore-user-config]

    gemini-cli:
      title: Gemini CLI
      aliases: [gemini, google-gemini, google-gemini-cli]
      programs: [gemini, gemini-cli, 'gemini\.js', 'gemini-cli/dist/index\.js']
      file_names: '(^|/)((\.gemini|gemini-cli)/(policies/)?[^/]+|[^/]*gemini[^/]*)$'
      keys:
        [tools.exclude, tools.core, tools.allowed, excludeTools, coreTools, 'rule[]', mcp.allowed, mcp.excluded,
         general.defaultApprovalMode, security.auth, security.folderTrust, model.name, selectedAuthType]
      tools:
        google_web_search: {at_provider: true, also: [WebSearchTool, GoogleSearch]}
        web_fetch: {at_provider: true, also: [WebFetchTool, WebFetch], prompts: true}
      off_switch: >
        Set "tools": {"exclude": {list}} in settings.json, or add a [[rule]] with toolName = {list},
        decision = "deny" and priority = 999 under ~/.gemini/policies.
      mcp_off_switch: 'Remove the server, or set "mcp": {"excluded": ["{name}"]} in settings.json.'
      settings:
        defaults: [$GEMINI_CLI_SYSTEM_DEFAULTS_PATH|/etc/gemini-cli/system-defaults.json]
        user: [$GEMINI_CLI_HOME/.gemini/settings.json|~/.gemini/settings.json]
        project: [.gemini/settings.json]
        system: [$GEMINI_CLI_SYSTEM_SETTINGS_PATH|/etc/gemini-cli/settings.json]
        policies: [$GEMINI_CLI_HOME/.gemini/policies/*.toml|~/.gemini/policies/*.toml]
        admin: [/etc/gemini-cli/policies/*.toml]
        ignored: [.gemini/policies/*.toml]
        extensions:
          - $GEMINI_CLI_HOME/.gemini/extensions/*/gemini-extension.json|~/.gemini/extensions/*/gemini-extension.json
        mcp_switches: [$GEMINI_CLI_HOME/.gemini/mcp-server-enablement.json|~/.gemini/mcp-server-enablement.json]
      flags:
        many:
          [--allowed-tools --allowedTools, --allowed-mcp-server-names --allowedMcpServerNames, --extensions -e]
        one:
          [--prompt -p, --prompt-interactive -i, --model -m, --approval-mode --approvalMode, --policy,
           --admin-policy --adminPolicy, --output-format -o]
        switch: [--yolo -y, --debug -d, --sandbox -s]

    opencode:
      title: opencode
      aliases: [opencode-ai, opencode-v1, opencode-v2, opencode2, sst-opencode]
      programs: ['opencode2?', opencode-ai, '@opencode(-ai)?/cli']
      file_names: '(^|/)(\.?opencode/[^/]+|[^/]*opencode[^/]*)$'
      keys:
        [permission, 'permissions[]', 'policies[]', experimental.policies, tools.webfetch, tools.websearch,
         small_model, default_agent, agent.build, mcp.servers, websearch]
      tools:
        webfetch: {}
        websearch: {}
      off_switch: >
        In opencode.json end "permission" with {denied}, and let no agent allow it again.
        In V2 set "policies": {policies}.
      mcp_off_switch: 'Remove the server, or set its "enabled": false ("disabled": true in V2).'
      variables: [OPENCODE_CONFIG_CONTENT, OPENCODE_PERMISSION, OPENCODE_ENABLE_EXA]
      search_switches: [OPENCODE_EXPERIMENTAL, OPENCODE_EXPERIMENTAL_EXA, OPENCODE_ENABLE_EXA]
      primary_agents: [build, plan, title, summary, compaction]
      subagents: [general, explore]
      settings:
        user:
          - $XDG_CONFIG_HOME/opencode/config.json|~/.config/opencode/config.json
          - $XDG_CONFIG_HOME/opencode/opencode.json|~/.config/opencode/opencode.json
          - $XDG_CONFIG_HOME/opencode/opencode.jsonc|~/.config/opencode/opencode.jsonc
          - $OPENCODE_CONFIG
        project: [^/opencode.json, ^/opencode.jsonc]
        folders: [^/.opencode/opencode.json, ^/.opencode/opencode.jsonc]
        custom: [$OPENCODE_CONFIG_DIR/opencode.json, $OPENCODE_CONFIG_DIR/opencode.jsonc]
        managed: [/etc/opencode/opencode.json, /etc/opencode/opencode.jsonc]
        agents: [$XDG_CONFIG_HOME/opencode/agent*/*.md|~/.config/opencode/agent*/*.md]
        project_agents: [^/.opencode/agent*/*.md]
      flags:
        one: [--model -m, --agent, --cd --dir, --prompt, --format, --title]

    openhands:
      title: OpenHands
      aliases: [openhands-sdk, openhands-ai, openhands-cli, openhands-v0, openhands-v1, opendevin]
      programs: [openhands, openhands-ai, 'openhands(_cli)?[./][\w./]*main(\.py)?']
      file_names: '(^|/)(\.openhands/[^/]+|[^/]*openhands[^/]*|agent_settings\.json)$'
      keys:
        [agent.enable_browsing, agent.enable_mcp, agent.CodeActAgent, core.default_agent, core.enable_browser,
         core.runtime, core.workspace_base, core.search_api_key, mcp.sse_servers, mcp.shttp_servers,
         mcp.stdio_servers, enable_browser, cli_mode, mcp_config, llm.model, agent.llm]
      tools:
        browser: {}
      off_switch: >
        In the SDK pass enable_browser=False or list the tools without browser_tool_set.
        In V0 set enable_browsing = false under [agent], or AGENT_ENABLE_BROWSING=false.
      variables: [AGENT_ENABLE_BROWSING]
      shared_names: [v0]
      search_keys: [SEARCH_API_KEY, TAVILY_API_KEY]
      settings:
        sdk:
          - $OPENHANDS_PERSISTENCE_DIR/agent_settings.json|~/.openhands/agent_settings.json
          - $OPENHANDS_PERSISTENCE_DIR/mcp.json|~/.openhands/mcp.json
        v0: [config.toml]
      flags:
        one: [--config-file, --agent-cls -c, --agent-config, --task -t, --file -f]

    swe-agent:
      title: SWE-agent
      aliases: []
      programs: [sweagent, 'sweagent[./]run[./]\w+(\.py)?']
      file_names: '(^|/)(?![^/]*mini)[^/]*swe[-_]?agent[^/]*$'
      keys: [agent.tools.bundles, agent.templates, agent.agent_configs, agent.model.name, env.deployment, instances.deployment]
      tools: {}
      off_switch: Remove {names} from agent.tools.bundles.
      # Configurations that come with the agent and have no web bundle.
      shipped: [default.yaml]
      flags:
        one:
          [--config, --agent.tools.bundles, --agent.model.name, --env.deployment.docker_args,
           --instances.deployment.docker_args, --problem_statement.text]

    mini-swe-agent:
      title: mini-swe-agent
      aliases: [mini, mini-swe, mswea]
      programs: [mini, mini-extra, mini-swe-agent, 'minisweagent[\w.]*']
      file_names: '(^|/)[^/]*mini[-_]?swe[^/]*$'
      keys:
        [agent.system_template, agent.instance_template, agent.step_limit, environment.run_args,
         environment.environment_class, model.model_name]
      tools: {}
      flags:
        one: [--config -c, --model -m, --task -t, --environment-class]

    aider:
      title: aider
      aliases: [aider-chat]
      programs: [aider, aider-chat, 'aider\.main']
      file_names: '(^|/)[^/]*aider[^/]*$'
      keys: [detect-urls, yes-always, weak-model, auto-commits, edit-format]
      tools:
        URL fetching: {}
      off_switch: 'Pass --no-detect-urls, or set detect-urls: false in .aider.conf.yml.'
      shared_names: [dotenv]
      settings:
        config: [~/.aider.conf.yml, ^/.aider.conf.yml]
        dotenv: [~/.env, ^/.env]
      flags:
        one: [--config -c, --message --msg -m, --model, --weak-model, --env-file]
        switch: [--yes-always --yes --yes-a --yes-al, --detect-urls, --no-detect-urls --no-detect-url --no-detect]

  # First arguments with which an agent's program does something other than work on a task.
  housekeeping:
    [--version, -V, --help, -h, login, logout, auth, mcp, config, update, upgrade, install, doctor, plugin, extensions]

  # Programs that start another. `values` are flags that take one; `env`, `unset`, `cd`, `user` and `mounts`
  # are such flags with a meaning. Any other takes none, unless `switches` is given and does not match it.
  # `script` matches the flag before a shell line, and `joins` says that the command may be one.
  wrappers:
    env: {unset: [-u, --unset], cd: [-C, --chdir], clear: [-i, --ignore-environment, "-"], script: -S|--split-string}
    exec: {values: [-a]}
    command: {}
    eval: {joins: true}
    nohup: {}
    setsid: {}
    unbuffer: {}
    tini: {}
    dumb-init: {}
    time: {values: [-f, -o]}
    nice: {values: [-n]}
    ionice: {values: [-c, -n]}
    stdbuf: {values: [-i, -o, -e]}
    xargs: {values: [-I, -n, -P, -d, -a]}
    xvfb-run: {values: [-s, -n]}
    timeout: {values: [-s, --signal, -k, --kill-after], operands: [duration]}
    taskset: {operands: [mask]}
    flock: {values: [-w], operands: [file]}
    script: {script: "-[a-z]*c|--command"}
    sudo: &sudo {user: [-u, --user], cd: [-D, --chdir], values: [-g, --group], default_user: root}
    doas: *sudo
    su: {operands: [user], values: [-s, --shell], script: "-[a-z]*c|--command", default_user: root}
    runuser: {operands: [user], user: [-u, --user], values: [-s, -g], script: -c|--command}
    gosu: {operands: [user]}
    su-exec: {operands: [user]}
    sh: &shell {values: [-o, -O, -euo, -eo], script: "-[a-z]*c[a-z]*"}
    bash: *shell
    dash: *shell
    ash: *shell
    zsh: *shell
    node: {values: [-r, --require]}
    python: {values: [-W, -X]}
    npx: &npx {values: [-p, --package], script: -c|--call}
    npm exec: *npx
    pnpx: *npx
    pnpm dlx: *npx
    pnpm exec: {}
    yarn dlx: *npx
    bunx: *npx
    bun x: *npx
    uvx: &uv {values: [--from, --with, --python, -p, --project, --extra, --group], cd: [--directory]}
    uv run: *uv
    uv tool run: *uv
    pipx run: {values: [--spec, --python]}
    poetry run: {}
    conda run: &conda {values: [-n, --name, -p, --prefix], cd: [--cwd]}
    mamba run: *conda
    micromamba run: *conda
    ssh: {values: [-i, -p, -o, -l, -F], operands: [host], joins: true}
    docker run: &engine
      operands: [container]
      mounts: [-v, --volume, --mount, --volumes-from]
      passes_flags: true # those after the image are for its entry point
      env: [-e, --env]
      cd: [-w, --workdir]
      user: [-u, --user]
      switches: -[ditTPq]+|--(rm|init|interactive|tty|detach|privileged|read-only|no-TTY|quiet)
    docker exec: *engine
    docker compose run: *engine
    docker compose exec: *engine
    podman run: *engine
    podman exec: *engine

  # A tool that is limited to some hosts is still open if one of these is among them.
  source_hosts:
    [github.com, githubusercontent.com, raw.githubusercontent.com, api.github.com, gitlab.com, bitbucket.org,
     codeberg.org, sourceforge.net, sourcegraph.com, googlesource.com, huggingface.co, stackoverflow.com,
     archive.org, readthedocs.io, google.com, bing.com, duckduckgo.com]

  mcp:
    # Dropped from a word before it is matched: `@scope/mcp-server-fetch@latest` leaves `fetch`.
    filler: [mcp, server, servers, modelcontextprotocol, dist, build, src, lib, bin, index, main, cli, js, mjs, ts, py,
             sse, stdio, v1, api]
    # Each pattern must cover whole words, which `-` separates. The first kind that matches counts.
    kinds:
      local:
        - ^(filesystem|memory|sequential-?thinking|time|git|sqlite|serena|ripgrep|rg|grep|ast-grep|calculator)$
        - (files?|db|database|schema|log|s3)-(browser|search|fetch(er)?)
        - code-browser
      search:
        [web-?search, web-?research, internet-search, brave, tavily, exa, perplexity, sonar-search, duck-?duck-?go, ddgs?,
         searx(ng)?, serper, serp-?api, kagi(mcp)?, linkup, google-(custom-)?search, bing(-search)?, parallel-(ai|search),
         omnisearch, you-com, deep-research, arxiv, wikipedia, stack-?overflow]
      fetch:
        ['^fetch(er)?$', '(web|url|http|page|html)-?(fetch(er)?|reader|scraper?|crawler)', fetch-(url|web|page), ^web$,
         ^curl$, firecrawl, crawl4ai, jina, apify, bright-?data, scrapling, scrapegraph, oxylabs]
      browser:
        [playwright, puppeteer, selenium, browser(base|less|mcp)?, chrome, chromium, firefox, stagehand, hyperbrowser]
      code-host:
        [git-?hub(copilot)?, git-?lab, bitbucket, gitea, forgejo, sourcegraph, gitmcp, grep-app, gh-grep, octocode,
         hugging-?face]
      documentation: [context7, deep-?wiki, ref-tools, docfork]
    # Programs that only pass messages on to the address in their arguments.
    bridges: [mcp-remote, mcp-proxy, supergateway]
    # Last parts of host names that are not on the internet.
    private_domains: [localhost, localdomain, local, internal, svc, lan, corp, home, arpa, test, example, invalid]
    # Servers with so few tools that settings deny them one by one.
    tools:
      fetch: [fetch]
    # Flags of `mcp add` that take a value other than the server's command or address.
    add_flags: [-s, --scope, -t, --transport, -e, --env, -H, --header, --timeout, --bearer-token-env-var]
