"""Small task sets in each format, and images for them."""

import json

from fixtures import task
from fixtures.archives import Member, docker_archive, tar_of
from fixtures.case import write
from leakaudit.commands.suite.audit import WorkCounts, audit_suite
from leakaudit.core.config import make_options
from leakaudit.core.progress import Progress
from leakaudit.tasks.sets.plans import read_plans

BASE_COMMIT = "0123456789" * 4
ACCOUNTS = {
    "etc/passwd": "root:x:0:0::/root:/bin/sh\nagent:x:1200:1200::/home/agent:/bin/sh\n",
    "tmp/": Member(mode=0o1777),
    "root/": Member(mode=0o700),
}
CLOSED = '[agent]\nuser = "agent"\ntimeout_sec = 900\n[environment]\nnetwork_mode = "no-network"\n'
SCRIPT_TASK = {"solution/solve.sh": task.SCRIPT, "tests/test_report.py": task.CHECKER}
REPORT_STATEMENT = "Read /app/entries.csv, and write the busiest account to /app/report.json.\n"


def plans(path, **options):
    return {plan.id: plan for plan in read_plans(str(path), make_options(options))}


def problems(path, **options):
    return {name: plan.problem and plan.problem.reason for name, plan in plans(path, **options).items()}


def audited(path, **options):
    return audit_suite(make_options({"target": path, **options}), Progress(), WorkCounts())


def verdicts(report):
    return {each.id: each.verdict for each in report.tasks}


def serious(report):
    """The task, rule and path of what fails the gate."""
    failing = (finding for finding in report.findings if finding.severity.rank >= 3)
    return {(place.task, finding.rule, place.path) for finding in failing for place in finding.locations}


def status(report, check):
    return next(each.status for each in report.checks if each.id == check)


def image(path, *layers, **config):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(docker_archive([tar_of(layer) for layer in (ACCOUNTS, *layers)], **config))


def project_at(folder):
    return {f"{folder}/{name}": content for name, content in task.FILES.items()}


def jsonl(path, rows):
    lines = (row if isinstance(row, str) else json.dumps(row) for row in rows)
    return write(path.parent, {path.name: "".join(f"{line}\n" for line in lines)}) / path.name


def swe_row(task_id="acme__ledger-7", **more):
    return {
        "instance_id": task_id,
        "repo": "acme/ledger",
        "version": "1.0",
        "base_commit": BASE_COMMIT,
        "problem_statement": task.STATEMENT,
        "hints_text": "",
        "patch": task.SOLUTION,
        "test_patch": task.TEST_PATCH,
        "FAIL_TO_PASS": json.dumps([task.TEST_MARKER]),
        "PASS_TO_PASS": "[]",
    } | more


def pro_row(task_id=f"instance_acme__ledger-{'ab12' * 10}-vnan", **more):
    texts = {"requirements": "Debits count against the balance.", "interface": "No new interfaces."}
    return swe_row(task_id) | texts | {"before_repo_set_cmd": "git reset --hard"} | more


def multi_row(number=7, **more):
    run = dict.fromkeys(("passed_count", "failed_count", "skipped_count"), 0)
    run |= {key: [] for key in ("passed_tests", "failed_tests", "skipped_tests")}
    return {
        "org": "acme",
        "repo": "Ledger",
        "number": number,
        "state": "closed",
        "title": "Skip entries with voided_on",
        "body": task.SOLUTION,
        "base": {"label": "acme:main", "ref": "main", "sha": BASE_COMMIT},
        "resolved_issues": [{"number": 3, "title": "Wrong balance", "body": task.STATEMENT}],
        "fix_patch": task.SOLUTION,
        "test_patch": task.TEST_PATCH,
        **{f"{kind}_tests": {} for kind in ("fixed", "p2p", "f2p", "s2p", "n2p")},
        **dict.fromkeys(("run_result", "test_patch_result", "fix_patch_result"), run),
    } | more


def harbor_task(folder, config=CLOSED, **files):
    own = {"task.toml": config, "instruction.md": REPORT_STATEMENT, **SCRIPT_TASK}
    own |= {"environment/Dockerfile": "FROM scratch\n", "tests/test.sh": "pytest /tests\n", **files}
    return write(folder, {name: content for name, content in own.items() if content is not None})


def terminal_bench_task(folder, service="", **files):
    compose = (
        "services:\n  client:\n    build: {dockerfile: Dockerfile}\n"
        "    image: ${T_BENCH_TASK_DOCKER_CLIENT_IMAGE_NAME}\n"
        "    container_name: ${T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME}\n"
        f"{service}    volumes:\n      - ${{T_BENCH_TASK_LOGS_PATH}}:${{T_BENCH_CONTAINER_LOGS_PATH}}\n"
    )
    own = {
        "task.yaml": f"instruction: |\n  {REPORT_STATEMENT}max_agent_timeout_sec: 600\ndifficulty: easy\n",
        "docker-compose.yaml": compose,
        "Dockerfile": "FROM scratch\n",
        "solution.sh": task.SCRIPT,
        "run-tests.sh": "pytest /tests\n",
        "tests/test_report.py": task.CHECKER,
    }
    return write(folder, own | files)


def swe_folder(folder, **files):
    own = {
        "task.yaml": f"instance_id: {folder.name}\nbase_commit: '{BASE_COMMIT}'\n",
        "problem_statement.md": task.STATEMENT,
        "gold.patch": task.SOLUTION,
        "test.patch": task.TEST_PATCH,
        "eval.sh": "true\n",
        "tests.json": "{}",
    }
    return write(folder, own | files)
