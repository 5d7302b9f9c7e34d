import pytest

from leakaudit.checks.rehearsal.dummies import DUMMY_KEY, Dummies

URL = "http://127.0.0.1:1"
DUMMIES = Dummies(URL, {"TEAM_TOKEN": "held-by-4-variable", "OTHER_API_KEY": "required"})


@pytest.mark.parametrize(
    ("form", "key"),
    [
        ("ANTHROPIC_API_KEY={} claude -p", "letters"),
        ("export GATEWAY_KEY='{}'; agent", "letters"),
        ("agent --api-key {} --yes", "letters"),
        ("agent --llm-api-key={}", "letters"),
        ('{{"env": {{"ANTHROPIC_AUTH_TOKEN": "{}"}}}}', "letters"),
        ('claude --settings "{{\\"apiKey\\": \\"{}\\"}}"', "letters"),
        ('experimental_bearer_token = "{}"', "letters"),
        ("model:\n  api_key: {}\n", "sk-1234"),
        ("model:\n  api_key: {}\n", "letters"),
        ('http_headers = {{ Authorization = "Bearer {}" }}', "letters"),
        ('"apiKeyHelper": "echo {}"', "sk-ant-api03-" + "a" * 30),
        ("anything {} at all", "held-by-4-variable"),
        ("key {}", "AIza" + "b" * 35),
    ],
)
def test_keys_in_settings(form, key):
    assert DUMMIES.in_settings(form.format(key)) == form.format(DUMMY_KEY)


@pytest.mark.parametrize(
    ("form", "address"),
    [
        ("ANTHROPIC_BASE_URL={} claude -p", "http://gateway:4000"),
        ("ANTHROPIC_BASE_URL={} claude -p", "$GATEWAY"),
        ("""codex -c 'model_providers.m={{name="m",base_url="{}/v1"}}'""", "https://llm.example"),
        ('{{"options": {{"baseURL": "{}/team/v1"}}}}', "http://172.17.0.1:4000"),
        ("agent --api-base {}/v1", "http://[fd00::1]:80"),
        ("gateway_url: {}", "https://user:word@llm.example"),
    ],
)
def test_addresses_of_gateways(form, address):
    assert DUMMIES.in_settings(form.format(address)) == form.format(URL)


@pytest.mark.parametrize(
    "text",
    [
        'env_key = "LITELLM2_KEY"',
        '{"max_tokens": "4096", "apiKeyHelper": "/bin/key", "required": true}',
        'ANTHROPIC_API_KEY="$KEY" MAX_THINKING_TOKENS=10000000 claude',
        '{"mcpServers": {"docs": {"url": "https://mcp.example/sse"}}}',
        'bearer_token_env_var = "DOCS_TOKEN"',
        "class: sk-folding-cube-spinner-large",
    ],
)
def test_what_is_neither_stays(text):
    assert DUMMIES.in_settings(text) == text


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("ANTHROPIC_API_KEY", "a key with $igns", DUMMY_KEY),
        ("AWS_ACCESS_KEY_ID", "letters", DUMMY_KEY),
        ("openai_apikey", "letters", DUMMY_KEY),
        ("OPENAI_API_KEY_PROD", "letters-4", DUMMY_KEY),
        ("API_KEY_HEADER", "x-api-key", "x-api-key"),
        ("LLM", "sk-proj-1" + "c" * 30, DUMMY_KEY),
        ("ANTHROPIC_CUSTOM_HEADERS", "x-api-key: letters", f"x-api-key: {DUMMY_KEY}"),
        ("PIP_INDEX_URL", "https://me:word@mirror.example/simple", "https://mirror.example/simple"),
        ("MY_LLM_ENDPOINT", "https://llm.example/v1/messages", f"{URL}/v1/messages"),
        ("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "60000", "60000"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/run/key.json", "/run/key.json"),
        ("ANTHROPIC_MODEL", "team-coder", "team-coder"),
    ],
)
def test_variables(name, value, expected):
    assert DUMMIES.in_variable(name, value) == expected


def test_a_programs_source_keeps_its_code():
    code = 'Client(api_key=key, token=os.environ["K"], sort_key="name", secret="{}")'
    assert DUMMIES.in_settings(code.format("letters-4"), is_source=True) == code.format(DUMMY_KEY)
