"""Follow answer files through a recipe: where they come in, and whether they are moved, locked or deleted."""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from leakaudit.commands.repo.baked.kinds import Kind, kind_of
from leakaudit.commands.repo.scripts.model import RecipeStep, ScriptRecipe
from leakaudit.commands.repo.scripts.names import base_name, is_within, placeholders
from leakaudit.commands.repo.scripts.vocabulary import (
    AGENT_FOLDERS,
    AGENT_PROGRAMS,
    HIDING_PLACES,
    STARTERS,
    TEST_FOLDERS,
)
from leakaudit.formats.shell import join_path
from leakaudit.formats.shell.effects import Copy, GitCall, MakeArchive, Move, Remove, Write
from leakaudit.formats.shell.find import FindCommand

_MOST_FILES = 200
_DEEPEST = 20  # folders below the start of a find
_OWNER_ONLY = re.compile(r"0?[0-7]00|(go|og)(-rwx?|-r|=)|.*,(go|og)=")

Contents = Callable[[str], list[str]]  # the answers that a folder of the build context holds


@dataclass
class AnswerFile:
    kind: Kind
    path: str
    step: RecipeStep  # that brings it in, or hides what was there already
    name: str
    declared: RecipeStep | None = None
    moved_by: RecipeStep | None = None
    deleted_by: RecipeStep | None = None
    locked_by: RecipeStep | None = None
    applied: bool = False
    before_agent: bool = False


