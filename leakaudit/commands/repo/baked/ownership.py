"""Does the agent get the image or container that an answer is put in?"""

from leakaudit.commands.repo.baked.follow import AnswerFile
from leakaudit.commands.repo.scripts.audience import Certainty, is_grading, is_set_up, role
from leakaudit.commands.repo.scripts.model import ScriptRecipe
from leakaudit.commands.repo.scripts.names import placeholders
from leakaudit.commands.repo.scripts.vocabulary import (
    BASE_COMMITS,
    CANDIDATES,
    COMMITS,
    GRADERS,
    INSTANCES,
    TEST_FOLDERS,
    TOOLS,
    USUAL_WORKDIRS,
)


def is_for_a_task(recipe: ScriptRecipe) -> bool:
    """Return whether a recipe is built for each instance, or sets up a task's repository."""
    checkouts = (
        s for s in recipe.steps if s.program == "git" and {"checkout", "reset", "fetch"} & set(s.words)
    )
    names = " ".join(name for step in checkouts for name in placeholders(" ".join(step.words)))
    copied = " ".join(word for step in recipe.steps if step.program == "COPY" for word in step.words)
    return (
        BASE_COMMITS.has_word(names)
        or INSTANCES.has_word(names + " ".join(placeholders(f"{recipe.base} {copied}")))
        or (COMMITS.has_word(names) and recipe.generated and not TOOLS.has_word(names))
        or "testbed" in (recipe.workdir or "")
    )


def reaches_agent(answer: AnswerFile, recipe: ScriptRecipe, for_task: bool) -> Certainty:
    """Return whether the agent gets an answer file. `for_task`: a recipe of this file is a task's."""
    step = answer.step
    if answer.before_agent and not GRADERS.has_word(step.scope):
        return "maybe" if answer.kind.weak and not answer.moved_by else "yes"
    if is_grading(recipe, step):
        return "no"
    if step.place == "image":
        return _image_reaches_agent(answer, recipe, for_task)
    if not is_set_up(recipe, step) or role(recipe, step).who in ("grader", "developer"):
        return "no"
    if any(GRADERS.has_word(test) or CANDIDATES.has_word(test) for test in step.conditions):
        return "no"
    return _set_up_reaches_agent(answer, recipe, for_task)


def _image_reaches_agent(answer: AnswerFile, recipe: ScriptRecipe, for_task: bool) -> Certainty:
    """Judge a file that goes into an image."""
    kind = answer.kind
    if kind.by_content or (for_task and not kind.may_be_input):
        return "yes"
    who = role(recipe, answer.step)
    if answer.locked_by and kind.weak and who.may_be_agent:
        return "yes" if who.sure else "maybe"  # only what is secret gets locked
    if who.sure and who.who in ("sidecar", "developer") and not for_task:
        return "no"
    is_per_task = INSTANCES.has_word(recipe.path)
    if kind.may_be_input:
        # A flag or a crashing input has its place in a task's other images.
        is_suspect = is_per_task if TEST_FOLDERS.fullmatch(answer.name) else who.is_surely_agent
        return "maybe" if for_task or is_suspect else "no"
    for_agent = who.who == "agent" or is_per_task
    if kind.weak:
        return "maybe" if for_agent and kind.what != "fix" else "no"
    # An image that holds one task's patch is built for that task.
    is_patch = kind.what != "answer"
    return "yes" if for_agent or is_patch or USUAL_WORKDIRS.fullmatch(recipe.workdir or "") else "maybe"


def _set_up_reaches_agent(answer: AnswerFile, recipe: ScriptRecipe, for_task: bool) -> Certainty:
    """Judge a file that a set-up step brings in or moves at run time."""
    step, kind = answer.step, answer.kind
    if step.conditions and answer.moved_by is not step:
        return "no" if kind.weak or step.place == "script" else "maybe"
    if answer.moved_by is step and step.place == "container":
        return "yes"  # only an agent has to be kept from the tests
    is_suspect = bool(answer.moved_by) or not kind.weak
    if is_suspect and role(recipe, step).who == "agent":
        return "yes"
    if recipe.clones and for_task and not kind.weak:
        return "yes"
    if kind.by_content:
        return "yes" if kind.what == "fix" else "maybe"
    if step.place == "script":
        return "maybe" if answer.moved_by and not kind.weak else "no"
    return "maybe" if is_suspect else "no"
