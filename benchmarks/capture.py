"""CPU time and peak memory of reading captures of several shapes, each in a process of its own.

    python benchmarks/capture.py [--megabytes 200] [SHAPE...]

The captures are written to a temporary folder. Nothing is sent.
"""

import argparse
import itertools
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

CLIENT, SERVER = bytes([10, 0, 0, 2]), bytes([10, 0, 0, 3])
SYN, ACK = 2, 16
# The peak comes from /proc, since ru_maxrss starts at the parent's.
READ = """
import re, sys
from leakaudit.checks.network.capture import read_capture
capture = read_capture(sys.argv[1])
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
print(capture.packets, len(capture.contacts), len(capture.damage), peak)
"""


def ip(source, target, protocol, payload):
    header = struct.pack("!BxH4xBB2x4s4s", 0x45, 20 + len(payload), 64, protocol, source, target)
    return bytes(12) + b"\x08\0" + header + payload


def segment(port, sequence, flags, data=b"", *, server=SERVER, back=False):
    ends, ports = ((server, CLIENT), (443, port)) if back else ((CLIENT, server), (port, 443))
    return ip(*ends, 6, struct.pack("!HHI4xBB6x", *ports, sequence % 2**32, 0x50, flags) + data)


def datagram(source, target, from_port, to_port, data):
    return ip(source, target, 17, struct.pack("!HHH2x", from_port, to_port, 8 + len(data)) + data)


def nth_address(number):
    return struct.pack("!I", (10 << 24) + (1 << 16) + number)


def sized(data, width=2):
    return len(data).to_bytes(width) + data


def hello(name):
    others = b"".join(struct.pack("!H", kind) + sized(bytes(8)) for kind in range(10, 20))
    extensions = others + b"\0\0" + sized(sized(b"\0" + sized(name)))
    body = b"\x03\x03" + bytes(33) + sized(b"\x13\x01") + b"\x01\0" + sized(extensions)
    return b"\x16\x03\x01" + sized(b"\x01" + sized(body, 3))


def connection(number, first_bytes):
    port = 1024 + number % 60_000
    yield segment(port, number, SYN)
    yield segment(port, 0, SYN | ACK, back=True)
    yield segment(port, number + 1, ACK, first_bytes)


def downloads():
    for number in itertools.count():
        yield from connection(number, hello(b"files.test"))
        for part in range(200):
            yield segment(1024 + number, 1 + part * 1448, ACK, bytes(1448), back=True)
            yield segment(1024 + number, number + 300, ACK)


def small_packets():
    yield segment(40_000, 0, SYN)
    for number in itertools.count(1):
        yield segment(40_000, number, ACK, b"x")


def scan():
    for number in itertools.count():
        yield segment(40_000, number, SYN, server=nth_address(number))


def udp_flows():
    for number in itertools.count():
        yield datagram(CLIENT, nth_address(number), 40_000, 9000, b"")


def lookups():
    for number in itertools.count():
        question = sized(b"host%d" % number, 1) + b"\x04test\0\0\x01\0\x01"
        answer = b"\xc0\x0c\0\x01\0\x01\0\0\0\x3c" + sized(nth_address(number))
        yield datagram(CLIENT, SERVER, 40_000, 53, struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + question)
        head = struct.pack("!6H", 1, 0x8180, 1, 1, 0, 0)
        yield datagram(SERVER, CLIENT, 53, 40_000, head + question + answer)


def hellos():
    for number in itertools.count():
        yield from connection(number, hello(b"host%d.test" % number))


def proxy_requests():
    yield segment(40_000, 0, SYN)
    sent, reply = 1, b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
    for number in itertools.count():
        request = b"GET http://host%d.test/ HTTP/1.1\r\nHost: host%d.test\r\n\r\n" % (number, number)
        yield segment(40_000, sent, ACK, request)
        yield segment(40_000, number * len(reply), ACK, reply, back=True)
        sent += len(request)


def unfinished_heads():
    for number in itertools.count():
        yield from connection(number, b"GET / HTTP/1.1\r\nCookie: " + b"x" * 30_000)


SHAPES = {
    shape.__name__: shape
    for shape in (
        downloads,
        small_packets,
        scan,
        udp_flows,
        lookups,
        hellos,
        proxy_requests,
        unfinished_heads,
    )
}


def write(path, frames, size):
    with open(path, "wb") as file:
        if path.suffix == ".pcap":
            size -= file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 262_144, 1))
        else:
            size -= file.write(struct.pack("<IIIHHqI", 0x0A0D0D0A, 28, 0x1A2B3C4D, 1, 0, -1, 28))
            size -= file.write(struct.pack("<IIIII", 1, 20, 1, 0, 20))
        classic = path.suffix == ".pcap"
        for frame in frames:
            if classic:
                size -= file.write(struct.pack("<8xII", len(frame), len(frame)) + frame)
            else:
                padding = -len(frame) % 4
                total = 32 + len(frame) + padding
                head = struct.pack("<II12xII", 6, total, len(frame), len(frame))
                size -= file.write(head + frame + bytes(padding) + head[4:8])
            if size <= 0:
                return


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--format", choices=("pcap", "pcapng"), default="pcap")
    arguments = parser.parse_args()
    print("| Shape | Packets | Contacts | Past a bound | CPU seconds | Peak MB |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"capture.{arguments.format}")
        for name in arguments.shapes or SHAPES:
            write(path, SHAPES[name](), arguments.megabytes * 10**6)
            before = os.times()
            output = subprocess.check_output([sys.executable, "-c", READ, path])
            after = os.times()
            seconds = sum(after[2:4]) - sum(before[2:4])
            packets, contacts, damage, peak = map(int, output.split())
            row = (name, f"{packets:,}", f"{contacts:,}", "yes" if damage else "no", f"{seconds:.1f}")
            print("|", " | ".join(row), f"| {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()
