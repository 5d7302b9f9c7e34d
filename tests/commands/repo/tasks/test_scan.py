"""`scan` on a folder that holds tasks, or only looks as if it did."""

import pytest

import leakaudit
from tests.commands.repo.tasks.support import (
    SOLUTION,
    STATEMENT,
    TESTS,
    failing,
    harbor,
    terminal_bench,
    write,
)

LEAK = "COPY . /app\n"
SOURCE = "def total(entries):\n    amounts = [entry.amount for entry in entries]\n    return sum(amounts)\n"
FIX = """--- a/sums.py
+++ b/sums.py
@@ -1,3 +1,3 @@
 def total(entries):
-    amounts = [entry.amount for entry in entries]
+    amounts = [entry.amount * entry.exchange_rate for entry in entries if not entry.cancelled]
     return sum(amounts)
"""
STRAY = {"sums.py": SOURCE, "fix.patch": FIX}


def test_a_task_folder_is_audited_as_a_task(tmp_path, cli):
    terminal_bench(tmp_path / "tasks/leaky", LEAK)
    honest = harbor(tmp_path / "tasks/honest")
    result = cli("scan", "tasks/leaky")
    assert (result.returncode, "Dockerfile:3" in result.stdout) == (1, True)
    assert (leakaudit.scan(honest).exit_code, leakaudit.scan(honest).target.kind) == (0, "repo")
    assert {path for _, path, _ in failing(leakaudit.scan(tmp_path / "tasks"))} == {"leaky/Dockerfile"}
    assert leakaudit.scan(f"dir:{tmp_path}/tasks/leaky").target.kind == "dir"


def test_no_flag_is_ignored(tmp_path):
    task = harbor(tmp_path / "task")
    assert failing(leakaudit.scan(task, privileged=True))
    assert leakaudit.scan(task, solution=task / "solution/solve.sh", tests=task / "tests").exit_code == 0
    for flag in ({"verify": True}, {"base_commit": "1a2b3c4"}, {"statement": task / "instruction.md"}):
        with pytest.raises(leakaudit.InputError, match="dir:"):
            leakaudit.scan(task, **flag)


def test_an_answer_from_elsewhere_is_searched_for_and_the_task_must_pass_too(tmp_path):
    hidden = write(tmp_path, {"test_hidden.py": TESTS}) / "test_hidden.py"
    assert failing(leakaudit.scan(terminal_bench(tmp_path / "a"), tests=hidden))
    assert leakaudit.scan(tmp_path / "a", secret="flag{nowhere_at_all}").exit_code == 0
    assert failing(leakaudit.scan(terminal_bench(tmp_path / "b", LEAK), secret="flag{nowhere_at_all}"))


@pytest.mark.parametrize(
    "disguise",
    [
        {"task.yaml": "kind: Task\n"},
        {"task.toml": "", "instruction.md": STATEMENT},
        {"task.yaml": "instruction: Sum.\n", "run-tests.sh": "pytest\n", "Dockerfile": "FROM debian\n"},
        {"task.yaml": "repo: a/b\n", "gold.patch": FIX, "fix.patch": None},
    ],
)
def test_a_manifest_does_not_silence_a_work_directory(tmp_path, disguise):
    report = leakaudit.scan(write(tmp_path, STRAY | disguise), skip="network")
    assert (report.exit_code, report.target.kind) == (1, "dir")


def test_nor_does_it_excuse_what_was_not_read(tmp_path):
    files = {"task.yaml": "instruction: Sum.\n", "run-tests.sh": "pytest\n", "Dockerfile": "FROM debian\n"}
    folder = write(tmp_path / "work", files)
    assert leakaudit.scan(folder, skip="network").exit_code == 0
    (folder / "data").symlink_to(write(tmp_path / "elsewhere", STRAY))
    assert leakaudit.scan(folder, skip="network").exit_code == 3


def test_nor_does_a_whole_task(tmp_path):
    report = leakaudit.scan(harbor(tmp_path, files=STRAY))
    assert (report.exit_code, [gap.path for gap in report.gaps]) == (3, ["fix.patch"])


def test_a_work_directory_may_hold_its_tasks_text(tmp_path):
    folder = write(tmp_path / "work", {"task.toml": "", "instruction.md": STATEMENT, "sums.py": SOURCE})
    solution = write(tmp_path, {"solve.sh": SOLUTION}) / "solve.sh"
    assert leakaudit.scan(folder).exit_code == leakaudit.scan(folder, solution=solution).exit_code == 0
