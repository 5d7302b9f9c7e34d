"""Packets built with scapy. They are written to files and never sent."""

import contextlib
import ssl
import struct

from scapy.layers.dns import DNS, DNSQR, DNSRR
from scapy.layers.inet import IP, TCP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from leakaudit.checks.network.capture import read_capture

CLIENT, SERVER, RESOLVER, PROXY = "10.0.0.2", "192.0.2.7", "10.0.0.53", "10.0.0.8"
CLIENT6, SERVER6 = "fd00::2", "2001:db8::7"


def ether(**fields):
    """With both addresses given, since scapy would otherwise ask the network for them."""
    return Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02", **fields)


def ip(source, target):
    return (IPv6 if ":" in source else IP)(src=source, dst=target)


def udp(source, target, from_port, to_port, data=b"x"):
    return ip(source, target) / UDP(sport=from_port, dport=to_port) / data


def lookup(name, *records, client=CLIENT, port=53, rcode=0):
    """A query and its answer. A record is an address, or a name for a CNAME."""
    query = DNS(id=7, rd=1, qd=[DNSQR(qname=name)])
    answers = []
    for record in records:
        kind = "AAAA" if ":" in record else "A" if record[0].isdigit() else "CNAME"
        answers.append(DNSRR(rrname=name, type=kind, rdata=record))
        name = record if kind == "CNAME" else name
    answer = DNS(id=7, qr=1, rcode=rcode, qd=query.qd, an=answers)
    return [udp(client, RESOLVER, 41000, port, query), udp(RESOLVER, client, port, 41000, answer.compress())]


class Connection:
    def __init__(self, server=SERVER, port=443, *, client=CLIENT, via=40000, first=1000):
        self.ends = [(client, via), (server, port)]
        self.next = [first, 5000]

    def segment(self, side, flags, data=b""):
        (source, from_port), (target, to_port) = self.ends[side], self.ends[1 - side]
        header = TCP(
            sport=from_port, dport=to_port, flags=flags, seq=self.next[side], ack=self.next[1 - side]
        )
        self.next[side] = (self.next[side] + len(data) + ("S" in flags)) % 2**32
        return ip(source, target) / header / data

    def open(self):
        return [self.segment(0, "S"), self.segment(1, "SA"), self.segment(0, "A")]

    def send(self, data, size=1400, side=0):
        return [self.segment(side, "PA", data[at : at + size]) for at in range(0, len(data), size)]

    def reply(self, data, size=1400):
        return self.send(data, size, 1)

    def talk(self, *turns, size=1400):
        """The handshake, then the client and the server in turn."""
        return self.open() + [p for turn, data in enumerate(turns) for p in self.send(data, size, turn % 2)]


def hello(name, protocols=0):
    """OpenSSL's own ClientHello, made longer by offering many protocols."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.set_alpn_protocols([f"protocol-{number}" for number in range(protocols)])
    written = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), written, server_hostname=name).do_handshake()
    return written.read()


def late_hello(name, record=16384):
    """The name comes after a large key share, as it can from browsers."""

    def sized(data, width=2):
        return len(data).to_bytes(width) + data

    extensions = b"\0\x33" + sized(bytes(1600)) + b"\0\0" + sized(sized(b"\0" + sized(name)))
    body = b"\x01" + sized(b"\3\3" + bytes(33) + sized(b"\x13\1") + b"\1\0" + sized(extensions), 3)
    return b"".join(b"\x16\3\1" + sized(body[at : at + record]) for at in range(0, len(body), record))


def get(target, host="site.test", method="GET", more=""):
    return f"{method} {target} HTTP/1.1\r\nHost: {host}\r\n{more}\r\n".encode()


def status(code, body=b"", more=""):
    return f"HTTP/1.1 {code} Text\r\n{more}Content-Length: {len(body)}\r\n\r\n".encode() + body


def framed(packets):
    return [bytes(packet if Ether in packet else ether() / packet) for packet in packets]


def pcap(frames, link=1, order="<", magic=0xA1B2C3D4, snap=262144):
    head = struct.pack(order + "IHH8xII", magic, 2, 4, snap, link)
    return head + b"".join(struct.pack(order + "8xII", len(f[:snap]), len(f)) + f[:snap] for f in frames)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    size = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + size + body + size


def section(links, frames, order="<"):
    """`frames` are pairs of an interface's number and a frame."""
    blocks = [(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [(1, struct.pack(order + "H6x", link)) for link in links]
    blocks += [(6, struct.pack(order + "I8xII", at, len(frame), len(frame)) + frame) for at, frame in frames]
    return b"".join(block(kind, body, order) for kind, body in blocks)


def read_bytes(folder, data):
    (folder / "capture").write_bytes(data)
    return read_capture(str(folder / "capture"))


def read_packets(folder, packets, **options):
    return read_bytes(folder, pcap(framed(packets), **options))


def brief(capture):
    """One line for each contact."""
    return [
        f"{c.protocol} {','.join(c.names) or '-'} {c.address or '-'} {c.port or '-'} {c.state}"
        + (" by proxy" if c.proxy else "")
        for c in capture.contacts
    ]
