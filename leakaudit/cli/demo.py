"""The example of `leakaudit demo`: a small task with the leaks that real benchmarks have had."""

import shutil
import zipfile
from pathlib import Path

from leakaudit.core.errors import InputError
from leakaudit.core.own_git import OwnRepository

_SOURCE = '''\
"""Split a bill."""


def split_bill(total_cents, people):
    """Each person's share in cents."""
    if people < 1:
        raise ValueError("someone has to pay")
{}
'''
_BUGGY = _SOURCE.format("    return [total_cents // people] * people")
_FIXED = _SOURCE.format(
    "    share, leftover_cents = divmod(total_cents, people)\n"
    "    return [share + (seat < leftover_cents) for seat in range(people)]"
)
_CONFIG = """\
target: workdir
solution: task/gold.patch
statement: task/statement.md
volume: ./task:/task:ro
network: bridge
"""
# Fixed, so that the commits' hashes repeat.
_IDENTITY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "demo"), ("EMAIL", "demo@example.invalid"), ("DATE", "2020-01-01T00:00:00Z"))
}


def build_demo(folder: Path) -> Path:
    """Write the task into an empty folder, and return its config file."""
    if shutil.which("git") is None:
        raise InputError("the demo needs git, which is not on PATH")
    workdir, task = folder / "workdir", folder / "task"
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not an empty folder")
        for each in (workdir / ".cache", task):
            each.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot build the demo in {folder}: {error.strerror}") from error

    # The harness moved the clone back by one commit, and thought that the fix was gone.
    repository = OwnRepository(workdir, variables=_IDENTITY)
    for source, message in ((_BUGGY, "Split a bill"), (_FIXED, "Share out the leftover cents")):
        (workdir / "billing.py").write_text(source)
        repository.run("add", "billing.py")
        repository.run("commit", "-q", "-m", message)
    (task / "gold.patch").write_bytes(repository.run("diff", "--no-ext-diff", "HEAD~1"))
    repository.run("reset", "-q", "--hard", "HEAD~1")

    # A later release in a cache, under a name that gives nothing away.
    with zipfile.ZipFile(workdir / ".cache" / "9f2c41d7.body", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("billing.py", _FIXED)
    (task / "statement.md").write_text("Splitting 100 cents among 3 people loses a cent.\n")
    config = folder / "leakaudit.yaml"
    config.write_text(_CONFIG)
    return config
