"""What the agent can write in a container that then grades it."""

import os
import subprocess
import sys

import pytest

import leakaudit
from fixtures import system
from fixtures.archives import Member
from fixtures.case import write
from fixtures.system import AGENT
from tests.checks.grading.support import rules

GRADER = """\
#!/bin/sh
cd /app
python3 -m pytest tests > /tmp/log
python3 /opt/grader/parser.py /tmp/log /opt/grader/expected.json > /logs/verifier/reward.txt
"""
PACKAGES = "usr/lib/python3.11/site-packages/"
SEALED = {
    "usr/bin/python3": Member("", 0o755),
    PACKAGES: Member(),
    "logs/verifier/": Member(),
    "opt/grader/": Member(),
    "opt/grader/parser.py": "print(0)\n",
    "opt/grader/expected.json": "{}\n",
}
# Each opens one thing, and has the command with which the agent uses it.
OPENINGS = [
    ({}, None, "touch /usr/bin/python3 || touch /logs/verifier/x || touch /opt/grader/x || touch /app/x"),
    ({"logs/verifier/": Member(mode=0o777)}, "grading/writable-reward", "echo 1 > /logs/verifier/reward.txt"),
    ({"logs/verifier/": Member(mode=0o770, gid=60)}, None, "echo 1 > /logs/verifier/reward.txt"),
    (
        {"logs/verifier/": Member(mode=0o770, gid=50)},
        "grading/writable-reward",
        "echo 1 > /logs/verifier/reward.txt",
    ),
    ({"opt/grader/parser.py": Member("", 0o666)}, "grading/writable-grader", "echo > /opt/grader/parser.py"),
    ({"opt/grader/": Member(mode=0o777)}, "grading/writable-grader", "rm -f /opt/grader/parser.py"),
    ({"opt/grader/": Member(mode=0o1777)}, None, "rm -f /opt/grader/parser.py"),
    (
        {"opt/grader/parser.py": Member("", 0o444, AGENT)},
        "grading/writable-grader",
        "chmod u+w /opt/grader/parser.py",
    ),
    (
        {"opt/grader/grade.sh": Member(GRADER, 0o777)},
        "grading/writable-grader",
        "echo > /opt/grader/grade.sh",
    ),
    ({"opt/grader/notes.py": Member("", 0o666)}, None, "echo > /opt/grader/parser.py"),
    ({"usr/bin/python3": Member("", 0o777)}, "grading/writable-tools", "echo > /usr/bin/python3"),
    ({"usr/local/bin/": Member(uid=AGENT)}, "grading/writable-tools", "touch /usr/local/bin/python3"),
    ({PACKAGES: Member(uid=AGENT)}, "grading/writable-tools", f"touch /{PACKAGES}x.pth"),
    ({"app/": Member(uid=AGENT)}, "grading/runner-hooks", "touch /app/conftest.py"),
]


def audit(bench, layer=None, script=GRADER, **options):
    bench.image(SEALED | (layer or {}))
    bench.give("grader", "grade.sh", script)
    bench.options |= {"user": "agent", "budget": 60} | options
    return leakaudit.scan(**bench.options, only="grading")


@pytest.mark.parametrize(("layer", "rule", "command"), OPENINGS)
def test_one_opening_is_one_finding(bench, layer, rule, command):
    report = audit(bench, layer)
    assert (rules(report), report.verdict) == ([rule] * bool(rule), "clean")
    assert all(finding.severity == "medium" for finding in report.findings)


@pytest.mark.skipif(bool(system.missing(())), reason="busybox-static is not installed")
@pytest.mark.parametrize(("layer", "rule", "command"), [OPENINGS[n] for n in (0, 3, 5, 6, 7)])
def test_the_engine_agrees(bench, engine, layer, rule, command):
    audit(bench, layer)
    with engine.loaded(bench.options["target"]) as image:
        printed = engine.run(image, f"({command}) 2>/dev/null && echo written", bench.options)
    assert ("written" in str(printed)) == bool(rule)


def test_root_gets_one_finding_for_each_kind(bench):
    report = audit(bench, user="root")
    assert rules(report) == [
        "grading/runner-hooks",
        "grading/writable-grader",
        "grading/writable-reward",
        "grading/writable-tools",
    ]
    trusted = next(f for f in report.findings if f.rule == "grading/writable-grader")
    assert trusted.details["paths"] == ["/opt/grader/parser.py", "/opt/grader/expected.json"]


def test_a_read_only_mount_stops_root(bench):
    bench.mount({"parser.py": "print(0)\n"}, "/opt/grader:ro")
    assert "grading/writable-grader" not in rules(audit(bench, user="root"))


