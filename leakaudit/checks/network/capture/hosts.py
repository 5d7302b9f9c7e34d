"""Host names and URLs from the wire, as text that is safe to show."""

import functools
import ipaddress
import re
from urllib.parse import quote_from_bytes

from leakaudit.checks.network.capture import bounds

Host = str | bytes  # a name, or a packed address

_UNUSUAL = re.compile(rb"[^a-z0-9._*-]")
_MAY_BE_ADDRESS = re.compile(rb"[0-9.]{7,15}|[0-9A-Fa-f]{0,4}:[0-9A-Fa-f:.]{1,44}")
_PLAIN_AUTHORITY = re.compile(rb"([a-z][a-z0-9.-]{0,253}[a-z0-9])(?::([0-9]{1,5}))?")
_PUNCTUATION = "/%:@!$&'()*+,=[]"


def name_of(raw: bytes) -> str:
    raw = raw[: bounds.NAME_LENGTH].lower().removesuffix(b".")
    if _UNUSUAL.search(raw):
        return quote_from_bytes(raw, "")[: bounds.NAME_LENGTH]
    return raw.decode()


def host_of(raw: bytes) -> Host:
    return (_MAY_BE_ADDRESS.fullmatch(raw) and _packed(raw)) or name_of(raw)


@functools.lru_cache(maxsize=256)
def _packed(raw: bytes) -> bytes | None:
    try:
        return ipaddress.ip_address(raw.decode()).packed
    except ValueError:
        return None


@functools.lru_cache(maxsize=256)
def address_text(address: bytes) -> str:
    return str(ipaddress.ip_address(address))


def split_authority(authority: bytes) -> tuple[Host, int | None]:
    """Return the host and port of `user:password@host:port`, of which only the host is required."""
    if plain := _PLAIN_AUTHORITY.fullmatch(authority):  # the usual form, which needs no cleaning
        return plain[1].decode(), int(plain[2]) if plain[2] else None
    host = authority.rpartition(b"@")[2]
    if host.startswith(b"["):
        host, _, port = host[1:].partition(b"]")
        port = port[1:]
    else:
        host, _, port = host.partition(b":")
    return host_of(host), int(port) if len(port) <= 5 and port.isdigit() else None


def url_of(host: Host, port: int | None, path: bytes) -> str:
    if isinstance(host, bytes):
        host = address_text(host) if len(host) == 4 else f"[{address_text(host)}]"
    authority = host if port in (None, 80) else f"{host}:{port}"
    return f"http://{authority}{quote_from_bytes(path, _PUNCTUATION) or '/'}"[: bounds.URL_LENGTH]
