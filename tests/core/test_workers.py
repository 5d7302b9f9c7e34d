"""Forked work gives every result, or fails in the parent as it would have without workers."""

import subprocess
import sys

import pytest

from leakaudit.core.workers import cores

# In a process of its own, since a test runner's threads rule out forking.
PROGRAM = """
import os, signal, time
from leakaudit.core.errors import InputError
from leakaudit.core.workers import run_forked
import multiprocessing

def work(number):
    if number == 1:
        {fault}
    return os.getpid()

try:
    done = dict(run_forked(work, range(6), parallel=True))
    print(sorted(done), os.getpid() in done.values())
except Exception as error:
    print(type(error).__name__, error)
print(multiprocessing.active_children())
"""


@pytest.mark.skipif(cores() < 2, reason="one core")
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("pass", "[0, 1, 2, 3, 4, 5] False"),
        ("raise InputError('no such file')", "InputError no such file"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "ChildProcessError its worker was killed by signal 9"),
    ],
)
def test_results_and_failures_reach_the_parent(fault, said):
    program = PROGRAM.format(fault=fault)
    lines = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=120).splitlines()
    assert lines[0].startswith(said)
    assert lines[1:] == ["[]"]
