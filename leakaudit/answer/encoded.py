"""Cut base64 and git's base85 out of the text around them."""

import base64
import binascii
import re
from collections.abc import Collection, Iterator

from leakaudit.answer.matcher import BASE64_MAGICS, BASE64_ZLIB
from leakaudit.core.streams import Reader, chunks

_BREAK = rb"(?:\r?\n|\\n|\\\n)[ \t]*+"
# An atomic group, since Python before 3.11.5 mismatches a possessive one.
_BLOB = re.compile(rb"[A-Za-z0-9+/]{8,}+(?>(?:%s[A-Za-z0-9+/]++)*)={0,2}" % _BREAK)
_ONLY_BASE64 = re.compile(rb"[A-Za-z0-9+/]{8}[A-Za-z0-9+/\r\n]*+={0,2}\s*+")
_LINE = re.compile(rb"(?:%s)?([A-Za-z0-9+/]++={0,2})" % _BREAK)
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/]")
_BASE85_LINE = re.compile(rb"([A-Za-z])((?:[!#-&(-+\-0-9;-Z^-~]{5})+)")
_WRAPPED = 40  # a shorter line ends a blob


def is_base64(data: bytes) -> bool:
    """Whether a document is base64.

    A long list of words has the same letters, in short lines.
    """
    return _ONLY_BASE64.fullmatch(data) is not None and data.count(b"\n") < 100 + len(data) // _WRAPPED


def base64_blobs(data: bytes, anchors: Collection[bytes] | None) -> Iterator[tuple[int, int, bytes]]:
    """Yield the start, end and content of each blob that holds an anchor, or of all blobs."""
    for blob in _BLOB.finditer(data):
        if anchors is not None and len(anchors) < 20 and not any(anchor in blob[0] for anchor in anchors):
            continue
        lines: list[re.Match[bytes]] = []
        for line in _LINE.finditer(data, *blob.span()):
            lines.append(line)
            if len(line[1]) < _WRAPPED or line.end() == blob.end():
                if decoded := _decode(lines, anchors):
                    yield decoded
                lines = []


def _decode(lines: list[re.Match[bytes]], anchors: Collection[bytes] | None) -> tuple[int, int, bytes] | None:
    text = b"".join(line[1] for line in lines)
    skip = 0
    if anchors is not None and not text.startswith(BASE64_ZLIB):
        anchor = next((each for each in sorted(anchors) if each in text and each not in BASE64_ZLIB), None)
        if anchor is None:
            return None
        # Anchors start a group of four, so they also tell where a word glued to the front ends.
        at = text.find(anchor)
        skip = at if anchor in BASE64_MAGICS and at < len(lines[0][1]) else at % 4
    text = text[skip:].rstrip(b"=")
    if len(text) % 4 == 1:
        text = text[:-1]
    return lines[0].start(1) + skip, lines[-1].end(), binascii.a2b_base64(text + b"==")


def binary_patch(source: Reader) -> Iterator[bytes]:
    """Yield the zlib data of the "GIT binary patch" that `source` starts with: the new file, or a delta."""
    held, headers = b"", 2
    for chunk in chunks(source, 1 << 14):
        *lines, held = (held[:100] + chunk).split(b"\n")
        for line in lines[headers:]:
            if not (match := _BASE85_LINE.fullmatch(line)):
                return
            try:
                data = base64.b85decode(match[2])
            except ValueError:
                return
            yield data[: line[0] - 64 if line[0] < 97 else line[0] - 70]  # A to z stand for 1 to 52 bytes
        headers = 0


class Base64Stream:
    """A blob of any length, decoded as it is read. It ends at the first character that is not its own."""

    def __init__(self, source: Reader) -> None:
        self._source = source
        self._text = b""
        self._decoded = bytearray()
        self._ended = False

    def read(self, size: int, /) -> bytes:
        while len(self._decoded) < size and not self._ended:
            chunk = self._source.read(1 << 16)
            chunk += self._source.read(1) if chunk.endswith(b"\\") else b""
            letters = chunk.replace(b"\\n", b"").replace(b"\\\n", b"").translate(None, b" \t\r\n")
            other = _NOT_BASE64.search(letters)
            self._ended = not chunk or other is not None
            self._text += letters[: other.start()] if other else letters
            spare = len(self._text) % 4
            whole = len(self._text) - (0 if self._ended and spare > 1 else spare)
            self._decoded += binascii.a2b_base64(self._text[:whole] + b"==")
            self._text = self._text[whole:]
        data = bytes(self._decoded[:size])
        del self._decoded[:size]
        return data
