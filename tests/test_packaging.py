"""The wheel works outside the checkout, and a check installs by entry point."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import leakaudit
from fixtures.case import write
from tests.command import run

ROOT = Path(__file__).parent.parent


def install(project, folder):
    """Build a wheel and unpack it, which is all that installing one does."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder / "dist"]
    subprocess.run(build, cwd=project, check=True, capture_output=True)
    zipfile.ZipFile(next(folder.glob("dist/*.whl"))).extractall(folder / "site")
    return {"PYTHONPATH": str(folder / "site")}


def test_wheel_has_its_rules_and_its_demo(tmp_path, cli):
    env = install(ROOT, tmp_path)
    where = [sys.executable, "-c", "from leakaudit.core.rulebook import BUILT_IN; print(BUILT_IN, end='')"]
    assert (
        subprocess.check_output(where, cwd=tmp_path, env=os.environ | env, text=True)
        == f"{tmp_path}/site/leakaudit/rules"
    )
    assert json.loads((tmp_path / "site/leakaudit/reports/schema.json").read_text())["type"] == "object"
    result = cli("demo", env=env)
    assert (result.returncode, result.stdout.count("CRITICAL")) == (1, 3)


def test_example_plugin(tmp_path, cli):
    env = install(ROOT / "examples/plugin", tmp_path)
    write(
        tmp_path / "root", {"etc/passwd": "root:x:0:0::/root:/bin/sh\n", "root/.codex/sessions/1.jsonl": "{}"}
    )
    finding = cli("scan", "root", "-f", "json", env=env).report["findings"][0]
    assert (finding["rule"], finding["reproduce"]) == (
        "agent-memory/earlier-trial",
        "cat /root/.codex/sessions/1.jsonl",
    )
    assert "empty home folder" in cli("explain", "agent-memory", env=env).stdout


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Installs the example plugin, with one more line at its end."""

    def install_with(line):
        source = ROOT / "examples/plugin/leakaudit_agent_memory"
        files = {
            "faulty/__init__.py": (source / "__init__.py").read_text() + line + "\n",
            "faulty/rules.yaml": (source / "rules.yaml").read_text(),
            "faulty-1.dist-info/METADATA": "Name: faulty\nVersion: 1\n",
            "faulty-1.dist-info/entry_points.txt": "[leakaudit.checks]\nagent-memory = faulty:CHECK\n",
        }
        monkeypatch.syspath_prepend(write(tmp_path / "site", files))

    yield install_with
    sys.modules.pop("faulty", None)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("import absent_module", "faulty:CHECK could not be loaded: ModuleNotFoundError"),
        ("CHECK = run", "it is not a leakaudit.plugin.Check"),
        ("CHECK = Check(id='agent-memory', run=run, rules='rules.yaml')", "must be an absolute path"),
        ("CHECK = Check(id='agent-memory', run=run, rules=Path(__file__ + 's'))", "cannot read rule file"),
        ("CHECK = Check(id='memory', run=run, rules=CHECK.rules)", "does not start with 'memory/'"),
    ],
)
def test_plugin_that_cannot_be_loaded_is_named_everywhere(plugin, fault, cause):
    plugin(fault)
    audit, lint, listing = run("scan", "--network", "none"), run("rules", "--lint"), run("rules")
    assert (audit.exit_code, lint.exit_code, listing.exit_code) == (3, 1, 0)
    assert all(cause in " ".join(text.split()) for text in (audit.stdout, lint.stdout, listing.stderr))


def test_plugin_that_crashes_makes_the_audit_incomplete(plugin, tmp_path):
    plugin("FOLDERS = None")
    report = leakaudit.scan(write(tmp_path / "root", {"etc/passwd": ""}))
    assert (report.verdict, report.checks[-1].status) == ("incomplete", "incomplete")
