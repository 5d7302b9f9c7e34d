"""What a shell is offered, and that real shells take it."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.command import run

EXAMPLE_RULES = Path(__file__).parents[2] / "examples/rules"


def offered(line):
    words = f"leakaudit {line}"
    env = {"_LEAKAUDIT_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    return run(env=env).stdout.split()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("s", ["scan", "suite", "seal"]),
        ("cache c", ["clear"]),
        ("scan --sol", ["--solution"]),
        ("repo -f s", ["sarif"]),
        ("scan --fail-on c", ["critical"]),
        ("scan --only g", ["git-history", "gateway", "grading"]),
        ("suite --skip gateway,g", ["gateway,git-history", "gateway,grading"]),
        ("scan --require a", ["answer-copies", "all"]),
        ("trace --only ", ["attempted", "saw", "used"]),
        ("repo --allow-open web-tools/on-", ["web-tools/on-by-default"]),
        ("explain git-history/answer-in-f", ["git-history/answer-in-future-commit"]),
        ("scan --agent cl", ["claude-code"]),
        ("scan --network n", ["none"]),
        (f"scan --rules {EXAMPLE_RULES} --only ho", ["house"]),
        (f"explain --rules {EXAMPLE_RULES} ho", ["house", "house/oracle-log"]),
        ("scan --rules absent --only g", []),
        ("scan --user a", []),
    ],
)
def test_words(line, words):
    assert offered(line) == [f"plain,{word}" for word in words]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        *((command, "file") for command in ("scan", "repo", "suite", "seal", "trace", "gap", "gap a.csv")),
        *((f"scan {flag}", "file") for flag in ("--solution", "--config", "-o", "--baseline", "-v")),
        ("seal -o", "file"),
        ("gap --audit", "file"),
        ("trace --tasks", "file"),
        ("scan --rules", "dir"),
        ("cache clear --cache-dir", "dir"),
    ],
)
def test_paths_are_left_to_the_shell(line, kind):
    assert offered(f"{line} ta") == [f"{kind},ta"]


@pytest.fixture
def shell_environment(tmp_path):
    (tmp_path / "gold.patch").touch()
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(tmp_path), "TERM": "xterm"}


def installed(shell):
    return shutil.which(shell) or pytest.skip(f"{shell} is not installed")


@pytest.mark.parametrize(
    ("command", "setup"),
    [(["bash", "--norc"], ""), (["zsh", "-f"], "bindkey -e; autoload -U compinit; compinit -u -D; ")],
    ids=["bash", "zsh"],
)
def test_the_tab_key(command, setup, shell_environment, tmp_path):
    installed(command[0])
    ours, theirs = pty.openpty()

    def reply_to(keys):
        os.write(ours, keys.encode())
        seen = b""
        while not (reply := re.search(rb"<<([^%]*)>>", seen)):
            assert select.select([ours], [], [], 120)[0], seen
            seen += os.read(ours, 4096)
        return reply[1].decode()

    ends = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        command, cwd=tmp_path, env=shell_environment, start_new_session=True, **ends
    ) as shell:
        try:
            show = """show() { printf '<<%s>>' "$*"; }"""
            reply_to(f'{setup}eval "$(leakaudit completion {command[0]})"; {show}; show ready\n')
            line = reply_to("leakaudit scan --solution go\t--only mounts,git\t\x01show \n")
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)
    assert line == "leakaudit scan --solution gold.patch --only mounts,git-history"


def test_fish(shell_environment, tmp_path):
    asked = "complete -C 'leakaudit scan --solution go'; complete -C 'leakaudit scan --only mounts,git'"
    command = [installed("fish"), "--no-config", "-c", f"leakaudit completion fish | source; {asked}"]
    lines = subprocess.check_output(command, cwd=tmp_path, env=shell_environment, text=True).splitlines()
    assert [line.partition("\t")[0] for line in lines] == ["gold.patch", "mounts,git-history"]
