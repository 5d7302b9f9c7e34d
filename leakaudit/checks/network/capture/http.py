"""Where HTTP/1 messages start and end, in either direction."""

import re

from leakaudit.checks.network.capture import bounds
from leakaudit.checks.network.capture.stream import Step, Stream

_HEAD_END = re.compile(rb"\n\r?\n")
_BODY = re.compile(rb"\n(?:content-length:[ \t]*(\d{1,18})|transfer-encoding:[^\n]{0,80}chunked)")
_CHUNK = re.compile(rb"[0-9A-Fa-f]{1,15}(?=[ \t;\r\n])")
_LONGEST_CHUNK_LINE = 1024


class Messages(Stream):
    __slots__ = ("_searched",)

    _searched: int  # how much of an unfinished head is known not to hold its end

    def start(self) -> bool:
        """The step at the start of a message. It drops what starts none, up to the next segment."""
        raise NotImplementedError

    def after_hole(self) -> None:
        self.step = type(self).start

    def drop(self) -> bool:
        self.buffer = b""
        return True

    def take_head(self, again: Step) -> bytes | None:
        """Return the head, or what there will ever be of it.

        None if more is to come, for the step `again`.
        """
        data = self.buffer
        if end := _HEAD_END.search(data, self._searched if self.step is again else 0):
            size = end.end()
        elif self.last or len(data) >= bounds.HEAD:
            size = len(data)
        else:
            self._searched, self.step = max(0, len(data) - 2), again
            return None
        self.buffer, self.step = data[size:], type(self).start
        return data[:size]

    def pass_body(self, lower_head: bytes) -> None:
        for length in _BODY.findall(lower_head):
            if not length:
                self.skip, self.step = 0, Messages._chunk
                return
            self.skip = int(length)

    def _chunk(self) -> bool:
        end = self.buffer.find(b"\n", 0, _LONGEST_CHUNK_LINE)
        if end < 0 and len(self.buffer) < _LONGEST_CHUNK_LINE:
            return False
        digits = _CHUNK.match(self.buffer)
        if digits is None or end < 0:
            self.step = type(self).start
        elif size := int(digits[0], 16):
            self.skip = end + 1 + size + 2
        else:
            self.buffer = self.buffer[end:]
            return self._trailers()
        return True

    def _trailers(self) -> bool:
        return self.take_head(Messages._trailers) is not None
