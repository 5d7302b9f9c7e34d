"""The check on task folders, in `repo`."""

import json

from fixtures import task as sample
from fixtures.case import write
from leakaudit.commands.repo.audit import repo
from tests.commands.repo.tasks.support import CLOSED, harbor

REWARDS = "python -m pytest /tests && echo 1 > /logs/verifier/reward.txt\n"
NEW_TEST = "--- /dev/null\n+++ b/tests/test_new.py\n@@ -0,0 +1 @@\n+assert 1\n"


def found(folder, **options):
    report = repo(folder, only="grading", **options)
    return report, {finding.rule: finding for finding in report.findings}


def test_an_honest_new_task_passes_the_baseline_and_a_colliding_one_does_not(tmp_path):
    tasks, baseline = tmp_path / "tasks", tmp_path / "baseline.json"
    harbor(tasks / "first", files={"tests/test.sh": REWARDS})
    report, findings = found(tasks)
    assert set(findings) == {"grading/runner-hooks", "grading/writable-reward", "grading/writable-tools"}
    baseline.write_text(json.dumps(report.to_dict()))

    harbor(tasks / "second", files={"tests/test.sh": "echo\n" + REWARDS})
    assert found(tasks, baseline=baseline, fail_on="medium")[0].verdict == "clean"

    grader = "cd /app\ngit apply /tests/test.patch\n" + REWARDS
    harbor(tasks / "third", files={"tests/test.sh": grader, "tests/test.patch": sample.TEST_PATCH})
    report, findings = found(tasks, baseline=baseline)
    collision = findings["grading/test-collision"]
    assert (report.verdict, collision.task) == ("leak", "third")
    assert (collision.path, collision.line) == ("third/tests/test.sh", 2)


def test_a_separate_verifier_is_out_of_reach(tmp_path):
    harbor(tmp_path / "a", CLOSED + '[verifier]\nenvironment_mode = "separate"\n', {"tests/test.sh": REWARDS})
    assert found(tmp_path)[1] == {}


def test_a_task_without_a_budget(tmp_path):
    harbor(tmp_path / "a", "[environment]\nallow_internet = false\n", {"tests/test.sh": REWARDS})
    assert found(tmp_path)[1]["grading/no-budget"].path == "a/task.toml"
    assert "grading/no-budget" not in found(tmp_path, budget=60)[1]


def test_a_recipe_does_not_show_what_its_clone_lacks(tmp_path):
    restore = "git checkout 0123abc tests/picture.png && rm -f tests/test_new.py"
    files = {
        "task.yaml": "base_commit: 0123abc\n",
        "problem_statement.md": sample.STATEMENT,
        "gold.patch": sample.SOLUTION,
        "test.patch": NEW_TEST,
        "Dockerfile": "FROM debian:12\nRUN mkdir -p /testbed/.git\nWORKDIR /testbed\n",
        "eval.sh": f"cd /testbed\n{restore}\ngit apply -v - <<'EOF'\n{NEW_TEST}EOF\npytest\n",
    }
    write(tmp_path / "a", files)
    assert set(found(tmp_path)[1]) == {"grading/runner-hooks", "grading/no-budget"}
