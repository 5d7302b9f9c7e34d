"""A log file as lines of text, whatever compressed, encoded, coloured or wrapped it."""

import codecs
import re
from collections.abc import Iterator

import msgspec
from isal import isal_zlib

from leakaudit.core.limits import KIB, MIB, WHOLE_FILE
from leakaudit.core.streams import Reader, chunks
from leakaudit.core.text import encoding_of
from leakaudit.formats.compressed import Uncompressed

# Ends a line whose rest is missing, so that half of a model's name is not taken for a name.
CUT = "\0"
LONGEST_LINE = WHOLE_FILE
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


class _DockerLine(msgspec.Struct):
    log: str
    stream: str = ""
    time: str | None = None


class Lines:
    """Iterates over (number, text, the time that a wrapper put on it). The attributes are set at the end."""

    def __init__(self, source: Reader) -> None:
        self._source = Uncompressed(source)
        head = self._source.head
        self.is_archive = head.startswith(b"PK\x03\x04") or head[257:265] in _TAR_MAGIC
        self._decoder = codecs.getincrementaldecoder(encoding_of(head))("replace")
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
            if "\r" in block:
                block = block.replace("\r\n", "\n").replace("\r", "\n")
            if "\0" in block[:1]:  # a log that was truncated while its writer kept its place
                block = block.lstrip("\0")
            if "\x1b" in block:
                block = _COLOUR.sub("", block)
            if "\ufeff" in block:  # files that were joined
                block = block.replace("\ufeff", "")
            for text in block.removesuffix("\n").split("\n"):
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

    def _blocks(self) -> Iterator[str]:
        """Runs of whole lines."""
        rest = ""
        for chunk in chunks(self._source, MIB):
            self.checksum = (self.checksum[0] + len(chunk), isal_zlib.crc32(chunk, self.checksum[1]))
            text = self._decoder.decode(chunk)
            end = text.rfind("\n") + 1 or text.rfind("\r", 0, -1) + 1
            if end:
                first = text.find(text[end - 1])
                yield _bounded(rest, text[:first]) + text[first:end]
                rest = ""
            rest = _bounded(rest, text[end:])
        if rest:
            yield rest.removesuffix(CUT) + CUT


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
