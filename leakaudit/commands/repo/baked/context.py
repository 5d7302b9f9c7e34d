"""Answers that come along when a Dockerfile copies a whole folder."""

import os
import posixpath
from collections.abc import Iterator

from leakaudit.commands.repo.baked.kinds import kind_of
from leakaudit.commands.repo.files import Checkout
from leakaudit.commands.repo.scripts.model import ScriptRecipe
from leakaudit.commands.repo.scripts.vocabulary import PROJECT_FILES, TEST_FOLDERS
from leakaudit.formats.task.root import parents

_DEEPEST = 3


def answers_in_context(checkout: Checkout, recipe: ScriptRecipe, source: str) -> list[str]:
    """Return the answer files in a copied folder. The build context is the nearest folder that has it."""
    if checkout.files[recipe.path].kind != "dockerfile":
        return []
    for context in parents(recipe.path):
        folder = posixpath.normpath(posixpath.join(context, source.removesuffix("*") or "."))
        if folder in checkout.folders:
            break
    else:
        return []
    found = list(_answers_in(checkout, folder, 0))
    rules = checkout.text(f"{recipe.path}.dockerignore") or checkout.text(
        posixpath.join(context, ".dockerignore")
    )
    if not (found and rules):
        return found
    from leakaudit.sandbox.recipe.ignore import Ignore

    ignore = Ignore(rules.split("\n"))
    return [
        name for name in found if not ignore.excludes(posixpath.relpath(f"{folder}/{name}", context or "."))
    ]


def _answers_in(checkout: Checkout, folder: str, depth: int) -> Iterator[str]:
    try:
        names = sorted(os.listdir(checkout.root / folder))
    except OSError:
        return  # the checkout has listed it as not checked
    # A package's own modules and tests may be called anything.
    if any(PROJECT_FILES.fullmatch(name) for name in names) and depth:
        return
    for name in names:
        kind, path = kind_of(name), f"{folder}/{name}"
        if kind and not (kind.may_be_input or (kind.weak and kind.what == "fix")):
            yield name
        elif depth < _DEEPEST and path in checkout.folders and not TEST_FOLDERS.fullmatch(name):
            yield from (f"{name}/{inner}" for inner in _answers_in(checkout, path, depth + 1))
