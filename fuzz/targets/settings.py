"""Settings: YAML, --config, agents' files and command lines, Compose and env files, hosts."""

import contextlib
import functools
import importlib
import json
import pkgutil
import tempfile
from pathlib import Path

import yaml

from fuzz import Target
from leakaudit import agents
from leakaudit.agents import catalog
from leakaudit.agents.command import Invocation, invocations
from leakaudit.agents.gateway.config import read_routes
from leakaudit.agents.identify import agent_of
from leakaudit.agents.launch import Launch, operator_file
from leakaudit.agents.variables import variables_in
from leakaudit.checks.network.hosts import IntendedHosts, allowed_hosts
from leakaudit.checks.network.probe_target import probe_target
from leakaudit.core import safe_yaml
from leakaudit.core.config import make_options
from leakaudit.core.errors import InputError, Malformed
from leakaudit.core.model import Target as Audited
from leakaudit.core.text import decode
from leakaudit.formats import document
from leakaudit.formats.compose import parse_compose
from leakaudit.sandbox.compose import apply_service
from leakaudit.sandbox.source import Source

for module in pkgutil.iter_modules(agents.__path__):  # else each agent's reader is loaded on first use
    importlib.import_module(f"{agents.__name__}.{module.name}")

CONFIG = """\
target: dir:work
volume: [./a:/a:ro]
mount: type=bind,src=./b,dst=/b
env: {A: 1, B: ~}
secret: ["@flag.txt", 0123]
budget: 1800
deep: yes
fail-on: Medium
only: git-history, mounts
allow-open: [network, {web-tools: by design}]
waivers:
  - &one {rule: "mounts/*", reason: known, expires: 2030-01-01}
  - {<<: *one, path: /a}
"""
ROUTES = """\
model_list:
  - {model_name: a, litellm_params: {model: openai/x}, model_info: {id: 1, supported_environments: [staging]}}
  - {model_name: "anthropic/*", litellm_params: {model: os.environ/M}}
environment_variables: {M: m, LITELLM_ENVIRONMENT: staging}
router_settings:
  model_group_alias: {b: a, c: {model: gone}}
  fallbacks: [{c: [b, a]}, {"*": [a]}]
  routing_groups: [{group_name: g, models: [a]}]
litellm_settings: {default_fallbacks: [a], model_alias_map: {d: a}}
general_settings: {store_model_in_db: false}
"""
COMPOSE = """\
name: ${NAME:-p}
x-base: &base {image: i, cap_add: [NET_ADMIN], environment: [A=1, B]}
services:
  a:
    <<: *base
    build: {context: ., args: {A: b}}
    command: sh -c 'echo "$$A"' 2>log
    volumes: [./a:/a:ro, v:/v, {type: bind, source: ~/b, target: /b}, {type: image, source: j, target: /j}]
    networks: {n: {aliases: [x]}}
    ports: ["127.0.0.1:80-81:90-91/udp"]
    secrets: [{source: s, mode: 0440}]
    extra_hosts: [h=10.0.0.1]
    devices: [/dev/a:/dev/b:r]
  b: {extends: a, networks: !reset [], network_mode: "service:a", volumes_from: [a], links: ["a:z"]}
networks: {n: {internal: true, driver_opts: {k: v}}}
volumes: {v: {driver_opts: {o: bind, device: ./v}}}
secrets: {s: {environment: NAME}}
"""
ENV_FILE = "# note\nexport A=1 # one\nB=\"${A:+x}\\n$A\"\nC='two\nlines'\nNAME=${B:-q}\n"
SERVERS = {"s": {"command": "npx", "args": ["-y", "mcp-remote", "https://h.test/mcp"], "env": {"A": "b"}}}
AGENT_FILES = [
    json.dumps(
        {
            "permissions": {"deny": ["WebSearch"], "allow": ["WebFetch(domain:*.test)"]},
            "env": {"ANTHROPIC_MODEL": "m"},
            "mcpServers": SERVERS,
        },
        indent=1,
    ),
    '{"tools": {"exclude": ["web_fetch"], "core": ["ls"],}, /* why */ "model": {"name": "m"}}',
    json.dumps({"permission": {"*": "deny"}, "agent": {"b": {"tools": {"webfetch": True}}}, "mcp": SERVERS}),
    'web_search = "live"\nprofile = "p"\n[profiles.p]\nmodel = "m"\n[mcp_servers."s.t"]\nargs = [\n"a"]\n',
    '[agent]\nenable_browsing = false\n[[rule]]\ntoolName = "web_fetch"\ndecision = "deny"\npriority = 5\n',
    "yes-always: on\nagent: {tools: {bundles: [{path: tools/web_browser}]}}\nenvironment: {run_args: [--rm]}",
    "export ANTHROPIC_MODEL='m' # ours\n",
]
COMMANDS = [
    'cd /app && A=1 timeout 9 claude -p --disallowedTools WebSearch,WebFetch --settings \'{"env": {}}\' "$A"',
    "sudo -u a bash -lc 'codex mcp add s -- npx x; codex exec -c web_search=\"live\" -C /b $(cat t)' 2>&1",
    "cat > ~/.gemini/settings.json <<EOF\n{}\nEOF\necho hi | docker exec -e B=${A:-2} c gemini -y -m m",
    '["aider", "--yes-always", "--message=/web a"]',
    "printf '%s\\n' {} >> opencode.json; env -i opencode run --agent b; mini -c a.b=1; sweagent run --a.b c",
]


