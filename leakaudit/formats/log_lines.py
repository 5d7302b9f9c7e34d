"""The lines of a log, whatever compressed, encoded, coloured or wrapped it.

`utf8_blocks` and `split_lines` give the lines as bytes, which is all that JSON Lines needs. `LogLines` also
removes what a terminal or a container runtime added.
"""

import codecs
import itertools
import re
from collections.abc import Iterable, Iterator

import msgspec
from isal import isal_zlib

from leakaudit.core.limits import KIB, WHOLE_FILE
from leakaudit.core.streams import Reader, chunks
from leakaudit.core.text import encoding_of
from leakaudit.formats.compressed import Uncompressed

# Ends a line whose rest is missing, so that half of a model's name is not taken for a name.
CUT = "\0"
LONGEST_LINE = WHOLE_FILE
BLOCK = 256 * KIB
_TAR_MAGIC = (b"ustar\x0000", b"ustar  \0")
_SCREEN = range(70, 400)
_MANY_ENDINGS = 3
_NUMBERS = re.compile(r"[\da-f-]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PREFIX = re.compile(
    r"(?:[\w.-]+ +\| ?|\[[\w./-]+\] )?"  # Compose, kubectl --prefix
    r"(?:(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)?)[ \t](?:std(?:out|err) ([FP]) )?"  # docker -t, CRI
    r"|[A-Z][a-z]{2} [ \d]\d (\d\d:\d\d:\d\d) (?=\S+ \S+: ))?"
    r"(?:[\w.-]+ [\w.@/-]+\[\d+\]: )?"  # journald
)
# Docker's json-file driver and Kubernetes, which both cut a long line into several.
_RUNTIME_LOG = re.compile(rb'\{"log":\s*"|\S{20,40} std(?:out|err) [FP] ')


def utf8_blocks(source: Uncompressed) -> Iterator[bytes]:
    """Return the content in blocks of UTF-8, without a byte order mark."""
    codec, blocks = encoding_of(source.head), chunks(source, BLOCK)
    if codec.startswith("utf-8"):
        return itertools.chain([next(blocks, b"").removeprefix(codecs.BOM_UTF8)], blocks)
    return map(str.encode, codecs.iterdecode(blocks, codec, "replace"))


def split_lines(
    blocks: Iterable[bytes], longest: int, sign_of_cr: bytes = b"\r"
) -> Iterator[tuple[list[bytes | bytearray], bool]]:
    """Yield lists of lines, and whether they have a line end, which only the very last one lacks.

    A line is cut after `longest` + 1 bytes, so its length tells. Only the first of a list can be longer than
    a block. Lines end at LF, or at CR in a block that has `sign_of_cr` and no LF.
    """
    rest = bytearray()
    for block in blocks:
        ends_at_cr = b"\n" not in block and block.find(sign_of_cr, 0, -1) >= 0
        first, *others = block.split(b"\r" if ends_at_cr else b"\n")
        rest += first[: max(0, longest + 1 - len(rest))]
        if others:
            yield [rest, *others[:-1]], True
            rest = bytearray(others[-1])
    if rest:
        yield [rest], False


def program_output(source: Uncompressed) -> Iterator[bytes]:
    """Return what a program wrote in blocks of UTF-8, also out of a container runtime's log."""
    return _rejoined(LogLines(source)) if _RUNTIME_LOG.match(source.head) else utf8_blocks(source)


def _rejoined(lines: "LogLines") -> Iterator[bytes]:
    """Each line keeps the number on which it ends in the file."""
    block, last = bytearray(), 1
    for number, text, _ in lines:
        block += b"\n" * (number - last)
        block += text.removesuffix(CUT).encode(errors="replace")
        last = number
        if len(block) > BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block)


class _DockerLine(msgspec.Struct):
    log: str
    stream: str = ""
    time: str | None = None