@dataclass
class AnswerFollower:
    declared: Mapping[str, RecipeStep]  # files that the program writes, by name
    contents: Contents
    answers: list[AnswerFile] = field(default_factory=list)

    def follow(self, recipe: ScriptRecipe) -> list[AnswerFile]:
        for step in recipe.steps:
            if AGENT_PROGRAMS.fullmatch(step.program) and step.place != "image":
                # What comes after the agent is for the grader.
                return [replace(answer, before_agent=True) for answer in self.answers]
            if step.place == "host" and step.program not in ("docker", "podman"):
                self._into_workspace(step)
                continue
            if step.output:
                content = " ".join([*step.words[1:], step.input])
                self._add(kind_of(step.output, content), step.resolve(step.output), step)
            else:
                self._apply(step)
        return self.answers

    def _apply(self, step: RecipeStep) -> None:
        match step.effect:
            case Remove(only_empty_folders=False) as removal:
                self._remove(step, removal)
            case Move(sources, target):
                for source in sources:
                    self._hide(step, source, step.resolve(target))
            case Copy(sources, target) if step.program == "cp":
                self._copy(step, sources, step.resolve(target))
            case Write(paths):
                content = step.input if step.program == "tee" else ""
                for path in paths:
                    self._add(kind_of(path, content), step.resolve(path), step)
            case MakeArchive("tar", archive, [*_, member]) if archive != "-":
                self._hide(step, member, step.resolve(archive))
            case GitCall("apply" | "am"):
                self._apply_patch(step)
            case None if step.program == "patch":
                self._apply_patch(step)
            case None if step.program == "COPY":
                self._copy_into_image(step)
            case None if step.program in ("docker", "podman"):
                self._copy_into_container(step)
            case None if step.program == "chmod":
                self._chmod(step)

    def _add(self, kind: Kind | None, path: str, step: RecipeStep, name: str = "") -> None:
        if kind and len(self.answers) < _MOST_FILES and not any(a.path == path for a in self._present()):
            name = name or base_name(path)
            self.answers.append(AnswerFile(kind, path, step, name, self.declared.get(name)))

    def _into_workspace(self, step: RecipeStep) -> None:
        """On the host, only a copy into the folder that the agent gets."""
        if step.program == "cp" and isinstance(copy := step.effect, Copy) and len(copy.sources) == 1:
            source, target = copy.sources[0], copy.target
            if AGENT_FOLDERS.has_word(target) and not AGENT_FOLDERS.has_word(source):
                self._add(self._kind(source), f"{target}/{base_name(source)}", step)

    def _present(self) -> list[AnswerFile]:
        return [answer for answer in self.answers if not answer.deleted_by]

    def _named(self, step: RecipeStep, word: str) -> list[AnswerFile]:
        path = step.resolve(word)
        return [
            answer
            for answer in self._present()
            if is_within(answer.path, path)
            or ("*" in path and fnmatch.fnmatchcase(answer.path, path + "*"))
            or (base_name(answer.path) == base_name(path) and not (answer.path[0] == path[0] == "/"))
        ]

    def _kind(self, source: str) -> Kind | None:
        declared = self.declared.get(base_name(source))
        return kind_of(source, declared.input if declared else "")

    def _copy_into_image(self, step: RecipeStep) -> None:
        *sources, written = step.operands or [""]
        target = step.resolve(written)
        if step.stage:
            for answer in AnswerFollower(self.declared, self.contents).follow(step.stage):
                whole = join_path("/", answer.path)
                for source in (join_path("/", source) for source in sources if not answer.deleted_by):
                    if is_within(whole, source):
                        rest = whole[len(source) :] or (answer.name if written.endswith("/") else "")
                        self._add(answer.kind, join_path(target, f"./{rest}"), step, answer.name)
            return
        for source in sources:
            name = base_name(source)
            into = written.endswith(("/", ".")) or len(sources) > 1
            if STARTERS.has_word(source):
                continue
            kind = self._kind(source) or (None if into else kind_of(written))
            is_folder = not _has_extension(name)
            self._add(kind, f"{target}/{name}" if into and not is_folder else target, step, name)
            if kind:
                continue
            # The whole context, a pattern, or a name that a loop fills in.
            pattern = "*" if name in (".", "") or placeholders(name) == [name] else name
            for declared in fnmatch.filter(self.declared, pattern) if "*" in pattern else ():
                self._add(self._kind(declared), f"{target}/{declared}", step, declared)
            for inside in self.contents(source):
                self._add(kind_of(inside), posixpath.join(target, inside), step)

    def _copy_into_container(self, step: RecipeStep) -> None:
        if step.words[1:2] == ("cp",) and len(operands := step.operands[1:]) > 1 and ":/" not in operands[0]:
            paths = [word.rpartition(":")[2] for word in operands if "\n" not in word]
            target = next((path for path in reversed(paths) if path.startswith("/")), "".join(paths[-1:]))
            kinds = (self._kind(path) or kind_of(target, path) for path in paths)
            self._add(next(filter(None, kinds), None), target, step)

    def _remove(self, step: RecipeStep, removal: Remove) -> None:
        for word in removal.paths:
            if removal.search is None:
                removed = self._named(step, word)
            else:
                below = (answer for answer in self._present() if is_within(answer.path, step.resolve(word)))
                removed = [
                    answer
                    for answer in below
                    if _finds(removal.search, word, step.resolve(word), answer.path, removal.recursive)
                ]
            for answer in removed:
                answer.deleted_by = step

    def _hide(self, step: RecipeStep, source: str, target: str) -> None:
        known = self._named(step, source)
        for answer in known:
            answer.path, answer.moved_by = f"{target}/{answer.name}", step
        kind = kind_of(source) or (
            Kind("answer", weak=True) if TEST_FOLDERS.fullmatch(base_name(source)) else None
        )
        if (
            not known
            and kind
            and HIDING_PLACES.fullmatch(target)
            and not HIDING_PLACES.fullmatch(step.resolve(source))
        ):
            self.answers.append(AnswerFile(kind, target, step, base_name(source), moved_by=step))

    def _copy(self, step: RecipeStep, sources: list[str], target: str) -> None:
        for answer in (answer for source in sources for answer in self._named(step, source)):
            self._add(answer.kind, join_path(target, f"./{answer.name}"), step, answer.name)

    def _chmod(self, step: RecipeStep) -> None:
        mode, *paths = step.operands or [""]
        for answer in (answer for path in paths for answer in self._named(step, path)):
            answer.locked_by = step if _OWNER_ONLY.fullmatch(mode) else answer.locked_by

    def _apply_patch(self, step: RecipeStep) -> None:
        if {"-R", "--reverse", "--check"} & set(step.words):
            return
        for word in [*step.operands, *step.input.split()[:4]]:
            for answer in self._named(step, word) if _has_extension(word) else ():
                answer.applied = True


def _has_extension(path: str) -> bool:
    return "." in base_name(path).lstrip(".")


def _finds(search: FindCommand, start: str, folder: str, path: str, recursive: bool) -> bool:
    """Return whether a search is sure to select `path`, or with `recursive` a folder that holds it.

    The search starts at `folder`, which is written as `start`.
    """
    if not search.is_exact:
        return False
    names = [name for name in (path if folder == "." else path[len(folder) :]).split("/") if name]
    shown = [posixpath.join(start, *names[:depth]) for depth in range(min(len(names), _DEEPEST) + 1)]
    if len(names) <= _DEEPEST and search.selects(shown[-1], len(names), "f"):
        return True
    folders = shown[:-1] if _has_extension(path) else shown
    return recursive and any(search.selects(each, depth, "d") for depth, each in enumerate(folders))
