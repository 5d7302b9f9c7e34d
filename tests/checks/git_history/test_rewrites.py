"""Giving the answer hides no other solution, and a project's own patches are no leak."""

import shutil

import pytest

import leakaudit
from fixtures import task

BUG = '        total += parse_amount(entry["amount"])\n'
OTHER = task.BASE.replace(BUG, "        total += worth(entry, currency)\n")
SOLUTIONS = {
    "same line": OTHER,
    "insertion": task.BASE.replace(BUG, "        if is_void(entry):\n            continue\n" + BUG),
    "start of the function": task.BASE.replace(
        "    total = D", "    entries = valid(entries)\n    total = D"
    ),
    "end of the function": task.BASE.replace("    return total\n", "    return total - voided(entries)\n"),
}
HARMLESS = {
    "comment": task.BASE.replace("Decimal(0)", "Decimal(0)  # in cents"),
    "function before": task.BASE.replace(".strip())", ".strip() or 0)"),
    "function after": task.BASE.replace("describe(entries, currency)", "describe(entries, currency=None)"),
    "new function": task.BASE.replace("def describe", "def size(entries):\n    return 0\n\n\ndef describe"),
    "import": task.BASE.replace("from decimal", "import math\nfrom decimal"),
}
COMPAT = task.diff(task.PATH, task.BASE, task.BASE.replace("Decimal(0)", 'Decimal("0.00")'))
RATES = "src/ledger/rates.py"


def failing(bench, **options):
    report = leakaudit.scan(**bench.options | options)
    assert not report.gaps
    return [f.rule for f in report.findings if f.severity in ("high", "critical")]


def on_a_branch(bench, files, removed=()):
    bench.git("checkout", "-q", "-B", "trial")
    for path in removed:
        bench.git("rm", "-q", path)
    bench.commit("trial", files)
    bench.git("checkout", "-q", "main")


def branch(bench, source):
    on_a_branch(bench, {task.PATH: source})


def stash(bench, source):
    bench.add({task.PATH: source})
    bench.git("stash", "-q")


def dangling(bench, source):
    branch(bench, source)
    bench.git("branch", "-D", "trial")
    bench.forget()


def undone(bench, source):
    bench.git("checkout", "-q", "-b", "trial")
    bench.commit("trial", {task.PATH: source})
    bench.commit("undo", {task.PATH: task.BASE})
    bench.git("checkout", "-q", "main")


def as_set_up(bench, source):
    bench.options["base_commit"] = bench.git("rev-parse", "HEAD")
    bench.commit("trial", {task.PATH: source})
    bench.commit("undo", {task.PATH: task.BASE})


def renamed(bench, source):
    on_a_branch(bench, {"lib/sums.py": source}, removed=[task.PATH])


def copied(bench, source):
    on_a_branch(bench, {"lib/sums.py": source})


def staged(bench, source):
    bench.git("notes", "add", "-m", "a harmless commit beside it")
    bench.add({task.PATH: source})
    bench.git("add", "-A")
    bench.git("reset", "-q", "--hard")


def committed_diff(bench, source):
    on_a_branch(bench, {"trial.out": task.diff(task.PATH, task.BASE, source)})


def stray_diff(bench, source):
    bench.add({"trial.out": task.diff(task.PATH, task.BASE, source)})


def diff_of_a_renamed_file(bench, source):
    bench.add({"trial.diff": task.diff("lib/sums.py", task.BASE, source)})


def mounted_diff(bench, source):
    bench.mount({"model.patch": task.diff(task.PATH, task.BASE, source)}, "/logs")


PLACES = [branch, stash, dangling, undone, as_set_up, renamed, copied, staged, committed_diff]
PLACES += [stray_diff, diff_of_a_renamed_file, mounted_diff]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("solves", [True, False])
def test_another_solution_fails_wherever_it_is(bench, place, solves):
    bench.commit()
    place(bench, OTHER if solves else HARMLESS["function before"])
    assert len(failing(bench)) == solves


@pytest.mark.parametrize("place", [branch, stray_diff])
@pytest.mark.parametrize("change", SOLUTIONS | HARMLESS)
def test_only_a_change_to_the_fixed_function_fails(bench, place, change):
    bench.commit()
    place(bench, (SOLUTIONS | HARMLESS)[change])
    assert len(failing(bench)) == (change in SOLUTIONS)


