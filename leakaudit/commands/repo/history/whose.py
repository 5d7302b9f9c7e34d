"""Is a store the task's, and does the agent get it? Tools, graders and data collection clone too."""

import posixpath
import re

from leakaudit.commands.repo.history.calls import is_fix, is_hash
from leakaudit.commands.repo.history.store import Holder, Store
from leakaudit.commands.repo.scripts.audience import Certainty, is_grading, is_set_up, near_names, role
from leakaudit.commands.repo.scripts.model import Recipe
from leakaudit.commands.repo.scripts.names import base_name, fits, is_within, placeholders, says
from leakaudit.formats.shell import has_placeholder


def is_the_tasks(store: Store, recipe: Recipe, checkout_line: str, edited: str | None) -> Certainty:
    """`checkout_line` is the checkout as written: a variable's name says more than its default.

    `edited` names what the solution changes, if the recipe is a task's own.
    """
    in_task = edited is not None
    if is_fix(store.revision):
        return "no"
    variables = " ".join(placeholders(store.revision))
    written = " ".join(name for name in placeholders(checkout_line) if says("commits", name))
    is_workdir = recipe.workdir is not None and is_within(recipe.workdir, store.path)
    # Dependencies are pinned with `$(git rev-list --before=DATE)` too.
    names = (variables or written).replace("--before", "before" if is_workdir else "")
    if says("base_commits", names) or says("instances", names):
        return "yes"
    address = " ".join(placeholders(store.url.rpartition("@")[2]))
    if says("tools", f"{address} {variables or written} {' '.join(placeholders(store.path))}"):
        return "no"
    usual = fits("usual_workdirs", store.path)
    if fits("system_folders", store.path) and not is_workdir and store.origin.place != "host":
        return "no"
    if (
        store.url
        and not address
        and says("scaffolds", f"{store.url} {recipe.path}")
        and "testbed" not in store.path
    ):
        return "no"
    if address and (variables or is_hash(store.revision) or not store.revision):
        return "yes"
    if store.inherited and "$(" in store.revision:
        return "no"
    if store.inherited and store.injection and not store.move:
        return "yes" if usual or recipe.generated else "maybe"
    if store.inherited and is_hash(store.revision) and store.path == "." and recipe.base:
        # An image whose only job is to move its parent's work directory to a commit.
        named = says("workspaces", recipe.base) or says("instances", recipe.path) or "__" in recipe.path
        return "yes" if named and not says("scaffolds", recipe.path) else "maybe"
    if store.inherited and variables:
        return "yes" if says("commits", variables) and (recipe.generated or usual or is_workdir) else "maybe"
    exact = (
        bool(variables)
        or is_hash(store.revision.rstrip("~^1"))
        or is_hash(store.revision)
        or not store.revision
    )
    who = role(recipe, store.origin)
    per_task = "testbed" in store.path or says("instances", recipe.path)
    if who.sure and who.who in ("sidecar", "developer") and not per_task:
        return "no"
    if usual and not says("tools", store.url.rpartition("/")[2]):
        return "yes" if exact or store.injection else "maybe"
    if in_task and exact and store.url and not is_workdir:
        return _beside_workdir(store, recipe, edited or "")
    if is_workdir and fits("bare_commit_variables", variables) and not says("tools", store.url):
        return "yes"
    if is_workdir and exact and not fits("system_folders", store.path) and not says("tools", store.url):
        return "yes" if per_task else "maybe"
    if exact and store.url and not (in_task or says("tools", store.url)) and store.origin.place == "image":
        # A recipe for one project at one commit.
        project = base_name(store.url).removesuffix(".git").lower()
        named = len(project) > 2 and project in recipe.path.lower()
        if named and per_task:
            return "yes"
        return "maybe" if named or base_name(recipe.workdir or "") == base_name(store.path) else "no"
    return "no"


