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


def readings_of(data: bytes) -> Iterator[Reading]:
    if is_highlighted(data):
        text = without_markup(data)
        yield Reading(text, "markup", text.count(b"\n") == data.count(b"\n"))
    yield Reading(_without_margins(COLOUR.sub(b"", data) if b"\x1b" in data else data), "plain", True)
    if b"\\" in data and (breaks := data.count(b"\\n")) and breaks > data.count(b"\n") // 2:
        # A notebook has each line in a string of its own.
        joined = re.sub(rb'(?<=\\n)",\s*"', b"", data)
        yield Reading(_without_margins(unescape(joined, b'"')), "escaped", False)


def _without_margins(text: bytes) -> bytes:
    """Return a text without line numbers, Markdown's fences and the old side of a diff."""
    lines = text[:_SAMPLE].split(b"\n")
    for prefix in (_GCOV_PREFIX, LINE_PREFIX):
        if 2 * sum(map(bool, map(prefix.match, lines))) > len(lines):
            text = prefix.sub(b"", text)
            break
    if b"@" in text and b"\n@@ -" in text and HUNK.search(text):
        return _DIFF_MARK.sub(b"", text)
    return _FENCE.sub(b"", text) if b"`" in text and b"```" in text else text
