"""Is a store the task's, and does the agent get it? Tools, graders and data collection clone too."""

import posixpath
import re
from dataclasses import dataclass

from leakaudit.commands.repo.history.calls import is_fix, is_hash
from leakaudit.commands.repo.history.store import Holder, Store
from leakaudit.commands.repo.scripts.audience import Certainty, is_grading, is_set_up, near_names, role
from leakaudit.commands.repo.scripts.model import RecipeStep, ScriptRecipe
from leakaudit.commands.repo.scripts.names import base_name, is_within, placeholders
from leakaudit.commands.repo.scripts.vocabulary import (
    BARE_COMMIT_VARIABLES,
    BASE_COMMITS,
    COLLECTORS,
    COMMITS,
    INSTANCES,
    RESETS,
    SCAFFOLDS,
    SYSTEM_FOLDERS,
    TASK_ADDRESSES,
    TOOLS,
    USUAL_WORKDIRS,
    WORKSPACES,
)
from leakaudit.formats.shell import has_placeholder


@dataclass(frozen=True)
class _Clues:
    """What a recipe shows about one store."""

    store: Store
    recipe: ScriptRecipe

    @property
    def revision_variables(self) -> str:
        return " ".join(placeholders(self.store.revision))

    @property
    def address_variables(self) -> str:
        return " ".join(placeholders(self.store.url.rpartition("@")[2]))

    @property
    def is_workdir(self) -> bool:
        return self.recipe.workdir is not None and is_within(self.recipe.workdir, self.store.path)

    @property
    def in_usual_workdir(self) -> bool:
        return USUAL_WORKDIRS.fullmatch(self.store.path)

    @property
    def is_per_task(self) -> bool:
        return "testbed" in self.store.path or INSTANCES.has_word(self.recipe.path)

    @property
    def is_at_exact_commit(self) -> bool:
        """Whether its revision is no tag or version, by which tools are pinned."""
        revision = self.store.revision
        if not revision or self.revision_variables:
            return True
        return is_hash(revision) or is_hash(revision.rstrip("~^1"))


def belongs_to_task(store: Store, recipe: ScriptRecipe, checkout_line: str, edited: str | None) -> Certainty:
    """Return whether a store is the task's repository, and not a tool or a dependency.

    `checkout_line` is the checkout as written: a variable's name says more than its default.
    `edited` names what the solution changes, if the recipe is a task's own.
    """
    if is_fix(store.revision):
        return "no"
    clues = _Clues(store, recipe)
    # The first rule that has an answer decides.
    return (
        _by_variable_names(clues, checkout_line)
        or _by_address(clues)
        or _by_inheritance(clues)
        or _by_location(clues, edited)
    )


def _by_variable_names(clues: _Clues, checkout_line: str) -> Certainty | None:
    written = " ".join(name for name in placeholders(checkout_line) if COMMITS.has_word(name))
    revision = clues.revision_variables or written
    # Dependencies are pinned with `$(git rev-list --before=DATE)` too.
    names = revision.replace("--before", "before" if clues.is_workdir else "")
    if BASE_COMMITS.has_word(names) or INSTANCES.has_word(names):
        return "yes"
    path_variables = " ".join(placeholders(clues.store.path))
    if TOOLS.has_word(f"{clues.address_variables} {revision} {path_variables}"):
        return "no"
    return None


def _by_address(clues: _Clues) -> Certainty | None:
    """Rule out system folders and an agent's own code. An address that varies is a task's."""
    store = clues.store
    if SYSTEM_FOLDERS.fullmatch(store.path) and not clues.is_workdir and store.origin.place != "host":
        return "no"
    if clues.address_variables:
        is_exact = clues.revision_variables or is_hash(store.revision) or not store.revision
        return "yes" if is_exact else None
    if store.url and SCAFFOLDS.has_word(f"{store.url} {clues.recipe.path}") and "testbed" not in store.path:
        return "no"
    return None


def _by_inheritance(clues: _Clues) -> Certainty | None:
    """Judge a store that was there before the recipe began."""
    store, recipe = clues.store, clues.recipe
    if not store.inherited:
        return None
    if "$(" in store.revision:
        return "no"
    if store.injection and not store.move:
        return "yes" if clues.in_usual_workdir or recipe.generated else "maybe"
    if is_hash(store.revision) and store.path == "." and recipe.base:
        # An image whose only job is to move its parent's work directory to a commit.
        is_named = WORKSPACES.has_word(recipe.base) or INSTANCES.has_word(recipe.path) or "__" in recipe.path
        return "yes" if is_named and not SCAFFOLDS.has_word(recipe.path) else "maybe"
    if clues.revision_variables:
        is_worked_in = recipe.generated or clues.in_usual_workdir or clues.is_workdir
        return "yes" if COMMITS.has_word(clues.revision_variables) and is_worked_in else "maybe"
    return None


def _by_location(clues: _Clues, edited: str | None) -> Certainty:
    store, is_exact = clues.store, clues.is_at_exact_commit
    who = role(clues.recipe, store.origin)
    if who.sure and who.who in ("sidecar", "developer") and not clues.is_per_task:
        return "no"
    if clues.in_usual_workdir and not TOOLS.has_word(store.url.rpartition("/")[2]):
        return "yes" if is_exact or store.injection else "maybe"
    if edited is not None and is_exact and store.url and not clues.is_workdir:
        return _beside_workdir(store, clues.recipe, edited)
    if not is_exact or TOOLS.has_word(store.url):
        return "no"
    if clues.is_workdir and BARE_COMMIT_VARIABLES.fullmatch(clues.revision_variables):
        return "yes"
    if clues.is_workdir and not SYSTEM_FOLDERS.fullmatch(store.path):
        return "yes" if clues.is_per_task else "maybe"
    if store.url and edited is None and store.origin.place == "image":
        return _by_project_name(clues)
    return "no"