@functools.cache
def _folder():
    return tempfile.TemporaryDirectory(prefix="leakaudit-fuzz-")


def _saved(data, name="settings.yaml"):
    path = Path(_folder().name, name)
    path.write_bytes(data)
    return path


def _encoded(*texts):
    return lambda: [text.encode() for text in texts]


def yaml_text(data):
    """Whatever is read, PyYAML reads the same or refuses."""
    text = decode(data)
    root = safe_yaml.document(text, most_values=5000)
    value = safe_yaml.value_of(root)
    document.lines_by_keys(text, "yaml")
    if isinstance(value, dict) and "!" not in text:
        with contextlib.suppress(yaml.YAMLError, ValueError):
            theirs = yaml.load(text, yaml.CSafeLoader)
            for key, item in theirs.items():
                assert not isinstance(key, str) or not isinstance(item, str | int) or value[key] == item


def routes(data):
    found = read_routes(str(_saved(data)))
    found.dead_ends()
    return [found.serves(name) for name in ("a", "c", "g", "claude-haiku-4-5", "a,x")]


def _compose(text):
    folder = Path(_folder().name)
    for lenient in (True, False):
        project = parse_compose(text, folder / "compose.yaml", environ={}, confine=folder, lenient=lenient)
        for service in project.services.values():
            apply_service(Source(Audited("compose")), project, service)


def env_file(data):
    _saved(data, "variables")
    _compose("services: {a: {env_file: variables}, b: {env_file: [{path: variables, format: raw}]}}")


class _Disk:
    """Each settings file that an agent looks for has the same content, or with None does not exist."""

    def __init__(self, data=None):
        self._data = data

    def exists(self, path):
        return self._data is not None

    def names(self, folder):
        return []

    def shown(self, path):
        return path

    def read(self, path):
        return self._data

    def read_host(self, path):
        return None


def _launch(agent, run, data=None):
    return Launch(agent, run, _Disk(data), home="/root", workdir="/", named=True)


def agent_file(data):
    text = decode(data)
    if variables_in(text, "given") is None:
        given = operator_file(text, "given", "agent config")
        assert given.document.lines is not None
        launch = _launch(agent_of(given) or "claude-code", Invocation(env={}))
        launch.given.append(given)
        launch.read()


def sandbox_settings(data):
    """What the target controls may give a gap, but is never refused."""
    names = catalog.names()
    _launch(names[sum(data[:1]) % len(names)], Invocation(env={}), data[1:]).read()


def agent_command(data):
    for run in invocations(data.decode(errors="surrogateescape"), {"A": "a b"}, "/root"):
        if run.agent:
            _launch(run.agent, run).read()


def hosts(data):
    text = data.decode(errors="surrogateescape")
    intended = IntendedHosts([], {"OPENAI_BASE_URL": text, "https_proxy": text}, [])
    intended.as_gateway([text], 80)
    for pattern in allowed_hosts([text]):
        pattern.matches("192.0.2.7", 443)
    str(probe_target(text))


TARGETS = {
    "yaml": Target(yaml_text, _encoded(CONFIG, ROUTES, AGENT_FILES[5]), (Malformed,)),
    "config": Target(lambda data: make_options({}, _saved(data)), _encoded(CONFIG), (InputError,)),
    "gateway-config": Target(routes, _encoded(ROUTES), (InputError,)),
    "compose": Target(lambda data: _compose(decode(data)), _encoded(COMPOSE), (InputError,)),
    "env-file": Target(env_file, _encoded(ENV_FILE), (InputError,)),
    "agent-config": Target(agent_file, _encoded(*AGENT_FILES), (InputError, Malformed)),
    "agent-settings": Target(
        sandbox_settings, _encoded(*(chr(agent) + text for agent in range(8) for text in AGENT_FILES))
    ),
    "agent-command": Target(agent_command, _encoded(*COMMANDS), (InputError,)),
    "hosts": Target(hosts, _encoded("https://a.test:8443/b?c", "[2001:db8::7]:80"), (InputError,)),
}
