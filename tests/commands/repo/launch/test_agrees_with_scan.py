"""A run setting in a harness gets the rule and the severity that `scan` gives it."""

import json

import pytest

from leakaudit import scan
from leakaudit.commands.repo.audit import repo

# The flag and its value, the keyword of Docker's SDK, the Compose key, and the rule that applies.
SETTINGS = [
    ("device", ["/dev/sda"], "devices", "devices", "device"),
    ("device", ["/dev/nvme0n1:/dev/disk0:r"], "devices", "devices", "device"),
    ("device", ["/dev/kvm"], "devices", "devices", None),
    ("ipc", "host", "ipc_mode", "ipc", "shared-namespace"),
    ("ipc", "private", "ipc_mode", "ipc", None),
    ("pid", "host", "pid_mode", "pid", "host-processes"),
    ("pid", "container:grader", "pid_mode", "pid", "host-processes"),
    ("security_opt", ["seccomp=unconfined"], "security_opt", "security_opt", "unconfined"),
    ("security_opt", ["no-new-privileges"], "security_opt", "security_opt", None),
    ("cap_add", ["SYS_ADMIN"], "cap_add", "cap_add", "capability"),
    ("cap_add", ["net_admin"], "cap_add", "cap_add", "capability"),
    ("cap_add", ["SYS_NICE"], "cap_add", "cap_add", None),
]
FORMS = ["script", "sdk call", "compose file", "compose template"]


def harness_file(form, option, value, keyword, compose_key):
    if form == "script":
        flag = f"--{option.replace('_', '-')} {''.join(value)}"
        return "run_agent.sh", f"docker run -u 1000 --network none {flag} box\n"
    if form == "sdk call":
        call = f"client.containers.run('box', user='1000', network_mode='none', {keyword}={value!r})"
        return "run_agent.py", f"import docker\nclient = docker.from_env()\n{call}\n"
    image = "box" if form == "compose file" else "{{ image }}"
    lines = [f"image: {image}", "user: solver", "network_mode: none", f"{compose_key}: {json.dumps(value)}"]
    return "compose.yaml", "services:\n  agent:\n" + "".join(f"    {line}\n" for line in lines)


def ways_out(report):
    return {
        finding.rule.removeprefix("privileges/"): finding.severity
        for finding in report.findings
        if finding.check == "privileges" and finding.rule != "privileges/root"
    }


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("option", "value", "keyword", "compose_key", "rule"), SETTINGS)
def test_repo_judges_a_setting_as_scan_does(tmp_path, form, option, value, keyword, compose_key, rule):
    sandbox, harness = tmp_path / "sandbox", tmp_path / "harness"
    sandbox.mkdir()
    harness.mkdir()
    (sandbox / "main.py").write_text("print(1)\n")
    name, text = harness_file(form, option, value, keyword, compose_key)
    (harness / name).write_text(text)
    expected = ways_out(scan(str(sandbox), user="0", **{option: value}))
    assert list(expected) == ([rule] if rule else [])
    assert ways_out(repo(str(harness))) == expected


@pytest.mark.parametrize(
    ("name", "text", "rules"),
    [
        ("run_agent.sh", "docker run --uts=host box", ["shared-namespace"]),
        ("run_agent.sh", "docker run --device-cgroup-rule 'b 8:* rwm' box", ["device"]),
        ("run_agent.sh", 'docker run --pid "container:$GRADER" box', ["host-processes"]),
        ("run_agent.sh", 'docker run --ipc "${MODE:?}" --cap-add NO_SUCH --privileged=false box', []),
        ("grade.sh", "docker run --device /dev/sda --ipc host box", []),
        ("sandbox.py", 'c = {"services": {"default": {"image": "x", "devices": [{"source": "/dev/sda"}]}}}',
         ["device"]),
        ("agent.yaml", "kind: Pod\nspec:\n  hostIPC: true\n  containers: [{name: agent, image: x}]",
         ["shared-namespace"]),
    ],
)  # fmt: skip
def test_other_spellings_and_values_that_are_not_known(tmp_path, name, text, rules):
    (tmp_path / name).write_text(text + "\n")
    report = repo(str(tmp_path))
    assert list(ways_out(report)) == rules
    assert not [gap for gap in report.gaps if gap.path == name]


@pytest.mark.parametrize(
    ("line", "is_clean"),
    [
        ('claude -p "$TASK" --model "$MODEL" --verbose --disallowedTools WebSearch,WebFetch', True),
        ("claude -p go --disallowedTools WebSearch,WebFetch --plugin-dir /opt/plugin", False),
        ("claude -p go --disallowedTools WebSearch,WebFetch --enable-web-preview", False),
        ("claude -p go --disallowedTools 'WebSearch,WebFetch(domain:*)'", False),
        ('codex exec --json --yolo -m "$MODEL" -c web_search=disabled "$TASK"', True),
        ("codex exec -c web_search=disabled --enable new_thing go", False),
        ("codex exec -c web_search=disabled -c approval_policy=untrusted go", False),
    ],
)
def test_repo_clears_only_the_agent_lines_that_scan_passes(tmp_path, line, is_clean):
    (tmp_path / "run_agent.sh").write_text(line + "\n")
    [check] = [check for check in repo(str(tmp_path)).checks if check.id == "web-tools"]
    assert (check.status == "passed") == is_clean
    assert (scan(agent_command=line, only="web-tools").verdict == "clean") == is_clean
