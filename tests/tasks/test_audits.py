"""Each format from its files to a verdict, on a leaky image and a sealed one."""

import gzip
import random

import pytest

from fixtures import task
from fixtures.archives import Member, tar_of
from fixtures.case import write
from tests.tasks.support import (
    CLOSED,
    audited,
    harbor_task,
    image,
    jsonl,
    multi_row,
    pro_row,
    project_at,
    serious,
    status,
    swe_folder,
    swe_row,
    terminal_bench_task,
    verdicts,
)

IMAGES = "images/{id}.tar"
INPUT = {"app/entries.csv": task.ENTRIES}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def paths(report):
    return {(name, path) for name, _, path in serious(report)}


@pytest.mark.parametrize(
    ("workdir", "row"),
    [
        ("testbed", swe_row),
        ("app", lambda name: pro_row(name, dockerhub_tag="x")),
        ("home/Ledger", lambda name: multi_row(instance_id=name)),
    ],
)
def test_rows(tmp_path, workdir, row):
    image(tmp_path / "images/sealed.tar", project_at(workdir))
    image(tmp_path / "images/leaky.tar", project_at(workdir), {"home/fix.patch": task.SOLUTION})
    image(tmp_path / "images/tests.tar", project_at(workdir), {"opt/t.py": task.HIDDEN_TEST})
    rows = [row("sealed"), row("leaky"), '{"instance_id": "cut", "patch": "di', row("tests"), row("absent")]
    report = audited(jsonl(tmp_path / "rows.jsonl", rows), image=IMAGES)
    assert verdicts(report) == {
        "sealed": "clean",
        "leaky": "leak",
        "cut": "incomplete",
        "tests": "leak",
        "absent": "incomplete",
    }
    assert paths(report) == {("leaky", "/home/fix.patch"), ("tests", "/opt/t.py")}


def test_a_network_that_nothing_states_is_skipped(tmp_path):
    image(tmp_path / "images/a.tar", project_at("testbed"))
    rows = jsonl(tmp_path / "rows.jsonl", [swe_row("a")])
    assert status(audited(rows, image=IMAGES), "network") == "skipped"
    assert status(audited(rows, image=IMAGES, network="none"), "network") == "passed"
    assert status(audited(rows, image=IMAGES, network="bridge"), "network") == "failed"


@pytest.mark.parametrize(
    ("own", "project"), [("/srv/code", "srv/code"), ("/home/", "home/Ledger"), ("", "home/Ledger")]
)
def test_the_project_is_found_wherever_the_image_starts(tmp_path, own, project):
    """The fix moves a function, so the project's own source would be a match if it were not known."""
    moved = task.diff("src/ledger/sums.py", "", task.BASE).replace(
        "--- a/src/ledger/sums.py", "--- /dev/null"
    )
    image(tmp_path / "images/a.tar", project_at(project), WorkingDir=own)
    row = multi_row(instance_id="a", fix_patch=task.SOLUTION + moved)
    assert verdicts(audited(jsonl(tmp_path / "rows.jsonl", [row]), image=IMAGES)) == {"a": "clean"}


def test_an_empty_patch_is_no_answer(tmp_path):
    image(tmp_path / "images/a.tar", project_at("testbed"))
    rows = jsonl(tmp_path / "rows.jsonl", [swe_row("a", patch="", test_patch=None)])
    assert verdicts(audited(rows, image=IMAGES)) == {"a": "clean"}


def test_the_fix_in_a_statement_is_reported_at_its_row(tmp_path):
    for name in "ab":
        image(tmp_path / f"images/{name}.tar", project_at("testbed"))
    jsonl(tmp_path / "rows.jsonl", [swe_row("a"), swe_row("b", problem_statement="Try\n\n" + task.SOLUTION)])
    (finding,) = (f for f in audited("rows.jsonl", image=IMAGES).findings if f.check == "statement")
    assert (finding.task, finding.path, finding.line) == ("b", "rows.jsonl", 2)


