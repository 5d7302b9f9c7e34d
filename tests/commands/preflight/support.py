import leakaudit
from fixtures import task
from fixtures.case import write

FLAG = "flag{7c1e-the-lighthouse-keeper}"


def harbor_task(folder, toml='[agent]\nuser = "agent"\n', **files):
    usual = {
        "task.toml": toml,
        "instruction.md": "Repair the totals.\n",
        "environment/Dockerfile": "FROM scratch\n",
        "solution/fix.patch": task.SOLUTION,
        "tests/test.sh": "pytest /tests\n",
    }
    write(folder, usual | files)
    return folder


def report_of(container, check=leakaudit.preflight, **options):
    try:
        return check(container, **options)
    except leakaudit.PreflightError as error:
        return error.report
