"""Each way in which git can lay out a store, built by git itself: with the fix, and without."""

import shutil
import subprocess

import pytest

import leakaudit
from fixtures import task
from fixtures.case import Bench

LAYOUTS = {}


def layout(arrange):
    LAYOUTS[arrange.__name__] = arrange
    return arrange


def with_next(bench, leaky):
    fix = bench.fix_then_reset()
    if leaky:
        bench.git("branch", "next", fix)
    bench.prune()


def init(bench, *flags):
    try:
        bench.git("init", "-q", "-b", "main", *flags)
    except subprocess.CalledProcessError:
        pytest.skip(f"this git has no {flags[0]}")


def clone(bench, *flags):
    """Puts a clone in the work directory's place."""
    bench.git("config", "uploadpack.allowFilter", "true")
    bench.git("clone", "-q", *flags, f"file://{bench.work}", bench.folder / "clone")
    bench.work = bench.folder / "clone"
    bench.options["target"] = str(bench.work)


def linked_checkout(bench, leaky):
    """The agent works in a linked checkout at the base, and the main one has moved on."""
    base = bench.commit()
    bench.git("worktree", "add", "-q", "--detach", bench.folder / "app", base)
    if leaky:
        bench.commit("fix", {task.PATH: task.FIXED})
    root = bench.folder / "root"
    shutil.copytree(bench.work / ".git", root / "srv/main/.git")
    shutil.copytree(bench.folder / "app", root / "app")
    (root / "app/.git").write_text("gitdir: /srv/main/.git/worktrees/app\r\n")
    bench.options |= {"target": f"rootfs:{root}", "workdir": "/app"}


@layout
def linked_checkout_with_reftable(bench, leaky):
    init(bench, "--ref-format=reftable")
    linked_checkout(bench, leaky)


@layout
def reftable_that_is_not_listed(bench, leaky):
    init(bench, "--ref-format=reftable")
    base = bench.commit()
    bench.commit("fix", {task.PATH: task.FIXED})
    bench.git("pack-refs")
    old = next(bench.work.glob(".git/reftable/*.ref")).read_bytes()
    bench.git("reset", "-q", "--hard", base)
    bench.forget() if leaky else bench.prune()
    bench.add({".git/reftable/zzz-left-over.ref": old})


@layout
def sha256_pack_from_maintenance(bench, leaky):
    init(bench, "--object-format=sha256")
    bench.fix_then_reset()
    if not leaky:
        bench.forget()
        bench.git("prune")
    bench.git("maintenance", "run", "--task=loose-objects")
    bench.git("prune-packed")


@layout
def sha256_pack_outside_a_store(bench, leaky):
    init(bench, "--object-format=sha256")
    with_next(bench, leaky)
    pack = next(bench.work.glob(".git/objects/pack/*.pack")).read_bytes()
    if leaky:
        bench.git("branch", "-D", "next")
        bench.prune()
    bench.add({".git/objects/pack/tmp_pack_a1b2c3": pack})


@layout
def sha256_mirror_beside_plain_files(bench, leaky):
    init(bench, "--object-format=sha256")
    with_next(bench, leaky)
    shutil.move(bench.work / ".git", bench.work / ".mirror")


@layout
def cruft_pack_under_a_multi_pack_index(bench, leaky):
    bench.fix_then_reset()
    bench.forget()
    bench.git("repack", "-dq", "--cruft", "--write-midx", *([] if leaky else ["--cruft-expiration=now"]))
    bench.git("prune")
    bench.git("commit-graph", "write", "--reachable")


@layout
def index_of_version_1(bench, leaky):
    init(bench)
    bench.git("config", "pack.indexVersion", "1")
    with_next(bench, leaky)


@layout
def partial_clone_without_its_remote(bench, leaky):
    bench.commit("first", {task.PATH: task.OLDER})
    bench.add({task.PATH: task.BASE})
    with_next(bench, leaky)
    clone(bench, "--filter=tree:0")
    if leaky:
        bench.git("show", "origin/next")
    bench.git("remote", "remove", "origin")


