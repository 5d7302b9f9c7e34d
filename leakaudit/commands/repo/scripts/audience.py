"""Whether the agent gets what a step makes."""

from typing import Literal

from leakaudit.commands.repo.roles import Role, role_of
from leakaudit.commands.repo.scripts.model import Recipe, Step
from leakaudit.commands.repo.scripts.names import base_name, says

Certainty = Literal["yes", "maybe", "no"]


def near_names(recipe: Recipe, step: Step) -> str:
    """Of the functions around a step, and of the files that hold and use it."""
    files = dict.fromkeys(
        base_name(path).rpartition(".")[0] or base_name(path) for path in (recipe.path, step.path)
    )
    return "/".join([step.scope, *files])


def role(recipe: Recipe, step: Step) -> Role:
    return role_of(recipe.path, step.scope.split("/")[::-1])


def is_grading(recipe: Recipe, step: Step) -> bool:
    """An image often serves agent and grader alike, so only its name can rule the agent out."""
    if step.place == "image":
        folder, _, name = recipe.path.rpartition("/")
        # A module and its package are named for many things besides the image.
        own = "" if name.endswith(".py") else name if recipe.generated else f"{base_name(folder)}/{name}"
        return says("grader_images", f"{step.scope.rpartition('/')[2]}/{own}")
    names = near_names(recipe, step)
    if says("graders", step.scope) or (says("graders", names) and not says("set_ups", step.scope)):
        return True
    innermost = step.scope.rpartition("/")[2] or names
    return (
        says("evaluations", innermost)
        and not says("set_ups", innermost)
        and role(recipe, step).who != "agent"
    )


def is_set_up(recipe: Recipe, step: Step) -> bool:
    return says("set_ups", step.scope if recipe.path.endswith(".py") else near_names(recipe, step))