class LogLines:
    """Iterates over (number, text, the time that a wrapper put on it). The attributes are set at the end."""

    def __init__(self, source: Reader) -> None:
        self._source = Uncompressed(source)
        head = self._source.head
        self.is_archive = head.startswith(b"PK\x03\x04") or head[257:265] in _TAR_MAGIC
        self.checksum = (0, 0)
        self.blank = True
        self._widest, self._endings = _SCREEN.start, set[str]()

    @property
    def damage(self) -> str | None:
        return self._source.damage

    @property
    def cut_at(self) -> int | None:
        """The width of the screen that cut or wrapped the lines: the longest ones then end in many ways."""
        return self._widest if self._widest in _SCREEN and len(self._endings) >= _MANY_ENDINGS else None

    def __iter__(self) -> Iterator[tuple[int, str, str | None]]:
        number = 0
        # Container runtimes split long lines, and the two streams can interleave between the parts.
        parts: dict[str, str] = {}
        for block in self._blocks():
            self.blank = self.blank and not block.strip(" \t\r\n\0")
            for text in _without_controls(block).removesuffix("\n").split("\n"):
                number += 1
                if not text:
                    continue
                if len(text) >= self._widest:
                    self._measure(text)
                stamp, stream, whole = None, "", True
                if text[0] == "{":
                    if '"log"' in text[:200] and (wrapped := _unwrap(text)):
                        stamp, stream, whole = wrapped.time, wrapped.stream, wrapped.log.endswith("\n")
                        whole = whole or len(wrapped.log.encode(errors="replace")) < 4 * KIB
                        text = _COLOUR.sub("", wrapped.log).rstrip("\r\n")
                elif text[0] != " " and (prefix := _PREFIX.match(text)) and prefix.end():
                    stamp, whole = prefix[1] or prefix[3], prefix[2] != "P"
                    text = text[prefix.end() :]
                if parts or not whole:
                    text = _bounded(parts.pop(stream, ""), text)
                if whole or len(parts) > 1:
                    yield number, text, stamp
                else:
                    parts[stream] = text
        for text in parts.values():
            yield number, text + CUT, None

    def _measure(self, text: str) -> None:
        if len(text) > self._widest:
            self._widest, self._endings = len(text), set()
        if len(self._endings) < _MANY_ENDINGS and not text.endswith(("}", "]", ",", CUT)):
            self._endings.add(_NUMBERS.sub("", text[-10:]))

    def _summed(self) -> Iterator[bytes]:
        for block in utf8_blocks(self._source):
            self.checksum = (self.checksum[0] + len(block), isal_zlib.crc32(block, self.checksum[1]))
            yield block

    def _blocks(self) -> Iterator[str]:
        """Yield runs of whole lines."""
        for lines, is_ended in split_lines(self._summed(), LONGEST_LINE):
            if len(lines[0]) > LONGEST_LINE:  # with a character for each byte, the text's length tells too
                yield lines.pop(0)[:LONGEST_LINE].decode("ascii", "replace") + CUT
            if lines:
                yield b"\n".join(lines).decode(errors="replace") + ("\n" if is_ended else CUT)


def _without_controls(block: str) -> str:
    """Return the text with LF line ends, and without colours, leading NULs and byte order marks."""
    if "\r" in block:
        block = block.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in block[:1]:  # a log that was truncated while its writer kept its place
        block = block.lstrip("\0")
    if "\x1b" in block:
        block = _COLOUR.sub("", block)
    if "\ufeff" in block:  # files that were joined
        block = block.replace("\ufeff", "")
    return block


def _bounded(line: str, more: str) -> str:
    if len(line) > LONGEST_LINE:
        return line
    line += more
    return line[:LONGEST_LINE] + CUT if len(line) > LONGEST_LINE else line


def _unwrap(text: str) -> _DockerLine | None:
    try:
        line = msgspec.json.decode(text.removesuffix(CUT), type=_DockerLine)
    except (msgspec.MsgspecError, RecursionError):
        return None
    return line if line.stream or line.log.endswith("\n") else None