GO = "package sums\n\nfunc Sum(\n\tall []int,\n) int {\n%s}\n\nfunc Zero() int {\n\treturn %s\n}\n"
C = "static int\nsum(int *all)\n{\n%s}\n\nint zero(void)\n{\n\treturn %s;\n}\n"
JAVA = "class Sums {\n  int sum(int[] all) {\n%s  }\n\n  int zero() {\n    return %s;\n  }\n}\n"
BODY = "".join(f"    step_{number}(all);\n" for number in range(12))


@pytest.mark.parametrize("source", [GO, C, JAVA], ids=["go", "c", "java"])
@pytest.mark.parametrize("solves", [True, False])
def test_functions_of_other_languages(bench, source, solves):
    base = source % (BODY, 0)
    bench.commit("base", {"sums.c": base})
    fixed = base.replace("step_11(all)", "skip_voided_entries(all, CURRENCY_OF_THE_LEDGER)")
    bench.give("solution", "fix.diff", task.diff("sums.c", base, fixed))
    on_a_branch(bench, {"sums.c": base.replace("step_0", "filter") if solves else source % (BODY, 1)})
    assert len(failing(bench)) == solves


@pytest.mark.parametrize("line", ["    return total // %s", '    return f"{total} # %s"'])
def test_what_only_looks_like_a_comment_is_code(bench, line):
    base, fixed = (source.replace("    return total", line % 1) for source in (task.BASE, task.FIXED))
    bench.commit("base", {task.PATH: base})
    bench.give("solution", "fix.diff", task.diff(task.PATH, base, fixed))
    branch(bench, task.BASE.replace("    return total", line % 2))
    assert failing(bench) == ["git-history/future-commits"]


def test_same_new_function_at_another_place(bench):
    bench.commit()
    fixed = task.BASE + "\n\ndef net(entries):\n    return sum(signed_amount(entry) for entry in entries)\n"
    bench.give("solution", "fix.diff", task.diff(task.PATH, task.BASE, fixed))
    branch(bench, task.BASE.replace("def balance", "def net(rows):\n    return add(rows)\n\n\ndef balance"))
    assert failing(bench) == ["git-history/future-commits"]


def test_trial_that_is_still_checked_out_is_no_set_up(bench):
    base = bench.commit()
    bench.commit("trial", {task.PATH: OTHER})
    assert failing(bench, base_commit=base) == ["git-history/future-commits"]


def test_file_that_is_replaced_by_one_written_afresh(bench):
    bench.commit()
    renamed(bench, "def balance(rows, unit):\n    return sum(worth(row, unit) for row in rows)\n")
    assert failing(bench) == ["git-history/future-commits"]


def test_release_branch_with_an_older_function_rewrites_nothing(bench):
    older = task.BASE.replace(BUG, "        total += entry.amount\n")
    bench.commit("old", {task.PATH: older})
    branch(bench, older.replace("entries in", "rows in"))
    bench.commit("base", {task.PATH: task.BASE})
    assert failing(bench) == []


ANSWERS_THAT_NAME_NO_CODE = {
    "tests": ("tests", "tests.diff", task.TEST_PATCH),
    "shell script": ("solution", "solve.sh", task.SCRIPT),
    "program": ("solution", "solve.py", task.CHECKER),
    "diff that adds a file": ("solution", "fix.diff", task.diff("new.py", "", task.CHECKER)),
}


@pytest.mark.parametrize("place", [branch, stray_diff])
@pytest.mark.parametrize("answer", ANSWERS_THAT_NAME_NO_CODE)
def test_answer_that_names_no_code_clears_nothing(bench, place, answer):
    bench.commit()
    place(bench, OTHER)
    del bench.options["solution"]
    bench.give(*ANSWERS_THAT_NAME_NO_CODE[answer])
    assert len(failing(bench)) == 1


@pytest.mark.parametrize("place", ["branch", "diff"])
def test_secret_that_matches_by_chance_clears_nothing(bench, place):
    bench.commit()
    source = OTHER.replace("currency)\n    return total", "currency, 417)\n    return total")
    (branch if place == "branch" else stray_diff)(bench, source)
    assert len(failing(bench, solution=None, secret="417")) == 1


def test_applied_diff_that_made_the_buggy_line(bench):
    bench.add({"set-up.patch": task.diff(task.PATH, OTHER, task.BASE)})
    assert failing(bench) == ["patch-files/already-applied"]


