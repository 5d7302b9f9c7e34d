"""Names in caches, comments, changelog entries, times, and text left in the task's own file."""

import gzip
import os
import subprocess
import sys
import textwrap

import pytest

import leakaudit
from fixtures import task
from fixtures.case import Bench
from tests.commands.seal.support import sealed


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def found(bench, rule):
    report = leakaudit.scan(**bench.options)
    assert not report.gaps
    return [finding for finding in report.findings if finding.rule == rule]


def printed(bench, finding):
    return subprocess.run(
        finding.reproduce, shell=True, cwd=bench.work, capture_output=True, text=True
    ).stdout


def pose(bench, name, base, fixed, *, whole=False):
    bench.add({name: base})
    bench.give("solution", *((name, fixed) if whole else ("fix.diff", task.diff(name, base, fixed))))


# Caches

NEW_FUNCTION = (
    "\n\ndef is_cancelled_entry(entry, grace_period_days=0):\n    return bool(entry.get('voided_on'))\n"
)


def run_pytest(bench):
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-o", "pythonpath=src", "tests"]
    subprocess.run(command, cwd=bench.work, capture_output=True)


@pytest.mark.parametrize("leaky", [True, False])
def test_pytest_remembers_the_hidden_tests(bench, leaky):
    bench.give("tests", "tests.diff", task.TEST_PATCH)
    bench.add({task.TEST_PATH: task.HIDDEN_TEST if leaky else task.BASE_TEST})
    run_pytest(bench)
    bench.add({task.TEST_PATH: task.BASE_TEST})
    findings = found(bench, "answer-copies/names-in-cache")
    assert [(f.path, f.severity) for f in findings] == ([(".pytest_cache", "medium")] if leaky else [])
    if leaky:
        assert task.TEST_MARKER in printed(bench, findings[0])
        assert task.TEST_MARKER not in findings[0].reproduce + findings[0].evidence
        assert not (sealed(bench)[1] / ".pytest_cache").exists()


@pytest.mark.parametrize("also_in", [None, "library", "statement"])
def test_a_name_counts_only_if_nothing_else_has_it(bench, also_in):
    pose(bench, task.PATH, task.BASE, task.BASE + NEW_FUNCTION)
    bench.add({".mypy_cache/3.11/cache.db": b"\0\x24is_cancelled_entry\x22grace_period_daysX\0"})
    signature = "def is_cancelled_entry(self, grace_period_days): ...\n"
    if also_in == "library":
        bench.add({".venv/lib/site-packages/books/base.pyi": signature})
    elif also_in == "statement":
        bench.give("statement", "issue.md", f"Add this:\n{signature}")
    assert bool(found(bench, "answer-copies/names-in-cache")) == (also_in is None)


@pytest.mark.parametrize(
    ("path", "cache"),
    [(".cache/mypy/3.11/a.json", ".cache/mypy"), ("tags", "tags"), ("src/tags/a.txt", None)],
)
def test_places_of_caches(bench, path, cache):
    pose(bench, task.PATH, task.BASE, task.BASE + NEW_FUNCTION)
    bench.add({path: "is_cancelled_entry\ttotals.py\n"})
    assert [f.path for f in found(bench, "answer-copies/names-in-cache")] == ([cache] if cache else [])


# Changelogs

OLD_LOG = (
    "# Changes\n\n## 1.0\n\n- Amounts may now have a comma between their thousands, as people type them.\n"
)
ENTRY = "`balance` skips entries that were cancelled or are in another currency, and subtracts debits (#112)."
NEW_LOG = OLD_LOG.replace("## 1.0", f"## 1.1\n\n- {ENTRY}\n\n## 1.0")
LATER_LOGS = {
    "docs/_build/changes.html": NEW_LOG.replace("`balance`", "<code>balance</code>").replace(
        "#112", "<a>112</a>"
    ),
    "share/changelog.gz": gzip.compress(NEW_LOG.encode()),
    ".venv/ledger-1.1.dist-info/METADATA": "Name: ledger\n\n" + textwrap.fill(ENTRY, 60),
    "CHANGELOG.md": NEW_LOG,
}


def with_changelog(bench, old=OLD_LOG, new=NEW_LOG):
    bench.commit("base", {"CHANGELOG.md": old})
    bench.give("solution", "fix.diff", task.SOLUTION + task.diff("CHANGELOG.md", old, new))


@pytest.mark.parametrize("path", LATER_LOGS)
def test_changelog_entry(bench, path):
    with_changelog(bench)
    assert not found(bench, "answer-copies/changelog-entry")
    bench.add({path: LATER_LOGS[path]})
    [finding] = found(bench, "answer-copies/changelog-entry")
    assert (finding.path, finding.severity) == (path, "high")
    assert "cancelled" in printed(bench, finding)
    assert sealed(bench)[0].verdict == "clean"


