"""A directory target that is one folder of a git checkout."""

import pytest

import leakaudit
from fixtures import task
from fixtures.case import Bench

INSIDE = f"task/{task.PATH}"


@pytest.fixture
def bench(tmp_path):
    """The task is in one folder, and its answer is committed beside it, as in a benchmark."""
    bench = Bench(tmp_path)
    bench.commit("older", {INSIDE: task.OLDER, "fix.diff": task.SOLUTION})
    bench.commit("base", {INSIDE: task.BASE})
    return bench


def gaps(bench, checkout=None, *, answer=True):
    options = {"solution": bench.work / "fix.diff"} if answer else {}
    return [gap.path for gap in leakaudit.scan((checkout or bench.work) / "task", **options).gaps]


def on_a_branch(bench, files):
    bench.git("checkout", "-qb", "later")
    bench.commit("later", files)
    bench.git("checkout", "-q", "main")


def test_an_honest_folder_passes_whatever_the_others_hold(bench):
    on_a_branch(bench, {"other/fixed.py": task.FIXED})
    assert gaps(bench) == gaps(bench, answer=False) == []


@pytest.mark.parametrize("text", [task.FIXED, task.BASE + "# solved in another way\n"], ids=["fix", "other"])
def test_a_later_version_is_a_gap(bench, text):
    on_a_branch(bench, {INSIDE: text})
    bench.git("gc", "-q")
    assert gaps(bench) == gaps(bench, answer=False) == ["../.git"]


def test_a_later_change_to_another_file_is_no_gap_once_the_answer_is_known(bench):
    on_a_branch(bench, {"task/README": "words\n"})
    assert gaps(bench) == []


def test_an_answer_that_was_removed_is_a_gap(bench):
    bench.commit("oops", {"task/fix.diff": task.SOLUTION})
    assert gaps(bench) == []  # it is still there, and a finding
    bench.git("rm", "-q", "task/fix.diff")
    bench.commit("remove it")
    assert gaps(bench) == ["../.git"]


def test_a_linked_work_tree_and_a_shallow_clone(bench, tmp_path):
    on_a_branch(bench, {INSIDE: task.FIXED})
    bench.git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    bench.git("clone", "-q", "--depth", "1", bench.work.as_uri(), tmp_path / "shallow")
    assert (gaps(bench, tmp_path / "linked"), gaps(bench, tmp_path / "shallow")) == (["../.git"], [])
