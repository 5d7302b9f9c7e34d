"""Prepare a task that a plugin's adapter lists. It names an image, and has no Dockerfile."""

from dataclasses import replace

import msgspec

from leakaudit.core.errors import InputError
from leakaudit.core.model import Gap, Location
from leakaudit.core.options import Options
from leakaudit.core.text import read_text
from leakaudit.formats.task.grading import Grading
from leakaudit.formats.task.model import Network, Stated, Task
from leakaudit.formats.task.root import Root
from leakaudit.tasks.sets.draft import Draft
from leakaudit.tasks.sets.task_options import options_for
from leakaudit.tasks.task_setup import setup_of


def prepare_plugin_task(draft: Draft, root: Root, operator: Options) -> tuple[Draft, Options]:
    """Return the task with a setup, and its run settings under the operator's flags.

    Raises `InputError` if its entry cannot be used.
    """
    if draft.problem:
        raise InputError(f"line {draft.place.line}: {draft.problem}" if draft.place.line else draft.problem)
    draft = replace(draft, base="")  # a repository's findings are relative to its root
    if draft.statement is None and (file := draft.values.get("statement")):
        place = Location(root.relative(file), 1)
        draft = replace(draft, statement=read_text(file, "statement"), statement_place=place)
    options = msgspec.structs.replace(options_for(draft, operator), target=operator.target, task_id=None)
    setup = setup_of(root, _definition(draft), ())
    if draft.values.keys() & {"gateway_log", "gateway_config"}:
        reason = "the task's own gateway files were not read: run `leakaudit suite`"
        setup.gaps.append(Gap(reason, draft.place.path))
    return replace(draft, setup=setup), options


def _definition(draft: Draft) -> Task:
    grading = draft.grading or Grading()
    return Task(
        id=draft.id,
        harness=draft.format,
        folder=draft.id,  # it has none, and fingerprints go by this
        manifest=draft.place.path or ".",
        statement=Stated(draft.statement, draft.statement_place or draft.place) if draft.statement else None,
        graders=grading.graders,
        graded_apart=grading.is_apart,
        image=Stated(draft.image.name, draft.place) if draft.image else None,
        network=Network("unknown", "the task states no network", draft.place),
    )
