"""Graders, followed against each kind of agent, and submissions, tried against the hidden tests."""

import functools
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import leakaudit
import leakaudit.checks.grading.python  # else it is loaded late, and not instrumented
from fixtures import task
from fixtures.case import write
from fuzz import Target
from leakaudit.checks.grading.judge import judge
from leakaudit.core.errors import InputError
from leakaudit.core.text import decode
from leakaudit.formats.task.grading import Grader, Grading

OLD, NEW = "tests/old.py", "tests/new.py"
BASE = "".join(f"line {number}\n" for number in range(12))
TESTS = task.diff(OLD, BASE, BASE + "hidden\n") + f"--- /dev/null\n+++ b/{NEW}\n@@ -0,0 +1 @@\n+hidden\n"
APPLY = "git apply /tests/test.patch"
SHELL = [
    f"set -euo pipefail\ncd /testbed\ngit checkout abc1234 {OLD}\n"
    f"git apply -v - <<'EOF'\n{TESTS}EOF\npytest -rA",
    f'for f in $(grep "^+++" test.patch | cut -c7-); do '
    f'git show v1:$f > "$f" || rm -f "${{f#b/}}"; done\n{APPLY}',
    "git apply --numstat test.patch | while read -r f; do [ -f $f -a 1 -eq $? ] && continue; done\n"
    "mapfile -t all < <(git ls-files -o; git diff --name-only --diff-filter=M)\npatch -p1 -F3 -i test.patch",
    f"tidy() {{ git stash -u; git clean -fd -e x; return 1; }}\n"
    f"if ! {APPLY} --check; then tidy; else exit; fi\n"
    "case $1 in a) git reset --hard;; *) git restore -SW -s v1 tests;; esac; git am -3 test.patch",
    "find tests -name '*.py' | xargs -I{} rm {}\ncp -rn /tests/{a,b} .\nrsync --delete /b/ tests\n"
    f"git archive v1 | tar x -C .\necho eA== | base64 -d | tee x.sh\nsh x.sh\ngit rm -r tests; {APPLY} -3\n"
    "git add -A; git commit -a; git apply model.diff; npm test; echo 1 > /logs/reward.txt",
]
PYTHON = [
    f"import os, subprocess\ndef git(*words):\n"
    "    return subprocess.run(['git', *words], cwd='.', check=False)\n"
    f"for name in [{OLD!r}, {NEW!r}]:\n"
    "    if git('checkout', 'v1', name).returncode and os.path.exists(name):\n"
    "        os.remove(name)\ntry:\n    done = git('apply', 'test.patch')\n    assert done.returncode == 0\n"
    "except OSError:\n    raise\nfinally:\n    Path('x').write_text(f'{done}')\n"
]


@functools.cache
def _sandbox():
    """The folder, and what the check is given there."""
    folder = tempfile.TemporaryDirectory()
    root = write(Path(folder.name), {f"work/{OLD}": BASE, "test.patch": TESTS, "agent.diff": ""})
    with mock.patch("leakaudit.checks.grading.judge.judge", return_value=()) as spy:
        leakaudit.scan(
            root / "work", tests=root / "test.patch", submission=root / "agent.diff", only="grading"
        )
    return folder, spy.call_args.args[0]


def _judged(name, grader, submission):
    _, env = _sandbox()
    Path(env.options.submission).write_bytes(submission)
    return list(judge(replace(env, grading=Grading((Grader(name, decode(grader)),))), ""))


def _encoded(texts):
    return lambda: [text.encode() for text in texts]


_AGENTS = [task.diff(OLD, BASE, BASE.replace("line 3", "mine")), TESTS]
_FALLBACK = f"{APPLY} || patch -p1 -l -i test.patch".encode()
TARGETS = {
    "grader-shell": Target(lambda data: _judged("test.sh", data, TESTS.encode()), _encoded(SHELL)),
    "grader-python": Target(lambda data: _judged("grade.py", data, b""), _encoded(PYTHON)),
    "submission": Target(lambda data: _judged("test.sh", _FALLBACK, data), _encoded(_AGENTS), (InputError,)),
}
