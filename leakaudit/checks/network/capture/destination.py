"""One use of a destination, and the names that it turns out to have."""

from leakaudit.checks.network.capture import bounds
from leakaudit.checks.network.capture.dns import Lookups
from leakaudit.checks.network.capture.hosts import Host
from leakaudit.checks.network.capture.ledger import Ledger, Url
from leakaudit.checks.network.capture.model import NamedBy, Protocol


class FlowDestination:
    """Where a flow goes, or a request through a proxy, with the names that the client used there."""

    __slots__ = (
        "address",
        "client",
        "connected",
        "names",
        "own",
        "packet",
        "port",
        "protocol",
        "proxy",
    )

    def __init__(
        self,
        packet: int,
        client: bytes,
        address: bytes | None,
        port: int | None,
        protocol: Protocol,
        names: tuple[str, ...],
    ) -> None:
        self.packet = packet
        self.client = client
        self.address = address
        self.port = port
        self.protocol = protocol
        self.names = names
        self.connected = False
        self.proxy: tuple[bytes, int] | None = None
        # By the name in a ClientHello or Host header, which wins over `names`. "" is for one without.
        self.own: dict[str, tuple[NamedBy, list[Url]]] | None = None

    def tunnel(self, packet: int, host: Host, port: int, by: NamedBy, dns: Lookups) -> "FlowDestination":
        """Return what the client asks this destination, a proxy, to connect it to."""
        if isinstance(host, bytes):
            wanted = FlowDestination(packet, self.client, host, port, "tcp", dns.names_for(self.client, host))
        else:
            wanted = FlowDestination(packet, self.client, None, port, "tcp", (host,))
            wanted.own = {host: (by, [])}  # so that no name inside the tunnel hides it
        wanted.proxy = (self.address or b"", self.port or 0)
        return wanted

    def call(self, host: Host, by: NamedBy, url: Url | None, ledger: Ledger) -> None:
        name = host if isinstance(host, str) else "" if self.address else self.names[0]
        if self.own is None:
            self.own = {}
        elif name not in self.own and len(self.own) >= bounds.NAMES:
            self.record(ledger)
            self.own = {}
        urls = self.own.setdefault(name, (by, []))[1]
        if url and len(urls) < bounds.URLS and url not in urls:
            urls.append(url)

    def record(self, ledger: Ledger) -> None:
        given: NamedBy | None = "dns" if self.names else None
        if self.own is None:
            key = (self.client, self.address, self.port, self.protocol, self.names, self.proxy)
            ledger.add(key, self.packet, self.connected, given)
            return
        for name, (by, urls) in self.own.items():
            names = (name,) if name else self.names
            key = (self.client, self.address, self.port, self.protocol, names, self.proxy)
            ledger.add(key, self.packet, self.connected, by if name else given, urls)
