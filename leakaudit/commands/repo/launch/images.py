"""The Dockerfile behind an agent's container: its user, and the rights that it hands out."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from leakaudit.commands.repo.files import Checkout, File
from leakaudit.commands.repo.launch.commands import collect
from leakaudit.commands.repo.launch.knowledge import has
from leakaudit.commands.repo.launch.model import Harness, Mention, Said, Start
from leakaudit.commands.repo.launch.shell_lines import Source
from leakaudit.commands.repo.roles import Role, role_of, words
from leakaudit.core.rulebook import known_pattern
from leakaudit.formats.dockerfile import Instruction, parse_dockerfile
from leakaudit.formats.python.values import Place

_MOST_IMAGES = 60
_LONGEST_RECIPE = 40_000


_PLAIN_WORDS = {
    "dockerfile",
    "docker",
    "image",
    "latest",
    "name",
    "tag",
    "self",
    "config",
    "containerfile",
    "j2",
}


@dataclass(frozen=True)
class Image:
    path: str
    role: Role
    user: Said | None  # the last USER
    base: Said
    grants: Sequence[Mention]
    switches_user: bool  # its entry point drops to another account

    @property
    def doubt(self) -> str | None:
        certain = self.user or has("root_images", self.base.text)
        return None if certain else f"that is root unless {self.base.text} has a USER"


def is_root(user: Said) -> bool:
    return user.text.partition(":")[0].strip("\"'") in ("root", "0")


def recipe_of(start: Start, recipes: Sequence[File]) -> File | None:
    """The one that the service builds, or that is named like its image, or the only one beside it."""
    if start.dockerfile:
        return next((recipe for recipe in recipes if recipe.path == start.dockerfile), None)
    image = next(iter(start.all("image")), None)
    if image is None or has("root_images", image.text) or len(recipes) > 50 * _MOST_IMAGES:
        return None
    wanted = set(words(image.text.rpartition("/")[2]).split()) - _PLAIN_WORDS
    candidates = [
        recipe for recipe in recipes if role_of(recipe.path).who not in ("developer", "sidecar", "grader")
    ]
    named = [r for r in candidates if wanted & set(words("/".join(r.path.split("/")[-2:])).split())]
    beside = [recipe for recipe in candidates if recipe.folder == posixpath.dirname(start.place.path)]
    is_local = image.known and "/" not in image.text
    for found in (named if image.known else [], beside, candidates if is_local else []):
        if len(found) == 1:
            return found[0]
    return None


def agent_images(
    checkout: Checkout, recipes: Sequence[File], used: dict[str, Role], *, guess: bool
) -> Iterator[Image]:
    """With `guess`, also those that are not named for the agent, but look like a place for one."""
    roles = ((recipe, used.get(recipe.path) or _role(checkout, recipe)) for recipe in recipes)
    chosen = [
        (recipe, role) for recipe, role in roles if role and (role.sure or guess or recipe.path in used)
    ]
    chosen.sort(key=lambda pair: not pair[1].sure)
    for recipe, _ in chosen[_MOST_IMAGES : _MOST_IMAGES + 1]:
        checkout.not_checked(recipe.path, f"the user of this image and {len(chosen) - _MOST_IMAGES - 1} more")
    return filter(None, (read_image(checkout, recipe, role) for recipe, role in chosen[:_MOST_IMAGES]))


def _role(checkout: Checkout, recipe: File) -> Role | None:
    near, whole = role_of("/".join(recipe.path.split("/")[-3:])), role_of(recipe.path)
    if near.who == whole.who == "agent" and near.sure:
        return whole
    text = checkout.text(recipe.path) or ""
    if whole.who == "unknown" and re.search(r"NOPASSWD:\s*ALL", text) and re.search(r"(?m)^USER ", text):
        return whole
    return guessed_role(whole, text)


def guessed_role(named: Role, text: str) -> Role | None:
    if named.sure and named.who not in ("agent", "builder"):
        return None
    if sign := known_pattern("repo/launchers", "agent_image_signs").search(text[:_LONGEST_RECIPE]):
        return Role("agent", f"it has '{' '.join(sign[0].split())[:60]}'", sure=False)
    return replace(named, sure=False) if named.who == "agent" else None


def read_image(checkout: Checkout, recipe: File, role: Role) -> Image | None:
    def start_up_scripts(names: set[str]) -> list[str]:
        scripts = (f for f in checkout.live("shell") if f.name in names and f.path.startswith(recipe.folder))
        return [checkout.text(script.path) or "" for script in scripts]

    return image_of(checkout.text(recipe.path) or "", partial(Place, recipe.path), role, start_up_scripts)


def image_of(
    text: str, place: Callable[[int], Place], role: Role, scripts: Callable[[set[str]], list[str]]
) -> Image | None:
    """`place` says where a line of the text was written."""
    stages = parse_dockerfile(text).stages
    if not stages or not stages[-1].lineage[0].base:
        return None
    base = Said(stages[-1].lineage[0].base, place(stages[-1].line))
    built, started, user = Harness(), Harness(), None
    for step in (step for stage in stages[-1].lineage for step in stage.steps):
        instruction = step.instruction
        if instruction.keyword == "USER":
            user = Said("".join(step.words[:1]), place(instruction.line))
        elif instruction.keyword == "RUN" and re.search("NOPASSWD|docker", instruction.script.text):
            _read(Source(instruction.script.text, partial(_at, place, instruction)), role, built)
        elif instruction.keyword in ("ENTRYPOINT", "CMD"):
            command = instruction.argv or step.words
            for script in (" ".join(command), *scripts({posixpath.basename(word) for word in command})):
                _read(Source.of_file(base.place.path, script), role, started)
    switches = any(not is_root(mention.said) for mention in started.users)
    return Image(base.place.path, role, user, base, built.grants, switches)


def _at(place: Callable[[int], Place], instruction: Instruction, offset: int) -> tuple[Place, None]:
    return place(instruction.script.line_at(offset)), None


def _read(source: Source, role: Role, found: Harness) -> None:
    collect([source], lambda _: lambda _: (role, ""), found)