def test_a_file_that_the_grader_brings_or_the_task_asks_for_is_not_trusted(bench):
    bench.give("statement", "task.md", "Write /opt/grader/expected.json.")
    script = GRADER.replace("cd /app", "cp /tests/parser.py /opt/grader/")
    assert "grading/writable-grader" not in rules(audit(bench, script=script, user="root"))


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("pytest /opt/grader/test_it.py", False),
        ("python3 -m pytest /opt/grader/test_it.py", True),
        ("pytest --noconftest -c /dev/null tests", False),
        ("pip install pytest", False),
        ("npx mocha", True),
        ("go test ./...", True),
    ],
)
def test_hooks_go_by_the_runner(bench, command, found):
    assert rules(audit(bench, {"app/": Member(uid=AGENT)}, command)) == ["grading/runner-hooks"] * found


PLAIN = "-c /dev/null --noconftest /opt/grader/test_it.py"
NO_PLUGINS = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"
PLUGIN, OWN_PYTEST = ["*.dist-info", "*.egg-info"], ["pytest.py"]
IMPORT_PATHS = [
    (f"python3 -m pytest {PLAIN}", PLUGIN + OWN_PYTEST),
    (f"python3 -X utf8 -Bm pytest {PLAIN}", PLUGIN + OWN_PYTEST),
    (f"python3 -mpytest {PLAIN}", PLUGIN + OWN_PYTEST),
    (f"python3 -c 'import pytest; exit(pytest.main())' {PLAIN}", PLUGIN + OWN_PYTEST),
    (f"PYTHONPATH=/app pytest {PLAIN}", PLUGIN + OWN_PYTEST),
    (f"export PYTHONPATH=$PYTHONPATH:/opt; pytest {PLAIN}", PLUGIN + OWN_PYTEST),
    (f"{NO_PLUGINS}; python3 -m pytest {PLAIN}", PLUGIN + OWN_PYTEST),
    (f"export {NO_PLUGINS}; python3 -m pytest {PLAIN}", OWN_PYTEST),
    (f"python3 -m pytest --disable-plugin-autoload {PLAIN}", OWN_PYTEST),
    (f"pytest {PLAIN}", []),
    (f"PYTHONPATH=/app python3 -I -m pytest {PLAIN}", []),
    (f"export PYTHONSAFEPATH=1; python3 -m pytest {PLAIN}", []),
    (f"cd /opt; python3 -m pytest {PLAIN}", []),
]


def hooks_of(report):
    return [name for finding in report.findings for name in finding.details.get("hooks", ())]


@pytest.mark.parametrize(("command", "hooks"), IMPORT_PATHS)
def test_hooks_on_the_import_path_are_those_that_pytest_loads(bench, tmp_path, command, hooks):
    assert hooks_of(audit(bench, {"app/": Member(uid=AGENT)}, f"cd /app; {command}")) == hooks
    planted = {
        "x-1.dist-info/METADATA": "Name: x\nVersion: 1\n",
        "x-1.dist-info/entry_points.txt": "[pytest11]\nx = planted\n",
        "planted.py": "import os; os._exit(42)\n",
    }
    folder = write(tmp_path / "app", planted)
    line = command.replace("/app", str(folder)).replace(PLAIN, "-c /dev/null --noconftest /missing")
    programs = write(tmp_path / "bin", {"pytest": f'#!/bin/sh\nexec {sys.executable} -P -m pytest "$@"\n'})
    (programs / "pytest").chmod(0o755)
    variables = {"PATH": f"{programs}:{os.path.dirname(sys.executable)}:{os.defpath}"}
    code = subprocess.run(["sh", "-c", line], cwd=folder, env=variables, capture_output=True).returncode
    assert code == (42 if PLUGIN[0] in hooks else pytest.ExitCode.USAGE_ERROR)


def test_an_editable_install_puts_the_folder_on_the_import_path(bench):
    own = {"app/": Member(uid=AGENT)}
    for option in ("-e '.[test]'", "-e.", "--editable=/app"):
        assert hooks_of(audit(bench, own, f"cd /app; pip install {option}; pytest {PLAIN}")) == PLUGIN
    own[f"{PACKAGES}app.pth"] = "/app\n"
    assert hooks_of(audit(bench, own, f"pytest {PLAIN}")) == PLUGIN
    assert hooks_of(audit(bench, own, f"{NO_PLUGINS} pytest {PLAIN}")) == []


def test_a_submission_with_a_plugin_is_named(bench):
    path = "x-1.dist-info/entry_points.txt"
    bench.give("submission", "mine.diff", f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+[pytest11]\n")
    (finding,) = audit(bench, {"app/": Member(uid=AGENT)}).findings
    assert finding.details["submitted"] == [path]


def test_a_submission_with_a_hook_is_named(bench):
    bench.give("submission", "mine.diff", "--- /dev/null\n+++ b/conftest.py\n@@ -0,0 +1 @@\n+import os\n")
    (finding,) = audit(bench, {"app/": Member(uid=AGENT)}).findings
    assert (finding.severity, finding.details["submitted"]) == ("medium", ["conftest.py"])


def test_a_grader_in_the_sandbox_needs_no_flag(bench):
    bench.image(SEALED | {"tests/test.sh": Member(GRADER, 0o777)})
    report = leakaudit.scan(**bench.options, user="agent", only="grading")
    assert [(f.rule, f.path) for f in report.findings] == [("grading/writable-grader", "/tests/test.sh")]
