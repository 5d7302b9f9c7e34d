"""Search a document's own bytes: for fingerprints, diffs, hashes and build products."""

import codecs
import copy
import re
from typing import IO

from leakaudit.answer.containers import TABLES
from leakaudit.answer.matcher import Hits, Matcher
from leakaudit.answer.parts import Answer, blob_id
from leakaudit.answer.products.search import ProductSearch
from leakaudit.answer.sighting import Sighting
from leakaudit.answer.tables.search import TableSearch, TableSighting
from leakaudit.answer.tokens.search import TokenSearch
from leakaudit.answer.views import COLOUR, LINE_PREFIX, unescape
from leakaudit.formats.diff import CONTEXT_HUNK, DIFF_START, HUNK, FileDiff, parse_diff

_PREFIXED_HUNK = re.compile(rb"@@ -(?<=[^\n]@@ -)")
_MOST_HUNKS = 100_000  # per document


def is_rows(sighting: Sighting) -> bool:
    return bool(sighting.steps) and sighting.steps[-1].is_rows


def _is_column(sighting: Sighting) -> bool:
    return bool(sighting.steps) and sighting.steps[-1].kind in TABLES


class PlainSearch:
    def __init__(self, answer: Answer) -> None:
        self.matcher = Matcher(answer)
        self.tables = TableSearch(answer.tables, answer.table_cues)
        self.wants_rows = bool(answer.tables)
        self.tokens = TokenSearch(answer)
        files = [
            part for part in answer.parts if part.kind not in ("value", "expected") and not part.incidental
        ]
        self.names = {part.basename for part in files} - {""}
        self.sizes = {len(part.content) for part in files if part.content and len(part.content) >= 16}
        self.products = ProductSearch(answer)

    def without(self, fingerprints: frozenset[int]) -> "PlainSearch":
        """Return the same search, in which these no longer make a document worth comparing."""
        narrower = copy.copy(self)
        narrower.matcher = copy.copy(self.matcher)
        narrower.matcher.ignored = fingerprints
        return narrower

    def expect(self, size: int) -> None:
        self.matcher.literals.expect(size)

    def wants_hash(self, name: str, size: int) -> bool:
        return size in self.sizes or name.rpartition("/")[2] in self.names

    def search(self, name: str, data: bytes, into: Sighting, *, wrapper: bool = False) -> Hits | None:
        """Search a whole document, and record in `into` what is seen.

        Of a `wrapper`, whose inside is searched apart, only the hash counts.
        """
        hits = None if wrapper else self.matcher.scan(data)
        self.record(name, data, hits, into, wrapper=wrapper)
        return hits

    def record(self, name: str, data: bytes, hits: Hits | None, into: Sighting, *, wrapper: bool) -> None:
        if self.tables.tables and not wrapper and not _is_column(into):
            cues = self.matcher.cues(hits) if hits else ()
            into.tables = self.tables.search(name, data, cues, is_rows=is_rows(into))
        if is_rows(into):
            return  # their text is searched apart, whatever the answer
        basename = name.rpartition("/")[2]
        namesake = basename in self.names
        if not wrapper:
            if hits or namesake:
                self.matcher.compare(data, hits or Hits(), into, always=namesake)
                if hits and hits.diff:
                    self._diffs(data, into)
            self.tokens.record(name, data, self.matcher.cues(hits) if hits else (), into)
            if (number := self.matcher.whole(data)) is not None:
                into.found[number] = 1
            into.compiled = self.products.in_bytes(basename, data, lambda: self.matcher.cues(hits or Hits()))
        if namesake or into.found or len(data) in self.sizes:
            into.blob = blob_id(data)

    def search_chunk(self, data: bytes, offset: int, into: Sighting) -> Hits | None:
        if hits := self.matcher.scan(data):
            self.record_chunk(data, offset, hits, into)
        self.record_rows(data, offset, hits, into)
        return hits

    def record_rows(self, data: bytes, offset: int, hits: Hits | None, into: Sighting) -> None:
        """Compare a chunk with the answer's tables. Keys that are small numbers bring no hits."""
        if self.tables.tables and not _is_column(into):
            into.tables = TableSighting() if into.tables is None else into.tables
            cues = self.matcher.cues(hits) if hits else ()
            self.tables.search_piece(data, offset, cues, into.tables, is_rows=is_rows(into))

    def record_chunk(self, data: bytes, offset: int, hits: Hits, into: Sighting) -> None:
        if is_rows(into):
            return
        self.matcher.compare(data, hits, into, offset=offset)
        into.product_cues |= self.products.own(self.matcher.cues(hits))
        self.tokens.record("", data, self.matcher.cues(hits), into, offset)
        if hits.diff:
            self._diffs(data, into)

    def wants_product(self, head: bytes) -> bool:
        """Whether a large document must be given to `read_product` once its chunks have been searched."""
        return self.products.wants(head)

    def read_product(self, file: IO[bytes], into: Sighting) -> None:
        into.compiled = self.products.in_file(file, into.product_cues)
        into.product_cues = set()

    def _diffs(self, data: bytes, into: Sighting) -> None:
        if not HUNK.search(data) and not CONTEXT_HUNK.search(data):
            return
        if data.count(b"@@ -") + sum(len(diff.hunks) for diff in into.diffs) > _MOST_HUNKS:
            into.remark = f"it has more than the limit of {_MOST_HUNKS:,} diff hunks"
            into.unread = True
            return
        diffs = []
        if b"\\n@@ -" in data:
            diffs = max((_with_hunks(unescape(data, quote)) for quote in (b'"', b"'")), key=_length)
            into.escaped |= bool(diffs)
        if not diffs:
            data = COLOUR.sub(b"", data).removeprefix(codecs.BOM_UTF8)
            diffs = _with_hunks(data if b"\n" in data else data.replace(b"\r", b"\n"))
            into.is_diff_file |= bool(diffs) and DIFF_START.match(data) is not None
        if not diffs and _PREFIXED_HUNK.search(data):
            diffs = _with_hunks(LINE_PREFIX.sub(b"", data))
        into.diffs += diffs


def _with_hunks(data: bytes) -> list[FileDiff]:
    return [diff for diff in parse_diff(data) if any(hunk.lines for hunk in diff.hunks)]


def _length(diffs: list[FileDiff]) -> int:
    return sum(len(hunk.lines) for diff in diffs for hunk in diff.hunks)
