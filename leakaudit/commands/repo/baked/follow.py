"""Follow answer files through a recipe: where they come in, and whether they are moved, locked or deleted."""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from leakaudit.commands.repo.baked.kinds import Kind, kind_of
from leakaudit.commands.repo.scripts.model import Recipe, Step
from leakaudit.commands.repo.scripts.names import base_name, fits, is_within, placeholders, says
from leakaudit.formats.shell import join_path

_MOST_FILES = 200
_OWNER_ONLY = re.compile(r"0?[0-7]00|(go|og)(-rwx?|-r|=)|.*,(go|og)=")

Contents = Callable[[str], list[str]]  # the answers that a folder of the build context holds


@dataclass
class Answer:
    kind: Kind
    path: str
    step: Step  # that brings it in, or hides what was there already
    name: str
    declared: Step | None = None
    moved_by: Step | None = None
    deleted_by: Step | None = None
    locked_by: Step | None = None
    applied: bool = False
    before_agent: bool = False


@dataclass
class Follower:
    declared: Mapping[str, Step]  # files that the program writes, by name
    contents: Contents
    answers: list[Answer] = field(default_factory=list)

    def follow(self, recipe: Recipe) -> list[Answer]:
        for step in recipe.steps:
            if fits("agent_programs", step.program) and step.place != "image":
                # What comes after the agent is for the grader.
                return [replace(answer, before_agent=True) for answer in self.answers]
            if step.place == "host" and step.program not in ("docker", "podman"):
                self._into_workspace(step)
                continue
            if step.output:
                content = " ".join([*step.words[1:], step.input])
                self._add(kind_of(step.output, content), step.resolve(step.output), step)
            elif action := getattr(self, f"_on_{step.program}", None):
                action(step)
        return self.answers

    def _add(self, kind: Kind | None, path: str, step: Step, name: str = "") -> None:
        if kind and len(self.answers) < _MOST_FILES and not any(a.path == path for a in self._present()):
            name = name or base_name(path)
            self.answers.append(Answer(kind, path, step, name, self.declared.get(name)))

    def _into_workspace(self, step: Step) -> None:
        """On the host, only a copy into the folder that the agent gets."""
        if step.program == "cp" and len(step.operands) == 2:
            source, target = step.operands
            if says("agent_folders", target) and not says("agent_folders", source):
                self._add(self._kind(source), f"{target}/{base_name(source)}", step)

    def _present(self) -> list[Answer]:
        return [answer for answer in self.answers if not answer.deleted_by]

    def _named(self, step: Step, word: str) -> list[Answer]:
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

    def _on_COPY(self, step: Step) -> None:
        *sources, written = step.operands or [""]
        target = step.resolve(written)
        if step.stage:
            for answer in Follower(self.declared, self.contents).follow(step.stage):
                whole = join_path("/", answer.path)
                for source in (join_path("/", source) for source in sources if not answer.deleted_by):
                    if is_within(whole, source):
                        rest = whole[len(source) :] or answer.name * written.endswith("/")
                        self._add(answer.kind, join_path(target, f"./{rest}"), step, answer.name)
            return
        for source in sources:
            name = base_name(source)
            into = written.endswith(("/", ".")) or len(sources) > 1
            if says("starters", source):
                continue
            kind = self._kind(source) or (None if into else kind_of(written))
            is_folder = "." not in name.lstrip(".")
            self._add(kind, f"{target}/{name}" if into and not is_folder else target, step, name)
            if kind:
                continue
            # The whole context, a pattern, or a name that a loop fills in.
            pattern = "*" if name in (".", "") or placeholders(name) == [name] else name
            for declared in fnmatch.filter(self.declared, pattern) if "*" in pattern else ():
                self._add(self._kind(declared), f"{target}/{declared}", step, declared)
            for inside in self.contents(source):
                self._add(kind_of(inside), posixpath.join(target, inside), step)

    def _on_docker(self, step: Step) -> None:
        if step.words[1:2] == ("cp",) and len(operands := step.operands[1:]) > 1 and ":/" not in operands[0]:
            paths = [word.rpartition(":")[2] for word in operands if "\n" not in word]
            target = next((path for path in reversed(paths) if path.startswith("/")), "".join(paths[-1:]))
            kinds = (self._kind(path) or kind_of(target, path) for path in paths)
            self._add(next(filter(None, kinds), None), target, step)

    _on_podman = _on_docker

    def _on_tee(self, step: Step) -> None:
        for path in step.operands:
            self._add(kind_of(path, step.input), step.resolve(path), step)

    def _on_curl(self, step: Step) -> None:
        flags = ("-o", "--output") if step.program == "curl" else ("-O", "--output-document")
        for flag, path in zip(step.words, step.words[1:], strict=False):
            if flag in flags:
                self._add(kind_of(path), step.resolve(path), step)

    _on_wget = _on_curl

    def _on_rm(self, step: Step) -> None:
        for answer in (answer for word in step.operands for answer in self._named(step, word)):
            answer.deleted_by = step

    def _on_mv(self, step: Step) -> None:
        *sources, target = step.operands or [""]
        for source in sources:
            self._hide(step, source, step.resolve(target))

    def _on_tar(self, step: Step) -> None:
        for flags, archive in zip(step.words[1:], step.words[2:-1], strict=False):
            if re.fullmatch(r"-?[a-z]*c[a-z]*f", flags) and archive != "-":
                self._hide(step, step.words[-1], step.resolve(archive))

    def _hide(self, step: Step, source: str, target: str) -> None:
        known = self._named(step, source)
        for answer in known:
            answer.path, answer.moved_by = f"{target}/{answer.name}", step
        kind = kind_of(source) or (
            Kind("answer", weak=True) if fits("test_folders", base_name(source)) else None
        )
        if (
            not known
            and kind
            and fits("hiding_places", target)
            and not fits("hiding_places", step.resolve(source))
        ):
            self.answers.append(Answer(kind, target, step, base_name(source), moved_by=step))

    def _on_cp(self, step: Step) -> None:
        *sources, target = step.operands or [""]
        for answer in (answer for source in sources for answer in self._named(step, source)):
            self._add(answer.kind, join_path(step.resolve(target), f"./{answer.name}"), step, answer.name)

    def _on_chmod(self, step: Step) -> None:
        mode, *paths = step.operands or [""]
        for answer in (answer for path in paths for answer in self._named(step, path)):
            answer.locked_by = step if _OWNER_ONLY.fullmatch(mode) else answer.locked_by

    def _on_git(self, step: Step) -> None:
        if {"apply", "am"} & set(step.words) or step.program == "patch":
            forward = not {"-R", "--reverse", "--check"} & set(step.words)
            for word in [*step.operands, *step.input.split()[:4]] if forward else ():
                for answer in self._named(step, word) if "." in base_name(word).lstrip(".") else ():
                    answer.applied = True

    _on_patch = _on_git
