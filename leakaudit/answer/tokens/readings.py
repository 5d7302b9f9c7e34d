"""The source code in a document: the document itself, or what it shows as a page, a string or a diff."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from leakaudit.answer.views import COLOUR, LINE_PREFIX, is_highlighted, unescape, without_markup
from leakaudit.formats.diff import HUNK

_FENCE = re.compile(rb"^[ \t]*```\w*[ \t\r]*$", re.MULTILINE)
_DIFF_MARK = re.compile(rb"^(?:[-\\@].*|[+ ])", re.MULTILINE)
_GCOV_PREFIX = re.compile(rb"^ *[-#=\d*]+: *\d+:", re.MULTILINE)
_SAMPLE = 600  # bytes


class Reading(NamedTuple):
    text: bytes
    form: Literal["plain", "markup", "escaped"]
    keeps_lines: bool  # its lines have the document's numbers


def readings_of(data: bytes, *, is_source: bool = False) -> Iterator[Reading]:
    """A file whose name says that it `is_source` is no page, diff or Markdown."""
    if not is_source and is_highlighted(data):
        text = without_markup(data)
        yield Reading(text, "markup", text.count(b"\n") == data.count(b"\n"))
    text = _without_numbers(COLOUR.sub(b"", data) if b"\x1b" in data else data)
    yield Reading(text if is_source else _without_marks(text), "plain", True)
    if b"\\" in data and (breaks := data.count(b"\\n")) and breaks > data.count(b"\n") // 2:
        # A notebook has each line in a string of its own.
        joined = re.sub(rb'(?<=\\n)",\s*"', b"", data)
        yield Reading(_without_marks(_without_numbers(unescape(joined, b'"'))), "escaped", False)


def _without_numbers(text: bytes) -> bytes:
    lines = text[:_SAMPLE].split(b"\n")
    for prefix in (_GCOV_PREFIX, LINE_PREFIX):
        if 2 * sum(map(bool, map(prefix.match, lines))) > len(lines):
            return prefix.sub(b"", text)
    return text


def _without_marks(text: bytes) -> bytes:
    """Return a text without Markdown's fences and the old side of a diff."""
    if b"@" in text and b"\n@@ -" in text and HUNK.search(text):
        return _DIFF_MARK.sub(b"", text)
    return _FENCE.sub(b"", text) if b"`" in text and b"```" in text else text
