"""Each format's own settings."""

import pytest

from leakaudit import InputError
from leakaudit.formats.task.root import Root
from leakaudit.tasks.formats import find_tasks
from tests.commands.repo.tasks.support import (
    BASE,
    CLOSED,
    SOLUTION,
    STATEMENT,
    TESTS,
    audited,
    compose,
    failing,
    harbor,
    of_rule,
    status,
    terminal_bench,
    write,
)

OPEN, IGNORED = "network/open", "network/setting-ignored"
NO_NETWORK = '[environment]\nnetwork_mode = "no-network"\n'
ALLOW = '[environment]\nnetwork_mode = "allowlist"\nallowed_hosts = [\n  "{}",\n]\n'
PATCH = """--- a/ledger.py
+++ b/ledger.py
@@ -1,2 +1,3 @@
 def balance(entries):
-    return sum(entries)
+    settled_entries = [entry for entry in entries if entry.is_settled]
+    return sum(entry.amount_in_cents for entry in settled_entries)
"""


@pytest.mark.parametrize(
    ("config", "harness", "expected"),
    [
        ("", None, (OPEN, None)),
        ("[environment]\nallow_internet = true\n", None, (OPEN, 2)),
        ("[environment]\nallow_internet = false\n", None, None),
        (NO_NETWORK, None, None),
        ('[agent]\nnetwork_mode = "no-network"\n', None, None),
        (NO_NETWORK + '[agent]\nnetwork_mode = "public"\n', None, (OPEN, 4)),
        ('[verifier]\nnetwork_mode = "no-network"\n', None, (OPEN, None)),
        ("[agent]\nallow_internet = false\n", None, (IGNORED, 2)),
        ("allow_internet = false\n[environment]\n", None, (IGNORED, 1)),
        ('[environment]\nallow_internet = false\nnetwork_mode = "public"\n', None, (IGNORED, 3)),
        (NO_NETWORK, "harbor@0.1.45", (IGNORED, 2)),
        (NO_NETWORK, "Harbor==0.26", None),
        (NO_NETWORK + "allow_internet = false\n", "harbor@0.1.45", None),
        (ALLOW.format("model.example.test"), None, None),
        (ALLOW.format("*.org"), None, ("network/later-release", 3)),
    ],
)
def test_harbor_network(tmp_path, config, harness, expected):
    report = audited(harbor(tmp_path, config), harness=harness)
    assert failing(report) == ([(expected[0], "task.toml", expected[1])] if expected else [])
    assert status(report, "network") == ("failed" if expected else "passed")


@pytest.mark.parametrize(
    "lock",
    [
        {"uv.lock": '[[package]]\nname = "harbor"\nversion = "0.1.40"\n'},
        {"requirements.txt": "# harbor==0.26.0\nsafe-harbor==9.0\nharbor[all]==0.1.40\n"},
    ],
)
def test_the_lock_file_gives_the_version_and_the_flag_wins(tmp_path, lock):
    harbor(write(tmp_path, lock) / "a", NO_NETWORK)
    assert failing(audited(tmp_path)) == [(IGNORED, "a/task.toml", 2)]
    assert not failing(audited(tmp_path, harness="harbor@0.26.0"))
    assert status(audited(tmp_path, harness="harbor@0.5.0"), "network") == "skipped"


@pytest.mark.parametrize("harness", ["harbour@1", "harbor@", "harbor@latest", ""])
def test_a_wrong_harness_is_refused(tmp_path, harness):
    with pytest.raises(InputError, match="harness"):
        audited(harbor(tmp_path), harness=harness)


def test_a_service_with_its_own_network_escapes_harbors_limit(tmp_path):
    own = "services:\n  main:\n    networks: [outer]\nnetworks:\n  outer:\n"
    report = audited(harbor(tmp_path, NO_NETWORK, {"environment/docker-compose.yaml": own}))
    assert failing(report) == [(IGNORED, "environment/docker-compose.yaml", 3)]
    only_a_sidecar = {
        "environment/docker-compose.yaml": "services:\n  db:\n    image: db\n    privileged: true\n"
    }
    assert not failing(audited(harbor(tmp_path, NO_NETWORK, only_a_sidecar)))


def test_the_operators_flags_win(tmp_path):
    assert not failing(audited(harbor(tmp_path, ""), network="none"))
    assert [rule for rule, *_ in failing(audited(harbor(tmp_path), network="bridge"))] == [OPEN]
    assert not of_rule(audited(tmp_path, user="1000"), "privileges/root")


