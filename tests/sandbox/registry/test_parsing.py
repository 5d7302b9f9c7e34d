"""References, headers and routing rules. Nothing here opens a connection."""

import pytest
from docker.auth import INDEX_NAME, INDEX_URL

from leakaudit import InputError
from leakaudit.core.errors import Unreadable
from leakaudit.sandbox.registry.headers import challenges, error_text, retry_after
from leakaudit.sandbox.registry.reference import parse_reference
from leakaudit.sandbox.registry.routes import check_hop, origin_of, proxy_for

DIGEST = "sha256:" + "ab" * 32
DEFAULT = INDEX_URL.split("/")[2]


@pytest.mark.parametrize(
    ("text", "host", "repository", "version"),
    [
        ("task", DEFAULT, "library/task", "latest"),
        ("task:5000", DEFAULT, "library/task", "5000"),
        ("team/task.x86_64.a__b--c:V1.0_rc-1", DEFAULT, "team/task.x86_64.a__b--c", "V1.0_rc-1"),
        (f"{INDEX_NAME}/task", DEFAULT, "library/task", "latest"),
        (f"{DEFAULT}/task", DEFAULT, "library/task", "latest"),
        ("localhost/task", "localhost", "task", "latest"),
        ("builder:5000/a/b/c:1", "builder:5000", "a/b/c", "1"),
        ("Builder/task", "builder", "task", "latest"),
        ("[::1]:5000/task:v1", "[::1]:5000", "task", "v1"),
        (f"r.test/task@{DIGEST}", "r.test", "task", DIGEST),
        (f"r.test:443/task:v1@{DIGEST}", "r.test:443", "task", DIGEST),
        ("http://builder/task", "builder", "task", "latest"),
        ("docker://r.test/task", "r.test", "task", "latest"),
        ("//r.test/task ", "r.test", "task", "latest"),
    ],
)
def test_reference(text, host, repository, version):
    reference = parse_reference(text)
    assert (reference.host, reference.repository, reference.version) == (host, repository, version)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "expected"),
        ("r.test/", "expected"),
        ("localhost:5000", "name a repository"),
        ("127.0.0.1:5000", "name a repository"),
        ("r.test/Task", "lower-case"),
        ("r.test/a/../b", "lower-case"),
        ("r.test/a?b=c", "lower-case"),
        ("r.test/" + "a" * 256, "longer than 255"),
        ("r.test/task:", "a tag"),
        ("r.test/task:-x", "a tag"),
        ("r.test/task@sha256:abc", "a digest"),
        ("r.test:99999/task", "HOST:PORT"),
        ("[1:2]/task", "HOST:PORT"),
        ("ftp://r.test/task", "only http"),
        (DIGEST, "NAME@DIGEST"),
    ],
)
def test_bad_reference(text, why):
    with pytest.raises(InputError, match=why):
        parse_reference(text)


@pytest.mark.parametrize(
    "text", ["me:s3cret@r.test/task", "https://me:s3cret@r.test", f"me:s3cret@r.test/t@{DIGEST}"]
)
def test_password_in_a_reference_is_not_repeated(text):
    with pytest.raises(InputError, match="docker login") as caught:
        parse_reference(text)
    assert "s3cret" not in str(caught.value)


def test_challenges():
    header = (
        r'Basic realm="a, \"b\"", BEARER Realm="https://t.test/?a=b",service=r.test, scope="r:x:pull,push"'
    )
    assert challenges(header) == {
        "basic": {"realm": 'a, "b"'},
        "bearer": {"realm": "https://t.test/?a=b", "service": "r.test", "scope": "r:x:pull,push"},
    }


def test_retry_after():
    now = "Tue, 01 Jun 2021 10:00:00 GMT"
    headers = ["7", "Tue, 01 Jun 2021 10:00:09 GMT", "Tue, 01 Jun 2021 09:00:00 GMT", "-1", "soon", ""]
    assert [retry_after(header, now) for header in headers] == [7, 9, 0, 0, 0, 0]
    assert retry_after("\x1e8") == 8


def test_error_text():
    bodies = [b'{"errors": [{"code": "DENIED", "message": "no"}]}', b'{"details": "bad"}', b"busy\n", b"<p>x"]
    assert list(map(error_text, bodies)) == ["DENIED: no", "bad", "busy", ""]


@pytest.mark.parametrize(
    ("source", "target", "insecure", "followed"),
    [
        ("https://r.test", "https://cdn.test", False, True),
        ("https://r.test", "http://r.test", False, False),
        ("https://r.test", "http://cdn.test", True, False),
        ("http://r.test", "http://cdn.test", True, True),
        ("http://localhost", "http://cdn.test", False, False),
        ("http://localhost", "http://127.0.0.1:9000", False, True),
        ("https://r.test", "https://localhost", False, False),
        ("https://r.test", "https://127.1", False, False),
        ("https://r.test", "https://[::ffff:127.0.0.1]", False, False),
        ("https://r.test", "https://[fe80::1]", False, False),
    ],
)
def test_hops(source, target, insecure, followed):
    try:
        check_hop(origin_of(source), origin_of(target), insecure=insecure)
    except Unreadable:
        assert not followed
    else:
        assert followed


def test_proxy_choice(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", ".inner.test")
    urls = ["https://r.test", "http://r.test", "https://r.inner.test", "https://localhost", "https://[::1]:1"]
    assert [proxy_for(origin_of(url)) for url in urls] == ["http://proxy.test:3128", None, None, None, None]
