"""Records of a run: gateway logs, and packet captures with the protocols in them."""

import gzip
import io
import itertools
import json
import struct

from fuzz import Target
from leakaudit.agents.gateway.logs import read_log
from leakaudit.checks.gateway.timing import measured
from leakaudit.checks.gateway.unrouted import judge
from leakaudit.checks.network.capture.read import read
from leakaudit.core.errors import InputError

STAMP = "2026-01-02T03:04:05.678Z"
INVALID = "400: {'error': 'chat: Invalid model name passed in model=x. Call `/v1/models`.'}"
FAILURE = f"litellm.proxy.proxy_server._handle(): Exception occured - litellm_call_id=c1 - {INVALID}"
BODY = {"model": "m", "messages": [], "tools": [{"type": "web_search"}, {"googleSearch": {}}]}
CONSOLE = f"""\
03:04:05 - LiteLLM Proxy:DEBUG: a.py:1 - receiving data: {BODY!r}
03:04:05 - LiteLLM Proxy:DEBUG: a.py:1 - Request received by LiteLLM:
{json.dumps(BODY, indent=1)}
\x1b[92m03:04:06 - LiteLLM Proxy:ERROR\x1b[0m: a.py:1 - {FAILURE}
INFO:     10.0.0.2:5 - "POST /v1/messages HTTP/1.1" 400 Bad Request
"""
ROWS = [
    {"message": FAILURE, "level": "ERROR", "timestamp": STAMP},
    {"call_type": "a", "model": "x", "startTime": 1.5, "endTime": STAMP, "error_str": INVALID},
    {"call_type": "a", "model": "m", "startTime": 2, "response": {"usage": {"web_search_requests": 1}}},
    {"id": "r", "time": STAMP, "request": {"body": BODY}},
    {"id": "r", "status": 404, "error": {"message": "no route"}, "duration": "1m2s"},
]
TURN = b"\n--\n"  # between what the client and the server say
CLIENT, SERVER = bytes([10, 0, 0, 2]), bytes([192, 0, 2, 7])


def gateway_log(data):
    # Twice, so that each request is matched with its copy.
    logs = [log for path in "ab" for log in read_log(io.BytesIO(data), path)]
    for unrouted in judge(logs, None).unrouted:
        json.dumps((loss := measured(unrouted.runs)) and loss.seconds, allow_nan=False)


def log_seeds():
    lines = [json.dumps(row) + "\n" for row in ROWS]
    wrapped = [json.dumps({"log": line, "stream": "stdout", "time": STAMP}) + "\n" for line in lines]
    prefixed = [f"proxy-1  | {STAMP} {line}" for line in CONSOLE.splitlines(True)]
    texts = [CONSOLE, json.dumps(ROWS, indent=1), *map("".join, (lines, wrapped, prefixed))]
    return [*map(str.encode, texts), CONSOLE.encode("utf-16"), gzip.compress(CONSOLE.encode(), mtime=0)]


def _sized(data, width=2):
    return len(data).to_bytes(width) + data


def _packet(side, protocol, port, rest):
    ports, addresses = [40000, port][:: 1 - 2 * side], [CLIENT, SERVER][:: 1 - 2 * side]
    return struct.pack("!BxH4xBB2x4s4sHH", 0x45, 24 + len(rest), 64, protocol, *addresses, *ports) + rest


def _connection(data, port):
    sent = [1, 1]
    for side, flags in enumerate((0x02, 0x12)):
        yield _packet(side, 6, port, struct.pack("!IIBB6x", 0, side, 0x50, flags))
    for side, turn in zip(itertools.cycle((0, 1)), data.split(TURN)):
        for at in range(0, len(turn), 50):
            header = struct.pack("!IIBB6x", sent[side] + at, sent[1 - side], 0x50, 0x18)
            yield _packet(side, 6, port, header + turn[at : at + 50])
        sent[side] += len(turn)


def _datagrams(data):
    for side, turn in zip(itertools.cycle((0, 1)), data[:60000].split(TURN)):
        yield _packet(side, 17, 53, struct.pack("!H2x", len(turn) + 8) + turn)


def _pcap(frames, link=101):
    records = (struct.pack("<8xII", len(frame), len(frame)) + frame for frame in frames)
    return struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, link) + b"".join(records)


def _pcapng(frames):
    blocks = [(0x0A0D0D0A, struct.pack(">IHHq", 0x1A2B3C4D, 1, 0, -1)), (1, struct.pack(">H6x", 101))]
    blocks += [(6, struct.pack(">12xII", len(f), len(f)) + f + bytes(-len(f) % 4)) for f in frames]
    blocks += [(5, struct.pack(">12xHHQ", 5, 8, 0))]
    return b"".join(struct.pack(f">II{len(b)}sI", kind, len(b) + 12, b, len(b) + 12) for kind, b in blocks)


QUESTION = b"\4site\4test\0\0\1\0\1"
QUERY = struct.pack("!4H4x", 7, 0x100, 1, 0) + QUESTION
ANSWER = (
    struct.pack("!4H4x", 7, 0x8180, 1, 2)
    + QUESTION
    + (b"\xc0\x0c\0\5\0\1\0\0\0\1" + _sized(b"\1c\xc0\x0c"))
    + (b"\xc0\x27\0\1\0\1\0\0\0\1" + _sized(SERVER))
)
NAME = _sized(b"\0\0" + _sized(_sized(b"\0" + _sized(b"site.test"))))
HELLO = b"\x16\3\1" + _sized(b"\1" + _sized(b"\3\3" + bytes(33) + _sized(b"\x13\1") + b"\1\0" + NAME, 3))
TALKS = [
    [HELLO],
    [b"CONNECT site.test:443 HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\n\r\n", HELLO],
    [
        b"POST http://site.test/a?b HTTP/1.1\r\nHost: site.test\r\nContent-Length: 1\r\n\r\nx",
        b"HTTP/1.1 403 No\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: [2001:db8::7]:80\r\n\r\n",
    ],
    [b"\5\1\2", b"\5\2", b"\1\1u\1p", b"\1\0", b"\5\1\0\3\x09site.test\1\xbb", b"\5\0\0\1" + bytes(6)],
    [b"\4\1\0\x50\0\0\0\1u\0site.test\0", b"\0\x5a" + bytes(6)],
]


def capture(data):
    found = read(io.BytesIO(data), "capture")
    json.dumps([(contact.names, contact.urls) for contact in found.contacts], ensure_ascii=False).encode()
    return found


def capture_seeds():
    packets = [*_datagrams(QUERY + TURN + ANSWER), *_connection(HELLO, 443)]
    fragment = struct.pack("!IHBB32sBxHI", 6 << 28, 16, 44, 64, bytes(range(32)), 17, 1, 9) + bytes(8)
    refusal = _packet(1, 1, 0x0303, bytes(4) + packets[2])
    tagged = [bytes(12) + b"\x81\0\0\1\x08\0" + packet for packet in packets]
    return [_pcap([*packets, fragment, refusal]), _pcap(tagged, link=1), _pcapng(packets)]


def dns(data):
    framed = TURN.join(_sized(turn[:60000]) for turn in data.split(TURN))
    return capture(_pcap([*_datagrams(data), *_connection(framed, 53)]))


TARGETS = {
    "gateway-log": Target(gateway_log, log_seeds, (InputError,)),
    "capture": Target(capture, capture_seeds, (InputError,)),
    "capture-tcp": Target(
        lambda data: capture(_pcap(_connection(data, 3128))), lambda: map(TURN.join, TALKS)
    ),
    "capture-dns": Target(dns, lambda: [QUERY + TURN + ANSWER]),
}
