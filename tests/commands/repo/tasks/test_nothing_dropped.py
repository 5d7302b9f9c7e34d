"""No job and no task of a repository is dropped in silence."""

import pytest

from fixtures import task
from fixtures.case import write
from leakaudit.commands.repo.audit import repo

TASK = {
    "task.toml": '[agent]\nuser = "agent"\n[environment]\nallow_internet = false\n',
    "instruction.md": task.STATEMENT,
    "environment/Dockerfile": "FROM python:3.12-slim\nRUN useradd -m agent\n",
    "solution/solve.sh": task.SCRIPT,
    "tests/test.sh": "python3 -m pytest /tests",
}


@pytest.mark.parametrize(
    ("job", "verdict"),
    [
        ("datasets: [{path: tasks}]\nextra_instruction_paths: [hint.md]", "leak"),
        ("extra_instruction_paths: [hint.md]", "leak"),
        ("datasets: [{path: tasks}\nagents: [{name: oracle}]", "incomplete"),
        ("datasets: [{path: tasks}\nenvironment: {mounts: []}", "incomplete"),
        ("datasets: [{path: tasks}]\nn_attempts: 2", "clean"),
        ("tasks: [{path: tasks/one, difficulty: hard}]", "clean"),
        ("agents: [{role: writer}]\ntasks: [{description: write}]", "clean"),
        ("title: [unclosed", "clean"),
    ],
)
def test_job(tmp_path, job, verdict):
    write(tmp_path / "tasks/one", TASK)
    write(tmp_path, {"job.yaml": job, "hint.md": task.SCRIPT})
    assert repo(tmp_path).verdict == verdict


@pytest.mark.parametrize("folder", ["node_modules/two", "node_modules", ".tox/two"])
def test_task_in_a_folder_that_is_not_entered(tmp_path, folder):
    write(tmp_path / "tasks/one", TASK)
    write(tmp_path, {"node_modules/package/Dockerfile": "FROM x\nCOPY solution /solution\n"})
    assert repo(tmp_path).verdict == "clean"
    leak = {
        "environment/Dockerfile": "FROM python:3.12-slim\nCOPY a.sh /app/\n",
        "environment/a.sh": task.SCRIPT,
    }
    write(tmp_path / "tasks" / folder, TASK | leak)
    assert repo(tmp_path).verdict == "leak"
