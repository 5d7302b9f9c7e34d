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

  - id: web-tools/offered
    severity: high
    confidence: proven
    title: The agent offered the model a web tool in a rehearsal
    explanation: >
      With `--rehearse` the real agent ran against a stand-in for its model, and its requests carried a search,
      fetch, browser or MCP tool. An MCP server that is not known to reach the web is `medium`.
    fix: Switch the tool off in the agent's settings or on its command line, and rehearse again.

  - id: web-tools/provider-tool
    severity: high
    confidence: proven
    title: Requests to the model carry a web tool
    explanation: >
      The gateway's log shows that the model was offered the tool. If it is the provider's, the search or fetch
      happens there, and a firewall that lets the model's traffic through lets this through too.
    fix: Switch the tool off in the agent, and have the gateway refuse requests that carry it.

  - id: web-tools/gateway-route
    severity: high
    title: A route of the gateway gives the model the web
    explanation: >
      The route adds a search option or a tool to every request, or leads to a model that searches by itself.
      That happens behind the gateway, so neither the agent's settings nor its requests show it.
    fix: Remove the option from the route, or lead the route to a model without built-in search.

# Each agent's own facts are in leakaudit/agents/*/agent.yaml.
knowledge:
  # First arguments with which an agent's program does something other than work on a task.
  housekeeping:
    [--version, -V, --help, -h, login, logout, auth, mcp, config, update, upgrade, install, doctor, plugin, extensions]

  # A flag, variable or setting that is not known could bear on tools if its name has one of these words.
  tool_words:
    - \btool(s|sets?|box|ing)?\b
    - \b(web|websearch|webfetch|search|fetch|brows\w+|chrome|online|internet|network|urls|grounding)\b
    - \b(mcp|plugins?|extensions?|connectors?|integrations?|apps|subagents?|capabilities)\b
    - \b(permissions?|polic(y|ies)|settings?|configs?|profiles?|trust(ed)?|(un)?restrict\w*|deny)\b
  # Variables that only take something away, or set a limit.
  harmless_variables: ['_(DISABLE|SKIP|MAX)_(?!.*(SETTING|CONFIG|POLIC|PERMISSION))', TIMEOUT, _MS$]

  # Programs that start another, besides the wrappers of formats/shell, such as env, sudo and timeout.
  # `operands` come before the command. `values` are flags that take one; `env`, `cd`, `user` and `mounts`
  # are such flags with a meaning. Any other takes none, unless `switches` is given and does not match it.
  # `script` matches the flag before a shell line, and `joins` says that the command may be one.
  launchers:
    unbuffer: {}
    tini: {}
    dumb-init: {}
    xvfb-run: {values: [-s, -n]}
    taskset: {operands: [mask]}
    flock: {values: [-w], operands: [file]}
    script: {script: "-[a-z]*c|--command"}
    # formats/shell would take the agent's -c for that of `runuser -u`, and does not look behind `bash FILE`.
    runuser: {operands: [user], user: [-u, --user], values: [-s, -g], script: -c|--command}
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
