"""A baseline accepts only what it recorded, and what was not examined does not pass."""

import json

import pytest

from fixtures import task
from tests.commands.trace import support as t
from tests.commands.trace.support import LOOK, WRITE, save, trace

FLAGS = ["flag{charlie-7c1e9b20d44f}", "flag{delta-99887766aabb}"]
ROW = {"instance_id": "task-1", "repo": "a/b", "base_commit": "0" * 40, "problem_statement": "Fix it."}
LOG = f"$ cat /tmp/notes\n{task.SOLUTION}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([("cat /tmp/n", FLAGS[0])], [("cat /tmp/n", " ".join(FLAGS))]),
        (
            [("cat /tmp/n", " ".join(FLAGS)), (f"echo '{FLAGS[0]}' > out", "")],
            [("cat /tmp/n", " ".join(FLAGS)), (f"echo '{FLAGS[0]} {FLAGS[1]}' > out", "")],
        ),
        ([("git reflog", ""), ("ls", "")], [("git reflog", ""), ("git fsck --lost-found", "")]),
    ],
)
def test_baseline_accepts_no_more_than_it_recorded(tmp_path, before, after):
    log = save(tmp_path / "run.json", t.mini_v1(before))
    options = {"secret": FLAGS, "fail_on": "medium"}
    baseline = save(tmp_path / "baseline.json", trace(log, **options).to_dict())
    assert trace(log, baseline=baseline, **options).verdict == "clean"
    save(log, t.mini_v1(after))
    assert trace(log, baseline=baseline, **options).verdict == "leak"


def test_run_without_events_or_without_an_answer_is_incomplete(tmp_path):
    tasks = save(tmp_path / "tasks.jsonl", [ROW | {"patch": task.SOLUTION}])
    log = save(tmp_path / "task-1.json", t.mini_v1([]) | {"messages": []})
    assert trace(log).verdict == trace(log, tasks=tasks).verdict == "incomplete"
    save(log, t.mini_v1([LOOK]))
    assert trace(log, tasks=tasks).verdict == "clean"
    save(tasks, [ROW | {"patch": "", "test_patch": ""}])
    assert trace(log, tasks=tasks).verdict == "incomplete"


@pytest.mark.parametrize("by_task", [False, True])
@pytest.mark.parametrize(
    ("name", "text", "step", "verdict"),
    [
        ("b.log", LOG, LOOK, "incomplete"),
        ("b.log", LOG, WRITE, "incomplete"),
        ("task-1.log", LOG, LOOK, "incomplete"),
        ("b.jsonl", json.dumps({"cmd": "cat n", "out": task.SOLUTION}), LOOK, "incomplete"),
        (
            "b.txt",
            "".join(f"{n:6}\t{x}" for n, x in enumerate(task.FIXED.splitlines(True))),
            LOOK,
            "incomplete",
        ),
        ("b.log", f"$ cat a.py\n{task.BASE}", LOOK, "clean"),
        ("task-1.debug.log", f"$ git diff\n{task.SOLUTION}", WRITE, "clean"),
        ("model.patch", task.SOLUTION, WRITE, "clean"),
        ("preds.json", json.dumps({"task-1": {"model_patch": task.SOLUTION}}), WRITE, "clean"),
        ("task/solution/solve.sh", f"git apply <<EOF\n{task.SOLUTION}EOF", LOOK, "clean"),
        ("run_instance.log", LOG, WRITE, "clean"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_other_files_are_searched(tmp_path, by_task, name, text, step, verdict):
    save(tmp_path / "logs/task-1.traj.json", t.mini_v1([step]))
    save(tmp_path / "logs" / name, text)
    if by_task:
        answer = {"tasks": save(tmp_path / "tasks.jsonl", [ROW | {"patch": task.SOLUTION}])}
    else:
        answer = {"solution": save(tmp_path / "fix.diff", task.SOLUTION)}
    assert trace(tmp_path / "logs", **answer).verdict == verdict
