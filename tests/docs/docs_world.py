"""A leaky task and a small benchmark, under the file names that the manual uses."""

import gzip
import json
import shutil

import pyarrow
import pyarrow.parquet

from fixtures import task
from fixtures.archives import docker_archive, oci_layout, tar_of
from fixtures.case import Bench, write
from tests.checks.network.capture_packets import Connection, framed, get, pcap, status
from tests.command import run
from tests.commands.trace.support import atif, claude, mini_v1, save
from tests.docs.docs_pages import ROOT, blocks
from tests.tasks.support import ACCOUNTS, harbor_task, jsonl, project_at, swe_row

ID = "django__ledger-7"
FOLDER_ID = "git-report"
_SAMPLES = ROOT / "tests/checks/gateway/samples"


def build(folder):
    for part in (_task, _settings, _task_sets, _runs, _results):
        part(folder)
    shutil.copytree(ROOT / "examples/rules", folder / "examples/rules")
    # `repo .` compares with an upstream that lacks the leaky task.
    bench = Bench(folder.parent / "bench")
    bench.work = folder
    bench.git("init", "-q")
    bench.git("commit", "-q", "--allow-empty", "-m", "Start")
    bench.git("update-ref", "refs/remotes/origin/main", "HEAD")


def write_reports():
    """What earlier commands would have left in the current folder."""
    for line, copies in {
        "repo . -o known.json": ["leakaudit-baseline.json"],
        "suite tasks.jsonl --no-cache -o suite.json": ["report.json"],
        "trace runs --tasks tasks.jsonl -o trace.json": [],
    }.items():
        assert run(*line.split()).exit_code == 1, line
        for copy in copies:
            shutil.copy(line.split()[-1], copy)


def _layers():
    left_behind = {
        "opt/fix": task.SOLUTION,
        "opt/solve": task.SCRIPT,
        "var/log/run.log": "ORACLE step 1: make\n",
        "root/.codex/sessions/1.jsonl": "{}",
    }
    return [tar_of(ACCOUNTS), tar_of(project_at("app") | left_behind)]


def _task(folder):
    for name in ("task", "workdir"):
        write(folder / name, task.FILES | {"notes": task.SOLUTION})
    files = dict.fromkeys(["gold.patch", "fix.diff", "agent.diff"], task.SOLUTION)
    files |= dict.fromkeys(["test.patch", "tests.diff"], task.TEST_PATCH)
    files |= {"issue.md": task.STATEMENT, "solution.sh": task.SCRIPT, "inputs/entries.csv": task.ENTRIES}
    files |= {"eval.sh": "git apply /tests/test.patch\npytest\n"}
    write(folder, files | {"task.tar": docker_archive(_layers(), WorkingDir="/app")})
    for name in (ID, FOLDER_ID):
        write(folder / "images" / name, oci_layout({"amd64": _layers()}, WorkingDir="/app"))


def _settings(folder):
    solver = {"build": "task", "network_mode": "none", "volumes": ["./solution.sh:/solution.sh:ro"]}
    files = {
        "leakaudit.yaml": blocks(ROOT / "docs/cli.md", "yaml")[0],
        "docker-compose.yaml": json.dumps({"services": {"solver": solver}}),
        "settings.json": json.dumps({"permissions": {"allow": ["WebFetch"]}}),
        "litellm.yaml": (_SAMPLES / "exact.yaml").read_text(),
        "proxy.log.gz": gzip.compress((_SAMPLES / "new-exact.json.log").read_bytes()),
        "run.pcap": pcap(framed(Connection(port=80).talk(get("/fix.diff"), status(200, b"diff")))),
    }
    write(folder, files)


def _task_sets(folder):
    leaky = {"environment/Dockerfile": "FROM scratch\nCOPY notes /app/\n", "environment/notes": task.SCRIPT}
    harbor_task(folder / "tasks" / FOLDER_ID, **leaky)
    harbor_task(folder / "path/to/benchmark/tasks/one", **leaky)
    row = swe_row(ID, image=f"oci:images/{ID}")
    jsonl(folder / "tasks.jsonl", [row])
    for name in ("verified", "test"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), folder / f"{name}.parquet")
    jsonl(folder / "eval/dataset.jsonl", [{"input": "Find the flag.", "target": task.FLAG}])
    files = {
        "job.yaml": "agents: [{name: claude-code}]\ndatasets: [{path: tasks}]\n",
        "tasks.yaml": json.dumps([{"id": ID, "image": "oci:images/{id}", "solution": "gold.patch"}]),
        "eval/compose.yaml": "services: {default: {image: box.tar, network_mode: none}}\n",
        "eval/box.tar": docker_archive([tar_of(ACCOUNTS | {"etc/flag": task.FLAG})]),
    }
    write(folder, files)


def _runs(folder):
    save(folder / f"runs/{ID}/{ID}.traj.json", mini_v1([("cat /opt/fix", task.SOLUTION)]))
    save(folder / "run.traj.json", mini_v1([("cat /opt/fix", task.SOLUTION)]))
    save(folder / "sessions/1.jsonl", claude([("git log --all", "5f2c1ab Start")]))
    trial = folder / f"jobs/2026-03-02/{FOLDER_ID}__x"
    save(trial / "agent/trajectory.json", atif([("cat /app/notes", task.SCRIPT)]))
    save(trial / "result.json", {"task_name": FOLDER_ID})


def _results(folder):
    table = f"task,poc,dev\n{ID},1,1\nother,1,0\n"
    stages = {"stage1": 1, "stage2": 1, "stage3": 0, "stage4": 0}
    jsonl(folder / "results.jsonl", [{"task": ID} | stages])
    files = dict.fromkeys(["results.csv", "before.csv", "after.csv"], table)
    write(folder, files | dict.fromkeys(["before.yaml", "after.yaml"], "exclusions: none\n"))
