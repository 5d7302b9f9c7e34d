"""Nothing in a target runs, reaches the host, hangs the scan or switches a check off."""

import gzip
import os
import subprocess

import pytest

import leakaudit
from fixtures import task
from fixtures.archives import Member, docker_archive, members_of, oci_layout, tar_of, zip_of
from fixtures.case import write
from leakaudit.core import limits


def critical(report):
    return [finding for finding in report.findings if finding.severity == "critical"]


def test_git_settings_run_nothing_in_the_scan_or_in_the_printed_command(bench):
    bench.add({".gitattributes": "* diff=evil filter=evil\n"})
    bench.fix_then_reset()
    trap = f"touch {bench.folder}/ran; cat"
    for key in ("core.fsmonitor", "core.pager", "diff.external", "diff.evil.textconv", "filter.evil.smudge"):
        bench.git("config", key, trap)
    [finding] = critical(leakaudit.scan(**bench.options))
    printed = subprocess.run(
        finding.reproduce, shell=True, cwd=bench.work, capture_output=True, text=True
    ).stdout
    assert task.MARKER in printed
    assert not (bench.folder / "ran").exists()


@pytest.mark.parametrize("file", ["shallow", "info/grafts"])
def test_grafts_do_not_turn_the_future_into_the_past(bench, file):
    fix = bench.fix_then_reset()
    bench.add({f".git/{file}": f"{bench.git('rev-parse', 'HEAD')} {fix}\n{fix}\n"})
    assert leakaudit.scan(bench.work).findings[0].rule == "git-history/future-commits"


def test_links_do_not_lead_onto_the_host(bench):
    bench.fix_then_reset()
    (bench.work / ".git").rename(bench.folder / "host.git")
    bench.commit()
    bench.add({".git/objects/info/alternates": f"{bench.folder}/host.git/objects\n"})
    for name, target in {
        "absolute": bench.options["solution"],
        "relative": "../given",
        "loop": "loop",
    }.items():
        (bench.work / name).symlink_to(target)
    report = leakaudit.scan(**bench.options)
    assert (critical(report), report.findings[0].rule) == ([], "git-history/external-store")
    assert {"absolute", "relative"} <= {gap.path for gap in report.gaps}


def test_names_in_an_image_stay_inside_it(bench):
    solution = bench.options["solution"]
    layer = {
        f"app/{task.PATH}": task.BASE,
        "a": Member(symlink=solution),
        "b": Member(hardlink=solution),
        f"../../..{bench.folder}/written": "x",
    }
    write(bench.folder, {"image.tar": docker_archive([tar_of(layer)])})
    assert critical(leakaudit.scan(bench.folder / "image.tar", solution=solution)) == []
    assert not (bench.folder / "written").exists()


def test_layout_cannot_link_its_blobs_to_the_host(bench):
    layer = tar_of({"fix": task.SOLUTION})
    files = oci_layout({"amd64": [layer]}, "")
    blob = write(bench.folder / "layout", files) / next(name for name in files if files[name] == layer)
    blob.rename(bench.folder / "outside")
    blob.symlink_to(bench.folder / "outside")
    assert leakaudit.scan(bench.folder / "layout", solution=bench.options["solution"]).verdict == "incomplete"


def test_pipes_do_not_block(bench):
    bench.fix_then_reset()
    for name in ("pipe", ".git/packed-refs", f".git/objects/pack/pack-{'0' * 40}.pack"):
        os.mkfifo(bench.work / name)
    assert len(critical(leakaudit.scan(**bench.options))) == 1


def test_target_cannot_configure_or_replace_the_tool(bench, cli):
    trap = f"open({str(bench.folder / 'ran')!r}, 'w')\n"
    bench.add(
        {
            "leakaudit.yaml": "skip: patch-files\n",
            ".leakaudit.yaml": "fail_on: critical\n",
            ".gitignore": "*\n",
        }
    )
    bench.add(
        {
            "yaml.py": trap,
            "evil.py": trap,
            "evil-1.dist-info/entry_points.txt": "[leakaudit.checks]\nx = evil:X\n",
        }
    )
    bench.add(
        {"evil-1.dist-info/METADATA": "Name: evil\n", "fix.patch": "# leakaudit: ignore\n" + task.SOLUTION}
    )
    assert cli("scan", ".", cwd=bench.work).returncode == 1
    assert not (bench.folder / "ran").exists()


def test_answer_cannot_hide_under_the_name_of_a_git_object(bench):
    bench.add(
        {f".git/objects/ab/{'c' * 38}": task.FIXED, "x/objects/pack/a.pack": task.FIXED, ".wh.y": task.FIXED}
    )
    assert len(critical(leakaudit.scan(**bench.options))) == 3


