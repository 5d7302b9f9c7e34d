"""Harbor: task.toml, with environment/ as the build context, and solution/ and tests/ outside it."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from leakaudit.agents import mcp
from leakaudit.core.model import Gap, Location
from leakaudit.formats.known_keys import Prompt, name_of, review
from leakaudit.formats.mcp import Server
from leakaudit.formats.settings import ABSENT, ConfigValue, last
from leakaudit.formats.task.model import Compose, Recipe, Stated, TaskDefinition, Upload, script_upload
from leakaudit.formats.task.root import Root, fault_gap, place_of, seconds, stated
from leakaudit.tasks.formats import FolderAdapter
from leakaudit.tasks.formats.harbor_network import network_of
from leakaudit.tasks.formats.harness import HarnessVersions

_FROM_HOST = re.compile(r"\$\{(\w+)(?::-([^{}]*))?\}")
_MOST_STEPS = 100


def find(root: Root) -> Iterator[str]:
    """Yield each task.toml that has a task's files beside it."""
    for path in root.files:
        folder, name = posixpath.split(path)
        if name == "task.toml" and root.present(folder, "instruction.md", "environment", "steps"):
            yield path


def read(root: Root, manifest: str, task_id: str, versions: HarnessVersions) -> Iterator[TaskDefinition]:
    """Yield the definition of a task, or of each of its steps."""
    folder = posixpath.dirname(manifest)
    gaps: list[Gap] = []
    config = root.settings(manifest, gaps)
    task = _environment(root, manifest, task_id, config)
    steps = []
    uploads = task.uploads + _healthcheck(config["environment"])
    reviewed = review(config, "harbor-task")
    for name, step in _steps(root, folder, config, gaps):
        own = posixpath.join(folder, "steps", name) if name else folder
        for workdir in root.present(own, "workdir") if name else ():
            setup = "bash ./setup.sh" if root.present(workdir, "setup.sh") else None
            uploads += (Upload(".", place_of(step) if step else Location(manifest), workdir, then_run=setup),)
        uploads += _healthcheck(step)
        # The agent starts with this history.
        histories = (root.text(path, gaps) for path in root.present(own, "trajectory.json"))
        prompts = [Prompt(each.value, "trajectory.json", each.place.path, 1) for each in histories if each]
        agents = [config["agent"], step["agent"]]
        instruction = root.present(own, "instruction.md")
        steps.append(
            replace(
                task,
                step=name or None,
                statement=root.text(instruction[0], gaps) if instruction else None,
                solution=root.present(own, "solution") or root.present(folder, "solution"),
                tests=tuple(dict.fromkeys(root.present(own, "tests") + root.present(folder, "tests"))),
                graders=root.graders(
                    *root.present(own, "tests/test.sh"), *root.present(folder, "tests/test.sh")
                ),
                graded_apart=_is_graded_apart([config["verifier"], step["verifier"]]),
                budget=seconds(last(agent["timeout_sec"] for agent in agents)),
                user=stated(last(agent["user"] for agent in agents)),
                network=network_of(config, step, manifest, versions.get("harbor")),
                uploads=uploads,
                prompts=(*reviewed.prompts, *prompts),
            )
        )
    fault = config.document.fault if config else None
    if fault:
        gaps.append(fault_gap(manifest, fault))
    unaudited = () if fault else tuple(reviewed.gaps)  # a value of the wrong type would be in both
    yield from (replace(step, gaps=tuple(gaps), unaudited=unaudited) for step in steps)


def servers_in(entries: ConfigValue) -> tuple[Server, ...]:
    """Return the MCP servers of a list of tables."""
    return tuple(mcp.servers({entry["name"].text: [entry] for entry in entries.entries()}))


def variable_of(value: ConfigValue, host: Mapping[str, str]) -> Stated[str]:
    """Fill in `${NAME}` and `${NAME:-default}`. One that has no value stays as it is written."""

    def filled(found: re.Match[str]) -> str:
        return host.get(found[1], found[0] if found[2] is None else found[2])

    return Stated(_FROM_HOST.sub(filled, value.text), place_of(value))


def _healthcheck(table: ConfigValue) -> tuple[Upload, ...]:
    """Return the health check as a script: it runs in the agent's container, before the agent."""
    command = table.at("healthcheck.command")
    return (script_upload(name_of(command), place_of(command), command.text),) if command.text else ()


def _is_graded_apart(verifiers: list[ConfigValue]) -> bool:
    stated_last = last(
        table if table["environment_mode"] or table["environment"] else ABSENT for table in verifiers
    )
    mode = stated_last["environment_mode"]
    return mode.text == "separate" if mode else bool(stated_last["environment"])


def _environment(root: Root, manifest: str, task_id: str, config: ConfigValue) -> TaskDefinition:
    folder = posixpath.dirname(manifest)
    context, table = posixpath.join(folder, "environment"), config["environment"]
    dockerfile = root.present(context, "Dockerfile")
    compose = root.present(context, "docker-compose.yaml")
    image = stated(table["docker_image"])
    uploaded = image and not dockerfile and not compose and root.present(folder, "environment")
    variables = {"CONTEXT_DIR": str(root.path / context), "TEST_DIR": "/tests"}
    return TaskDefinition(
        id=task_id,
        harness="harbor",
        folder=folder,
        manifest=manifest,
        image=image,
        recipe=Recipe(context, dockerfile[0]) if dockerfile else None,
        compose=Compose(compose, "main", variables=variables) if compose else None,
        uploads=(Upload(".", image.place, context),) if image and uploaded else (),
        workdir=table["workdir"].text or None,
        env={name: variable_of(value, {}) for name, value in table["env"].table().items()},
        skills_dir=table["skills_dir"].text or TaskDefinition.skills_dir,
        servers=servers_in(table["mcp_servers"]),
    )


def _steps(root: Root, folder: str, config: ConfigValue, gaps: list[Gap]) -> list[tuple[str, ConfigValue]]:
    steps = [(step["name"].text, step) for step in config["steps"].entries() if step["name"].text]
    listed = root.host(posixpath.join(folder, "steps"))
    if not config and listed and listed.is_dir():
        steps = [(name, ABSENT) for name in sorted(os.listdir(listed))]
    if len(steps) > _MOST_STEPS:
        gaps.append(Gap(f"only the first {_MOST_STEPS} steps were read", folder))
    return steps[:_MOST_STEPS] or [("", ABSENT)]


ADAPTER = FolderAdapter(
    id="harbor",
    order=300,
    find=find,
    read=read,
    manifest="task.toml",
    task_files=(
        "instruction.md",
        "environment",
        "environment/Dockerfile",
        "environment/docker-compose.yaml",
        "solution",
        "tests",
    ),
    telltale_files=("instruction.md",),
    dataset_file="dataset.toml",
)
