import random
import subprocess

import leakaudit
from fixtures import task
from fixtures.case import write

FLAG = "flag{7c1e-the-lighthouse-keeper}"


def harbor_task(folder, toml='[agent]\nuser = "agent"\n', **files):
    usual = {
        "task.toml": toml,
        "instruction.md": "Repair the totals.\n",
        "environment/Dockerfile": "FROM scratch\n",
        "solution/fix.patch": task.SOLUTION,
        "tests/test.sh": "pytest /tests\n",
    }
    write(folder, usual | files)
    return folder


def report_of(container, check=leakaudit.preflight, **options):
    try:
        return check(container, **options)
    except leakaudit.PreflightError as error:
        return error.report


def git(folder, *arguments, stdin=None):
    settings = ["-c", "user.name=a", "-c", "user.email=a@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", "-C", folder, *settings, *arguments], input=stdin, check=True, capture_output=True)


def long_past(folder):
    """A packed history that once had the flag, and whose branch `later` has the fix."""
    chance = random.Random(1)
    changes = [("main", task.PATH, task.BASE), ("main", "notes.txt", FLAG), ("main", "notes.txt", "gone")]
    changes += [("main", "count.txt", str(chance.random())) for _ in range(400)]
    changes += [("later", task.PATH, task.FIXED)]
    stream = ""
    for number, (branch, path, text) in enumerate(changes):
        stream += (
            f"commit refs/heads/{branch}\ncommitter a <a@example.invalid> {number + 1} +0000\ndata 4\nwork\n"
        )
        stream += "from refs/heads/main\n" * (branch == "later")
        stream += f"M 644 inline {path}\ndata {len(text.encode())}\n{text}\n"
    folder.mkdir()
    git(folder, "init", "-b", "main")
    git(folder, "fast-import", stdin=stream.encode())
    git(folder, "reset", "--hard")
    return folder
