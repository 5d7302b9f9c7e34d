"""Git stays in the repositories that leakaudit creates, whatever the environment says."""

import os
import subprocess

import pytest

from leakaudit.cli.demo import build_demo
from leakaudit.commands.repo.changes import changed_since


def checkout(folder, *init_options):
    def git(*arguments):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.invalid"]
        variables = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        return subprocess.run(["git", *identity, *arguments], cwd=folder, env=variables, capture_output=True)

    folder.mkdir()
    if git("init", *init_options).returncode:
        pytest.skip(f"this git lacks {init_options}")
    for name in ("same", "edited"):
        (folder / name).write_text(name)
    git("add", ".").check_returncode()
    git("commit", "-m", "Start").check_returncode()
    (folder / "edited").write_text("more")
    return folder


@pytest.mark.parametrize("option", ["-q", "--object-format=sha256", "--ref-format=reftable"])
def test_changes_are_found_in_each_format_of_repository(tmp_path, option):
    root = checkout(tmp_path / "own", option)
    assert changed_since(root, "HEAD", ["same", "edited"], tmp_path) == {"edited"}


def test_the_variables_of_a_git_hook_lead_nowhere(tmp_path, monkeypatch):
    root = checkout(tmp_path / "own")

    def state():
        return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}

    before = state()
    monkeypatch.setenv("GIT_DIR", str(root / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(root))
    monkeypatch.setenv("GIT_INDEX_FILE", str(root / ".git/index"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(root / ".git/objects"))
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'diff.noprefix=true'")
    build_demo(tmp_path / "demo")
    assert "+++ b/billing.py" in (tmp_path / "demo/task/gold.patch").read_text()
    assert changed_since(root, "HEAD", ["same", "edited"], tmp_path) == {"edited"}
    assert state() == before
