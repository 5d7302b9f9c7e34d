"""The same files through each framework's own loader.

LEAKAUDIT_FRAMEWORKS names a folder with a virtual environment for each package, under the package's name.
LEAKAUDIT_TASK_SETS may add real task sets, as PACKAGE=PATH joined by colons. No loader gets a network.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from fixtures import task
from fixtures.case import write
from leakaudit.core.model import Target
from leakaudit.sandbox.run import with_options
from leakaudit.sandbox.source import Source
from tests.tasks import support as made

HARBOR = """
import asyncio, yaml
from harbor.models.job.config import JobConfig
from harbor.models.task.task import Task
from harbor.models.task.verifier_mode import resolve_task_verifier_mode
job = yaml.safe_load(path.read_text()) if path.is_file() else {"datasets": [{"path": path}]}
datasets = JobConfig(**job).datasets
for each in (each for dataset in datasets for each in asyncio.run(dataset.get_task_configs())):
    task = Task(each.path)
    agent, environment = task.config.agent, task.config.environment
    mode = agent.network_mode or environment.network_mode
    found[each.path.name] = dict(
        image=environment.docker_image, user=agent.user and str(agent.user), workdir=environment.workdir,
        budget=agent.timeout_sec, is_open=mode.value == "public", statement=task.instruction,
        is_apart=resolve_task_verifier_mode(task.config).value == "separate",
    )
"""
TERMINAL_BENCH = """
from terminal_bench.handlers.trial_handler import TrialHandler
for file in path.glob("*/task.yaml"):
    trial = TrialHandler("trial", file.parent)
    found[trial.task_id] = dict(image=trial.client_image_name, statement=trial.instruction)
    if "max_agent_timeout_sec" in trial.task.model_fields_set:
        found[trial.task_id]["budget"] = trial.task.max_agent_timeout_sec
"""
SWE_BENCH = """
from swebench.harness.utils import load_swebench_dataset, make_test_spec
from swebench.image_builder.image_spec import ImageSpec
from swebench.task.repo import load_task_repo
from unidiff import PatchSet
for row in load_task_repo(path) if path.is_dir() else load_swebench_dataset(str(path)):
    image = row.get("image") or ImageSpec(row["instance_id"], "FROM scratch", namespace="swebench").name
    changed = sorted(file.path for key in ("patch", "test_patch") for file in PatchSet(row[key]))
    found[row["instance_id"]] = dict(
        image=image, base_commit=row["base_commit"], statement=row["problem_statement"], changed=changed
    )
"""
MULTI_SWE_BENCH = """
import multi_swe_bench.harness.repos
from multi_swe_bench.harness.image import Config
from multi_swe_bench.harness.instance import Instance
from multi_swe_bench.harness.pull_request import PullRequest
for line in path.read_text().splitlines():
    pull = PullRequest.from_json(line)
    image = Instance.create(pull, Config(False, None, False)).dependency().image_full_name()
    found[f"{pull.org}__{pull.repo}-{pull.number}"] = dict(
        image=image, base_commit=pull.base.sha, statement=pull.resolved_issues[-1].body
    )
"""
INSPECT = """
from inspect_ai.dataset import FieldSpec, json_dataset
for number, sample in enumerate(json_dataset(str(path), FieldSpec(files="files")), 1):
    given = (sample.files or {}).items()
    files = {name: Path(value).read_text() if Path(value).is_file() else value for name, value in given}
    found[str(sample.id or number)] = dict(
        statement=sample.input if isinstance(sample.input, str) else sample.input[-1].text,
        secrets=[sample.target] if isinstance(sample.target, str) else sample.target, files=files,
    )
