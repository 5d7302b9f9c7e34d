"""`rootfs:FILE.tar` and `rootfs:-`."""

import gzip
import json
import lzma
import os
import subprocess
import sys

import pytest

import leakaudit
from fixtures import task
from fixtures.archives import Member, docker_archive, tar_of
from leakaudit.core import limits

SYSTEM = {
    "./etc/passwd": "root:x:0:0::/root:/bin/sh\nagent:x:1200:1200::/home/agent:/bin/sh\n",
    f"./app/{task.PATH}": task.BASE,
}
OWNED = {
    "./home/agent/": Member(mode=0o700, uid=1200),
    "./home/agent/fix": Member(task.FIXED, 0o600, uid=1200),
    "./opt/closed": Member(task.FIXED, 0o600),
    "./opt/.wh.fix": task.FIXED,
}


@pytest.fixture
def scan(bench, tmp_path):
    def scan(data):
        (tmp_path / "root.tar").write_bytes(data)
        return leakaudit.scan(f"rootfs:{tmp_path}/root.tar", solution=bench.options["solution"], user="agent")

    return scan


@pytest.mark.parametrize("packed", [bytes, gzip.compress, lzma.compress])
def test_owners_count_and_no_name_is_a_whiteout(scan, packed):
    report = scan(packed(tar_of(SYSTEM | OWNED)))
    assert {finding.path: finding.severity for finding in report.findings} == {
        "/home/agent/fix": "critical",
        "/opt/.wh.fix": "critical",
        "/opt/closed": "medium",
    }
    assert scan(packed(tar_of(SYSTEM))).verdict == "clean"


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_a_cut_anywhere_is_incomplete(scan, packed):
    whole = tar_of(SYSTEM)
    end = len(whole.rstrip(b"\0"))
    for size in [0, 100, *range(512, end + 512, 512)]:
        assert scan(packed(whole[:size])).verdict == "incomplete", size
    assert scan(gzip.compress(whole)[:-4]).verdict == "incomplete"
    assert scan(packed(whole + tar_of(OWNED))).verdict == "incomplete"


@pytest.mark.parametrize("folder", ["rootfs/", "./out/root/"])
def test_a_system_inside_one_folder_is_the_root(scan, folder):
    files = {name.replace("./", folder, 1): member for name, member in (SYSTEM | OWNED).items()}
    files[f"{folder}bin/again"] = Member(hardlink=f"{folder}opt/.wh.fix")
    paths = {finding.path for finding in scan(tar_of(files)).findings if finding.severity == "critical"}
    assert paths == {"/home/agent/fix", "/opt/.wh.fix", "/bin/again"}
    beside = {f"{folder}etc/passwd": "", f"{folder}bin/fix": task.FIXED} | SYSTEM
    assert [finding.path for finding in scan(tar_of(beside)).findings] == [f"/{folder.lstrip('./')}bin/fix"]


def test_what_is_no_plain_archive_is_refused(scan):
    with pytest.raises(leakaudit.InputError, match="not a tar archive"):
        scan(b"Welcome!\n" + tar_of(SYSTEM))
    with pytest.raises(leakaudit.InputError, match="saved image"):
        scan(docker_archive([tar_of(SYSTEM)]))


def test_standard_input(bench):
    command = [sys.executable, "-m", "leakaudit", "scan", "rootfs:-", "-u", "agent", "-f", "json"]
    command += ["--solution", bench.options["solution"]]
    done = subprocess.run(command, input=gzip.compress(tar_of(SYSTEM | OWNED)), capture_output=True)
    assert (done.returncode, len(json.loads(done.stdout)["findings"])) == (1, 3)


def test_a_pipe_that_stalls_is_incomplete(bench, monkeypatch):
    monkeypatch.setattr(limits, "SILENCE_SECONDS", 0.3)
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", buffering=0) as sender:
        sender.write(tar_of(SYSTEM)[:2048])
        monkeypatch.setattr(sys, "stdin", stdin)
        assert leakaudit.scan("rootfs:-", solution=bench.options["solution"]).verdict == "incomplete"
