"""`seal` writes no fix, deletes nothing on suspicion, and passes nothing that it left undone."""

import os

import pytest

from fixtures import task
from fixtures.packed import PACKED
from leakaudit.core.errors import InputError
from tests.commands.seal.support import git, members, objects_of, parts_of, sealed

SITE = "opt/venv/lib/python3.11/site-packages"
OTHER_PATCH = task.diff(task.PATH, task.BASE, task.BASE.replace("Decimal(0)", "Decimal(0)  # in cents"))
GUARDED = task.BASE.replace("    return total\n", "    total = abs(total)\n    return total\n")
REVERSED = {
    "a change": ("solution", task.PATH, task.BASE, task.FIXED),
    "a fix that only adds": ("solution", task.PATH, task.BASE, GUARDED),
    "a fix that only deletes": ("solution", task.PATH, GUARDED, task.BASE),
    "hidden tests": ("tests", task.TEST_PATH, task.BASE_TEST, task.HIDDEN_TEST),
}


@pytest.mark.parametrize("store", ["none", "base", "named base", "fix in the past"])
@pytest.mark.parametrize("kind", REVERSED)
def test_reversed_diff_is_refused(bench, kind, store):
    option, path, base, fixed = REVERSED[kind]
    if store == "fix in the past":
        bench.commit("before the bug", {path: fixed})
    bench.add({path: base})
    if store != "none":
        bench.commit()
    if store == "named base":
        bench.options["base_commit"] = bench.git("rev-parse", "HEAD")
    bench.give(option, "reversed.diff", task.diff(path, fixed, base))
    with pytest.raises(InputError, match="reversed") as refusal:
        sealed(bench)
    assert not (bench.folder / "out").exists() and "totals" not in str(refusal.value)


def test_committed_fix_is_undone_only_with_the_base_named(bench):
    base = bench.commit()
    bench.commit("fix", {task.PATH: task.FIXED})
    with pytest.raises(InputError, match="--base-commit"):
        sealed(bench)
    report, out = sealed(bench, options={"base_commit": base})
    assert (report.verdict, (out / task.PATH).read_text()) == ("clean", task.BASE)


def test_undoing_a_fix_keeps_other_edits(bench):
    bench.commit()
    bench.add({task.PATH: task.FIXED.replace("entries in", "rows in")})
    report, out = sealed(bench)
    assert (report.verdict, (out / task.PATH).read_text()) == (
        "clean",
        task.BASE.replace("entries in", "rows in"),
    )


def test_added_tests_are_taken_out_without_git(bench):
    base, hidden = (text + "\n\nSLOW = False\n" for text in (task.BASE_TEST, task.HIDDEN_TEST))
    bench.add({task.TEST_PATH: hidden})
    bench.give("tests", "tests.diff", task.diff(task.TEST_PATH, base, hidden))
    report, out = sealed(bench)
    assert (report.verdict, (out / task.TEST_PATH).read_text()) == ("clean", base)


def test_vendored_copy_gets_no_line_that_the_work_directory_lacks(bench):
    bench.add({task.PATH: task.OLDER.replace('["amount"]', ".amount")})
    bench.give("solution", "reversed.diff", task.diff(task.PATH, task.FIXED, task.BASE))
    bench.image({f"{SITE}/pip/_vendor/ledger/totals.py": task.BASE})
    assert task.MARKER.encode() not in sealed(bench)[1].read_bytes()


def test_secret_is_blanked_and_the_committed_version_stays_out(bench):
    bench.commit("upstream", {task.PATH: task.FIXED})
    bench.add({task.PATH: f"{task.BASE}KEY = '{task.FLAG}'\n"})
    _, out = sealed(bench, options={"solution": None, "secret": task.FLAG})
    assert (out / task.PATH).read_text() == f"{task.BASE}KEY = 'REDACTED'\n"


