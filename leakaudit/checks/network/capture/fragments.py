"""Puts IP fragments together again."""

from collections.abc import Iterator

from leakaudit.checks.network.capture import bounds

# Number, source, target, IP protocol, the bytes of the payload that were kept, and its true length.
Packet = tuple[int, bytes, bytes, int, bytes, int]
_UNKNOWN_PROTOCOL = 255
_LONGEST = 65_535


class _Datagram:
    __slots__ = ("first", "pieces", "seen", "size")

    def __init__(self, first: Packet) -> None:
        self.first = first
        self.pieces: dict[int, bytes] = {}
        self.seen = 0
        self.size = 0  # known from the last fragment

    def joined(self) -> Packet:
        """Return the datagram as far as it goes without a hole.

        Without its start, only the addresses are known.
        """
        number, source, target, protocol, _, _ = self.first
        data = b""
        for offset in sorted(self.pieces):
            if offset <= len(data):
                data += self.pieces[offset][len(data) - offset :]
        return number, source, target, protocol if data else _UNKNOWN_PROTOCOL, data, self.size or len(data)


class Fragments:
    def __init__(self) -> None:
        # A finished datagram stays as None, so that copies of its fragments do not start another.
        self._datagrams: dict[tuple[bytes, bytes, int, int], _Datagram | None] = {}

    def add(self, packet: Packet, identity: int, offset: int, more: bool) -> Iterator[Packet]:
        _, source, target, protocol, data, size = packet
        key = (source, target, protocol, identity)
        datagram = self._datagrams.get(key)
        if datagram is None:
            if offset and key in self._datagrams:
                return
            datagram = self._datagrams[key] = _Datagram(packet)
        if offset not in datagram.pieces:
            datagram.pieces[offset] = data
            datagram.seen += max(size, 0)
        if not more:
            datagram.size = offset + size
        if (datagram.size or _LONGEST) <= datagram.seen or len(datagram.pieces) >= bounds.FRAGMENTS:
            self._datagrams[key] = None
            yield datagram.joined()
        if len(self._datagrams) > bounds.DATAGRAMS and (
            oldest := self._datagrams.pop(next(iter(self._datagrams)))
        ):
            yield oldest.joined()

    def rest(self) -> Iterator[Packet]:
        return (datagram.joined() for datagram in self._datagrams.values() if datagram)
