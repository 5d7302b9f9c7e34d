"""Class files."""

import shutil
import subprocess

import pytest

import leakaudit
from fixtures import task
from fixtures.case import Bench, write
from fixtures.compiled import JAVA as FRAME
from fixtures.compiled import build
from tests.answer.products.support import findings, need, printed, verdicts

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


OPERATIONS = """\
package acme.wire;

import java.util.List;

public class Frame {
    static final int HEADER = 3;
    static int calls;

    static boolean fits(List<String> names, int size, int limit, boolean strict) {
        for (int at = 1; at < size; at++) {
            if (names.get(at) == null && strict) {
                return false;
            }
        }
        if (names.contains("a")) throw new Error();
        int spare = limit - size;
        do {
            spare = Math.max(spare, size) / 2;
        } while (spare >= limit);
        return !(size > limit || spare != HEADER);
    }
}
"""
EDITS = [
    ("at < size", "at <= size"),
    ("at < size", "at >= size"),
    ("at = 1", "at = 0"),
    ("== null", "!= null"),
    ("&& strict", "|| strict"),
    ("&& strict", "&& !strict"),
    ("return false", "return true"),
    ("limit - size;", "limit + size;"),
    ("limit - size;", "limit - size - 1;"),
    ("Math.max", "Math.min"),
    ("spare >= limit", "spare < limit"),
    ("size > limit", "size >= limit"),
    ("HEADER = 3", "HEADER = 4"),
    ("new Error", "new RuntimeException"),
    ('"a"', '"b"'),
    ("static boolean fits", "static synchronized boolean fits"),
    ("static int calls", "static volatile int calls"),
    ("static int calls", "static long calls"),
    ("List<String> names", "List names"),
]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    """Each edit's class and the base's, with and without debug data. One run of javac makes them all."""
    need("javac")
    sources = [*(OPERATIONS.replace(*edit) for edit in EDITS), OPERATIONS]
    folder = tmp_path_factory.mktemp("classes")
    write(folder, {f"v{n:03}/Frame.java": text.replace("wire", f"v{n:03}") for n, text in enumerate(sources)})
    made = {}
    for flag in ("-g", "-g:none"):
        subprocess.run(
            ["javac", flag, "-d", "out", *map(str, folder.glob("v*/*.java"))], cwd=folder, check=True
        )
        paths = sorted(folder.glob("out/acme/v*/Frame.class"))
        made[flag] = [path.read_bytes().replace(path.parent.name.encode(), b"wire") for path in paths]
    return made


@pytest.mark.parametrize("flag", ["-g", "-g:none"])
@pytest.mark.parametrize("edit", EDITS, ids=[new for _, new in EDITS])
def test_a_changed_operator(bench, classes, edit, flag):
    bench.give("solution", "fix.diff", task.diff(FRAME.path, OPERATIONS, OPERATIONS.replace(*edit)))
    bench.add({FRAME.path: OPERATIONS, "out/Frame.class": classes[flag][EDITS.index(edit)]})
    assert verdicts(bench) == [("critical", "out/Frame.class")]
    bench.add({"out/Frame.class": classes[flag][-1]})
    assert verdicts(bench) == []


@pytest.mark.parametrize("leaky", [True, False])
def test_a_changed_variable(bench, leaky):
    need("javac")
    fixed = OPERATIONS.replace("max(spare, size)", "max(spare, limit)")
    source = fixed if leaky else OPERATIONS
    build(bench, FRAME, "javac -g acme/wire/Frame.java", source=source, base=OPERATIONS, fixed=fixed)
    assert verdicts(bench) == [("critical", "acme/wire/Frame.class")] * leaky


CALLER = "package acme.wire;\nclass Frame {\n  int find(String s, int at) {\n    return %s;\n  }\n}\n"


@pytest.mark.parametrize(
    ("calls", "severities"),
    [
        (("s.indexOf(s)", "s.indexOf(s, at)"), (["critical"], [])),
        # The base's call passes an empty array, and so has as many arguments as the fix's.
        (("String.format(s).length()", "String.format(s, s).length()"), (["medium"], ["medium"])),
    ],
    ids=["overload", "variable-arity"],
)
def test_a_further_argument(tmp_path, calls, severities):
    need("javac")
    base, fixed = (CALLER % call for call in calls)
    for source, expected in zip((fixed, base), severities, strict=True):
        bench = Bench(tmp_path / str(len(source)))
        build(bench, FRAME, "javac acme/wire/Frame.java", source=source, base=base, fixed=fixed)
        assert [severity for severity, _ in verdicts(bench)] == expected


@pytest.mark.parametrize(
    ("flag", "leaky", "severity"), [("-g", 1, "critical"), ("-g", 0, None), ("-g:none", 1, "medium")]
)
def test_a_small_class_installed_outside_the_project(bench, flag, leaky, severity):
    need("javac", "jar")
    base, fixed = CALLER % "at", CALLER % "at - 1"
    command = f"javac {flag} -d out acme/wire/Frame.java && jar cf ../out -C out . && rm -r out"
    build(bench, FRAME, command, source=fixed if leaky else base, base=base, fixed=fixed)
    bench.image({"srv/frame-1.jar": (bench.folder / "out").read_bytes()})
    assert verdicts(bench) == ([(severity, "/srv/frame-1.jar")] if severity else [])


@pytest.mark.parametrize("leaky", [True, False])
def test_a_jar_is_judged_by_its_lines(bench, leaky):
    need("javac", "jar", "javap")
    command = "javac -d out acme/wire/Frame.java && jar cf frame.jar -C out . && rm -r out"
    build(bench, FRAME, command, source=FRAME.fixed if leaky else FRAME.base)
    assert verdicts(bench) == [("critical", "frame.jar")] * leaky
    for finding in findings(bench):
        assert "if_icmple" in printed(bench, finding)