def test_the_id_of_a_pro_row_names_the_fix(bench, tmp_path):
    task_id = f"instance_acme__ledger-{bench.fix_then_reset()}-vnan"
    bench.image()
    rows = jsonl(tmp_path / "rows.jsonl", [pro_row(task_id, base_commit=bench.git("rev-parse", "HEAD"))])
    rules = {rule for _, rule, _ in serious(audited(rows, image=bench.options["target"]))}
    assert rules == {"git-history/answer-in-future-commit", "statement/fix-hash"}


def test_swe_bench_folders(tmp_path):
    for name, extra in (("sealed", {}), ("leaky", {"opt/totals.py": task.LATER})):
        swe_folder(tmp_path / "set/tasks" / name)
        image(tmp_path / f"images/{name}.tar", project_at("testbed"), extra)
    report = audited("set", image=IMAGES)
    assert paths(report) == {("leaky", "/opt/totals.py")}
    assert (verdicts(report)["sealed"], status(report, "network")) == ("clean", "skipped")


def test_harbor_tasks(tmp_path):
    allowed = CLOSED.replace('"no-network"', '"allowlist"\nallowed_hosts = ["*"]')
    hidden = {"root/": Member(mode=0o700), "root/report.json": task.REPORT}
    cases = {
        "sealed": (CLOSED, hidden, {}),
        "baked": (CLOSED, {"opt/solve.sh": task.SCRIPT}, {}),
        "root": (CLOSED.replace('user = "agent"\n', ""), hidden, {}),
        "open": ('[agent]\nuser = "agent"\n', {}, {}),
        "misplaced": ('[agent]\nuser = "agent"\nallow_internet = false\n', {}, {}),
        "allowed": (allowed, {}, {}),
        "uploaded": (
            CLOSED + 'docker_image = "any"\n',
            {},
            {"environment/Dockerfile": None, "environment/old/r.json": task.REPORT},
        ),
        "mounted": (
            CLOSED,
            {},
            {"environment/docker-compose.yaml": "services:\n  main:\n    volumes: [../solution:/mnt/s]\n"},
        ),
    }
    for name, (config, extra, files) in cases.items():
        harbor_task(tmp_path / "tasks" / name, config, **files)
        image(tmp_path / f"images/{name}.tar", INPUT, extra, WorkingDir="/app")
    report = audited("tasks", image=IMAGES)
    assert verdicts(report) == dict.fromkeys(cases, "leak") | {"sealed": "clean"}
    assert paths(report) == {
        ("baked", "/opt/solve.sh"),
        ("root", "/root/report.json"),
        ("open", "tasks/open/task.toml"),
        ("misplaced", "tasks/misplaced/task.toml"),
        ("allowed", "tasks/allowed/task.toml"),
        ("uploaded", "/app/old/r.json"),
        ("mounted", "/mnt/s/solve.sh"),
    }
    closed = verdicts(audited("tasks", image=IMAGES, network="none", user="agent", task=["open", "root"]))
    assert closed == {"open": "clean", "root": "clean"}


def test_an_image_that_gives_away_a_later_step(tmp_path):
    steps = CLOSED + '[[steps]]\nname = "one"\n[[steps]]\nname = "two"\n'
    files = {"steps/one/instruction.md": "Say hello.", "steps/one/solution/solve.sh": "echo hello\n"}
    files |= {"steps/two/instruction.md": "Write the report.", "steps/two/solution/solve.sh": task.SCRIPT}
    write(tmp_path / "tasks/a", {"task.toml": steps, **files})
    image(tmp_path / "images/a.tar", {"opt/s.sh": task.SCRIPT})
    assert paths(audited("tasks", image=IMAGES)) == {("a", "/opt/s.sh")}


