"""Bytecode from compilers other than this Python."""

import shutil
import subprocess

import pytest

import leakaudit
from fixtures import task

JAVA = "class Totals {\n  static int balance(int amount) {\n%s    return amount;\n  }\n}\n"
GUARD = '    if (amount < 0) throw new IllegalStateException("entry was voided_on posting");\n'


@pytest.mark.skipif(not shutil.which("javac"), reason="javac is not installed")
@pytest.mark.parametrize("leaky", [True, False])
def test_java_class(bench, leaky):
    bench.give("solution", "fix.diff", task.diff("Totals.java", JAVA % "", JAVA % GUARD))
    bench.add({"Totals.java": JAVA % (GUARD * leaky)})
    subprocess.run(["javac", "-d", "classes", "Totals.java"], cwd=bench.work, check=True)
    bench.add({"Totals.java": JAVA % ""})
    findings = [f for f in leakaudit.scan(**bench.options).findings if f.severity == "critical"]
    assert [finding.path for finding in findings] == ["classes/Totals.class"] * leaky
    for finding in findings:
        assert task.MARKER in subprocess.check_output(
            finding.reproduce, shell=True, cwd=bench.work, text=True
        )


@pytest.mark.skipif(not shutil.which("javac"), reason="javac is not installed")
@pytest.mark.parametrize(
    ("touched", "compiled", "is_leak"),
    [
        ("package acme.ledger;", "package acme.ledger;", True),
        ("/* package old; */\npackage acme.ledger; // ours", "package acme.ledger;", True),
        ("package acme.ledger;", "package other.ledger;", False),
        ("package acme.ledger;", "", False),
        ("", "package acme.ledger;", False),
    ],
)
def test_a_class_is_a_version_of_the_touched_one_only_in_its_package(bench, touched, compiled, is_leak):
    # A long takes two places among a class file's constants.
    source = "%s\n" + JAVA.replace("return amount", "return (int) (amount % 50000000000L)").replace(
        " % ", " %% "
    )
    bench.give(
        "solution", "fix.diff", task.diff("Totals.java", source % (touched, ""), source % (touched, GUARD))
    )
    bench.add({"Totals.java": source % (compiled, GUARD)})
    subprocess.run(["javac", "-d", "classes", "Totals.java"], cwd=bench.work, check=True)
    bench.add({"Totals.java": source % (touched, "")})
    rules = [
        finding.rule for finding in leakaudit.scan(**bench.options).findings if finding.severity != "low"
    ]
    assert ("answer-copies/bytecode" in rules) == is_leak
