import shutil

import pytest

import leakaudit
from fixtures.compiled import run


def need(*programs):
    if lacking := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"{lacking[0]} is not installed")


def findings(bench):
    report = leakaudit.scan(**bench.options)
    assert report.gaps == ()
    about_products = ("answer-copies/unverified-build", "answer-copies/bytecode")
    return [f for f in report.findings if f.severity in ("high", "critical") or f.rule in about_products]


def verdicts(bench):
    return [(finding.severity, finding.path) for finding in findings(bench)]


def printed(bench, finding):
    return run(bench, finding.reproduce).decode(errors="replace")
