"""A small benchmark on shared layers, and the comparison of its report with `scan`'s."""

import json
import os
import random
import re
import time

import leakaudit
from fixtures.archives import Member, zip_of
from fixtures.suites import Blobs, SmallTask, findings
from fixtures.task import PATH

BASE = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nagent:x:1200:1200::/home/agent:/bin/sh\n",
    "usr/bin/cat": Member("cat", 0o755),
    "usr/lib/large": random.Random(0).randbytes(300_000) + bytes(4 << 20),  # worth its cache entries
}


class Benchmark:
    """Task 0's fix is in the layer that all share, and task 1's in its own. The others are sealed."""

    def __init__(self, folder, size=4, compression="gzip"):
        self.folder = folder
        self.tasks = [SmallTask(number) for number in range(size)]
        self.blobs = Blobs(folder / "blobs", compression)
        self.base = self.blobs.layer(BASE | {"opt/cache/wheel": zip_of({PATH: self.tasks[0].fixed})})
        self.images, self.rows = {}, {}
        for task in self.tasks:
            self.add(task, {"tmp/fix": task.patch} if task.number == 1 else {})
        self.leaky = [task.id for task in self.tasks[:2]]

    def add(self, task, files, below=None):
        self.images[task.id] = [*(below or [self.base]), self.blobs.layer(task.files | files)]
        self.blobs.layout(self.folder / "images" / task.id, {"latest": self.images[task.id]})
        (self.folder / f"{task.id}.diff").write_text(task.patch)
        self.rows[task.id] = {"id": task.id, "image": f"oci:images/{task.id}", "solution": f"{task.id}.diff"}

    @property
    def list(self):
        path = self.folder / "tasks.json"
        path.write_text(json.dumps(list(self.rows.values())))
        time.sleep(0.06)  # files that have only just changed are not trusted to stay as they are
        return path

    def run(self, cli, *flags, **how):
        return cli("suite", self.list, "--cache-dir", self.folder / "cache", "-f", "json", *flags, **how)

    def assert_as_scan(self, report, image=None, **options):
        for id, row in self.rows.items():
            target = image.format(id=id) if image else row["image"].replace(":", f":{self.folder}/", 1)
            alone = leakaudit.scan(target, solution=self.folder / row["solution"], task_id=id, **options)
            assert (verdicts(report)[id], findings(report, id)) == (alone.verdict, findings(alone.to_dict()))


def verdicts(report):
    return {task["id"]: task["verdict"] for task in report["tasks"]}


def having(verdict, report):
    return [id for id, own in verdicts(report).items() if own == verdict]


def said(result, what):
    """A number in the last line on standard error."""
    found = re.search(rf"(\d+) {what}", result.stderr.splitlines()[-1])
    return int(found[1]) if found else 0


def plugin(folder, body):
    """The environment in which a check with this body is installed."""
    (folder / "extra-1.dist-info").mkdir(parents=True, exist_ok=True)
    (folder / "extra-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    (folder / "extra-1.dist-info/entry_points.txt").write_text("[leakaudit.checks]\nextra = extra:CHECK\n")
    (folder / "extra.yaml").write_text("rules: []\n")
    (folder / "extra.py").write_text(
        "import os, pathlib, signal, time\nfrom leakaudit.plugin import Check\n"
        "HERE = pathlib.Path(__file__).parent\n"
        f"def run(env):\n    task = env.options.task_id\n    {body}\n    return ()\n"
        "CHECK = Check(id='extra', run=run, rules=HERE / 'extra.yaml')\n"
    )
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}
