"""A transcript's file as blocks of UTF-8, whatever compressed, encoded or wrapped it."""

import codecs
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from leakaudit.agents.gateway.lines import CUT, Lines
from leakaudit.core import limits
from leakaudit.core.errors import Unreadable
from leakaudit.core.streams import chunks
from leakaudit.core.text import encoding_of
from leakaudit.formats.compressed import Uncompressed

_BLOCK = 256 * limits.KIB
# Docker's json-file driver and Kubernetes, which both cut a long line into several.
_RUNTIME_LOG = re.compile(rb'\{"log":\s*"|\S{20,40} std(?:out|err) [FP] ')


@contextmanager
def opened(path: str) -> Iterator[Iterator[bytes]]:
    try:
        with open(path, "rb") as file:
            yield _bounded(Uncompressed(file, path), os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise Unreadable(f"it cannot be read: {error.strerror}") from error


def text_in(path: str) -> Iterator[str]:
    """A file of any size, in pieces that end with a line where they can."""
    with opened(path) as blocks:
        held = b""
        for block in blocks:
            if held:
                end = held.rfind(b"\n") + 1 or len(held)
                yield held[:end].decode(errors="replace")
                held = held[end:]
            held += block
        yield held.decode(errors="replace")


def _bounded(source: Uncompressed, size: int) -> Iterator[bytes]:
    room = size * limits.EXPANSION_RATIO + limits.BATCH_ALLOWANCE
    for block in _unwrapped(Lines(source)) if _RUNTIME_LOG.match(source.head) else _utf8(source):
        if (room := room - len(block)) < 0:
            raise Unreadable(f"it inflates to more than {limits.EXPANSION_RATIO} times its size")
        yield block
    if source.damage:
        raise Unreadable(source.damage)


def _utf8(source: Uncompressed) -> Iterator[bytes]:
    codec, blocks = encoding_of(source.head), chunks(source, _BLOCK)
    if codec.startswith("utf-8"):
        return itertools.chain([next(blocks, b"").removeprefix(codecs.BOM_UTF8)], blocks)
    return map(str.encode, codecs.iterdecode(blocks, codec, "replace"))


def _unwrapped(lines: Lines) -> Iterator[bytes]:
    """Each line keeps the number on which it ends in the file."""
    block, last = bytearray(), 1
    for number, text, _ in lines:
        block += b"\n" * (number - last)
        block += text.removesuffix(CUT).encode(errors="replace")
        last = number
        if len(block) > _BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)
