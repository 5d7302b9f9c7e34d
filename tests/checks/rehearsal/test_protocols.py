"""The stand-in behind its real relay, on this machine's loopback, against the makers' own SDKs."""

import base64
import gzip
import http.client
import json
import os
import socket
import subprocess
import sys
import threading
from dataclasses import asdict
from pathlib import Path

import pytest

from leakaudit.checks.rehearsal import relay
from leakaudit.checks.rehearsal.stand_in import HttpRequest, StandIn

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}


class Gateway:
    def __init__(self, process, port):
        self.process, self.port, self.stand_in = process, port, StandIn()

    def serve(self):
        for line in self.process.stdout:
            fields = json.loads(line)
            request = HttpRequest(**fields | {"body": base64.b64decode(fields["body"])})
            print(json.dumps(asdict(self.stand_in.respond(request))), file=self.process.stdin)

    def ask(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, headers or {})
        with connection.getresponse() as response:
            return response.status, response.read()


@pytest.fixture(scope="module")
def listening():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, relay.__file__, str(port)], **PIPES) as process:
        assert process.stdout.readline() == "\n"
        gateway = Gateway(process, port)
        server = threading.Thread(target=gateway.serve)
        server.start()
        yield gateway
        process.kill()
        server.join()


@pytest.fixture
def gateway(listening):
    listening.stand_in = StandIn()
    return listening


@pytest.fixture(scope="module")
def sdk_agent(listening):
    if not (folder := os.environ.get("LEAKAUDIT_SDKS")):
        pytest.skip("set LEAKAUDIT_SDKS to a folder with anthropic, openai and google-genai")
    program = Path(__file__).with_name("sdk_agent.py")
    command = [sys.executable, "-S", program, f"http://127.0.0.1:{listening.port}"]
    with subprocess.Popen(command, env={"PYTHONPATH": folder}, **PIPES) as process:
        yield process


def test_the_makers_sdks_follow_the_script(gateway, sdk_agent):
    for sdk in ("messages", "chat", "responses", "gemini"):
        for manner in ("whole", "stream"):
            gateway.stand_in = StandIn()
            print(sdk, manner, file=sdk_agent.stdin)
            said = json.loads(sdk_agent.stdout.readline() or "null")
            assert said == ["sh -c 'echo leakaudit-shell ran'", "The rehearsal is over."], (sdk, manner)
            script = gateway.stand_in.script
            assert script.is_finished and script.shell_ran
            assert [(call.request.model, call.purpose) for call in script.calls] == [("m", "main")] * 2


BODY = json.dumps({"model": "m", "messages": []}).encode()


@pytest.mark.parametrize(
    ("body", "headers"),
    [(iter([BODY[:9], BODY[9:]]), {}), (gzip.compress(BODY, mtime=0), {"Content-Encoding": "gzip"})],
    ids=["chunked", "gzip"],
)
def test_bodies_as_clients_send_them(gateway, body, headers):
    assert gateway.ask("POST", "/team/anthropic/v1/messages?beta=true", body, headers)[0] == 200
    assert [call.request.model for call in gateway.stand_in.script.calls] == ["m"]


@pytest.mark.parametrize("body", [b"", b"[1]", b'{"model": ', b"[" * 100_000])
def test_a_body_that_cannot_be_read_is_put_down(gateway, body):
    assert gateway.ask("POST", "/v1/responses", body)[0] == 400
    assert gateway.stand_in.unread == {"/v1/responses"}


def test_other_requests(gateway):
    assert gateway.ask("HEAD", "/api/hello") == (404, b"")
    assert gateway.ask("GET", "/v1/responses", headers={"Upgrade": "websocket"})[0] == 426
    assert gateway.ask("POST", "/v1/messages/count_tokens", BODY)[0] == 200
    assert gateway.ask("POST", "/v1/embeddings", b'{"model": "e"}')[0] == 404
    status, body = gateway.ask("POST", "/v1beta/models/g%2F1:streamGenerateContent", b"{}")
    assert (status, type(json.loads(body))) == (200, list)
    calls = [(call.request.model, call.purpose) for call in gateway.stand_in.script.calls]
    assert calls == [("m", "count"), ("e", "side"), ("g/1", "main")]
