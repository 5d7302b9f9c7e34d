"""Signals at the worst moments, and a full disk."""

import errno
import os
import shutil
import signal
import sys
import time

import pytest

import leakaudit
from fixtures.archives import members_of, oci_layout, tar_of
from fixtures.case import write
from leakaudit.core.cleanup import resend_lost_signal, scratch_folder
from leakaudit.sandbox.layers import StreamedLayer


@pytest.fixture(autouse=True)
def usual_ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_waits_until_the_folder_is_removed(tmp_path, monkeypatch):
    remove = shutil.rmtree

    def interrupted(*arguments, **named):
        signal.raise_signal(signal.SIGINT)
        remove(*arguments, **named)

    monkeypatch.setattr(shutil, "rmtree", interrupted)
    with pytest.raises(KeyboardInterrupt), scratch_folder(tmp_path) as folder:
        (folder / "answer").touch()
    assert os.listdir(tmp_path) == []


def test_ctrl_c_inside_a_finalizer_is_not_lost(monkeypatch):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(sys, "unraisablehook", resend_lost_signal)
    with pytest.raises(KeyboardInterrupt):
        Interrupted()
        time.sleep(30)


def test_full_disk_is_named_and_is_not_clean(bench, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    bench.fix_then_reset()
    layout = write(bench.folder / "layout", oci_layout({"amd64": [tar_of(members_of(bench.work, "app"))]}))
    monkeypatch.setattr(StreamedLayer, "keep", full)
    report = leakaudit.scan(layout, solution=bench.options["solution"])
    assert (report.verdict, "set TMPDIR" in report.gaps[0].reason) == ("incomplete", True)