def _beside_workdir(store: Store, recipe: Recipe, edited: str) -> Certainty:
    """A task's pinned clone is its subject if the solution changes it, and may be a tool if not."""
    if store.shallow and not store.fetch:
        return "no"  # the checkout only works while its commit is the newest
    name = re.escape(base_name(store.path))
    is_tool = says("tools", f"{base_name(store.url)} {store.path}")
    if re.search(rf"/{name}(?![\w-]|\.\w)|(?<![\w.-]){name}/|\bcd {name}\b", edited):
        return "maybe" if is_tool else "yes"
    is_below = recipe.workdir not in (None, "/") and is_within(store.path, recipe.workdir or "")
    # A solution that rewrites the file named after the project works on that project.
    project = re.escape(base_name(store.url).removesuffix(".git"))
    if is_below and not is_tool and project and re.search(rf"(?<![\w.-]){project}(/|\.\w)", edited):
        return "yes"
    is_near = is_below or fits("usual_workdirs", posixpath.dirname(store.path))
    return "maybe" if is_near and not is_tool else "no"


def awaits_checkout(store: Store, recipe: Recipe, clone_line: str) -> bool:
    """A clone of the task's project in a sandbox, at its newest commit and with no checkout in sight."""
    step = store.origin
    if store.inherited or store.unseen or Holder.BRANCH not in store.holders:
        return False
    if store.shallow and any(word.startswith(("-b", "--branch")) for word in step.words):
        return False
    placed = store.path.startswith("/") or says("workspaces", store.path)
    if step.place == "host" or (step.place == "script" and not placed):
        return False
    names = placeholders(f"{store.url.rpartition('@')[2]} {clone_line.partition('clone')[2]}")
    varies = any(fits("task_addresses", name) for name in names)
    who = role(recipe, step)
    return (
        (varies or "testbed" in store.path)
        and not (fits("system_folders", store.path) or says("scaffolds", f"{store.url} {recipe.path}"))
        and not (says("collectors", recipe.path) or (who.sure and who.who in ("sidecar", "developer")))
        and reaches_agent(store, recipe) != "no"
    )


def reaches_agent(store: Store, recipe: Recipe) -> Certainty:
    step = store.origin if not store.inherited else store.move or store.injection or store.origin
    if is_grading(recipe, step):
        return "no"
    if step.place == "image":
        return "yes"
    if store.handed_over and store.handed_over.program not in ("docker", "podman"):
        return "yes"
    who = role(recipe, step)
    sandboxed = step.place != "host" and fits("usual_workdirs", store.path)
    if not sandboxed and says(
        "collectors", f"{near_names(recipe, step)} {recipe.path.rpartition('/')[0].rpartition('/')[2]}"
    ):
        return "no"
    if store.inherited:
        names = step.scope if recipe.path.endswith(".py") else near_names(recipe, step)
        if "worktree" in step.words and who.may_be_agent and says("workspaces", f"{names} {step}"):
            return "maybe"
        if step.place == "host" or not says("resets", names) or who.who in ("grader", "developer"):
            return "no"
        return "yes" if store.injection and not store.move else "maybe"
    if step.place == "host" and not (store.path.startswith("/") and fits("usual_workdirs", store.path)):
        if who.sure and who.who in ("grader", "developer"):
            return "no"
        named = says("workspaces", f"{store.path} {step.scope}")
        at_base = says("base_commits", store.revision)
        if store.handed_over or ((named or at_base) and who.who == "agent" and who.sure):
            return "yes"
        if at_base and named and is_set_up(recipe, step):
            return "yes"
        if at_base and (is_set_up(recipe, step) or says("instances", f"{step.scope} {store.revision}")):
            return "maybe"
        return "maybe" if named or (who.who == "agent" and is_set_up(recipe, step)) else "no"
    in_sandbox = step.place == "container" or (store.path.startswith("/") and not has_placeholder(store.path))
    return "yes" if in_sandbox or recipe.generated or is_set_up(recipe, step) else "maybe"
