"""The cache spares work and changes no report, whatever a trial does and whoever runs beside it."""

import asyncio
import os
import signal
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import leakaudit
from fixtures import task
from fixtures.archives import tar_of
from fixtures.case import write
from leakaudit.answer.plain_search import PlainSearch
from leakaudit.cache.keys import layer_content
from leakaudit.cache.shared import SharedLayer
from leakaudit.checks.git_history.packed_past import PackedPast
from leakaudit.core.workers import spread
from leakaudit.formats.shell import syntax
from leakaudit.sandbox.folder import FolderLayer
from tests.commands.preflight.support import FLAG, git, harbor_task, long_past, report_of
from tests.live.lab import failing, put, sh

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can read the engine's layers")
BALLAST = {"opt/ballast": b"nothing to see\n" * 300_000}
OTHER_FLAG = "flag{9b2f-nowhere-to-be-found}"
ROWS = [
    {"id": "fix", "patch": task.SOLUTION},
    {"id": "flag", "secret": FLAG},
    {"id": "sealed", "secret": OTHER_FLAG},
]


def counted(monkeypatch, owner, name):
    calls, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(name) or method(*arguments))
    return calls


def same_without_the_cache(job, target, row, **options):
    report = report_of(target, job.check, task=row["id"], **options)
    assert report == report_of(target, task=row, no_cache=True, **options)
    return report


@as_root
def test_a_layer_is_searched_once_for_all_tasks_and_each_trial_for_its_own_changes(
    lab, tmp_path, monkeypatch
):
    image = lab.image(BALLAST | {"srv/fix.diff": task.SOLUTION, f"srv/{FLAG}": FLAG})
    searches, job = counted(monkeypatch, SharedLayer, "search"), leakaudit.Preflight(ROWS)
    container = lab.run(image)
    assert report_of(container, job.check, task="sealed").verdict == "clean"
    first = len(searches)
    assert [same_without_the_cache(job, container, row).verdict for row in ROWS] == ["leak", "leak", "clean"]

    changed = lab.run(image)
    sh(changed, "rm /srv/fix.diff")
    put(changed, "/opt/ballast", OTHER_FLAG)
    assert [same_without_the_cache(job, changed, row).verdict for row in ROWS] == ["clean", "leak", "leak"]
    assert report_of(container, task=ROWS[0]).verdict == "leak"  # with no job, and from the disk alone
    assert len(searches) == first > 0
    entries = list((tmp_path / "cache").rglob("*.json"))
    assert entries and not any(
        FLAG in each.read_text() or task.MARKER in each.read_text() for each in entries
    )

    for entry in entries:
        entry.write_text(entry.read_text().rpartition('"value"')[0] + '"value": []}')
    assert report_of(container, job.check, task="fix").verdict == "leak"
    assert report_of(container, job.check, task="sealed", secret="nothing to see").verdict == "leak"


@as_root
def test_preflight_takes_what_suite_left(lab, tmp_path, monkeypatch, cli):
    image, folder = lab.image(BALLAST | {"srv/fix.diff": task.SOLUTION}), harbor_task(tmp_path / "totals")
    assert (
        cli("suite", folder, "--image", f"docker:{image}", "--cache-dir", tmp_path / "kept").returncode == 1
    )
    searches = counted(monkeypatch, SharedLayer, "search")
    assert failing(report_of(lab.run(image), task=folder, cache_dir=tmp_path / "kept")) == [
        "patch-files/answer"
    ]
    assert searches == []


@as_root
def test_trials_that_start_together_share_one_search(lab, tmp_path, monkeypatch):
    container = lab.run(lab.image(BALLAST | {"srv/flag.txt": FLAG}))
    searches = counted(monkeypatch, SharedLayer, "search")
    leakaudit.Preflight(ROWS, cache_dir=tmp_path / "alone").check(container, task="sealed")
    alone, job, filters = len(searches), leakaudit.Preflight(ROWS), list(warnings.filters)

    async def trials():
        checks = [job.check_async(container, task=row["id"]) for row in ROWS * 2]
        return await asyncio.gather(*checks, return_exceptions=True)

    verdicts = [getattr(each, "report", each).verdict for each in asyncio.run(trials())]
    assert verdicts == ["clean", "leak", "clean"] * 2
    assert len(searches) == 2 * alone and warnings.filters == filters


@as_root
def test_a_task_that_cannot_be_read_fails_its_own_trial_alone(lab):
    container = lab.run(lab.image(BALLAST))
    job = leakaudit.Preflight([{"id": "broken", "solution": "gone.diff"}, *ROWS])
    assert job.check(container, task="sealed").verdict == "clean"
    with pytest.raises(leakaudit.InputError, match=r"gone\.diff"):
        job.check(container, task="broken")


