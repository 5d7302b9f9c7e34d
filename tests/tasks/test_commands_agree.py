"""`repo` and `suite` give one task the same verdict, where both can see all of it."""

import pytest

from fixtures import task
from fixtures.case import write
from leakaudit.commands.repo.audit import repo
from tests.tasks.support import CLOSED, audited, harbor_task, image, verdicts

COMPOSE = "environment/docker-compose.yaml"
MAIN = "services:\n  main:\n"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 90000\n"
INLINE_CONFIG = (
    f"{MAIN}    configs: [{{source: report, target: /opt/report.json}}]\n"
    "configs:\n  report:\n    content: |\n" + "".join(f"      {line}\n" for line in task.REPORT.splitlines())
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def both_verdicts(folder, *layers):
    image(folder / "images/a.tar", *layers)
    in_suite = audited("tasks", image="images/{id}.tar", no_cache=True)
    return verdicts(repo("tasks"))["a"], verdicts(in_suite)["a"]


@pytest.mark.parametrize(
    ("config", "files", "verdict"),
    [
        pytest.param(CLOSED, {}, "clean", id="sealed"),
        pytest.param(CLOSED + '[environment.env]\nHINT = "${HINT}"\n', {}, "incomplete", id="host variable"),
        pytest.param(CLOSED + '[environment.env]\nKEY = "${OPENAI_API_KEY}"\n', {}, "clean", id="API key"),
        pytest.param(
            CLOSED,
            {COMPOSE: MAIN + "    environment: ['HINT=${HINT}']\n"},
            "incomplete",
            id="Compose variable",
        ),
        pytest.param(CLOSED, {COMPOSE: MAIN + "    pid: ${MODE}\n"}, "incomplete", id="unset setting"),
        pytest.param(CLOSED, {COMPOSE: INLINE_CONFIG}, "leak", id="inline config"),
        pytest.param(CLOSED, {"solution/weights.bin": POINTER}, "incomplete", id="LFS pointer"),
    ],
)
def test_verdicts(tmp_path, config, files, verdict):
    harbor_task(tmp_path / "tasks/a", config, **files)
    assert both_verdicts(tmp_path) == (verdict, verdict)


def test_the_operator_can_give_a_host_variable(tmp_path):
    harbor_task(tmp_path / "tasks/a", CLOSED + '[environment.env]\nHINT = "${HINT}"\n')
    assert repo("tasks", env="HINT=none").verdict == "clean"


def test_a_link_in_the_solution_is_part_of_the_answer(tmp_path):
    files = {
        "environment/Dockerfile": "FROM scratch\nCOPY totals.py /opt/\n",
        "environment/totals.py": task.FIXED,
    }
    harbor_task(tmp_path / "tasks/a", **files)
    write(tmp_path, {"tasks/common/totals.py": task.FIXED})
    (tmp_path / "tasks/a/solution/totals.py").symlink_to("../../common/totals.py")
    assert both_verdicts(tmp_path, {"opt/totals.py": task.FIXED}) == ("leak", "leak")


def test_a_task_below_another_is_audited(tmp_path):
    harbor_task(tmp_path / "tasks/a", CLOSED)
    harbor_task(tmp_path / "tasks/a/variants/b", CLOSED, **{"instruction.md": task.SCRIPT})
    image(tmp_path / "image.tar")
    expected = {"a": "clean", "a/variants/b": "leak"}
    assert verdicts(repo("tasks")) == expected
    assert verdicts(audited("tasks", image="image.tar", no_cache=True)) == expected


@pytest.mark.parametrize("name", ["task.toml", "instruction.md"])
def test_a_folder_beside_the_tasks_with_one_of_a_tasks_files_is_incomplete(tmp_path, name):
    harbor_task(tmp_path / "tasks/a", CLOSED)
    write(tmp_path, {f"tasks/b/{name}": "\n"})
    image(tmp_path / "image.tar")
    assert repo("tasks").verdict == "incomplete"
    assert audited("tasks", image="image.tar", no_cache=True).verdict == "incomplete"


@pytest.mark.parametrize(("to", "verdict"), [("SKILL.md", "clean"), ("../tasks/a/solution", "incomplete")])
def test_a_link_out_of_an_uploaded_skill_is_incomplete_in_suite(tmp_path, to, verdict):
    harbor_task(tmp_path / "tasks/a", CLOSED)
    job = "datasets: [{path: tasks}]\nagents: [{name: oracle, skills: [skill]}]\n"
    write(tmp_path, {"job.yaml": job, "skill/SKILL.md": "Be careful.\n"})
    (tmp_path / "skill/examples").symlink_to(to)
    image(tmp_path / "image.tar")
    assert audited("job.yaml", image="image.tar", no_cache=True).verdict == verdict
