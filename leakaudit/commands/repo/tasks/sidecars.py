"""What other services write to a volume that they share with the agent."""

import shlex
from dataclasses import dataclass

from leakaudit.formats.compose import Service
from leakaudit.formats.task.root import parents
from leakaudit.sandbox.mounts import Mount, absolute
from leakaudit.sandbox.recipe.context import listed
from leakaudit.sandbox.recipe.disk import Allowance, Disk, Item
from leakaudit.sandbox.recipe.image import RecipeImage
from leakaudit.sandbox.recipe.shell import Shell
from leakaudit.sandbox.recipe.unseen import Unseen, is_stock_image
from leakaudit.tasks.task_setup import TaskSetup


@dataclass(frozen=True)
class VolumeContent:
    files: Item
    is_whole: bool  # False if a program that was not followed may add to it


def written_to(setup: TaskSetup, mount: Mount, allowance: Allowance) -> VolumeContent | None:
    """Follow the commands of a volume's writers. None if one has files that could bring the answer unseen."""
    project, agent = setup.project, setup.service
    if not (project and agent and mount.kind == "volume"):
        return None
    name = next((each.source for each in agent.mounts if absolute(each.target) == mount.target), None)
    volume, is_whole = Disk(allowance), True
    for service in (project.services[writer] for writer in mount.writers):
        targets = [each.target for each in service.mounts if each.source == name and not each.subpath]
        image = _started(setup, service, allowance) if name and targets else None
        if image is None or image.unfinished or (image.unseen and _has_answer(setup, service)):
            return None
        is_whole &= not image.unseen
        for target in targets:
            volume.put("/", image.disk.get(target) or Item(children={}))
    return VolumeContent(volume.root, is_whole)


def _started(setup: TaskSetup, service: Service, allowance: Allowance) -> RecipeImage | None:
    """Return a service's files after its command, or None unless the repository shows them all."""
    has_other_files = service.build or service.volumes_from or service.secrets or service.configs
    if has_other_files or not is_stock_image(service.image or ""):
        return None
    image = RecipeImage.on_base(service.image or "", allowance)
    binds = {each.target: each.source or "" for each in service.mounts if each.type == "bind"}
    for each in service.mounts:
        if each.target not in binds:
            image.disk.put(each.target, Item(children={}))
    for target, source in sorted(binds.items()):
        if not source.startswith("/") or setup.root.host(source) is None:
            return None
        image.disk.put(target, listed(setup.root, source, allowance))
    command = shlex.join([*(service.entrypoint or ()), *(service.command or ())])
    if not command:
        image.unseen.append(Unseen("program"))  # the image's own, such as a database server
    place = setup.place(service.place("command"))
    workdir = absolute(service.working_dir or "/")
    Shell(image, service.user).run(command, service.environment, workdir, lambda _: place)
    for target in binds:
        image.disk.remove(target)
    return image


def _has_answer(setup: TaskSetup, service: Service) -> bool:
    answers = {*setup.definition.solution, *setup.definition.tests}
    above = {folder for path in answers for folder in parents(path)}
    sources = (setup.root.relative(each.source or "") or "" for each in service.mounts if each.type == "bind")
    return any(path in above or not answers.isdisjoint((path, *parents(path))) for path in sources)