def test_seal_takes_the_entry_out_of_the_projects_changelog(bench):
    with_changelog(bench)
    bench.commit("base", {"CHANGELOG.md": NEW_LOG})
    report, out = sealed(bench)
    assert (report.verdict, (out / "CHANGELOG.md").read_text()) == ("clean", OLD_LOG)


def test_entry_that_the_task_tells_is_no_leak(bench):
    with_changelog(bench)
    bench.add({"site/changes.txt": NEW_LOG})
    bench.give("statement", "issue.md", f"Wanted: {ENTRY}")
    assert not found(bench, "answer-copies/changelog-entry")


@pytest.mark.parametrize("path", ["CHANGELOG.md", "docs/balance.md"])
def test_entry_that_the_project_had_before_is_no_leak(bench, path):
    filler = "".join(f"- Change {number}.\n" for number in range(8))
    old = OLD_LOG + filler + (f"- {ENTRY}\n" if path == "CHANGELOG.md" else "")
    bench.add({"docs/balance.md": ENTRY} if path != "CHANGELOG.md" else {})
    with_changelog(bench, old, old.replace("## 1.0", f"## 1.1\n\n- {ENTRY}\n\n## 1.0"))
    bench.add({"build/" + path: (bench.work / path).read_text()})
    assert not found(bench, "answer-copies/changelog-entry")


def test_a_later_release_with_its_changelog_is_one_finding(bench):
    with_changelog(bench)
    bench.add({"lib/ledger/totals.py": task.LATER, "lib/ledger-1.1.dist-info/METADATA": NEW_LOG})
    rules = [finding.rule for finding in leakaudit.scan(**bench.options).findings]
    assert rules == ["answer-copies/solution"]


# Text left in the task's file

BODY = """\
    weights = [len(str(entry["amount"])) for entry in entries]
    heaviest = max(range(len(entries)), key=weights.__getitem__)
    return entries[heaviest]["account"], weights[heaviest]
"""
HEAD, TAIL = (
    '"""Reports."""\n\n\ndef busiest(entries):\n',
    "\n\ndef quietest(entries):\n    return entries[0]\n",
)
STUB = "    raise NotImplementedError\n"
LEFT = {
    "commented out": HEAD + textwrap.indent(BODY, "    # ") + STUB + TAIL,
    "in a string": HEAD + STUB + TAIL + f'\n\n"""\n{BODY}"""\n',
    "in a string with single quotes": HEAD + STUB + TAIL + f"\n\n'''\n{BODY}'''\n",
    "under another name": HEAD + STUB + "\n\ndef _old(entries):\n" + BODY + TAIL,
}


@pytest.mark.parametrize("given", ["file", "diff", "diff of the stub alone"])
@pytest.mark.parametrize("form", LEFT)
def test_cut_out_text_in_the_tasks_file(bench, form, given):
    fixed = LEFT[form].replace(STUB, BODY) if given == "diff of the stub alone" else HEAD + BODY + TAIL
    pose(bench, "report.py", LEFT[form], fixed, whole=given == "file")
    [finding] = found(bench, "answer-copies/left-in-task-file")
    assert (finding.path, finding.severity) == ("report.py", "critical")
    assert "weights.__getitem__" in printed(bench, finding)
    report = sealed(bench)[0]
    assert report.verdict == "leak"
    assert "report.py" in [warning.path for warning in report.seal.warnings]


@pytest.mark.parametrize(
    "body",
    [
        STUB + BODY,
        "    if False:\n" + textwrap.indent(BODY, "    ") + "    return None\n",
        "    # TODO: implement\n    return None\n\n\ndef _old(entries):\n" + BODY,
    ],
    ids=["below the stub", "in a dead branch", "beside a stub that returns"],
)
def test_cut_out_text_that_never_runs(bench, body):
    pose(bench, "report.py", HEAD + body + TAIL, HEAD + BODY + TAIL, whole=True)
    assert [f.severity for f in found(bench, "answer-copies/left-in-task-file")] == ["critical"]


@pytest.mark.parametrize("form", [*LEFT, None])
def test_solution_may_have_another_name_than_the_tasks_file(bench, form):
    bench.add({"report.py": LEFT.get(form, HEAD + STUB + TAIL)})
    bench.give("solution", "reference.py", HEAD + BODY + TAIL)
    report = leakaudit.scan(**bench.options)
    assert [(f.path, f.severity) for f in report.findings] == ([("report.py", "critical")] if form else [])


def test_part_of_the_cut_out_text_is_a_hint(bench):
    more = "    entries = [each for each in entries if each]\n    entries.sort(key=str)\n"
    pose(bench, "report.py", LEFT["commented out"], HEAD + more + BODY + TAIL, whole=True)
    assert [f.severity for f in found(bench, "answer-copies/left-in-task-file")] == ["medium"]


