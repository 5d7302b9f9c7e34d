"""One direction of a TCP connection, put in order for a parser that reads it step by step."""

from collections.abc import Callable
from typing import Any

from leakaudit.checks.network.capture import bounds

_WRAP = 1 << 32
_HALF = 1 << 31
_OVERHEAD = 100  # bytes of memory around a segment

# Reads from the start of the buffer. True if it got on, False if it needs more.
Step = Callable[[Any], bool]


class Stream:
    """Subclasses supply the steps, as plain functions so that no stream is part of a reference cycle."""

    __slots__ = ("_next", "buffer", "last", "need", "packet", "skip", "step", "waiting")

    def __init__(self, start: int | None, step: Step) -> None:
        self._next = start
        self.waiting: dict[int, tuple[int, bytes, int]] = {}
        self.step: Step | None = step  # None once nothing more is of interest
        self.buffer = b""
        self.packet = 0  # in which the buffer starts
        self.need = 0  # the length of buffer before which the step need not run
        self.skip = 0  # bytes of a body that are still to come
        self.last = False  # a hole follows the buffer, so the step must make do with it

    def after_hole(self) -> None:
        """Choose the step that finds its feet again."""
        raise NotImplementedError

    def may_begin(self, data: bytes) -> bool:
        """Whether to start at this segment, when the first sequence number is not known."""
        return True

    def relieve(self) -> None:
        """Hold as little memory as can be without losing what was captured."""
        self.catch_up()

    def weight(self) -> int:
        if not self.waiting:
            return len(self.buffer)
        return len(self.buffer) + sum(len(data) + _OVERHEAD for _, data, _ in self.waiting.values())

    def add(self, packet: int, sequence: int, data: bytes, size: int) -> None:
        """Take a segment of `size` bytes, of which the capture kept `data`."""
        if sequence == self._next and len(data) == size and not (self.buffer or self.skip or self.waiting):
            self._next, self.packet, self.buffer = sequence + size, packet, data  # as most segments go
            self.need = 0
            if self.step and self.step(self) and self.buffer:
                self._run()
            return
        if self._next is None:
            if not self.may_begin(data):
                return
            self._next = sequence
        if ahead := sequence - self._next:
            ahead = (ahead + _HALF) % _WRAP - _HALF
        if ahead > 0:
            known = self.waiting.get(self._next + ahead)
            if known is None or known[2] < size:
                self.waiting[self._next + ahead] = (packet, data, size)
            if len(self.waiting) > bounds.REORDERED:
                self.catch_up()
        elif size + ahead > 0:
            self._next += size + ahead
            self._take(packet, data[-ahead:], size + ahead)
            if self.waiting and min(self.waiting) <= self._next:
                self.catch_up(over_holes=False)

    def catch_up(self, over_holes: bool = True) -> None:
        """Read the segments that wait, by default giving up on those that the capture missed."""
        if not self.waiting or self._next is None:
            return
        for start in sorted(self.waiting):
            if start > self._next:
                if not over_holes:
                    return
                self._hole(start - self._next)
                self._next = start
            packet, data, size = self.waiting.pop(start)
            if (seen := self._next - start) < size:
                self._next = start + size
                self._take(packet, data[seen:], size - seen)

    def finish(self) -> None:
        self.catch_up()
        if self.buffer:
            self._hole(1)

    def _take(self, packet: int, data: bytes, size: int) -> None:
        if self.skip >= size:
            self.skip -= size
            return
        if not self.buffer:
            self.packet = packet
        self.buffer += data
        if self.skip or len(self.buffer) >= self.need:
            self._run()
        if len(data) < size:
            self._hole(size - len(data))

    def _run(self) -> None:
        self.need = 0
        while self.buffer and self.step:
            if self.skip:
                self.buffer, self.skip = self.buffer[self.skip :], max(0, self.skip - len(self.buffer))
            elif not self.step(self):
                return
        self.buffer = b""

    def _hole(self, size: int) -> None:
        self.last = True
        self._run()
        self.last = False
        if size <= self.skip:
            self.skip -= size
        elif self.step:
            self.buffer, self.need, self.skip = b"", 0, 0
            self.after_hole()