def _by_project_name(clues: _Clues) -> Certainty:
    """Judge a recipe for one project at one commit."""
    store, recipe = clues.store, clues.recipe
    project = base_name(store.url).removesuffix(".git").lower()
    if len(project) > 2 and project in recipe.path.lower():
        return "yes" if clues.is_per_task else "maybe"
    return "maybe" if base_name(recipe.workdir or "") == base_name(store.path) else "no"


def _beside_workdir(store: Store, recipe: ScriptRecipe, edited: str) -> Certainty:
    """A task's pinned clone is its subject if the solution changes it, and may be a tool if not."""
    if store.shallow and not store.fetch:
        return "no"  # the checkout only works while its commit is the newest
    name = re.escape(base_name(store.path))
    is_tool = TOOLS.has_word(f"{base_name(store.url)} {store.path}")
    if re.search(rf"/{name}(?![\w-]|\.\w)|(?<![\w.-]){name}/|\bcd {name}\b", edited):
        return "maybe" if is_tool else "yes"
    is_below = recipe.workdir not in (None, "/") and is_within(store.path, recipe.workdir or "")
    # A solution that rewrites the file named after the project works on that project.
    project = re.escape(base_name(store.url).removesuffix(".git"))
    if is_below and not is_tool and project and re.search(rf"(?<![\w.-]){project}(/|\.\w)", edited):
        return "yes"
    is_near = is_below or USUAL_WORKDIRS.fullmatch(posixpath.dirname(store.path))
    return "maybe" if is_near and not is_tool else "no"


def awaits_checkout(store: Store, recipe: ScriptRecipe, clone_line: str) -> bool:
    """Return whether a sandbox has the task's project at its newest commit, with no checkout in sight."""
    step = store.origin
    if store.inherited or store.unseen or Holder.BRANCH not in store.holders:
        return False
    if store.shallow and any(word.startswith(("-b", "--branch")) for word in step.words):
        return False
    placed = store.path.startswith("/") or WORKSPACES.has_word(store.path)
    if step.place == "host" or (step.place == "script" and not placed):
        return False
    names = placeholders(f"{store.url.rpartition('@')[2]} {clone_line.partition('clone')[2]}")
    varies = any(TASK_ADDRESSES.fullmatch(name) for name in names)
    who = role(recipe, step)
    return (
        (varies or "testbed" in store.path)
        and not (SYSTEM_FOLDERS.fullmatch(store.path) or SCAFFOLDS.has_word(f"{store.url} {recipe.path}"))
        and not (COLLECTORS.has_word(recipe.path) or (who.sure and who.who in ("sidecar", "developer")))
        and reaches_agent(store, recipe) != "no"
    )


def reaches_agent(store: Store, recipe: ScriptRecipe) -> Certainty:
    """Return whether the agent gets a store."""
    step = store.origin if not store.inherited else store.move or store.injection or store.origin
    if is_grading(recipe, step):
        return "no"
    if step.place == "image":
        return "yes"
    if store.handed_over and store.handed_over.program not in ("docker", "podman"):
        return "yes"
    is_sandboxed = step.place != "host" and USUAL_WORKDIRS.fullmatch(store.path)
    folder = recipe.path.rpartition("/")[0].rpartition("/")[2]
    if not is_sandboxed and COLLECTORS.has_word(f"{near_names(recipe, step)} {folder}"):
        return "no"
    if store.inherited:
        return _inherited_store_reaches_agent(store, recipe, step)
    is_absolute = store.path.startswith("/")
    if step.place == "host" and not (is_absolute and USUAL_WORKDIRS.fullmatch(store.path)):
        return _host_store_reaches_agent(store, recipe, step)
    in_sandbox = step.place == "container" or (is_absolute and not has_placeholder(store.path))
    return "yes" if in_sandbox or recipe.generated or is_set_up(recipe, step) else "maybe"


def _inherited_store_reaches_agent(store: Store, recipe: ScriptRecipe, step: RecipeStep) -> Certainty:
    who = role(recipe, step)
    names = step.scope if recipe.path.endswith(".py") else near_names(recipe, step)
    if "worktree" in step.words and who.may_be_agent and WORKSPACES.has_word(f"{names} {step}"):
        return "maybe"
    if step.place == "host" or not RESETS.has_word(names) or who.who in ("grader", "developer"):
        return "no"
    return "yes" if store.injection and not store.move else "maybe"


def _host_store_reaches_agent(store: Store, recipe: ScriptRecipe, step: RecipeStep) -> Certainty:
    who = role(recipe, step)
    if who.sure and who.who in ("grader", "developer"):
        return "no"
    is_workspace = WORKSPACES.has_word(f"{store.path} {step.scope}")
    at_base, sets_up = BASE_COMMITS.has_word(store.revision), is_set_up(recipe, step)
    if store.handed_over or ((is_workspace or at_base) and who.is_surely_agent):
        return "yes"
    if at_base and is_workspace and sets_up:
        return "yes"
    if at_base and (sets_up or INSTANCES.has_word(f"{step.scope} {store.revision}")):
        return "maybe"
    return "maybe" if is_workspace or (who.who == "agent" and sets_up) else "no"