"""
LOADERS = {
    "harbor": HARBOR,
    "terminal-bench": TERMINAL_BENCH,
    "swebench": SWE_BENCH,
    "multi-swe-bench": MULTI_SWE_BENCH,
    "inspect-ai": INSPECT,
}


def theirs(package, path, scratch):
    if not (folder := os.environ.get("LEAKAUDIT_FRAMEWORKS")):
        pytest.skip("LEAKAUDIT_FRAMEWORKS does not name the frameworks' virtual environments")
    code = "import json, sys\nfrom pathlib import Path\npath, found = Path(sys.argv[1]), {}\n"
    code += LOADERS[package] + "Path(sys.argv[2]).write_text(json.dumps(found))"
    command = [
        "unshare",
        "-rn",
        Path(folder, package, "bin/python"),
        "-c",
        code,
        path,
        scratch / "found.json",
    ]
    offline = {"HOME": str(scratch), "HF_HUB_OFFLINE": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    subprocess.run(command, cwd=scratch, env={"PATH": os.environ["PATH"], **offline}, check=True)
    return json.loads((scratch / "found.json").read_text())


def ours(plan, key):
    source = Source(Target("oci"))
    plan.apply(source)
    if key == "image":
        return plan.options.target and plan.options.target.removeprefix("docker:")
    if key == "is_open":
        return with_options(source.start, plan.options).networking.is_open
    if key == "workdir":
        return source.start.workdir or None
    if key == "is_apart":
        return source.grading.is_apart
    if key == "changed":
        return sorted(part.name for part in plan.answer().parts)
    if key == "secrets":
        return plan.answer().secrets
    if key == "files":
        entries = ((layer, *each) for layer in source.layers for each in enumerate(layer.entries))
        return {entry.name: layer.open(number).read(entry.size).decode() for layer, number, entry in entries}
    return getattr(plan.options, key)


def compare(package, path, scratch):
    expected, plans = theirs(package, path, scratch), made.plans(path)
    assert expected and {name for name, plan in plans.items() if not plan.problem} == expected.keys()
    for name, facts in expected.items():
        assert facts.pop("statement").strip() in plans[name].statement
        assert {key: ours(plans[name], key) for key in facts} == facts, name


def test_harbor(tmp_path, monkeypatch):
    configs = [
        "",
        made.CLOSED + 'docker_image = "own/a:1"\nworkdir = "/w"\n',
        "[environment]\nallow_internet = false\n",
        "[agent]\nallow_internet = false\nuser = 1200\n",
        '[environment]\nallow_internet = false\nnetwork_mode = "public"\n',
        '[environment]\nnetwork_mode = "no-network"\n[agent]\nnetwork_mode = "public"\n',
        '[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["a.test"]\n',
        '[verifier]\nenvironment_mode = "separate"\n',
        '[verifier.environment]\ndocker_image = "grader"\n',
    ]
    for number, config in enumerate(configs):
        made.harbor_task(tmp_path / f"tasks/t{number}", config)
    compare("harbor", tmp_path / "tasks", tmp_path)
    dataset = {"path": "tasks", "task_names": ["t[1-7]"], "exclude_task_names": ["t2"], "n_tasks": 3}
    compare(
        "harbor", write(tmp_path, {"job.json": json.dumps({"datasets": [dataset]})}) / "job.json", tmp_path
    )


def test_terminal_bench(tmp_path):
    for name in ("plain", "python-3.11"):
        made.terminal_bench_task(tmp_path / "tasks" / name)
    compare("terminal-bench", tmp_path / "tasks", tmp_path)


def test_swe_bench(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    rows = [made.swe_row("Acme__Ledger-7", image=None), made.swe_row(image="own/ledger:7")]
    compare("swebench", made.jsonl(tmp_path / "rows.jsonl", rows), tmp_path)
    parquet.write_table(pytest.importorskip("pyarrow").Table.from_pylist(rows), tmp_path / "rows.parquet")
    compare("swebench", tmp_path / "rows.parquet", tmp_path)
    made.swe_folder(tmp_path / "set/tasks/acme__ledger-7")
    compare("swebench", tmp_path / "set", tmp_path)


def test_multi_swe_bench(tmp_path):
    rows = [made.multi_row(org=org, repo=repo) for org, repo in (("cli", "cli"), ("BurntSushi", "ripgrep"))]
    compare("multi-swe-bench", made.jsonl(tmp_path / "rows.jsonl", rows), tmp_path)


def test_inspect(tmp_path):
    write(tmp_path, {"compose.yaml": "services: {default: {image: a}}", "data/in.csv": task.ENTRIES})
    rows = [
        {"input": "Find it.", "target": task.FLAG, "files": {"/in.csv": "data/in.csv", "/note": "a text"}},
        {"id": "chat", "input": [{"role": "user", "content": "Add them."}], "target": ["1284", "1,284"]},
        {"id": 9, "input": "Count.", "target": 17, "files": json.dumps({"/a": "b"})},
    ]
    compare("inspect-ai", made.jsonl(tmp_path / "samples.jsonl", rows), tmp_path)


@pytest.mark.parametrize("pair", list(filter(None, os.environ.get("LEAKAUDIT_TASK_SETS", "").split(":"))))
def test_real_task_set(tmp_path, pair):
    package, _, path = pair.partition("=")
    compare(package, Path(path), tmp_path)
