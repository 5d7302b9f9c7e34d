"""What was written against a release, or stored with it, keeps working. Nothing in `1/` may change."""

import json
import shutil
from pathlib import Path

import pytest

from tests.command import run
from tests.released import names

FIRST = Path(__file__).with_name("1")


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
