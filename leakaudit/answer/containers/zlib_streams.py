"""Where zlib streams start in the formats that are made of them. Two bytes are too few to look for in all."""

import re
import zlib
from collections.abc import Callable, Iterator
from functools import partial

from leakaudit.answer.containers.unopened import HDF5

_HEADER = rb"x[\x01\x5e\x9c\xda]"
_ANYWHERE = re.compile(_HEADER)
_AT_A_LINE = re.compile(_HEADER + rb"(?<![^\n]..)", re.DOTALL)
_PICKLE = (b"\x80\x03", b"\x80\x04", b"\x80\x05")
_PICKLED_BYTES = re.compile(_HEADER + rb"(?:(?<=C...)|(?<=B......))", re.DOTALL)  # an opcode and a length
_MATLAB = (b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file")


def zlib_finder(head: bytes, *, cells: bool) -> Callable[[bytes], Iterator[int]] | None:
    """Return what finds the zlib streams in a document that starts with `head`, or is a table's `cells`."""
    if cells:
        return partial(_starts, _AT_A_LINE)
    if head.startswith(b"%PDF-"):
        return _pdf_streams
    if head.startswith(_PICKLE):
        return partial(_starts, _PICKLED_BYTES)
    return partial(_starts, _ANYWHERE) if head.startswith((HDF5, *_MATLAB)) else None


def _starts(header: re.Pattern[bytes], data: bytes) -> Iterator[int]:
    for match in header.finditer(data):
        try:
            if zlib.decompressobj().decompress(data[match.start() : match.start() + 512], 4096):
                yield match.start()
        except zlib.error:
            continue


def _pdf_streams(data: bytes) -> Iterator[int]:
    """Yield where a PDF's attachments, forms and comments start.

    Pictures hold no text, and inflate a thousandfold.
    """
    for at in _starts(_AT_A_LINE, data):
        dictionary = data[max(0, at - 1000) : at].rpartition(b" obj")[2]
        if not re.search(rb"/Subtype\s*/Image", dictionary):
            yield at