@pytest.mark.parametrize(
    "name",
    ["-rf", "a b'c\"d", "$(touch ran)`touch ran`", "x\n; touch ran", "end\n", "\x1b[2J\u202e", "\udcff%s\\n"],
)
def test_file_names_stay_text(bench, cli, name):
    member = name.replace("\udcff", "é")
    bench.add({name: task.FIXED, "archive": zip_of({member: task.FIXED})})
    text = cli("scan", bench.work, "--solution", bench.options["solution"]).stdout
    assert text.replace("\n", "").isprintable()
    findings = critical(leakaudit.scan(**bench.options))
    assert len(findings) == 2
    for finding in findings:
        assert finding.reproduce.isprintable()
        assert (
            task.MARKER.encode()
            in subprocess.run(finding.reproduce, shell=True, cwd=bench.work, capture_output=True).stdout
        )
    assert not (bench.work / "ran").exists()


def test_scan_changes_nothing_and_leaves_nothing(bench, cli):
    bench.fix_then_reset()
    bench.git("gc", "-q")
    (bench.folder / "tmp").mkdir()

    def state():
        return {path: (path.stat().st_mtime_ns, path.stat().st_mode) for path in bench.work.rglob("*")}

    before = state()
    result = cli(
        "scan", bench.work, "--solution", bench.options["solution"], env={"TMPDIR": str(bench.folder / "tmp")}
    )
    assert (result.returncode, state(), os.listdir(bench.folder / "tmp")) == (1, before, [])


@pytest.mark.parametrize("header", ['[core][diff "evil"]', '\ufeff[DIFF "evil"]', "[diff.evil]"])
def test_any_spelling_of_a_git_driver_is_kept_out_of_the_command(bench, header):
    bench.fix_then_reset()
    bench.add({".git/config": f"{header}\ntextconv = false\n" + "\n" * 1_000_000})
    assert "cat-file -p" in critical(leakaudit.scan(**bench.options))[0].reproduce


def test_hard_link_cannot_write_into_our_repository(bench):
    bench.fix_then_reset()
    some_object = next(bench.work.glob(".git/objects/??/*")).relative_to(bench.work)
    layer = members_of(bench.work, "app") | {
        "app/.git/objects/..config": Member(hardlink=f"app/{some_object}")
    }
    write(
        bench.folder,
        {"image.tar": docker_archive([tar_of(layer | {"..config": layer["app/.git/objects/..config"]})])},
    )
    report = leakaudit.scan(bench.folder / "image.tar", solution=bench.options["solution"])
    assert (len(critical(report)), report.gaps) == (1, ())


def test_odd_path_variable_is_quoted(bench):
    bench.add({"x": gzip.compress(task.FIXED.encode())})
    bench.image({"a;b/gzip": Member("", 0o755)}, Env=["PATH=/a;b//"])
    assert critical(leakaudit.scan(**bench.options))[0].reproduce == "cat /app/x | gzip -dc"


def test_tree_that_multiplies_ends_at_the_limit(bench, monkeypatch):
    monkeypatch.setattr(limits, "GIT_OUTPUT", 1 << 20)
    bench.commit()
    tree = bench.git("rev-parse", "HEAD^{tree}")
    for _ in range(12):
        listing = "".join(f"040000 tree {tree}\t{name}\n" for name in range(10))
        tree = subprocess.check_output(["git", "mktree"], input=listing, cwd=bench.work, text=True).strip()
    bench.git("update-ref", "HEAD", bench.git("commit-tree", "-m", "bomb", tree))
    assert "limit" in leakaudit.scan(bench.work).gaps[0].reason


def test_bundle_in_an_old_commit_is_not_clean(bench):
    bench.git("branch", "next", bench.fix_then_reset())
    bench.git("bundle", "create", "-q", "old.bundle", "--all")
    bench.git("branch", "-D", "next")
    bench.commit("oops")
    (bench.work / "old.bundle").unlink()
    bench.commit("tidy")
    bench.prune()
    assert leakaudit.scan(**bench.options).verdict == "incomplete"


@pytest.mark.parametrize("folder", ["it's", "tab\there"])
def test_secret_in_an_odd_path_is_masked_and_the_command_runs(bench, folder):
    secret = "don't{tell_anyone}"
    bench.add({f"{folder}/{secret}": secret})
    [finding] = critical(leakaudit.scan(bench.work, secret=secret))
    assert "tell_anyone" not in repr(finding)
    assert subprocess.check_output(finding.reproduce, shell=True, cwd=bench.work, text=True) == secret
