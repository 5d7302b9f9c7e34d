"""The server name in a TLS ClientHello. scapy's dissector is too slow for a capture full of them."""

import re

from leakaudit.checks.network.capture import bounds

HELLO = re.compile(rb"\x16\x03[\x00-\x04]..\x01", re.DOTALL)
_HANDSHAKE = 0x16
_MOST_RECORDS = 256


def server_name(data: bytes) -> tuple[bytes | None, int]:
    """Return the server name (empty if there is none), or None and the length at which to ask again."""
    hello, at, records = b"", 0, 0
    while at + 5 <= len(data) and data[at] == _HANDSHAKE and records < _MOST_RECORDS:
        size = data[at + 3] << 8 | data[at + 4]
        hello += data[at + 5 : at + 5 + size]
        at += 5 + size
        records += 1
    try:
        return _name_in(hello), 0
    except IndexError:
        if at + 5 <= len(data) or len(data) > bounds.HEAD:
            return b"", 0
        return None, at if at > len(data) else at + 6


def _name_in(hello: bytes) -> bytes:
    end = 4 + (hello[1] << 16 | hello[2] << 8 | hello[3])
    at = 39 + hello[38]  # past the version, the random bytes and the session
    at += 2 + (hello[at] << 8 | hello[at + 1])  # cipher suites
    at += 1 + hello[at] + 2  # compression methods, and the length of the extensions
    while at + 4 <= end:
        if hello[at] == hello[at + 1] == 0:
            stop = at + 9 + (hello[at + 7] << 8 | hello[at + 8])
            if stop > len(hello):
                raise IndexError
            return hello[at + 9 : stop]
        at += 4 + (hello[at + 2] << 8 | hello[at + 3])
    return b""