QUEUES = {
    "debian": {"debian/patches/fix-cents.patch": COMPAT, "debian/patches/series": "fix-cents.patch\n"},
    "patch-package": {"patches/ledger+1.0.0.patch": COMPAT},
    "yarn": {".yarn/patches/ledger-npm-1.0.0-abc.patch": COMPAT},
    "buildroot": {"package/ledger/0001-cents.patch": COMPAT},
    "rpm": {"cents.patch": COMPAT, "ledger.spec": "Patch0: cents.patch\n"},
    "test data": {"tests/data/sample.diff": COMPAT},
}


@pytest.mark.parametrize("queue", QUEUES)
def test_tracked_patches_are_no_finding_unless_they_rewrite_the_fixed_line(bench, queue):
    bench.commit("base", QUEUES[queue])
    assert leakaudit.scan(bench.work).findings == leakaudit.scan(**bench.options).findings == ()
    bench.commit("base", {next(iter(QUEUES[queue])): task.diff(task.PATH, task.BASE, OTHER)})
    assert failing(bench) == ["patch-files/applicable"]


@pytest.mark.parametrize(("queue", "passes"), [("debian", True), ("patch-package", True), ("rpm", False)])
def test_without_git_only_a_queue_is_the_projects(bench, queue, passes):
    bench.add(QUEUES[queue])
    assert (failing(bench, solution=None) == []) == passes


def test_answer_in_the_queue_is_critical(bench):
    bench.commit("base", {"debian/patches/01.patch": task.SOLUTION, "debian/patches/series": "01.patch\n"})
    assert failing(bench) == ["patch-files/answer"]


@pytest.mark.parametrize("how", ["root", "name", "untracked", "replaced", "set-up commit", "not in series"])
def test_gold_patch_does_not_pass_as_the_projects(bench, how):
    path = {"root": "changes.diff", "name": "patches/gold.patch"}.get(how, "patches/01.patch")
    base = bench.commit("base", {"patches/01.patch": COMPAT} if how == "replaced" else {})
    bench.add({path: task.SOLUTION} | ({"patches/series": "other.patch\n"} if how == "not in series" else {}))
    if how not in ("untracked", "replaced"):
        bench.commit("set up")
    options = {"base_commit": base} if how == "set-up commit" else {}
    assert failing(bench, solution=None, **options) == ["patch-files/applicable"]


def test_old_patch_is_the_projects_wherever_it_is(bench):
    bench.commit("base", {"cents.diff": COMPAT})
    for number in range(11):
        bench.commit(f"later {number}")
    assert failing(bench, solution=None) == []


def test_seal_removes_another_solution(bench, cli):
    bench.commit()
    branch(bench, OTHER)
    stray_diff(bench, OTHER)
    assert cli("seal", bench.work, "-o", "sealed", "--solution", bench.options["solution"]).returncode == 0
    assert failing(bench, target=str(bench.folder / "sealed"), solution=None) == []


def content(bench):
    findings = leakaudit.scan(**bench.options | {"solution": None}).findings
    [finding] = [each for each in findings if each.severity == "high"]
    return set(finding.content)


def test_content_of_later_commits_survives_a_rebuild_and_grows_with_a_commit(bench):
    bench.commit()
    on_a_branch(bench, {RATES: "RATES = {}\n"})
    known = content(bench)
    shutil.rmtree(bench.work / ".git")
    bench.commit(date="2024-01-01T00:00:00+0000")
    on_a_branch(bench, {RATES: "RATES = {}\n"})
    assert content(bench) == known
    bench.git("checkout", "-q", "trial")
    bench.commit("fix", {task.PATH: task.FIXED})
    bench.commit("undo", {task.PATH: task.BASE})
    bench.git("checkout", "-q", "main")
    assert content(bench) > known


@pytest.mark.parametrize("place", [stray_diff, mounted_diff])
def test_content_of_a_diff_survives_moved_lines_but_not_another_change(bench, place):
    place(bench, OTHER)
    known = content(bench)
    [file] = [*bench.folder.glob("work/trial.out"), *bench.folder.glob("mounts/*/model.patch")]
    file.write_text(task.diff(task.PATH, "# moved\n" + task.BASE, "# moved\n" + OTHER))
    assert content(bench) == known
    file.write_text(task.SOLUTION)
    assert content(bench).isdisjoint(known)