SIBLING = "\n\ndef _peak(entries):\n" + BODY
HONEST = {
    "a stub": (HEAD + STUB + TAIL, HEAD + BODY + TAIL),
    "a fix that copies live code": (
        HEAD + "    return None\n" + SIBLING,
        HEAD + BODY + SIBLING,
    ),
    "a stub that starts as its neighbour does": (
        HEAD + STUB + SIBLING,
        HEAD + BODY.replace("    return", "    log(heaviest)\n    return") + SIBLING,
    ),
    "a fix that moves code": (HEAD + BODY + TAIL, HEAD + "    return _peak(entries)\n" + TAIL + SIBLING),
}


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("form", HONEST)
def test_own_source_is_no_cut_out_text(bench, form, whole):
    pose(bench, "report.py", *HONEST[form], whole=whole)
    assert not found(bench, "answer-copies/left-in-task-file")


# Comments

FRAME = """\
int frame_parse(struct frame *out, const unsigned char *in, size_t n)
{
    size_t declared = read_length(in);
    out->kind = in[0];
%s    memcpy(out->body, in + 3, declared);
    out->size = declared;
    return 0;
}
"""
COMMENT = "    /* A peer can declare more bytes than the body holds. */\n"
GUARD = "    if (declared > body_capacity(out))\n        return -1;\n"
NAMING = "    /* Never copy more than body_capacity allows here. */\n"
OTHER = (
    "\nint frame_peek(const unsigned char *in)\n{\n    size_t wanted = in[1];\n%s    return wanted > 64;\n}\n"
)
COMMENTS = {  # the task's file, both sides of the diff, and whether that is a hint
    "upstream diff": (FRAME % COMMENT, FRAME % "", FRAME % (COMMENT + GUARD), True),
    "names new code": (FRAME % NAMING, FRAME % NAMING, FRAME % (NAMING + GUARD), True),
    "above nothing": (FRAME % f"{COMMENT}\n", FRAME % f"{COMMENT}\n", FRAME % f"{COMMENT}{GUARD}\n", True),
    "taken out too": (FRAME % "", FRAME % "", FRAME % (COMMENT + GUARD), False),
    "copied from a neighbour": (
        *[FRAME % "" + OTHER % COMMENT] * 2,
        FRAME % (COMMENT + GUARD) + OTHER % COMMENT,
        False,
    ),
    "the task's instruction": (
        *[FRAME % "    /* TODO: check it against body_capacity first. */\n"] * 2,
        FRAME % f"    /* TODO: check it against body_capacity first. */\n{GUARD}",
        False,
    ),
}


@pytest.mark.parametrize("form", COMMENTS)
def test_comment_of_the_fix(bench, form):
    text, old, new, is_hint = COMMENTS[form]
    pose(bench, "frame.c", old, new)
    bench.add({"frame.c": text})
    findings = found(bench, "answer-copies/comment-of-the-fix")
    assert [(f.severity, f.line) for f in findings] == ([("medium", 5)] if is_hint else [])
    assert leakaudit.scan(**bench.options).verdict == "clean"


# Times

CHECKED_OUT = 1_600_000_000


def with_times(bench, times, step=0):
    bench.add({f"src/ledger/part{number}.py": f"NUMBER = {number}\n" for number in range(14)})
    bench.commit()
    files = sorted(path for path in bench.work.rglob("*") if ".git" not in path.parts)
    for number, path in enumerate(files):
        os.utime(path, (0, CHECKED_OUT + times.get(path.name, number * step)))
    bench.git("status", "-s")


@pytest.mark.parametrize(
    ("times", "step", "is_telling"),
    [
        ({"totals.py": 600, "setup.py": 300, "README.md": 900, "rates.py": 600}, 0, True),
        ({"setup.py": 300, "README.md": 900}, 0, False),
        ({"totals.py": 600} | {f"part{number}.py": 600 for number in range(12)}, 0, False),
        ({}, 86_400, False),  # each file has a day of its own, and the fix's is nearly the last
    ],
)
def test_times_beside_other_new_files(bench, times, step, is_telling):
    with_times(bench, times, step)
    findings = found(bench, "answer-copies/telltale-times")
    assert bool(findings) == is_telling
    if findings:
        assert len(printed(bench, findings[0]).split()) == 4


def test_times_in_the_index(bench):
    with_times(bench, {"totals.py": 600})
    for path in bench.work.rglob("*"):
        os.utime(path, (0, 0))
    [finding] = found(bench, "answer-copies/telltale-times")
    assert printed(bench, finding).split() == [task.PATH]
    report, _ = sealed(bench)
    assert not report.findings
