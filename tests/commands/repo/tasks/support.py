"""Small tasks in each format."""

from leakaudit.commands.repo.audit import repo

MARK = "weights[position] * digit"
SOLUTION = f"""#!/bin/bash
cat > /app/checksum.py <<'END'
def checksum(account_number, weights=(7, 3, 1, 9, 5, 2)):
    running_total = 0
    for position, digit in enumerate(map(int, account_number)):
        running_total += {MARK}
    return (97 - running_total % 89) * 13
END
python3 /app/checksum.py > /app/report.txt
"""
TESTS = """from pathlib import Path


def test_report_has_one_checksum_for_each_account():
    reported_lines = Path("/app/report.txt").read_text().splitlines()
    assert len(reported_lines) == len(Path("/app/accounts.csv").read_text().splitlines())
    assert all(int(line) % 13 == 0 for line in reported_lines)
"""
LAUNCHER = """#!/bin/bash
echo "Preparing the virtual environment of the test runner"
source /opt/test-environment/bin/activate
pytest "$TEST_DIR/test_outputs.py" -rA --tb=short --color=no
"""
ACCOUNTS = "".join(f"{number * 7919:06},holder-{number},branch-{number % 7}\n" for number in range(1, 30))
STATEMENT = "Read /app/accounts.csv and write one checksum a line to /app/report.txt.\n"
BASE = "FROM debian:12\nWORKDIR /app\n"
CLOSED = "[agent]\ntimeout_sec = 600\n[environment]\nallow_internet = false\n"


def compose(extra="    network_mode: none\n"):
    return (
        "services:\n  client:\n    build:\n      dockerfile: Dockerfile\n"
        "    command: [sh, -c, sleep infinity]\n" + extra
    )


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def terminal_bench(folder, steps="COPY accounts.csv .\n", files=None, base=BASE):
    own = {
        "task.yaml": f"instruction: |\n  {STATEMENT}max_agent_timeout_sec: 360\n",
        "Dockerfile": base + steps,
        "docker-compose.yaml": compose(),
        "solution.sh": SOLUTION,
        "run-tests.sh": LAUNCHER,
        "tests/test_outputs.py": TESTS,
        "accounts.csv": ACCOUNTS,
    }
    return write(folder, own | (files or {}))


def harbor(folder, config=CLOSED, files=None):
    own = {
        "task.toml": config,
        "instruction.md": STATEMENT,
        "environment/Dockerfile": BASE + "COPY . /app\n",
        "environment/accounts.csv": ACCOUNTS,
        "solution/solve.sh": SOLUTION,
        "tests/test.sh": LAUNCHER,
        "tests/test_outputs.py": TESTS,
    }
    return write(folder, own | (files or {}))


def audited(path, **options):
    report = repo(path, **options)
    assert not report.gaps
    return report


def failing(report):
    """The rule, file and line of each finding that fails the gate."""
    return sorted((f.rule, f.path, f.line) for f in report.findings if f.severity in ("high", "critical"))


def of_rule(report, rule):
    return [finding for finding in report.findings if finding.rule == rule]


def status(report, check):
    return next(result.status for result in report.checks if result.id == check)