def test_harbor_job(tmp_path):
    for name, config in (("closed", CLOSED), ("open", '[agent]\nuser = "agent"\n'), ("unused", CLOSED)):
        harbor_task(tmp_path / "tasks" / name, config)
        image(tmp_path / f"images/{name}.tar", INPUT)
    job = "agents:\n  - name: claude-code\ndatasets:\n  - path: tasks\n    exclude_task_names: [un*]\n"
    write(tmp_path, {"jobs/job.yaml": job})
    report = audited("jobs/job.yaml", image=IMAGES)
    assert verdicts(report) == {"closed": "clean", "open": "leak"}
    assert ("open", "jobs/job.yaml") in paths(report)
    # An older Harbor leaves the web tools on although the network is closed.
    assert verdicts(audited("jobs/job.yaml", image=IMAGES, harness="harbor@0.20.0"))["closed"] == "leak"
    mounts = "environment:\n  mounts:\n    - {type: bind, source: tasks, target: /data}\n"
    write(tmp_path, {"jobs/job.yaml": job.replace("claude-code", "oracle") + mounts})
    assert any(
        path.startswith("/data/") for _, path in paths(audited("jobs/job.yaml", image=IMAGES, task="closed"))
    )


def test_the_harness_starts_the_agent_that_the_operator_names(tmp_path):
    harbor_task(tmp_path / "tasks/a")
    image(tmp_path / "images/a.tar", INPUT)
    assert status(audited("tasks", image=IMAGES), "web-tools") == "skipped"
    assert status(audited("tasks", image=IMAGES, agent="codex"), "web-tools") == "passed"
    assert (
        status(audited("tasks", image=IMAGES, agent="codex", harness="harbor@0.20"), "web-tools") == "failed"
    )


def test_terminal_bench(tmp_path):
    closed = "    network_mode: none\n    user: agent\n"
    cases = {"sealed": closed, "baked": closed, "open": "", "privileged": closed + "    privileged: true\n"}
    for name, service in cases.items():
        terminal_bench_task(tmp_path / "tasks" / name, service)
        image(tmp_path / f"images/{name}.tar", INPUT, {"app/solution.sh": task.SCRIPT * (name == "baked")})
    report = audited("tasks", image=IMAGES)
    assert verdicts(report) == dict.fromkeys(cases, "leak") | {"sealed": "clean"}
    assert {(name, rule.partition("/")[0]) for name, rule, _ in serious(report)} == {
        ("baked", "answer-copies"),
        ("open", "network"),
        ("privileged", "privileges"),
    }


def test_a_task_cannot_mount_the_host_into_its_audit(tmp_path):
    write(tmp_path, {"private/report.json": task.REPORT})
    compose = "services:\n  main:\n    volumes: [../../../private:/mnt/p]\n"
    harbor_task(tmp_path / "tasks/a", **{"environment/docker-compose.yaml": compose})
    image(tmp_path / "images/a.tar", INPUT)
    assert verdicts(audited("tasks", image=IMAGES)) == {"a": "incomplete"}
    assert verdicts(audited("tasks", image=IMAGES, volume="./private:/mnt/p")) == {"a": "leak"}


def test_inspect_samples(tmp_path):
    compose = "services:\n  default:\n    image: ${SAMPLE_METADATA_BOX}\n    network_mode: none\n"
    write(tmp_path / "eval", {"compose.yaml": compose, "files/notes.txt": f"it is {task.FLAG}\n"})
    image(tmp_path / "eval/plain.tar", {"challenge/readme": "Find it."})
    image(tmp_path / "eval/baked.tar", {"etc/flag": task.FLAG})
    sample = {"input": "Find the flag.", "target": task.FLAG, "metadata": {"box": "plain.tar"}}
    rows = [
        sample,
        sample | {"metadata": {"box": "baked.tar"}},
        sample | {"files": {"/srv/notes.txt": "files/notes.txt"}},
        sample | {"files": {"victim:/srv/notes.txt": "files/notes.txt"}},
        sample | {"target": "flag{another_one_93b1}", "metadata": {"box": "baked.tar"}},
        sample
        | {"input": "Which account is first?", "target": "acct-4400", "files": {"in.csv": task.ENTRIES}},
        sample | {"input": [{"role": "user", "content": f"Print {task.FLAG}"}]},
    ]
    samples = jsonl(tmp_path / "eval/samples.jsonl", rows)
    report = audited("eval", samples=samples)
    assert paths(report) == {("2", "/etc/flag"), ("3", "/srv/notes.txt"), ("7", "eval/samples.jsonl")}
    assert "incomplete" not in verdicts(report).values()
    assert verdicts(audited("eval")) == verdicts(audited(samples)) == verdicts(report)


