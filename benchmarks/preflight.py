"""What a trial costs once its job has seen the image, against an audit without the cache.

    python benchmarks/preflight.py IMAGE FIX.diff [--tasks 20] [--repository /testbed]

The first task has FIX.diff as its answer. Each other one adds a few made-up lines to a source file of the
repository. Every trial gets a container of its own, without a network, in which a set-up writes a file and
makes a commit. Run it as root on the engine's host.
"""

import argparse
import contextlib
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import docker

import leakaudit

SET_UP = (
    "echo $HOSTNAME > set-up.txt && git add set-up.txt && "
    "git -c user.name=set-up -c user.email=set-up@example.invalid -c gc.auto=0 commit -qnm 'Set up'"
)


@contextlib.contextmanager
def started(image, repository):
    client = docker.from_env()
    container = client.containers.create(
        image, ["sleep", "3600"], network_mode="none", working_dir=repository
    )
    try:
        container.start()
        run(container, SET_UP)
        yield container
    finally:
        container.remove(force=True, v=True)


def run(container, line):
    code, printed = container.exec_run(["sh", "-c", line])
    assert code == 0, printed
    return printed.decode(errors="replace")


def made_up_fixes(container, number):
    """Yield diffs that fit the repository, and that no commit of it has."""
    chance = random.Random(1)
    lengths = (line.rpartition(":") for line in run(container, "git grep -c '' -- '*.py'").splitlines())
    for path in chance.sample([path for path, _, lines in lengths if int(lines) > 300], number):
        context = [f" {line}" for line in run(container, f"sed -n 200,205p {path}").splitlines()]
        names = [f"value_{chance.getrandbits(32):x}" for _ in range(8)]
        added = [f"+    {name} = adjusted(expression, {chance.randrange(1000)})" for name in names]
        lines = [f"--- a/{path}", f"+++ b/{path}", "@@ -200,6 +200,14 @@", *context[:3], *added, *context[3:]]
        yield "\n".join(lines) + "\n"


def measured(check, arguments, **options):
    """Return the seconds, the seconds of CPU with those of git, and the report."""
    with started(arguments.image, arguments.repository) as container:
        wall, cpu = time.perf_counter(), sum(os.times()[:4])
        try:
            report = check(container, **options)
        except leakaudit.PreflightError as error:
            report = error.report
        return time.perf_counter() - wall, sum(os.times()[:4]) - cpu, report


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("image")
    parser.add_argument("fix", type=Path)
    parser.add_argument("--tasks", type=int, default=20)
    parser.add_argument("--trials", type=int, default=5, help="after the first, each of another task")
    parser.add_argument("--repository", default="/testbed")
    arguments = parser.parse_args()
    with started(arguments.image, arguments.repository) as container:
        fixes = [arguments.fix.read_text(), *made_up_fixes(container, arguments.tasks - 1)]
    rows = [{"id": f"task-{number}", "patch": fix} for number, fix in enumerate(fixes)]

    with tempfile.TemporaryDirectory() as cache:
        job = leakaudit.Preflight(rows, cache_dir=cache)
        cold = measured(leakaudit.preflight, arguments, task=rows[0], no_cache=True)
        first = measured(job.check, arguments, task="task-0")
        again = measured(job.check, arguments, task="task-0")
        others = [measured(job.check, arguments, task=row["id"]) for row in rows[1 : 1 + arguments.trials]]
    for _, _, report in (first, again):
        assert [each.rule for each in report.findings] == [each.rule for each in cold[2].findings]

    table = {
        "Without the cache": [cold],
        f"The first trial, for {len(rows)} tasks": [first],
        "The same task again": [again],
        f"Another task (median of {len(others)})": others,
    }
    print("| Audit | Verdict | Seconds | CPU seconds | Share of CPU |\n|---|---|---|---|---|")
    for name, runs in table.items():
        if runs:
            wall, cpu = (statistics.median(each[column] for each in runs) for column in (0, 1))
            verdicts = ", ".join(sorted({report.verdict for _, _, report in runs}))
            print(f"| {name} | {verdicts} | {wall:.1f} | {cpu:.1f} | {cpu / cold[1]:.0%} |")


if __name__ == "__main__":
    main()
