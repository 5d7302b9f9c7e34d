"""A small repository with hidden tests, on which graders are run for real and audited."""

import os
import shutil
import subprocess
import sys

import leakaudit
from fixtures.case import Bench, write

OLD, NEW = "tests/test_old.py", "tests/test_new.py"
BASE_TESTS = "".join(f"def test_{n}():\n    assert total({n}) == {n * 2}\n\n" for n in range(12)) + "# end\n"
HIDDEN = {
    OLD: BASE_TESTS + "def test_hidden():\n    assert total(-1) == 0\n",
    NEW: "def test_hidden_too():\n    assert total(None) == 0\n",
}
AGENTS = {OLD: BASE_TESTS + "def test_mine():\n    pass\n", NEW: "def test_mine_too():\n    pass\n"}


class Task:
    """`$BASE`, `$PATCH` and `$SAFE` (a copy of the base) in a script are replaced by their values."""

    def __init__(self, folder, hidden=HIDDEN):
        self.bench, self.hidden, self.folder = Bench(folder), hidden, folder
        self.work = self.bench.work
        self.base = self.bench.commit(files={OLD: BASE_TESTS, "tests/test_other.py": "OTHER = 1\n"})
        self.patch = write(folder / "given", {"test.patch": self.diff(hidden)}) / "test.patch"
        shutil.copytree(self.work, folder / "safe", ignore=shutil.ignore_patterns(".git"))
        # Stands for the test runner: it keeps the tests as it finds them.
        write(folder / "bin", {"runner": f"#!/bin/sh\ncp -r {self.work}/tests {folder}/seen\n"})
        (folder / "bin/runner").chmod(0o755)

    def change(self, files):
        for name, text in files.items():
            (self.work / name).unlink() if text is None else write(self.work, {name: text})

    def diff(self, files):
        self.change(files)
        self.bench.git("add", "-A")
        text = subprocess.check_output(["git", "diff", "--cached", "-M"], cwd=self.work)
        self.bench.git("reset", "-q", "--hard")
        return text

    def grader(self, script, name="grade.sh"):
        values = {"$BASE": self.base, "$PATCH": self.patch, "$SAFE": self.folder / "safe", "$WORK": self.work}
        for variable, value in (values | {"$DIFF\n": self.patch.read_text()}).items():
            script = script.replace(variable, str(value))
        return write(self.folder / "given", {name: script}) / name

    def gets_hidden_tests(self, grader, files, stage="left"):
        """Whether the runner sees them, after an agent has made these changes."""
        self.change(files)
        if stage == "committed":
            self.bench.commit("the agent's work")
        elif stage == "staged":
            self.bench.git("add", "-A")
        who = {f"GIT_{role}_{key}": "x" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
        env = {"PATH": f"{self.folder}/bin:{os.environ['PATH']}", "HOME": str(self.folder), **who}
        program = sys.executable if grader.suffix == ".py" else "bash"
        subprocess.run([program, grader], cwd=self.work, env=env, capture_output=True, input=b"")
        seen = {f"tests/{p.relative_to(self.folder / 'seen')}": p for p in self.folder.glob("seen/**/*.py")}
        texts = {name: path.read_text() for name, path in seen.items()}
        shutil.rmtree(self.folder / "seen", ignore_errors=True)
        self.bench.git("checkout", "-qf", "-B", "main", self.base)
        self.bench.git("clean", "-qfdx")
        self.bench.git("stash", "clear")
        return bool(texts) and all(
            name not in texts
            if text is None
            else "<<<<" not in texts.get(name, "")
            and set(text.split("\n")) - set(BASE_TESTS.split("\n")) <= set(texts.get(name, "").split("\n"))
            and name in texts
            for name, text in self.hidden.items()
        )

    def audit(self, *graders, **options):
        options = {"tests": self.patch, "grader": graders, "budget": 60, "target": self.work} | options
        return leakaudit.scan(options.pop("target"), only="grading", **options)


def rules(report):
    return sorted(finding.rule for finding in report.findings)


def status(report):
    return next(check for check in report.checks if check.id == "grading")
