"""What was written against a release, or stored with it, keeps working. Nothing in `1/` may change."""

import json
import shutil
from pathlib import Path

import pytest

import leakaudit
from fixtures import task
from fixtures.case import write
from tests.command import run
from tests.released import names

FIRST = Path(__file__).with_name("1")
MEMBERS_CHECK = """
from pathlib import Path
from leakaudit.plugin import Check

def run(env):
    [node] = [each for each in env.files.get(env.files.workdir).walk() if each.path.endswith("/note")]
    agent = env.access.agent
    details = {
        "kind": env.target.kind,
        "statement": env.statement,
        "mode": env.run.env["MODE"],
        "content": env.files.read(node.path).decode(),
        "agent": [agent.name, agent.uid, sorted(agent.gids), agent.home],
    }
    command = env.access.route(node).cat(env.files.shown(node.path))
    yield env.finding("members/seen", evidence="seen", path=node.path, reproduce=command, details=details)

CHECK = Check(id="members", run=run, rules=Path(__file__).with_name("members.yaml"))
"""
MEMBERS_RULES = "rules: [{id: members/seen, severity: low, title: Seen, explanation: It is., fix: None.}]"
METADATA = {
    "members-1.dist-info/METADATA": "Name: members\nVersion: 1\n",
    "members-1.dist-info/entry_points.txt": "[leakaudit.checks]\nmembers = members:CHECK\n",
}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIRST, tmp_path / "1"))


def test_no_name_is_gone():
    assert names.released() - names.current() == set()


@pytest.mark.parametrize(
    ("command", "baseline"),
    [
        (["demo"], "demo.json"),
        (["repo", "bench"], "repo.json"),
        (["scan", "--config", "config.yaml"], "scan.json"),
    ],
)
def test_a_stored_report_still_accepts_its_findings(command, baseline, stored):
    assert json.loads(Path(baseline).read_text())["verdict"] == "leak"
    result = run(*command, "--baseline", baseline, "-f", "json")
    assert (result.exit_code, json.loads(result.stdout)["baseline"]["gone"]) == (0, 0)


def test_a_stored_config_and_its_rules_mean_the_same(stored):
    report = json.loads(run("scan", "--config", "config.yaml", "-f", "json").stdout)
    accepted = {each["rule"]: each["accepted"] and each["accepted"]["by"] for each in report["findings"]}
    assert report["fail_on"] == "medium"
    assert accepted == {
        "patch-files/answer": None,
        "house/reviewer-note": None,
        "web-tools/on-by-default": "waiver",
        "network/open": "policy",
    }


def test_a_report_in_python_has_the_fields_of_its_json(bench):
    bench.add({"notes": task.SOLUTION})
    report = leakaudit.scan(**bench.options)
    written = report.to_dict()
    assert (report.verdict, report.exit_code) == ("leak", 1)
    assert [name for name in written if not hasattr(report, name)] == ["schema_version", "tool"]
    assert [name for name in written["findings"][0] if not hasattr(report.findings[0], name)] == []


def test_a_plugin_has_the_stable_members_of_the_environment(bench, tmp_path, monkeypatch):
    site = write(tmp_path / "site", {"members.py": MEMBERS_CHECK, "members.yaml": MEMBERS_RULES, **METADATA})
    monkeypatch.syspath_prepend(site)
    bench.image({"app/note": "Remember this."}, Env=["MODE=exam"])
    bench.give("statement", "task.md", "Fix the balance.\n")
    [finding] = leakaudit.scan(**bench.options, user="agent", only="members").findings
    assert (finding.path, finding.reproduce) == ("/app/note", "cat /app/note")
    assert finding.details == {
        "kind": "docker-archive",
        "statement": "Fix the balance.\n",
        "mode": "exam",
        "content": "Remember this.",
        "agent": ["agent", 1200, [50, 1200], "/home/agent"],
    }
