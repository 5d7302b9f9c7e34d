"""What a packet capture says, as plain data."""

from dataclasses import dataclass, field
from typing import Literal

Protocol = Literal["tcp", "udp", "icmp", "dns", "other"]
NamedBy = Literal["dns", "tls", "http", "connect", "socks"]
State = Literal["connected", "attempted"]


@dataclass(frozen=True, slots=True)
class Contact:
    """Everything that one client sent to one destination. Names and URLs are untrusted text."""

    client: str  # the address that opened the flows
    # For "dns" the resolver. Through a proxy, None unless the client asked for a bare address.
    address: str | None
    port: int | None
    protocol: Protocol  # "dns" is a look-up that no connection followed
    names: tuple[str, ...] = ()  # lower case, without port or final dot
    named_by: tuple[NamedBy, ...] = ()
    state: State = "attempted"  # "connected" if any of the flows was
    proxy: tuple[str, int] | None = None
    urls: tuple[str, ...] = ()  # the first few plain-HTTP ones, without credentials or query
    count: int = 1  # flows, look-ups, or requests through a proxy
    first_packet: int = 1  # counted from 1, as Wireshark does


@dataclass(frozen=True)
class Capture:
    contacts: list[Contact] = field(default_factory=list)  # in the order of their first packets
    packets: int = 0
    damage: list[str] = field(default_factory=list)  # why destinations may be missing
    remarks: list[str] = field(default_factory=list)  # why names or states may be incomplete
