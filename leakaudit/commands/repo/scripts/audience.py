"""Whether the agent gets what a step makes."""

from typing import Literal

from leakaudit.commands.repo.roles import Role, role_of
from leakaudit.commands.repo.scripts.model import RecipeStep, ScriptRecipe
from leakaudit.commands.repo.scripts.names import base_name
from leakaudit.commands.repo.scripts.vocabulary import EVALUATIONS, GRADER_IMAGES, GRADERS, SET_UPS

Certainty = Literal["yes", "maybe", "no"]


def near_names(recipe: ScriptRecipe, step: RecipeStep) -> str:
    """Return the names of the functions around a step, and of the files that hold and use it."""
    files = dict.fromkeys(
        base_name(path).rpartition(".")[0] or base_name(path) for path in (recipe.path, step.path)
    )
    return "/".join([step.scope, *files])


def role(recipe: ScriptRecipe, step: RecipeStep) -> Role:
    """Return whom a step works for, going by the names around it."""
    return role_of(recipe.path, step.scope.split("/")[::-1])


def is_grading(recipe: ScriptRecipe, step: RecipeStep) -> bool:
    """Return whether a step is only for grading.

    An image often serves agent and grader alike, so only its name can rule the agent out.
    """
    if step.place == "image":
        folder, _, name = recipe.path.rpartition("/")
        # A module and its package are named for many things besides the image.
        own = "" if name.endswith(".py") else name if recipe.generated else f"{base_name(folder)}/{name}"
        return GRADER_IMAGES.has_word(f"{step.scope.rpartition('/')[2]}/{own}")
    names = near_names(recipe, step)
    if GRADERS.has_word(step.scope) or (GRADERS.has_word(names) and not SET_UPS.has_word(step.scope)):
        return True
    innermost = step.scope.rpartition("/")[2] or names
    return (
        EVALUATIONS.has_word(innermost)
        and not SET_UPS.has_word(innermost)
        and role(recipe, step).who != "agent"
    )


def is_set_up(recipe: ScriptRecipe, step: RecipeStep) -> bool:
    """Return whether the names around a step show it to set something up."""
    return SET_UPS.has_word(step.scope if recipe.path.endswith(".py") else near_names(recipe, step))