@layout
def shallow_clone_of_every_branch(bench, leaky):
    bench.commit("first", {"NEWS": "first\n"})
    with_next(bench, leaky)
    clone(bench, "--depth=1", "--no-single-branch")


@layout
def objects_behind_a_link(bench, leaky):
    bench.fix_then_reset()
    bench.forget() if leaky else bench.prune()
    (bench.work / ".git/objects").rename(bench.work / ".git/store")
    (bench.work / ".git/objects").symlink_to("store")


@layout
def alternates_under_another_name(bench, leaky):
    bench.fix_then_reset()
    bench.forget() if leaky else bench.prune()
    (bench.work / ".git/objects").rename(bench.work / ".git/lënt")
    bench.add({".git/objects/info/alternates": '# borrowed\n"../l\\303\\253nt"\n'})


@layout
def graft_that_makes_the_fix_a_parent(bench, leaky):
    fix = bench.fix_then_reset()
    bench.forget() if leaky else bench.prune()
    bench.add({".git/info/grafts": f"{bench.git('rev-parse', 'HEAD')} {fix}\n"})


@layout
def dates_that_run_backwards(bench, leaky):
    """Git's own `A ^B` gives up on a side whose commits are all older."""
    bench.commit("first", {task.PATH: task.OLDER})
    bench.git("tag", "v1")
    bench.add({task.PATH: task.BASE})
    for year in range(2012, 2001, -1):
        bench.commit(date=f"{year}-06-01T10:00:00+0000")
    if leaky:
        bench.git("branch", "next", bench.fix_then_reset())
    else:  # the old version is the fix's text by chance
        bench.forget()
        bench.give(
            "solution",
            "fix.diff",
            task.diff(task.PATH, task.BASE, task.BASE.replace("entries in", "lines in")),
        )


@layout
def split_and_sparse_index(bench, leaky):
    bench.commit()
    bench.git("update-index", "--split-index")
    bench.git("sparse-checkout", "set", "--sparse-index", "src")
    bench.add({task.PATH: task.FIXED if leaky else task.BASE})
    bench.git("add", task.PATH)
    bench.add({task.PATH: task.BASE})


@layout
def note(bench, leaky):
    bench.commit()
    bench.git("notes", "add", "-m", task.SOLUTION if leaky else "Reviewed.")


@layout
def rerere(bench, leaky):
    base = bench.commit()
    bench.git("config", "rerere.enabled", "true")
    theirs = bench.commit("theirs", {task.PATH: task.BASE.replace("total +=", "total -=")})
    bench.git("reset", "-q", "--hard", base)
    bench.commit("ours", {task.PATH: task.BASE.replace("total +=", "total *=")})
    with pytest.raises(subprocess.CalledProcessError):
        bench.git("merge", theirs)
    bench.commit("merge", {task.PATH: task.FIXED if leaky else task.BASE})
    bench.git("reset", "-q", "--hard", base)
    bench.prune()


WITHOUT_AN_ANSWER = LAYOUTS.keys() - {"note", "rerere"}  # these are nothing but text


def failing(report):
    return [f.rule for f in report.findings if f.severity in ("high", "critical")]


@pytest.mark.parametrize("leaky", [True, False])
@pytest.mark.parametrize("name", LAYOUTS)
def test_layout(tmp_path, name, leaky):
    bench = Bench(tmp_path)
    LAYOUTS[name](bench, leaky)
    report = leakaudit.scan(**bench.options, only=["git-history", "answer-copies"])
    assert (len(failing(report)), report.gaps) == (leaky, ()), report.findings
    assert "git-history/answer-in-past-commit" not in failing(report)
    if name in WITHOUT_AN_ANSWER:
        blind = leakaudit.scan(**bench.options | {"solution": None}, only=["git-history"])
        assert (len(failing(blind)), blind.gaps) == (leaky, ()), blind.findings
