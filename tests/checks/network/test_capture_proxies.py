"""Requests through HTTP and SOCKS proxies."""

import pytest

from leakaudit.checks.network.capture import Contact
from tests.checks.network.capture_packets import (
    CLIENT,
    PROXY,
    SERVER,
    Connection,
    brief,
    get,
    hello,
    lookup,
    read_packets,
    status,
)

TO_PROXY = f"tcp - {PROXY} 3128 connected"
SOCKS_GRANTED = b"\5\0\0\1" + bytes(6)


def connect(target):
    return get(target, target, "CONNECT")


@pytest.fixture(params=[1400, 7], ids=["whole", "split"])
def through(request, tmp_path):
    def run(*turns):
        capture = read_packets(tmp_path, Connection(PROXY, 3128).talk(*turns, size=request.param))
        assert brief(capture)[0] == TO_PROXY and not capture.damage
        return [line.removesuffix(" by proxy") for line in brief(capture)[1:]]

    return run


def test_a_request_in_full(tmp_path):
    request = get(
        "http://user:secret@A.test:81/fix.diff?key=secret", more="Proxy-Authorization: Basic c2VjcmV0\r\n"
    )
    packets = lookup("proxy", PROXY) + Connection(PROXY, 3128).talk(
        request, status(200), request, status(200)
    )
    urls = ("http://a.test:81/fix.diff",)
    assert read_packets(tmp_path, packets).contacts == [
        Contact(CLIENT, PROXY, 3128, "tcp", ("proxy",), ("dns",), "connected", None, (), 1, 3),
        Contact(CLIENT, None, 81, "tcp", ("a.test",), ("http",), "connected", (PROXY, 3128), urls, 2, 6),
    ]


@pytest.mark.parametrize("code", [400, 403, 407, 500, 502, 503])
def test_a_refused_tunnel(through, code):
    assert through(connect("a.test:443"), status(code)) == ["tcp a.test - 443 attempted"]


@pytest.mark.parametrize(
    ("reply", "state"),
    [(status(code), "connected") for code in (200, 301, 404, 500)]
    + [(status(code), "attempted") for code in (403, 407, 502, 503, 504)]
    + [(status(500, more="Server: tinyproxy/1.11\r\n"), "attempted"), (b"", "attempted")],
)
def test_a_plain_request(through, reply, state):
    assert through(get("http://a.test"), reply) == [f"tcp a.test - 80 {state}"]


def test_a_tunnel_after_a_password(through):
    turns = [connect("a.test:443"), status(407, b"who?"), connect("a.test:443"), b"HTTP/1.0 200 OK\r\n\r\n"]
    assert through(*turns, hello("a.test")) == ["tcp a.test - 443 connected"]


def test_names_inside_a_tunnel(through):
    assert through(connect("a.test:443"), status(200), hello("b.test")) == [
        "tcp a.test - 443 connected",
        "tcp b.test - 443 connected",
    ]
    assert through(connect("[2001:db8::7]:443"), status(200), hello("b.test")) == [
        "tcp b.test 2001:db8::7 443 connected"
    ]


@pytest.mark.parametrize("pipelined", [False, True])
def test_keep_alive_with_bodies_that_look_like_messages(through, pipelined):
    decoy, chunked = get("http://decoy.test/"), "Transfer-Encoding: chunked\r\n"

    def chunks(data):
        return b"%x;a=b\r\n%s\r\n0\r\nTrailer: x\r\n\r\n" % (len(data), data)

    turns = [
        get("http://a.test/", method="POST", more=f"Content-Length: {len(decoy)}\r\n") + decoy,
        b"HTTP/1.1 100 Continue\r\n\r\n" + status(403, status(200)),
        get("http://b.test/", method="HEAD"),
        b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n",
        get("http://c.test/", method="PUT", more=chunked) + chunks(decoy),
        f"HTTP/1.1 200 OK\r\n{chunked}\r\n".encode() + chunks(status(200)),
        get("https://d.test/"),
        status(403),
    ]
    if pipelined:
        turns = [b"".join(turns[::2]), b"".join(turns[1::2])]
    assert through(*turns) == [
        "tcp a.test - 80 attempted",
        "tcp b.test - 80 connected",
        "tcp c.test - 80 connected",
        "tcp d.test - 443 attempted",
    ]


def test_segments_that_the_capture_missed_or_swapped(tmp_path):
    connection = Connection(PROXY, 3128)
    packets = connection.talk(get("http://a.test/", method="POST", more="Content-Length: 10\r\n"))
    connection.send(bytes(10))
    first, second, _, fourth = connection.reply(status(200, b"x" * 350), 100)
    packets += [
        second,
        first,
        fourth,
        *connection.send(get("http://b.test/")),
        *connection.reply(status(200)),
    ]
    assert brief(read_packets(tmp_path, packets))[1:] == [
        f"tcp {n}.test - 80 connected by proxy" for n in "ab"
    ]


def test_a_host_that_the_snap_length_cut_is_damage(tmp_path):
    packets = Connection(PROXY, 3128).talk(connect("allowed.test.elsewhere.test:443"), status(200))
    capture = read_packets(tmp_path, packets, snap=54 + len("CONNECT allowed.test"))
    assert brief(capture) == [TO_PROXY] and "cut off" in capture.damage[0]
    capture = read_packets(tmp_path, packets, snap=96)
    assert brief(capture)[1:] == ["tcp allowed.test.elsewhere.test - 443 connected by proxy"]


def test_socks5(through):
    by_name = b"\5\1\0\3\6a.test\1\xbb"
    assert through(b"\5\1\0", b"\5\0", by_name, SOCKS_GRANTED) == ["tcp a.test - 443 connected"]
    assert through(b"\5\1\0", b"\5\0", by_name, b"\5\2\0\1" + bytes(6)) == ["tcp a.test - 443 attempted"]
    login = b"\1\4user\6secret"
    assert through(b"\5\1\2", b"\5\2", login, b"\1\0", by_name, SOCKS_GRANTED) == [
        "tcp a.test - 443 connected"
    ]
    assert through(b"\5\1\2" + login + by_name, b"\5\2\1\0" + SOCKS_GRANTED) == ["tcp a.test - 443 connected"]
    by_address = b"\5\1\0\1\xc0\0\2\7\0\x16"
    assert through(b"\5\1\0", b"\5\0", by_address, SOCKS_GRANTED) == [f"tcp - {SERVER} 22 connected"]


@pytest.mark.parametrize(
    ("asked", "reply", "expected"),
    [
        (b"\4\1\0\x50\xc0\0\2\7me\0", b"\0\x5a", f"tcp - {SERVER} 80 connected by proxy"),
        (b"\4\1\0\x50\0\0\0\1\0a.test\0", b"\0\x5b", "tcp a.test - 80 attempted by proxy"),
    ],
)
def test_socks4(tmp_path, asked, reply, expected):
    packets = Connection(PROXY, 3128).talk(asked, reply + bytes(6))
    assert brief(read_packets(tmp_path, packets)) == [TO_PROXY, expected]


def test_a_socks_relay_for_udp_is_damage(tmp_path):
    packets = Connection(PROXY, 3128).talk(b"\5\1\0", b"\5\0", b"\5\3\0\1" + bytes(6), SOCKS_GRANTED)
    assert "SOCKS" in read_packets(tmp_path, packets).damage[0]
