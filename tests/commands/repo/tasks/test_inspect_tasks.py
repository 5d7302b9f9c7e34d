"""What an Inspect task's samples and code put before the agent."""

import json

import pytest

from leakaudit.commands.repo.audit import repo
from tests.commands.repo.tasks.support import BASE, write

FLAG = "flag{delta-40b1c97e55aa}"
CODE = """import subprocess
from inspect_ai import Task, Task as Eval, task, task_with
from inspect_ai.tool import web_search as search

def plain(row):
    return Sample(input=row["input"], target=row["target"])

def hinted(row):
    return Sample(input=row["input"] + row["target"], target=row["target"])

def dumped(row):
    return Sample(input=str(row), target=row["target"])

def described(row):
    return Sample(input=f"{row['input']} {row['description']}", target=row["target"])

def hint():
    return subprocess.check_output(["cat", "data/rows.jsonl"])

ROWS = "data/rows.jsonl"

@task
def hunt(sandbox="docker"):
    %s
"""
PLAIN = "return Task(json_dataset(ROWS), sandbox=sandbox)"
AS_AGENT = BASE + "RUN useradd agent\nUSER agent\n"


def verdict(folder, body=PLAIN, beside=None, **fields):
    rows = [
        {"input": "Find it.", "target": "flag{another-sample-1}"},
        {"input": "Go.", "target": FLAG, **fields},
    ]
    data = "\n".join(map(json.dumps, rows))
    unused = tuple(f"def {name}(" for name in ("plain", "hinted", "dumped", "described") if name not in body)
    code = "\n\n".join(part for part in CODE.split("\n\n") if not part.startswith(unused))
    write(folder, {"hunt.py": code % body, "Dockerfile": AS_AGENT, "data/rows.jsonl": data, **(beside or {})})
    report = repo(folder)
    assert FLAG not in str(report.to_dict())
    return report.verdict


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"notes": FLAG, "metadata": {"flag": FLAG}, "files": {"/tmp/a": "hello"}}, "clean"),
        ({"files": {"other:/tmp/a": FLAG}}, "clean"),
        ({"files": {"/tmp/a": "rows.jsonl"}}, "leak"),
        ({"files": {"/tmp/a": "s3://bucket/a"}}, "incomplete"),
        ({"files": ["a"]}, "incomplete"),
        ({"setup": f"echo '{FLAG}' > /tmp/a"}, "leak"),
        ({"input": f"It is {FLAG}"}, "leak"),
        ({"sandbox": "local"}, "leak"),
        ({"target": "9f2c7a41d6e83b05", "files": {"/tmp/log": "paid 9f2c7a41d6e83b05"}}, "clean"),
        ({"target": "9f2c7a41d6e83b05", "files": {"/tmp/answer": "9f2c7a41d6e83b05"}}, "leak"),
    ],
)
def test_a_row_of_the_dataset(tmp_path, fields, expected):
    assert verdict(tmp_path, **fields) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return Task(json_dataset(ROWS, plain), sandbox=sandbox)", "clean"),
        ("return Task(json_dataset(ROWS), sandbox=sandbox, solver=system_message('hint.txt'))", "leak"),
        ("return Task(json_dataset(ROWS), sandbox=sandbox, solver=use_tools(search()))", "leak"),
        ("return Task(json_dataset(ROWS), sandbox=sandbox, solver=use_tools(hint()))", "incomplete"),
        ("return Task(json_dataset('absent.jsonl'), sandbox=sandbox)", "incomplete"),
        ("return Task(json_dataset(ROWS, hinted), sandbox=sandbox)", "leak"),
        ("return Task(json_dataset(ROWS, dumped), sandbox=sandbox)", "incomplete"),
        ("return Task(json_dataset(ROWS, described), sandbox=sandbox)", "leak"),
        ("return Task(json_dataset(ROWS, FieldSpec(input='description')), sandbox=sandbox)", "leak"),
        ("return Eval(json_dataset(ROWS), sandbox='local')", "leak"),
        ("return task_with(Task(json_dataset(ROWS), sandbox=sandbox), sandbox='local')", "leak"),
        ("return registry.make(sandbox)", "incomplete"),
        (f"for s in json_dataset(ROWS): s.files['a'] = s.target\n    {PLAIN}", "incomplete"),
    ],
)
def test_the_code_of_a_task(tmp_path, body, expected):
    files = {"hint.txt": FLAG}
    assert verdict(tmp_path, body, files, description=FLAG) == expected


@pytest.mark.parametrize(
    ("default", "tools", "expected"),
    [
        ("agent", "bash()", "clean"),
        ("agent", "bash(), python(30, 'root')", "leak"),
        ("agent", "bash(user=lookup())", "incomplete"),
        ("root", "bash(user='agent')", "clean"),
        ("root", "bash(user='agent'), text_editor()", "leak"),
    ],
)
def test_the_user_that_a_tool_runs_as(tmp_path, default, tools, expected):
    recipe = f"{BASE}RUN useradd agent\nCOPY --chmod=600 flag /root/flag\nUSER {default}\n"
    body = f"return Task(json_dataset(ROWS), sandbox=sandbox, solver=use_tools({tools}))"
    assert verdict(tmp_path, body, {"Dockerfile": recipe, "flag": FLAG}) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"metadata": {"seed": "1"}}, "clean"),
        ({"metadata": {"seed": FLAG}}, "leak"),
        ({"files": {"box:/tmp/a": FLAG}}, "leak"),
    ],
)
def test_a_sample_and_its_compose_file(tmp_path, fields, expected):
    service = (
        "{x-default: true, build: ., network_mode: none, environment: {X: '${SAMPLE_METADATA_SEED:-0}'}}"
    )
    assert verdict(tmp_path, beside={"compose.yaml": f"services:\n  box: {service}\n"}, **fields) == expected
