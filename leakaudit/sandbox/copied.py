"""A layer that was copied, because its origin may change or is not a file here."""

import copy
import io
from pathlib import Path

from leakaudit.core.streams import Reader, Region, chunks
from leakaudit.core.tar import Entry
from leakaudit.sandbox.layers import IndexedLayer


class CopiedLayer(IndexedLayer):
    """All content lies in one scratch file. Names are taken as they are: `.wh.x` is no whiteout."""

    def __init__(self, label: str, spool: Path) -> None:
        super().__init__(label)
        self._file = io.FileIO(spool, "x+")
        self._files: dict[str, Entry] = {}

    def put(self, entry: Entry, content: Reader | None = None) -> None:
        if entry.kind == "hardlink" and (first := self._files.get(entry.link)):
            entry.kind, entry.link, entry.offset, entry.size = "file", "", first.offset, first.size
        elif entry.kind == "file" and content:
            entry.offset, entry.size = self._file.tell(), 0
            for chunk in chunks(content):
                rest = memoryview(chunk)
                while rest:
                    rest = rest[self._file.write(rest) :]
                entry.size += len(chunk)
            self._files[entry.name] = entry
        self.append(entry)

    def part(self, label: str, entries: list[Entry]) -> "CopiedLayer":
        """Return a layer of some of these entries, which reads from the same file."""
        part = copy.copy(self)
        part.label, part.entries, part.gaps = label, entries, []
        return part

    def index(self) -> None:
        """Do nothing, since `put` has listed everything."""

    def open(self, number: int) -> Region:
        entry = self.entries[number]
        return Region(self._file, entry.offset, entry.size)