def test_harbors_user_wins_over_the_images(tmp_path):
    files = {"environment/Dockerfile": BASE + "COPY s /root/\nUSER app\n", "environment/s": SOLUTION}
    assert not failing(audited(harbor(tmp_path, files=files)))
    report = audited(harbor(tmp_path, NO_NETWORK + '[agent]\nuser = "root"\n', files))
    assert failing(report) == [("answer-copies/solution", "environment/Dockerfile", 3)]
    assert [(f.path, f.line) for f in of_rule(report, "privileges/root")] == [("task.toml", 4)]


def test_harbor_uploads_the_environment_of_a_prebuilt_image(tmp_path):
    files = {"environment/Dockerfile": None, "environment/notes/solve.sh": SOLUTION}
    report = audited(harbor(tmp_path, CLOSED + 'docker_image = "python:3.12"\n', files))
    assert failing(report) == [("answer-copies/solution", "task.toml", 5)]
    assert report.findings[0].reproduce == "cat ./notes/solve.sh"


def test_a_step_may_start_from_the_last_steps_solution_but_not_from_its_own(tmp_path):
    config = CLOSED + '[[steps]]\nname = "one"\n[[steps]]\nname = "two"\n'
    files = {"task.toml": config, "environment/Dockerfile": BASE, "steps/one/solution/solve.sh": SOLUTION}
    files |= {"steps/two/tests/test_outputs.py": TESTS, "steps/two/workdir/so-far.sh": SOLUTION}
    report = audited(write(tmp_path, files))
    assert not failing(report)
    assert len(of_rule(report, "privileges/root")) == 1
    write(tmp_path, {"steps/one/workdir/next.py": TESTS})
    assert failing(audited(tmp_path)) == [("answer-copies/hidden-tests", "task.toml", 5)]
    write(tmp_path, {"steps/one/workdir/setup.sh": "rm next.py\n"})
    assert not failing(audited(tmp_path))


def test_a_tasks_mcp_server(tmp_path):
    server = '[[environment.mcp_servers]]\nname = "look"\ntransport = "stdio"\ncommand = "tavily-mcp"\n'
    assert failing(audited(harbor(tmp_path, CLOSED + server))) == [("web-tools/mcp-server", "task.toml", 5)]


@pytest.mark.parametrize(
    ("kwargs", "config", "harness", "fails"),
    [
        ("{}", CLOSED, "harbor@0.26.0", False),
        ("{}", CLOSED, "harbor@0.23.0", True),
        ("{}", "", "harbor@0.26.0", True),
        ("{disable_web_search: false}", CLOSED, "harbor@0.26.0", True),
        ("{disable_web_search: true}", CLOSED, "harbor@0.24.0", False),
        ("{disable_web_search: true}", CLOSED, "harbor@0.23.0", True),
        ("{disallowed_tools: 'WebSearch,WebFetch'}", CLOSED, "harbor@0.23.0", False),
    ],
)
def test_the_web_tools_of_a_jobs_agent(tmp_path, kwargs, config, harness, fails):
    harbor(tmp_path / "tasks/a", config)
    write(
        tmp_path,
        {"job.yaml": f"datasets: [{{path: tasks}}]\nagents:\n  - name: claude-code\n    kwargs: {kwargs}\n"},
    )
    report = audited(tmp_path, harness=harness, only="web-tools")
    assert failing(report) == [("web-tools/on-by-default", "job.yaml", 3)] * fails
    assert status(report, "web-tools") == ("failed" if fails else "passed")


def test_a_named_agent_is_started_as_the_harness_does(tmp_path):
    harbor(tmp_path)
    assert not failing(audited(tmp_path, agent="claude-code"))
    assert failing(audited(tmp_path, agent="claude-code", harness="harbor@0.20.0"))
    assert failing(audited(tmp_path, agent_command="claude -p --dangerously-skip-permissions"))


def test_a_job_mounts_only_into_its_own_tasks(tmp_path):
    harbor(tmp_path / "dev/a")
    harbor(tmp_path / "held-out/b")
    job = "agents: [{name: terminus-2}]\ndatasets: [{path: dev}]\nenvironment:\n  mounts:\n"
    write(tmp_path, {"job.yaml": job + "    - {type: bind, source: ./dev, target: /tasks}\n"})
    report = audited(tmp_path)
    assert {(f.task, f.path, f.line) for f in of_rule(report, "mounts/answer")} == {("a", "job.yaml", 5)}


