"""A task set, in any format, as one plan for each task."""

import difflib
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from leakaudit.answer.parts import Answer
from leakaudit.checks.catalog import Registry
from leakaudit.core.errors import InputError
from leakaudit.core.examination import Examination
from leakaudit.core.model import Gap, Location
from leakaudit.core.options import Options
from leakaudit.core.text import count, listing, read_text
from leakaudit.sandbox.source import Source
from leakaudit.tasks.answer import answer_of
from leakaudit.tasks.sets.digest import Digests
from leakaudit.tasks.sets.draft import Draft, fits, is_selected
from leakaudit.tasks.sets.readers.detect import read_drafts
from leakaudit.tasks.sets.settle import settled
from leakaudit.tasks.sets.shared_inputs import SharedInputs
from leakaudit.tasks.sets.spool import Kept, Spool
from leakaudit.tasks.sets.start import apply_draft
from leakaudit.tasks.sets.task_options import check_flags, options_for

if TYPE_CHECKING:
    import docker

    from leakaudit.sandbox.engine.throwaway import Throwaway


@dataclass(frozen=True, slots=True)
class Plan:
    """Small: its texts are loaded at each call that needs them."""

    id: str
    format: str
    place: Location  # of its row or manifest
    options: Options  # `target` is None if nothing names an image
    _draft: Kept[Draft]
    digest: str = ""  # of all that its examination depends on, besides the image and the rules
    budget: Location | None = None
    problem: Gap | None = None  # the task cannot be audited
    has_recipe: bool = False

    @property
    def statement(self) -> str | None:
        text = self._draft.load().statement
        if text is None and self.options.statement:
            return read_text(self.options.statement, "statement")
        return text

    def answer(self) -> Answer:
        """Raises `InputError` if it cannot be read."""
        return answer_of(self._draft.load(), self.options)

    def apply(self, source: Source) -> None:
        """Start the opened image as the task does, with the operator's flags on top."""
        apply_draft(source, self._draft.load(), self.options)

    def unknown_answers(self, answer: Answer) -> list[Gap]:
        """Return a gap if the task has a crash input that neither its data nor its image shows."""
        draft = self._draft.load()
        name = os.path.basename(draft.crash_input.in_image) if draft.crash_input else None
        if name is None or any(part.origin == name for part in answer.parts):
            return []
        reason = f"the reference crash input is not known, so no copy can be found: put {name} in its data"
        return [Gap(reason, self.place.path)]

    def settle(self, examination: Examination, registry: Registry) -> Examination:
        """Add what the harness decides. None of it is in `digest`, so call this on cached results too."""
        return replace(settled(examination, self._draft.load(), self.options, registry), budget=self.budget)

    def build(self, api: "docker.APIClient", made: "Throwaway", scratch: Path) -> str:
        """The target of a new image, which lasts as long as `made`."""
        from leakaudit.sandbox.engine.build import build_recipe
        from leakaudit.tasks.start import build_of

        setup = self._draft.load().setup
        if setup is None or setup.recipe is None:
            raise InputError("the task has no recipe to build")
        build = build_of(setup, setup.recipe)
        return f"docker:{build_recipe(api, made, self.id, build, self.options.platform, scratch)}"


def read_plans(path: str, options: Options) -> list[Plan]:
    """The selected tasks, in the order of the task set. Raises `InputError` if there are none."""
    check_flags(options)
    spool, digests = Spool(), Digests()
    plans: dict[str, Plan] = {}
    later: list[Plan] = []  # further steps and sandboxes of these tasks
    others: list[str] = []
    nameless: list[str] = []
    shared = SharedInputs(options)
    for draft in read_drafts(path, options):
        if draft.has_id and not is_selected(draft.id, options):
            others.append(draft.id)
            continue
        if draft.step:
            if not options.tasks:  # `trace` follows a run through all its steps
                later.append(_plan(draft, options, spool, digests))
            continue
        if len(plans) == options.limit:
            return [*plans.values(), *later]
        shared.check(draft)
        plan = _plan(draft, options, spool, digests)
        if (first := plans.setdefault(plan.id, plan)) is not plan:
            places = " and ".join(dict.fromkeys(_at(each.place) for each in (first, plan)))
            raise InputError(f"the id '{plan.id}' is given twice: {places}")
        if not draft.has_id:
            nameless.append(plan.id)
    named = plans.keys() - nameless
    if not nameless:
        _check_selection(options, named, others)
    # A row that does not show its id may be a selected one, unless all that were named have turned up.
    is_settled = bool(options.task) and named >= set(options.task)
    return [*(plan for plan in plans.values() if plan.id in named or not is_settled), *later]


def _plan(draft: Draft, operator: Options, spool: Spool, digests: Digests) -> Plan:
    def shown(place: Location) -> Location:
        return replace(place, path=draft.shown(place.path))

    try:
        if draft.problem:
            raise InputError(draft.problem)
        if not draft.id.isprintable():
            raise InputError("its id has a line end or a control character")
        if draft.setup:
            from leakaudit.tasks.web_tools import harness_launches

            draft = replace(
                draft, launched_agent=operator.agent if harness_launches(draft.setup, operator) else None
            )
        if operator.statement:
            draft = replace(draft, statement=None)
        options = options_for(draft, operator)
        digest = digests.of(draft, options)
    except InputError as error:
        place = shown(draft.place)
        problem = Gap(f"line {place.line}: {error}" if place.line else str(error), place.path)
        task_id = draft.id if draft.id.isprintable() else ascii(draft.id)[1:-1]
        bare = Draft(id=task_id, format=draft.format, base=draft.base, place=draft.place)
        return Plan(task_id, draft.format, place, Options(task_id=task_id), spool.keep(bare), problem=problem)
    return Plan(
        draft.id,
        draft.format,
        shown(draft.place),
        options,
        spool.keep(draft),
        digest,
        budget=None if operator.budget else draft.budget,
        has_recipe=bool(draft.setup and draft.setup.recipe and not operator.image),
    )


def _check_selection(options: Options, selected: Collection[str], others: list[str]) -> None:
    """A misspelt id must not shrink the audit."""
    for glob in options.task:
        if glob not in selected and not any(fits(task_id, glob) for task_id in selected):
            ids = [*selected, *others]
            near = difflib.get_close_matches(glob, ids[:5000], n=1)
            hint = f"did you mean '{near[0]}'?" if near else f"the ids are {listing(ids)}"
            raise InputError(f"--task {glob} matches none of the {count(len(ids), 'task')}: {hint}")


def _at(place: Location) -> str:
    return f"{place.path}, line {place.line}" if place.line else place.path or ""