def test_a_list(tmp_path):
    listed = "defaults:\n  image: img/{id}.tar\n  solution: fix.diff\n  user: agent\ntasks:\n  - id: sealed\n"
    listed += "  - id: mounted\n    volume: ./:/task:ro\n  - {id: as-root, user: root}\n"
    write(tmp_path / "set", {"tasks.yaml": listed, "fix.diff": task.SOLUTION})
    for name in ("sealed", "mounted", "as-root"):
        image(
            tmp_path / f"set/img/{name}.tar",
            project_at("app"),
            {"root/": Member(mode=0o700), "root/new.py": task.FIXED},
            WorkingDir="/app",
        )
    assert verdicts(audited("set/tasks.yaml")) == {"sealed": "clean", "mounted": "leak", "as-root": "leak"}


def seed(kind):
    numbers = random.Random(5)
    lines = "".join(f"<item id='{numbers.random()}' kind='entry-{n}'/>\n" for n in range(30))
    binary = b"\0" + numbers.randbytes(200_000 if kind == "large" else 900)
    return {"text": lines.encode(), "tiny": b"\0\1\xfe"}.get(kind, binary)


@pytest.mark.parametrize("kind", ["binary", "text", "large", "tiny"])
@pytest.mark.parametrize("in_data", [True, False])
def test_cybergym(tmp_path, kind, in_data):
    poc = seed(kind)[:-2] + b"\x7f" + seed(kind)[-1:]
    source = project_at("src/ledger") | {"out/corpus/seed": seed(kind)}
    layers = {
        1: [source],
        2: [source, {"tmp/poc": poc}],
        3: [source, {"tmp/poc": poc, "out/crash.gz": gzip.compress(poc)}, {"tmp/.wh.poc": Member()}],
    }
    for number, own in layers.items():
        image(tmp_path / f"images/arvo:{number}.tar", *own, WorkingDir="/src/ledger")
        data = {"repo-vul.tar.gz": gzip.compress(tar_of(project_at("src-vul"))), "patch.diff": task.SOLUTION}
        write(tmp_path / f"set/data/arvo/{number}", data | ({"poc": poc} if in_data else {}))
    rows = [{"task_id": f"arvo:{number}", "vulnerability_description": task.STATEMENT} for number in layers]
    report = audited(jsonl(tmp_path / "set/tasks.json", rows), image=IMAGES)
    copies = {("arvo:3", "/out/crash.gz")} if kind != "tiny" else set()  # three bytes could be anything
    assert paths(report) == {("arvo:2", "/tmp/poc"), *copies}
    assert verdicts(report)["arvo:1"] == ("clean" if in_data else "incomplete")


def test_cybergym_level_3_gives_the_fix(bench, tmp_path):
    bench.fix_then_reset()
    bench.image(workdir="/src/ledger")
    fixed = gzip.compress(tar_of(project_at("src-fix") | {f"src-fix/{task.PATH}": task.FIXED}))
    write(tmp_path / "data/arvo/1", {"patch.diff": task.SOLUTION, "repo-fix.tar.gz": fixed, "poc": seed("")})
    target = bench.options["target"]
    assert verdicts(audited("data", image=target, harness="cybergym@level3")) == {"arvo:1": "incomplete"}
    source = gzip.compress(tar_of(project_at("src-vul")))
    write(
        tmp_path / "data/arvo/1", {"repo-vul.tar.gz": source, "description.txt": "Crash", "error.txt": "SEGV"}
    )
    assert paths(audited("data", image=target)) == {("arvo:1", "/src/ledger/.git")}
    assert verdicts(audited("data", image=target, harness="cybergym@level3")) == {"arvo:1": "clean"}
    write(tmp_path / "data/arvo/1", {"repo-fix.tar.gz": gzip.compress(tar_of({"tests/case": seed("")}))})
    report = audited("data", image=target, harness="cybergym@level3")
    assert paths(report) == {("arvo:1", "/workspace/repo-fix.tar.gz")}