def test_terminal_benchs_agent_is_in_the_container_that_the_harness_names(tmp_path):
    services = compose().replace("client", "web") + "  api:\n    image: debian\n"
    name = "    container_name: ${T_BENCH_TASK_DOCKER_CLIENT_CONTAINER_NAME}\n    privileged: true\n"
    report = audited(terminal_bench(tmp_path, files={"docker-compose.yaml": services + name}))
    assert ("privileges/privileged", "docker-compose.yaml", 10) in failing(report)


def test_the_answer_in_the_instruction_has_its_line_in_task_yaml(tmp_path):
    text = "".join(f"  {line}\n" for line in (STATEMENT + SOLUTION).splitlines())
    report = audited(terminal_bench(tmp_path, files={"task.yaml": f"tags: [a]\ninstruction: |\n{text}"}))
    assert failing(report) == [("statement/answer", "task.yaml", 5)]


def swe_bench(folder, steps):
    files = {"task.yaml": "instance_id: a__b-1\nbase_commit: " + "ab12" * 10, "gold.patch": PATCH}
    return write(
        folder, files | {"problem_statement.md": "Sums are wrong.", "Dockerfile": "FROM ubuntu\n" + steps}
    )


def test_swe_bench_folders(tmp_path):
    clone = f"RUN git clone https://code.test/a/b /testbed && cd /testbed && git checkout {'ab12' * 10}\n"
    report = audited(swe_bench(tmp_path, clone + "WORKDIR /testbed\nCOPY gold.patch /home/fix.diff\n"))
    assert [(rule.partition("/")[0], line) for rule, _, line in failing(report)] == [
        ("git-history", 2),
        ("patch-files", 4),
    ]
    assert status(report, "network") == "skipped"


def test_a_hidden_tests_input_may_come_from_the_report_of_the_bug(tmp_path):
    sample = (
        "a[href^='https'] { background: url(external-link-marker.svg) }\n@media (orientation: portrait) {}\n"
    )
    added = "".join(f"+{line}\n" for line in sample.splitlines())
    patch = f"--- a/test/css.txt\n+++ b/test/css.txt\n@@ -1 +1,3 @@\n body {{}}\n{added}"
    write(tmp_path, {"test.patch": patch, "assets/report.html": f"<style>\n{sample}</style>"})
    assert not failing(audited(swe_bench(tmp_path, "COPY assets /assets\n")))
    assert failing(audited(swe_bench(tmp_path, "COPY test.patch /\n")))


def test_inspect_has_no_network_only_in_the_file_that_it_generates(tmp_path):
    code = (
        "from inspect_ai import Task, task\n@task\ndef hunt():\n"
        "    sample = Sample(input='Find the flag.', target='flag{in_plain_sight}')\n"
        "    return Task(dataset=[sample], sandbox='docker', time_limit=60)\n"
    )
    write(tmp_path, {"hunt.py": code, "Dockerfile": BASE})
    assert not failing(audited(tmp_path))
    write(
        tmp_path, {"compose.yaml": "services:\n  default:\n    build: .\n", "Dockerfile": BASE + "COPY . .\n"}
    )
    report = audited(tmp_path)
    assert failing(report) == [("answer-copies/secret", "Dockerfile", 3), (OPEN, "compose.yaml", 2)]
    assert "in_plain_sight" not in str(report.to_dict())


def test_ids_and_what_is_not_a_task(tmp_path):
    for folder in ("v1/a", "v2/a", "v2/b", "v2/b/environment/inner"):
        harbor(tmp_path / folder)
    write(tmp_path, {"ci/task.yaml": "kind: Task\n", "lib/task.toml": "", "ci/tests/x": ""})
    files = [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()]
    assert [found.id for found in find_tasks(Root(tmp_path, files))] == ["v1/a", "v2/a", "b"]


def test_the_repositorys_own_test_data_is_left_out(tmp_path):
    terminal_bench(tmp_path / "tasks/honest")
    terminal_bench(tmp_path / "tests/fixtures/leaky", "COPY . /app\n")
    write(tmp_path, {"tests/test_loader.py": 'TASKS = Path(__file__).parent / "fixtures"\n'})
    report = audited(tmp_path)
    assert not failing(report)
    assert any("tests/fixtures/leaky" in note.text for note in report.notes)
    assert failing(audited(tmp_path / "tests/fixtures"))
