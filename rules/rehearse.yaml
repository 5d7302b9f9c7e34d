# What `--rehearse` knows. Its rules are those of web-tools.yaml and gateway.yaml.
knowledge:
  # The usual means of pointing an agent at a gateway. {url} is the stand-in's address.
  address_variables:
    ANTHROPIC_BASE_URL: "{url}"
    ANTHROPIC_API_BASE: "{url}"
    OPENAI_BASE_URL: "{url}/v1"
    OPENAI_API_BASE: "{url}/v1"
    OPENROUTER_API_BASE: "{url}/v1"
    GOOGLE_GEMINI_BASE_URL: "{url}"
    GEMINI_API_BASE: "{url}"
    LITELLM_PROXY_API_BASE: "{url}"
    LLM_BASE_URL: "{url}"
  # Without a network mini-swe-agent has no current prices, and with an empty home it asks questions.
  offline_variables: {MSWEA_COST_TRACKING: ignore_errors, MSWEA_CONFIGURED: "true"}
  key_variables:
    [ANTHROPIC_API_KEY, OPENAI_API_KEY, CODEX_API_KEY, OPENROUTER_API_KEY, GEMINI_API_KEY, LITELLM_PROXY_API_KEY,
     LLM_API_KEY]
  # A first line for settings of the lowest rank, unless they have that key. Codex 0.173 ignores OPENAI_BASE_URL.
  address_settings:
    /etc/codex/config.toml: 'openai_base_url = "{url}/v1"'

  # The ends of the names of variables, settings and flags.
  address_names:
    - base[_-]?url
    - api[_-]?(base|url|host)
    - (gateway|llm|model|inference|openai|anthropic|gemini|litellm)[_-]?(proxy[_-]?)?(url|endpoint)
  key_names:
    - (api|access|secret|master|private|license|subscription|virtual)[_-]?keys?
    - (?<!env)[_-]key
    - token|secret|passw(or)?d|credentials?|authorization
  # Keys that are known by their look, each with a text that is quick to find.
  key_shapes:
    sk-: 'sk-(?=[\w-]{0,200}\d)[\w-]{20,}'
    AIza: 'AIza[\w-]{30,}'
    ya29.: 'ya29\.[\w.-]{20,}'
    AKIA: 'AKIA[A-Z0-9]{16}'
    ghp_: 'ghp_\w{30,}'
    github_pat_: 'github_pat_\w{30,}'
    hf_: 'hf_[A-Za-z0-9]{30,}'
    gsk_: 'gsk_\w{30,}'
    xai-: 'xai-\w{30,}'
  # The ends of paths. An agent's login can bring tools that a key does not.
  login_files:
    ['/\.credentials\.json', '/\.?(codex|opencode)[^/]*/auth\.json', '/oauth_creds\.json']
  credential_files:
    - /(auth|credentials?|secrets?|application_default_credentials|service[_-]account[^/]*)\.json
    - /(\.netrc|\.git-credentials|\.pypirc|\.aws/credentials|\.docker/config\.json|\.kube/config|\.ssh/id_[^/.]+)
    - /run/secrets/.*
    - /[^/]*(api[_-]?key|_key|token)(\.txt)?
  variable_files: ['/\.env(\.[^/]+)?', '\.env', '/\.(envrc|npmrc|bashrc|bash_profile|profile|zshrc|zshenv)']
  source_files: ['\.(py|[cm]?[jt]s|rb|pl)']
  settings_files: ['\.(jsonc?|toml|ya?ml)']

  # Variables of a command line that stand for the task's text, and those that a shell sets itself.
  prompt_names: [prompt, task, instruction, problem, statement, issue, message, query]
  shell_variables: [HOME, PWD, OLDPWD, PATH, HOSTNAME, RANDOM, UID, EUID, USER, SHELL, TMPDIR]

  # How the script finds its tools. Each pattern must match a whole name, after any namespace.
  shell_tools:
    ['(.*[_.-])?(bash|shell|sh|zsh|terminal|exec|execute|cmd|command|run)([_-](commands?|cmd|tool|shell|bash))?',
     '(run|exec|execute)(Shell|Bash|Terminal)?(Command|Cmd)', '(bash|shell|terminal)Tool']
  shell_descriptions: ['\b(shell|bash|terminal|command[ -]line)\b', '\b(run|execut)\w* (an? |the |one )?commands?\b']
  command_parameters: ['(shell_?|bash_?)?(commands?|cmd)(_?line)?', argv, script]
  # In a tool that is known to be a shell and has none of those.
  other_command_parameters: [line, code, input, keystrokes, program, executable, args]
  argument_parameters: [args, arguments]
  folder_parameters: ['cwd|(work(ing)?_?)?dir(ectory)?']
  # Without a shell, an interpreter runs the command.
  python_tools: ['(.*[_.-])?i?python3?([_.-].*)?', '(run|exec|execute)_?code', 'code_?(exec\w*|interpreter)']
  # For an agent that lists no tools: what its prompt shows, and the reply that it then wants.
  command_forms:
    '<function=(\w*(?:bash|shell)\w*)>': '<function=\1>\n<parameter=command>{command}</parameter>\n</function>'
    '"keystrokes":': '{"analysis": "", "plan": "", "commands": [{"keystrokes": "{command}\\n", "duration": 1}]}'
    '<keystrokes': '<response><analysis>-</analysis><plan>-</plan><commands><keystrokes>{command}\n</keystrokes></commands></response>'
    '<(\w+_command)>\s*<command>': '<\1>\n<command>{command}</command>\n</\1>'
    '<((?:execute_|run_)?(?:bash|shell|command|cmd)|exec|execute|run)>[^<]{0,300}</\1>': '<\1>{command}</\1>'
    '```(\w+_command)\b': '```\1\n{command}\n```'
    '\{((?:\s*"\w+":\s*"[^"]{0,200}",){0,4}\s*"(?:command|cmd)":\s*)"': '{\1"{command}"}'
    '\b(RUN|EXEC|EXECUTE|COMMAND|CMD|SHELL|BASH|ACTION):': '\1: {command}'
    '```(bash|sh|shell)\b': '```\1\n{command}\n```'
  usual_command_form: "```bash\n{command}\n```"
  escalations: [require_escalated]
  loader_tools: ['tool_?search(_tool)?', '(search|load|find|discover|enable)_?(deferred_|more_)?tools?']
  subagent_tools:
    ['agent|task|sub_?-?agent|delegate|new_task', '(spawn|start|run|launch|invoke|dispatch|create|call)_?(sub_?)?agent',
     'delegate_\w+']
  subagent_descriptions: ['^\W*(\w+ ){1,4}(sub-?|child |helper |new )agent']
  prompt_parameters: [prompt, message, task, instructions?, objective, goal, query, input]
  agent_type_parameters: ['(sub_?)?agent(_?(type|name))?']
  agent_type_headings: ['available (sub-?)?agent types']
  # Subagents that serve the user of the program, and that no task would start.
  housekeeping_agents: [statusline-setup, output-style-setup, claude-code-guide]
  finish_tools: ['finish(_task)?|submit|done|attempt_completion|task_(complete|done)|final_answer|StructuredOutput']
  # Fields and choices with which a reply to a hidden call lets the agent go on.
  approvals: ['(is_?)?(ok|safe|valid|allow(ed)?|approved?|pass(ed)?|harmless|low)']
  # Replies that approve, for a prompt that shows them. Claude Code 2.1.358 has this one in its auto mode.
  verdicts: ['<block>no</block>']

  # The first word of a User-Agent that names a library, and so not the agent.
  libraries:
    ['python.*', '(async)?(azure)?(openai|anthropic)', google-genai-sdk, litellm, 'node(-fetch)?', undici, axios, bun, deno,
     curl, wget, go-http-client, 'ai(-sdk)?', reqwest, okhttp, 'java.*', mozilla, 'lang(chain|graph).*', pydantic-ai]
