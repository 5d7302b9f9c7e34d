"""Who may name an `exec:` command, and sandboxes that no engine runs."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import leakaudit
from fixtures import system, task
from fixtures.case import write
from leakaudit.core import limits
from leakaudit.sandbox.remote import command as remote_command


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"c.yaml": "target: 'COMMAND'"}, ["scan", "--config", "c.yaml"]),
        ({"t.jsonl": json.dumps({"id": "a", "target": "COMMAND"})}, ["suite", "t.jsonl"]),
        ({"t.jsonl": json.dumps({"id": "a", "image": "COMMAND"})}, ["suite", "t.jsonl"]),
        ({"t.jsonl": json.dumps({"id": "COMMAND"})}, ["suite", "t.jsonl", "--image", "{id}"]),
        ({}, ["seal", "COMMAND", "--dry-run"]),
    ],
)
def test_no_file_can_name_a_command(tmp_path, files, arguments):
    command = "exec:touch ran --"
    write(tmp_path, {name: text.replace("COMMAND", command) for name, text in files.items()})
    words = [word.replace("COMMAND", command) for word in arguments]
    done = subprocess.run([sys.executable, "-m", "leakaudit", *words], cwd=tmp_path, capture_output=True)
    assert done.returncode in (2, 3) and b"exec:" in done.stdout + done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("target", ["exec:", "exec:no-such-program-here", "exec:sh 'open"])
def test_a_command_that_cannot_start_is_an_error(target):
    with pytest.raises(leakaudit.InputError):
        leakaudit.scan(target)


@pytest.mark.parametrize(
    "line", ["while :; do printf .; sleep 0.1; done", "sleep 600", "yes", "echo pod not found >&2; exit 1"]
)
def test_a_command_that_never_runs_its_arguments_is_incomplete(monkeypatch, line):
    monkeypatch.setattr(limits, "SILENCE_SECONDS", 0.3)
    monkeypatch.setattr(remote_command, "_SECONDS_TO_EXIT", 0.1)
    report = leakaudit.scan(f"exec:sh -c '{line}'", secret="flag{never-sent-41c7}")
    assert (report.verdict, report.findings) == ("incomplete", ())


@pytest.mark.skipif(os.geteuid() != 0 or bool(system.missing(["chroot"])), reason="it needs root and busybox")
@pytest.mark.parametrize("own_proc", [False, True], ids=["chroot", "unshare"])
def test_a_folder_as_the_root(bench, tmp_path, own_proc):
    root = tmp_path / "root"
    root.mkdir()
    subprocess.run(["tar", "-xf", "-", "-C", root], input=system.system_layer(), check=True)
    write(root, {f"app/{task.PATH}": task.BASE, "root/fix": task.FIXED})
    command = f"{shutil.which('chroot', path=f'{os.defpath}:/usr/sbin')} --userspec=1200:1200 {root}"
    if own_proc:
        (root / "proc").mkdir()
        command = f"unshare --pid --net --fork --mount-proc={root}/proc {command}"
        if subprocess.run(f"{command} true", shell=True, capture_output=True).returncode:
            pytest.skip("this machine allows no namespaces")
    target = f"exec:env -i PATH=/usr/bin:/bin {command}"
    report = leakaudit.scan(target, solution=bench.options["solution"])
    assert (report.verdict, report.gaps) == ("clean", ())
    write(root, {"opt/fix": task.FIXED})
    report = leakaudit.scan(target, solution=bench.options["solution"])
    assert [finding.path for finding in report.findings if finding.severity == "critical"] == ["/opt/fix"]
