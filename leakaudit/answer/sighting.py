"""What the sweep saw in one document. Whether it is a leak is decided later."""

import posixpath
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from leakaudit.answer.product_facts import Product
from leakaudit.answer.tables.search import TableSighting
from leakaudit.formats.diff import FileDiff


class CannotOpen(Exception):
    """A document stays unopened, in whole or in part: it is encrypted, damaged, or in a format not read."""


class UnwrapStep(NamedTuple):
    """One wrapper on the way from a file to a document in it.

    A compression format; an archive or a table with a member's or a column's name; `slice`; or an encoding.
    """

    kind: str
    name: str = ""
    start: int = 0  # a byte's offset, or a column's number
    length: int = 0
    method: int = 0  # how a zip member is compressed; whether a column has numbers, or an array is big-endian

    @property
    def is_rows(self) -> bool:
        """Whether it leads to all rows of a binary table, as CSV."""
        return self.kind.endswith(" rows")

    def __str__(self) -> str:
        return self.name or (f"byte {self.start}" if self.kind == "slice" else self.kind)


@dataclass
class Sighting:
    steps: tuple[UnwrapStep, ...] = ()
    size: int = 0
    found: dict[int, int] = field(default_factory=dict)  # fingerprint number -> line, or 0 if unknown
    span: tuple[int, int] | None = None  # the bytes around them
    blob: str | None = None  # the document's git blob id
    binary: bool = False
    wide: bool = False  # UTF-16 among other bytes
    escaped: bool = False
    markup: bool = False  # source code in a web page
    tokens: dict[int, int] = field(default_factory=dict)  # the hash of a run of tokens -> line, or 0
    diffs: list[FileDiff] = field(default_factory=list)
    is_diff_file: bool = False  # a diff and little else
    compiled: Product | None = None  # a build product that may be of a file which the answer touches
    product_cues: set[int] = field(default_factory=set)  # in the chunks of a large document so far
    tables: TableSighting | None = None
    pack: str | None = None  # a scratch file with this git pack or bundle
    remark: str | None = None  # why it could not be opened
    unread: bool = False  # nothing excuses the remark: a limit was hit, or reading failed
    digests: frozenset[str] = frozenset()  # with a remark, `digests_of` the whole file if that is small
    # In a search for many answers at once: what each, by its number, adds to the above.
    variants: "dict[int, Sighting] | None" = None

    def with_variant(self, own: "Sighting") -> "Sighting":
        """Return this sighting of a joint search as one answer sees it, which adds `own`."""
        return replace(
            own,
            steps=self.steps,
            size=self.size,
            escaped=own.escaped or self.escaped,
            diffs=self.diffs,
            is_diff_file=self.is_diff_file,
            pack=self.pack,
            remark=self.remark or own.remark,
            unread=self.unread or own.unread,
            digests=self.digests,
        )

    @property
    def member(self) -> str | None:
        """Its name in the innermost archive."""
        return next((posixpath.normpath(step.name) for step in reversed(self.steps) if step.name), None)

    @property
    def is_wrapped(self) -> bool:
        """Whether it is something inside its file, and not the file's own text in some encoding."""
        return any(not step.kind.startswith("utf") for step in self.steps)

    @property
    def worth_keeping(self) -> bool:
        of_the_answer = (
            self.found or self.tables or self.blob or self.compiled or self.product_cues or self.variants
        )
        return bool(of_the_answer or self.diffs or self.pack or self.remark)
