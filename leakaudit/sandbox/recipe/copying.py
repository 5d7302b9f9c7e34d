"""COPY and ADD."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from leakaudit.core.model import Location
from leakaudit.formats.dockerfile import Step
from leakaudit.sandbox.recipe.disk import Blob, Disk, Item
from leakaudit.sandbox.recipe.ignore import Ignore
from leakaudit.sandbox.recipe.image import RecipeImage
from leakaudit.sandbox.recipe.modes import changed_mode
from leakaudit.sandbox.recipe.packing import tar_members
from leakaudit.sandbox.recipe.unseen import Unseen

_REMOTE = re.compile(r"[a-z+]+://|git@")
_UNKNOWN = re.compile(r"\$\{[^{}]*\}")


class CopyInstruction:
    def __init__(self, image: RecipeImage, step: Step, workdir: str, place: Location) -> None:
        self._image, self._step, self._place = image, step, place
        instruction = step.instruction
        *self._sources, target = step.words or [""]
        self._target = posixpath.join(workdir, target)
        self._into = target.endswith(("/", "/.")) or target == "." or len(self._sources) > 1
        self._mode = step.expand(instruction.flag("chmod") or "")
        self._parents = instruction.flag("parents") in ("", "true")
        self._excluded = Ignore(step.expand(text) for name, text in instruction.flags if name == "exclude")
        self._owner = None
        if owner := step.expand(instruction.flag("chown") or ""):
            self._owner = image.owner(f"{owner}:{owner}" if owner.isdigit() else owner)

    def run(self, origin: Disk | None) -> Iterator[str]:
        """Yields the sources that `origin` lacks. Without one, only heredocs are written."""
        heredocs = iter(self._step.instruction.heredocs)
        for source in self._sources:
            if source.startswith("<<") and (heredoc := next(heredocs, None)):
                content = Blob(self._step.content(heredoc).encode(errors="replace"))
                self._file(heredoc.name, Item(0o644, blob=content))
            elif _REMOTE.match(source):
                self._image.unseen.append(Unseen("download"))
            elif origin:
                # A link that leads out of the context is as good as missing.
                paths = [path for path in self._matches(origin, source) if origin.get(path)]
                if not paths and (_UNKNOWN.search(source) or not any(mark in source for mark in "*?[")):
                    yield source
                for path in paths:
                    self._one(origin, path, source)

    def _matches(self, origin: Disk, source: str) -> list[str]:
        pattern = posixpath.normpath("/" + source.lstrip("/"))
        if self._parents and "**" in pattern:
            wanted = Ignore([pattern])
            return [path for path, item in origin.walk() if not item.children and wanted.excludes(path[1:])]
        return origin.glob(pattern, hidden=True)

    def _one(self, origin: Disk, path: str, source: str) -> None:
        found, disk = origin.get(path), self._image.disk
        if found is None or self._excluded.excludes(posixpath.basename(path)):
            return
        item = disk.clone(found)
        if self._parents:
            pivot = posixpath.normpath("/" + source.rpartition("/./")[0].lstrip("/"))
            self._put(posixpath.join(self._target, posixpath.relpath(path, pivot)), item)
        elif item.children is not None:
            self._exclude(item, "")
            self._put(self._target, item, is_target=True)
        elif self._unpacks and item.blob and (members := tar_members(item.blob, disk.allowance)):
            for name, member in members:
                self._put(posixpath.join(self._target, name), member)
        else:
            self._file(posixpath.basename(path), item)

    @property
    def _unpacks(self) -> bool:
        return self._step.instruction.keyword == "ADD" and self._step.instruction.flag("unpack") != "false"

    def _exclude(self, folder: Item, prefix: str) -> None:
        for name, child in list((folder.children or {}).items()) if self._excluded.parts else ():
            self._exclude(child, f"{prefix}{name}/")
            if folder.children and self._excluded.excludes(prefix + name) and not child.children:
                del folder.children[name]

    def _file(self, name: str, item: Item) -> None:
        into = self._into or self._image.disk.is_folder(self._target)
        self._put(posixpath.join(self._target, name) if into else self._target, item)

    def _put(self, path: str, item: Item, *, is_target: bool = False) -> None:
        disk = self._image.disk
        uid, gid = self._owner or (0, 0)
        if is_target:
            item.mode, item.uid, item.gid = (
                0o755,
                uid,
                gid,
            )  # the folder itself is not copied, only its content
        for _, each in disk.walk(path, item):
            each.cause = self._place
            if self._owner:
                each.uid, each.gid = self._owner
            mode = changed_mode(self._mode, each.mode, is_folder=each.children is not None)
            each.mode = each.mode if mode is None else mode
        if not is_target and item.children is not None and (old := disk.get(path)):
            old.mode, old.uid, old.gid = item.mode, item.uid, item.gid
        for name, child in (item.children or {}).items():
            self._restyle(posixpath.join(path, name), child)
        disk.put(path, item, like=replace(Item(uid=uid, gid=gid), cause=self._place))

    def _restyle(self, path: str, item: Item) -> None:
        """A copied folder gives its owner and mode to one that is already there."""
        old = self._image.disk.get(path) if item.children is not None else None
        if old and old.children is not None:
            old.mode, old.uid, old.gid = item.mode, item.uid, item.gid
            for name, child in (item.children or {}).items():
                self._restyle(posixpath.join(path, name), child)
