"""A sandbox's files: the shell lists what its user can open, and tar sends that.

What tar says of a file that it leaves out differs from one tar to the next, and busybox's stops at a file
that shrinks. So its messages play no part: whatever is listed and did not arrive is asked for again.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from leakaudit.core import limits, tar
from leakaudit.core.errors import Unreadable
from leakaudit.core.model import Gap
from leakaudit.core.streams import Reader
from leakaudit.sandbox.copied import CopiedLayer
from leakaudit.sandbox.layers import bounded
from leakaudit.sandbox.mounts import absolute
from leakaudit.sandbox.remote.facts import Facts
from leakaudit.sandbox.remote.session import Session
from leakaudit.sandbox.route import shell_word

# Files are opened to see whether they can be: the `test -r` of some shells goes by the mode alone.
_LOOK = r"""
look() {
  for path; do
    case $path in LEFT_OUT) continue ;; esac
    if [ ${#path} -gt 4000 ]; then kind=too-long
    elif [ -L "$path" ]; then kind=link
    elif [ -f "$path" ]; then
      if true <"$path"; then kind=file
      elif [ -O "$path" ]; then kind=owned
      elif [ -u "$path" ] && [ -x "$path" ]; then kind=setuid
      elif [ -e "$path" ]; then kind=closed
      else continue; fi
    elif [ -d "$path" ]; then
      if [ -e "$path/." ] && true <"$path"; then kind=folder
      elif [ -O "$path" ]; then kind=owned
      elif [ -e "$path/." ]; then kind=unlisted
      elif [ -e "$path" ]; then kind=closed
      else continue; fi
    elif [ -S "$path" ]; then kind=socket
    elif [ -b "$path" ]; then kind=device
    else continue; fi
    printf '%s %s\000' $kind "$path"
    if [ $kind = folder ]; then look "${path%/}"/* "${path%/}"/.[!.]* "${path%/}"/..?*; fi
  done
}
LC_ALL=C
unset GLOBIGNORE
section names
"""
_SENT = ("file", "folder", "link")
_ATTEMPTS = 4
# Linux takes 128 KiB in one argument, and each shell on the way adds quotes.
_SCRIPT_BYTES = 24 * limits.KIB
_MOST_GAPS = 50


@dataclass
class RemoteFiles:
    session: Session
    facts: Facts
    layer: CopiedLayer
    kinds: dict[str, str] = field(default_factory=dict)  # of each path, as `look` names them
    gaps: list[Gap] = field(default_factory=list)

    def __post_init__(self) -> None:
        seen = {mount.place: mount for mount in self.facts.mounts}
        views = {place for place, mount in seen.items() if mount.is_kernel_view}
        self._left_out = sorted(view for view in views if not views.intersection(_above(view)))
        self._arrived: set[str] = set()
        self._cut: dict[str, tuple[int, int]] = {}  # the size and time of each file at which tar stopped

    def of_kind(self, *kinds: str) -> list[str]:
        return [path for path, kind in self.kinds.items() if kind in kinds]

    def read(self) -> None:
        """Fill the layer. Raises `Unreadable` if the sandbox stops answering."""
        self._look(["/"])
        # What is removed and made again during the look can seem closed.
        self._look_again(self.of_kind("unlisted", "owned"))
        # Below a folder that cannot be listed, the agent still knows these.
        known = (
            self.facts.workdir,
            self.facts.variables.get("HOME", "/"),
            *(m.place for m in self.facts.mounts),
        )
        unlisted = set(self.of_kind("unlisted", "owned"))
        self._look(path for path in map(absolute, known) if unlisted.intersection(_above(path)))
        for _ in range(_ATTEMPTS):
            self._fetch(self._missing())
            # Those that have gone since they were listed are no longer missed.
            self._look_again(self._missing())
        # A folder hides nothing by itself: its files are listed too.
        lost = [path for path in self._missing() if self.kinds[path] != "folder"]
        self.gaps += [Gap("tar did not send it", path) for path in sorted(lost)[:_MOST_GAPS]]

    def _look_again(self, paths: list[str]) -> None:
        for path in paths:
            del self.kinds[path]
        self._look(_outermost(paths))

    def _missing(self) -> list[str]:
        return [path for path in self.of_kind(*_SENT) if path not in self._arrived]

    def _look(self, paths: Iterable[str]) -> None:
        script = _LOOK.replace("LEFT_OUT", "|".join(map(shell_word, self._left_out or [""])))
        for words in _batches(paths):
            for record in self.session.texts(f"{script}look {words}").get("names", b"").split(b"\0")[:-1]:
                kind, _, path = os.fsdecode(record).partition(" ")
                self.kinds[path] = kind
        if len(self.kinds) > limits.LAYER_ENTRIES:
            raise Unreadable(f"it has more than {limits.LAYER_ENTRIES:,} files")

    def _fetch(self, paths: list[str]) -> None:
        # Not every tar can leave a folder out, so those above one are sent without their content.
        bare = {"/", *(folder for place in self._left_out for folder in _above(place))}.intersection(paths)
        flags = "--xattrs --xattrs-include='*' " if self.facts.tar_has_attributes else ""
        # Those that have stopped tar go last, where they cannot keep the others back.
        ordered = sorted(_outermost(set(paths) - bare), key=lambda path: path in self._cut)
        lines = [f"section files; archive {flags}{words}\n" for words in _batches(ordered)] or [""]
        lines[0] += "".join(
            f"section files; archive {flags}--no-recursion {each}\n"
            for each in _batches(f"{folder}/." for folder in sorted(bare))
        )
        for line in filter(None, lines):
            for _, content in self.session.sections(line):
                self._take(content)
        self._arrived |= bare  # with the usual mode, where tar lacks that option too

    def _take(self, archive: Reader) -> None:
        last: tuple[str, tuple[int, int]] | None = None
        try:
            # Sparse files come with their holes filled in, and their stored size is not known.
            for entry, content in tar.walk(bounded(archive, limits.GIB)):
                entry.name, last = absolute(entry.name), None
                if entry.kind == "hardlink":
                    entry.link = absolute(entry.link)
                if entry.name not in self._arrived:
                    last = entry.name, (entry.size, entry.mtime)
                    self.layer.put(entry, content)
                    self._arrived.add(entry.name)
        except tar.CorruptTar:
            # A file that is cut short again, and has changed in between, is one that keeps shrinking.
            if last and self._cut.setdefault(*last) == last[1]:
                self._arrived.remove(self.layer.entries.pop().name)


def _above(path: str) -> Iterator[str]:
    while (folder := posixpath.dirname(path)) != path:
        yield (path := folder)


def _outermost(paths: Iterable[str]) -> list[str]:
    every = set(paths)
    return sorted(path for path in every if every.isdisjoint(_above(path)))


def _batches(paths: Iterable[str]) -> Iterator[str]:
    """Yield the paths as shell words, as many at a time as one script can hold."""
    words = ""
    for word in map(shell_word, paths):
        if len((words := f"{words} {word}").encode()) > _SCRIPT_BYTES:
            yield words
            words = ""
    if words:
        yield words
