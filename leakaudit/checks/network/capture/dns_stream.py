"""DNS over TCP."""

from collections.abc import Callable

from leakaudit.checks.network.capture.stream import Stream


class DnsStream(Stream):
    __slots__ = ("_read", "understood")

    def __init__(self, start: int | None, read: Callable[[int, bytes], bool]) -> None:
        super().__init__(start, DnsStream._message)
        self._read = read
        self.understood: bool | None = None  # whether all of it was DNS, once there was something

    def after_hole(self) -> None:
        """Keep the current step, since the next segment most likely starts a message."""

    def _message(self) -> bool:
        end = 2 + int.from_bytes(self.buffer[:2])
        if len(self.buffer) < end and not self.last:
            self.need = end if len(self.buffer) > 1 else 2
            return False
        self.understood = self._read(self.packet, self.buffer[2:end])
        self.skip = end
        if not self.understood:
            self.step = None
        return True
