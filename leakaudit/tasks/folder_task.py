"""Turn what a task's folder defines into the task that every command audits."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from leakaudit.core.errors import Unreadable
from leakaudit.core.model import Gap, Location
from leakaudit.formats.known_keys import Prompt
from leakaudit.formats.task.lfs import LFS_POINTER, is_lfs_pointer
from leakaudit.formats.task.model import Given, Upload
from leakaudit.sandbox.recipe.context import listed
from leakaudit.sandbox.recipe.disk import Allowance, Disk
from leakaudit.tasks.formats.harness import Version
from leakaudit.tasks.sets.draft import Draft, Image
from leakaudit.tasks.task_setup import Setup


def task_of(setup: Setup, base: str, harness_version: Version | None = None) -> Draft:
    """Return the task to audit. What its answer lacks is added to the setup's gaps."""
    task = setup.task
    values: dict[str, Any] = {
        "platform": setup.service and setup.service.platform,
        "user": task.user and task.user.value,
        "base_commit": task.base_commit,
        "budget": task.budget and task.budget.value,
        "solution": _answer_paths(setup, task.solution),
        "tests": _answer_paths(setup, task.tests),
    }
    remarks = [gap for gap in setup.gaps if gap not in setup.recipe_gaps]
    given = tuple(_given_files(setup, remarks))
    image = _image(setup)
    return Draft(
        id=task.id,
        format=task.harness,
        base=base,
        place=Location(task.manifest),
        problem=None if image else _manifest_fault(setup),
        step=task.step,
        image=image,
        values={key: value for key, value in values.items() if value},
        default_workdir=task.default_workdir,
        statement=task.statement.value if task.statement else None,
        statement_place=task.statement.place if task.statement else None,
        budget_place=task.budget.place if task.budget else None,
        grading=task.grading,
        secrets=setup.secrets,
        given=given,
        remarks=tuple(dict.fromkeys(remarks)),
        setup=setup,
        harness_version=harness_version,
    )


def given_of(upload: Upload, host: str | None) -> Given:
    """Return the upload with `host` as the place of its source."""
    script = None
    if upload.then_run:
        script = Prompt(upload.then_run, upload.name, upload.place.path, upload.place.line)
    return Given(upload.target, host, upload.text.encode(errors="replace"), script)


def _answer_paths(setup: Setup, paths: Sequence[str]) -> tuple[str, ...]:
    """Return where these paths are on the host, and where their links lead inside the root."""
    found = []
    pending = list(paths)
    for path in pending:
        if setup.root.host(path) is None:
            setup.gaps.append(Gap("it is not a file or a folder inside the repository", path))
            continue
        found.append(str(setup.root.path / path))
        try:
            pending += [target for target in _link_targets(setup, path) if target not in pending]
        except Unreadable as error:
            setup.gaps.append(Gap(str(error), path))
    return tuple(found)


def _link_targets(setup: Setup, path: str) -> Iterator[str]:
    """Yield what a folder's links lead to elsewhere in the root. Content that is absent is a gap."""
    root = setup.root
    folder = root.relative(path)
    for name, item in Disk(Allowance()).walk(path, listed(root, path, Allowance())):
        if item.blob and item.blob.host and is_lfs_pointer(item.blob.host):
            setup.gaps.append(Gap(LFS_POINTER, name))
        elif item.link:
            target = root.relative(name)
            if target is None or root.host(name) is None:
                setup.gaps.append(Gap("it is a link to something that the repository lacks", name))
            elif not f"{target}/".startswith(f"{folder}/"):
                yield target


def _given_files(setup: Setup, gaps: list[Gap]) -> Iterator[Given]:
    for upload in setup.task.uploads:
        # Only the operator's own job has an absolute source.
        if upload.source is None or os.path.isabs(upload.source):
            yield given_of(upload, upload.source)
        elif setup.root.host(upload.source):
            yield given_of(upload, str(setup.root.path / upload.source))
        else:
            gaps.append(Gap("it is not a file or a folder inside the task set", upload.source))


def _manifest_fault(setup: Setup) -> str | None:
    """Return why the manifest could not be read, without which not even the image is known."""
    faults = () if setup.is_known else reversed(setup.gaps)
    return next((gap.reason for gap in (*setup.task.gaps, *faults) if gap.path == setup.task.manifest), None)


def _image(setup: Setup) -> Image | None:
    task, service = setup.task, setup.service
    name = task.image.value if task.image else task.default_image
    if service and service.image and "${" not in service.image:
        name = service.image
    return Image(name, str(setup.root.path / task.folder), str(setup.root.path)) if name else None