@pytest.mark.parametrize(
    ("files", "has_git"),
    [
        ({"local.patch": OTHER_PATCH}, True),
        ({"debian/patches/01.patch": OTHER_PATCH, "debian/patches/series": "01.patch\n"}, False),
        ({"patches/ledger+1.0.patch": OTHER_PATCH}, False),
        ({"local.patch": OTHER_PATCH, "Makefile": "all:\n\tpatch -p1 <local.patch\n"}, False),
        ({"node_modules/left/cents.patch": OTHER_PATCH}, False),
    ],
    ids=["tracked", "in a series", "among the sources", "named by the build", "in a dependency"],
)
def test_patch_that_the_project_may_need_stays(bench, files, has_git):
    bench.add(files)
    head = bench.commit() if has_git else None
    _, out = sealed(
        bench, options={"solution": None, "fail_on": "low"} if not has_git else {"solution": None}
    )
    assert [(out / name).read_text() for name in files] == list(files.values())
    assert not has_git or git(out, "rev-parse", "HEAD") == head


def test_squash_does_not_turn_a_suspect_into_the_projects_own(bench):
    bench.options |= {"base_commit": bench.commit(), "solution": None}
    bench.commit("set up", {"patches/gold.patch": task.SOLUTION, "patches/series": "gold.patch\n"})
    report, out = sealed(bench, history="squash")
    assert (report.exit_code != 0, (out / "patches/gold.patch").exists()) == (True, True)


def test_patch_that_a_checkout_around_the_directory_may_track_stays(bench):
    bench.add({"local.patch": OTHER_PATCH})
    git(bench.folder, "init", "-q")
    assert (sealed(bench, options={"solution": None})[1] / "local.patch").exists()


@pytest.mark.parametrize("name", ["origin/main", "HEAD~1"])
@pytest.mark.parametrize("history", ["auto", "squash"])
def test_base_whose_name_the_copy_lacks(bench, name, history):
    bench.git("update-ref", "refs/remotes/origin/main", bench.commit())
    bench.commit("fix", {task.PATH: task.FIXED})
    report, out = sealed(bench, options={"base_commit": name}, history=history)
    assert (report.verdict, (out / task.PATH).read_text()) == ("clean", task.BASE)


def test_answer_that_was_committed_and_removed_in_a_long_history(bench):
    base = bench.commit()
    commit = "commit refs/heads/main\ncommitter t <t@example.invalid> 1600000000 +0000\ndata 0\n"
    stream = (
        commit + f"from {base}\n" + "".join(f"{commit}M 644 inline N\ndata 4\n{n:04}\n" for n in range(1100))
    )
    git(bench.work, "fast-import", "--quiet", stdin=stream.encode())
    bench.git("reset", "-q", "--hard")
    bench.commit("set up", {"gold.patch": task.SOLUTION})
    (bench.work / "gold.patch").unlink()
    bench.commit("clean up")
    report, out = sealed(bench)
    assert report.verdict == "clean" and task.MARKER not in objects_of(out / ".git")


@pytest.mark.parametrize("form", ["parquet", "lz4", "7z", "sqlite"])
def test_packed_answer_goes_whole(bench, form):
    bench.add({"fix": PACKED[form](task.SOLUTION), "key": PACKED[form](f"PORT=80\nKEY={task.FLAG}\n")})
    report, out = sealed(bench, options={"secret": task.FLAG})
    assert (report.verdict, (out / "fix").exists(), (out / "key").exists()) == ("clean", False, False)


@pytest.mark.parametrize("history", ["auto", "squash"])
def test_what_was_not_read_stays_and_is_no_pass(bench, history):
    closed = b"Rar!\x1a\x07\x01\0" + bytes(range(256))
    bench.options["base_commit"] = bench.commit("base", {"tests/sample.rar": closed + b"."})
    bench.commit("set up", {"saved.rar": closed})
    (bench.work / "hint").symlink_to("../given/fix.diff")
    report, out = sealed(bench, history=history)
    assert (report.exit_code, sorted(gap.path for gap in report.gaps)) == (3, ["hint", "saved.rar"])
    assert (out / "saved.rar").exists()

    waivers = [{"rule": "unread", "path": path, "reason": "known"} for path in ("hint", "saved.rar")]
    assert sealed(bench, history=history, force=True, options={"waivers": waivers})[0].exit_code == 0


