"""Every case in fixtures/: leaks are found and shown, and sealed forms pass."""

import shutil
import subprocess
from fnmatch import fnmatch
from pathlib import Path

import pytest

import leakaudit
from fixtures import CASES, system
from leakaudit.checks.catalog import load_registry

every_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def without_answer(options):
    return {name: value for name, value in options.items() if name not in ("solution", "tests", "secret")}


def failing(report):
    return [(f.rule, f.path, f.evidence) for f in report.findings if f.severity in ("high", "critical")]


@every_case
def test_leak_is_found_and_its_command_shows_it(case, tmp_path, request):
    bench = case.build(tmp_path, leaky=True)
    report = leakaudit.scan(**bench.options)
    found = [f for f in report.findings if fnmatch(f.rule, case.rule) and f.severity == case.severity]
    assert found, (report.findings, report.gaps)
    if case.severity == "critical":
        assert len([f for f in report.findings if f.severity == "critical"]) == 1
    if case.blind:
        assert case.blind in [rule for rule, *_ in failing(leakaudit.scan(**without_answer(bench.options)))]
    if case.marker is None:
        return
    line = found[0].reproduce
    assert "\n" not in line
    if report.target.kind == "dir":
        if lacking := found[0].details.get("missing_programs"):
            pytest.skip(f"this machine has no {lacking[0]}")
        shell = [shutil.which("dash") or "sh", "-c", line]
        printed = subprocess.run(shell, cwd=bench.work, capture_output=True).stdout.decode(errors="replace")
    else:
        engine = request.getfixturevalue("engine")
        if lacking := system.missing(bench.programs):
            pytest.skip(f"this machine has no {lacking[0]} to put in the image")
        with engine.loaded(bench.options["target"]) as image:
            printed = engine.run(image, line, bench.options)
    assert case.marker in printed, line


@every_case
def test_sealed_form_passes(case, tmp_path):
    bench = case.build(tmp_path, leaky=False)
    report = leakaudit.scan(**bench.options)
    assert (failing(report), report.gaps) == ([], ())
    assert not [f for f in report.findings if f.rule == case.rule and f.severity == case.severity]
    if "forensics" not in case.name:
        blind = leakaudit.scan(**without_answer(bench.options))
        assert (failing(blind), blind.gaps) == ([], ())


def test_every_rule_has_a_case():
    covered = {rule for case in CASES.values() for rule in (case.rule, case.blind)}
    # These two have many rules, each tried in its own folder of tests.
    rules = {rule.id for rule in load_registry().rules.values() if rule.check not in ("gateway", "web-tools")}
    # What needs containers, networks or a whole repository is built by the test that expects it.
    tests = "".join(path.read_text() for path in Path(__file__).parents[1].rglob("test_*.py"))
    assert {rule for rule in rules - covered if f'"{rule}"' not in tests} == set()
