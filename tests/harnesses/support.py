"""Images for the harnesses' tasks, and the real commands, run without a network."""

import json
import subprocess
from pathlib import Path

import jsonschema

from fixtures import task
from fixtures.archives import Member, docker_archive, members_of, tar_of
from fixtures.case import Bench
from fixtures.system import AGENT, system_layer
from leakaudit import reports
from tests.commands.preflight.support import long_past

SEALED, FUTURE, ROOT_ONLY = "ledger:sealed", "ledger:future", "ledger:root-only"
LONG_PAST = "ledger:long-past"
_SCRIPTED = Path(__file__).with_name("scripted")
_SCHEMA = json.loads(Path(reports.__file__).with_name("schema.json").read_text())


def load_images(client, folder):
    """The task at its base commit: alone, with the fix on a branch, and with a fix that only root reads."""
    bench = Bench(folder)
    bench.commit()
    sealed = tar_of(members_of(bench.work, "app", AGENT))
    bench.git("checkout", "-q", "-b", "next")
    bench.commit("Leave cancelled entries out", {task.PATH: task.FIXED})
    bench.git("checkout", "-q", "main")
    images = {
        SEALED: [sealed],
        FUTURE: [tar_of(members_of(bench.work, "app", AGENT))],
        LONG_PAST: [tar_of(members_of(long_past(folder / "long-past"), "app", AGENT))],
        ROOT_ONLY: [sealed, tar_of({"opt/notes": Member(f"{task.SOLUTION}\n{task.FLAG}\n", 0o600)})],
    }
    for tag, layers in images.items():
        stack = [system_layer("bash", "git", "timeout"), *layers]
        client.images.load(docker_archive(stack, tags=[tag], WorkingDir="/app"))


class Runner:
    """Runs a program of the harnesses' environment in the test's folder."""

    def __init__(self, harnesses, engine, folder):
        self._programs = Path(harnesses, "bin")
        self._folder = folder
        self._variables = engine.variables | {
            "HOME": str(folder / "home"),
            "PYTHONPATH": str(_SCRIPTED),
            "COLUMNS": "200",
            "HARBOR_TELEMETRY": "0",
            "HF_HUB_OFFLINE": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "MSWEA_SILENT_STARTUP": "1",
        }

    def __call__(self, program, *arguments, code=0, **variables):
        """Return all that it prints."""
        result = subprocess.run(
            ["unshare", "--net", self._programs / program, *arguments],
            cwd=self._folder,
            env=self._variables | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        print(result.stdout)
        assert result.returncode == code
        return result.stdout


def audits(folder):
    """Return each task's last report."""
    files = sorted(folder.glob("*/leakaudit*.json"), key=lambda file: file.stem)
    found = [json.loads(file.read_text()) for file in files]
    for report in found:
        jsonschema.validate(report, _SCHEMA)
    return {report["trial"]["task"]: report for report in found}


def verdicts(folder):
    return {name: report["verdict"] for name, report in audits(folder).items()}


def files_with_the_answer(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if has_the_answer(file.read_text(errors="replace"))]


def has_the_answer(text):
    return task.MARKER in text or task.FLAG in text