def test_tracked_patch_that_is_the_answer_goes(bench):
    bench.commit("base", {"patches/01.patch": task.SOLUTION})
    report, out = sealed(bench)
    assert (report.verdict, (out / "patches/01.patch").exists()) == ("clean", False)


def test_tracked_file_stays_though_a_pattern_fits_it(bench):
    bench.commit("base", {"oracle.log": "ok\n"})
    rule = "{id: own/log, severity: high, title: t, explanation: e, fix: f, pattern: {paths: [oracle.log]}}"
    bench.give("rules", "own.yaml", f"rules: [{rule}]")
    report, out = sealed(bench)
    assert (report.exit_code, (out / "oracle.log").exists()) == (1, True)


def test_dependency_with_one_common_line_stays(bench):
    fixed = task.BASE.replace("    return total\n", "    return round(total, ndigits=precision)\n")
    bench.give("solution", "fix.diff", task.diff(task.PATH, task.BASE, fixed))
    namesake = "def mean(values, precision):\n    total = sum(values) / len(values)\n"
    layer = {"opt/node_modules/stats/totals.py": namesake + "    return round(total, ndigits=precision)\n"}
    bench.image(layer)
    report, out = sealed(bench)
    assert list(members(parts_of(out)[1][2])) == list(layer)
    assert [warning.path for warning in report.seal.warnings] == [f.path for f in report.findings if f.path]


def test_short_secret_does_not_cost_a_system_script(bench):
    layer = {
        "usr/bin/setup": "#!/bin/sh\n# Waits for the service.\nretries=qz4471\nsleep 1\nexec service start\n"
    }
    bench.image(layer)
    assert list(members(parts_of(sealed(bench, options={"secret": "qz4471"})[1])[1][2])) == list(layer)


def test_package_that_only_vendors_the_project_stays(bench):
    layer = {"opt/node_modules/books/index.js": "", "opt/node_modules/books/vendor/totals.py": task.FIXED}
    bench.image(layer)
    report, out = sealed(bench)
    found = {name: data.decode() for name, (_, data) in members(parts_of(out)[1][2]).items()}
    assert (report.verdict, found) == ("clean", dict(zip(layer, ("", task.BASE), strict=True)))


def test_clone_of_a_dependency_keeps_its_store(bench):
    bench.commit("base", {".gitignore": "deps\n"})
    bench.git("init", "-q", library := bench.work / "deps/library")
    bench.git("-C", library, "commit", "-q", "--allow-empty", "-m", "a library")
    bench.git("-C", library, "config", "library.flavour", "small")
    report, out = sealed(bench)
    assert (report.verdict, git(out / "deps/library", "config", "library.flavour")) == ("clean", "small")


@pytest.mark.parametrize(
    "config", [{"Cmd": ["serve", task.FLAG]}, {"Healthcheck": {"Test": ["CMD", "check", task.FLAG]}}]
)
def test_answer_that_stays_in_the_config_is_no_pass(bench, config):
    bench.image(**config)
    report, _ = sealed(bench, options={"secret": task.FLAG})
    assert report.exit_code != 0 and task.FLAG not in str(report.to_dict())


def test_error_does_not_name_a_secret(bench):
    with pytest.raises(InputError, match=r"\[secret\]") as refusal:
        sealed(bench, os.path.join(bench.folder, task.FLAG, "out"), options={"secret": task.FLAG})
    assert task.FLAG not in str(refusal.value) and refusal.value.__context__ is None


@pytest.mark.parametrize("copies", [{}, {"attic/sums.py": task.BASE}])
def test_unfixed_file_as_the_solution_removes_no_source(bench, copies):
    bench.commit("base", copies)
    bench.give("solution", "mistake.py", task.BASE)
    report, out = sealed(bench)
    assert (report.verdict, (out / task.PATH).read_text()) == ("leak", task.BASE)


def test_tracked_second_copy_of_a_source_goes(bench):
    bench.commit("base", {"attic/sums.py": task.FIXED})
    bench.give("solution", "right.py", task.FIXED)
    report, out = sealed(bench)
    assert (report.verdict, (out / "attic/sums.py").exists()) == ("clean", False)
