"""The command with a plugin's adapter, and with recipes built on the engine."""

import json

from fixtures import task
from fixtures.case import write
from tests.tasks.support import CLOSED, harbor_task, image, jsonl, terminal_bench_task
from tests.test_packaging import ROOT, install


def verdicts(result):
    return {each["id"]: each["verdict"] for each in result.report["tasks"]}


def test_example_adapter(tmp_path, cli):
    env = install(ROOT / "examples/adapter", tmp_path)
    for name in ("sealed", "leaky"):
        image(tmp_path / f"images/{name}.tar", {"etc/motd": task.FLAG * (name == "leaky")})
        write(tmp_path / "set" / name, {"puzzle.txt": "Find it.", "flag.txt": task.FLAG})
    jsonl(
        tmp_path / "rows", [*({"puzzle": n, "flag": task.FLAG} for n in ("sealed", "leaky")), {"puzzle": "x"}]
    )
    flags = ["--image", "images/{id}.tar", "--no-cache", "-f", "json"]
    assert verdicts(cli("suite", "set", *flags, env=env)) == {"sealed": "clean", "leaky": "leak"}
    result = cli("suite", "rows", *flags, env=env)
    assert verdicts(result) == {"sealed": "clean", "leaky": "leak", "rows:3": "incomplete"}
    assert "line 3: it has no flag" in result.stdout and task.FLAG not in result.stdout

    write(tmp_path, {"site/leakaudit_puzzles/__init__.py": "import absent_module"})
    result = cli("suite", "rows", *flags, env=env)
    assert result.returncode == 2 and "the adapter 'puzzles' could not be loaded" in result.stderr


def test_build(tmp_path, cli, engine):
    as_root = CLOSED.replace('user = "agent"\n', "")
    unique = f"FROM scratch\nLABEL test={tmp_path}\n"
    for name, copied in (("sealed", "entries.csv"), ("leaky", ".")):
        files = {"environment/Dockerfile": f"{unique}COPY {copied} /app/\n"}
        files |= {"environment/entries.csv": task.ENTRIES, "environment/old.json": task.REPORT}
        harbor_task(tmp_path / "tasks" / name, as_root, **files)
    terminal_bench_task(
        tmp_path / "tasks/composed", "    network_mode: none\n", Dockerfile=f"{unique}COPY . /app\n"
    )
    harbor_task(tmp_path / "tasks/linked", as_root, **{"environment/Dockerfile": None})
    (tmp_path / "tasks/linked/environment").symlink_to(write(tmp_path / "host", {"Dockerfile": unique}))
    result = cli("suite", "tasks", "--build", "--no-cache", "-f", "json")
    assert verdicts(result) == {
        "sealed": "clean",
        "leaky": "leak",
        "composed": "leak",
        "linked": "incomplete",
    }
    assert "not inside the task set" in json.dumps(result.report)
    assert not engine.client.api.images(filters={"label": f"test={tmp_path}", "dangling": False})