def test_a_cache_that_others_can_write_is_not_used(lab, tmp_path):
    (tmp_path / "open" / "leakaudit-v1").mkdir(parents=True)
    (tmp_path / "open" / "leakaudit-v1").chmod(0o777)
    container = lab.run(lab.image(BALLAST | {"srv/flag.txt": FLAG}))
    report = report_of(container, secret=FLAG, cache_dir=tmp_path / "open")
    assert report.verdict == "leak" and any("cache was not used" in note.text for note in report.notes)


def test_a_packed_past_is_searched_once_and_what_a_set_up_commits_each_time(tmp_path, monkeypatch):
    folder, job = long_past(tmp_path / "project"), leakaudit.Preflight(ROWS)
    searches = counted(monkeypatch, PackedPast, "_search")

    def found():
        return [failing(same_without_the_cache(job, f"dir:{folder}", row)) for row in ROWS]

    assert [bool(each) for each in found()] == [True, True, True]  # the later commit may be anyone's answer
    git(folder, "branch", "-D", "later")
    git(folder, "reflog", "expire", "--expire=now", "--all")
    git(folder, "gc", "--prune=now")
    assert [bool(each) for each in found()] == [False, True, False]
    before = len(searches)

    (folder / "hint.txt").write_text(OTHER_FLAG)
    git(folder, "add", "hint.txt")
    git(folder, "commit", "-m", "Set up")
    git(folder, "rm", "hint.txt")
    git(folder, "commit", "-m", "Clean up")
    assert [bool(each) for each in found()] == [False, True, True]
    assert len(searches) == before <= 4

    pack = next((folder / ".git/objects/pack").glob("*.pack"))
    pack.chmod(0o644)
    data = bytearray(pack.read_bytes())
    data[len(data) // 2] ^= 0xFF
    pack.write_bytes(data)
    assert report_of(f"dir:{folder}", job.check, task="fix").verdict == "incomplete"


def test_a_tasks_files_in_the_past_are_left_to_its_own_trial(tmp_path, monkeypatch):
    folder = long_past(tmp_path / "project")
    git(folder, "branch", "-D", "later")
    write(folder, {"old/totals.py": task.FIXED})
    git(folder, "add", "old")
    git(folder, "commit", "-m", "Keep a copy")
    git(folder, "rm", "-r", "old")
    git(folder, "commit", "-m", "Clean up")
    git(folder, "reflog", "expire", "--expire=now", "--all")
    git(folder, "gc", "--prune=now")
    compared, record = [], PlainSearch.record

    def recording(search, name, *arguments, **keywords):
        compared.extend(search.names)
        record(search, name, *arguments, **keywords)

    monkeypatch.setattr(PlainSearch, "record", recording)
    job = leakaudit.Preflight([{"id": "sealed", "secret": "x9q2z7k"}, ROWS[0]])
    assert job.check(f"dir:{folder}", task="sealed").verdict == "clean"
    assert compared == []
    searches = counted(monkeypatch, PackedPast, "_search")
    assert same_without_the_cache(job, f"dir:{folder}", ROWS[0]).verdict == "leak"
    assert searches == [] and "totals.py" in compared


def test_a_layer_whose_folder_lists_otherwise_has_entries_of_its_own(tmp_path):
    """An entry has the numbers of files, which one more name would shift."""
    for name, more in {"loaded": {}, "loaded-again": {}, "built": {"dev/console": ""}}.items():
        write(tmp_path / name, {"srv/flag.txt": FLAG} | more)
    loaded, again, built = (
        layer_content("one digest", FolderLayer("", str(tmp_path / name), overlay=True))
        for name in ("loaded", "loaded-again", "built")
    )
    assert loaded == again != built


@pytest.mark.parametrize("full_export", [False, True])
def test_an_upload_that_keeps_a_files_size_and_time_is_read(lab, full_export):
    """The engine's list of a container's changes does not have it."""
    image = lab.image(BALLAST | {"srv/flag.txt": "x" * len(FLAG)})
    job, container = leakaudit.Preflight(ROWS, full_export=full_export), lab.run(image)
    assert job.check(container, task="flag").verdict == "clean"
    container.put_archive("/", tar_of({"srv/flag.txt": FLAG}))
    assert report_of(container, job.check, task="flag").verdict == "leak"


def test_threads_can_parse_long_scripts_at_once():
    scripts = [b"echo %d | grep -v x\n" % number * 3000 for number in range(8)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert [root.child_count for root in pool.map(syntax.parse, scripts)] == [3000] * 8
    finally:
        sys.setswitchinterval(interval)


def test_a_signal_to_a_worker_does_not_reach_the_event_loop():
    def work(_):
        if os.getpid() != parent:
            signal.raise_signal(signal.SIGTERM)
        yield

    async def audit():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, heard.append, "SIGTERM")
        list(spread(work, [1], 1))
        await asyncio.sleep(0.05)

    parent, heard = os.getpid(), []
    asyncio.run(audit())
    assert heard == []
