"""A real registry on loopback, a token service for it, and a front that misbehaves on request."""

import base64
import http.client
import json
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from fixtures.archives import COMPRESSORS, digest_of, image_config

OCI = "application/vnd.oci.image."
USER, PASSWORD, REFRESH_TOKEN = "auditor", "pass:wörd-7731", "refresh-5c1e90"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


def run(program, *arguments, **options):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    command = [program, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def self_signed(folder, name):
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    names = "subjectAltName=IP:127.0.0.1,DNS:registry.test"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", 2, "-subj", f"/CN={name}"]
    run("openssl", *request, "-addext", names, "-keyout", key, "-out", certificate)
    return certificate, key


class Registry:
    def __init__(self, host, storage):
        self.host, self.storage = host, storage

    def request(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.host, timeout=30)
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, dict(response.headers), response.read()

    def blob(self, name, data, kind):
        place = urlsplit(self.request("POST", f"/v2/{name}/blobs/uploads/")[1]["Location"])
        assert self.request("PUT", f"{place.path}?{place.query}&digest={digest_of(data)}", data)[0] == 201
        return {"mediaType": kind, "digest": digest_of(data), "size": len(data)}

    def manifest(self, name, tag, kind, **fields):
        data = json.dumps({"schemaVersion": 2, "mediaType": kind} | fields).encode()
        path = f"/v2/{name}/manifests/{tag or digest_of(data)}"
        status, _, said = self.request("PUT", path, data, {"Content-Type": kind})
        assert status == 201, said
        return {"mediaType": kind, "digest": digest_of(data), "size": len(data)}

    def parts(self, name, layers, compression="gzip", **config):
        kind = f"{OCI}layer.v1.tar+{compression}".rstrip("+")
        return {
            "config": self.blob(name, image_config(layers, **config), OCI + "config.v1+json"),
            "layers": [self.blob(name, COMPRESSORS[compression](layer), kind) for layer in layers],
        }

    def image(self, name, tag, layers, compression="gzip", **config):
        parts = self.parts(name, layers, compression, **config)
        return self.manifest(name, tag, OCI + "manifest.v1+json", **parts)

    def file_of(self, descriptor):
        digest = descriptor["digest"].partition(":")[2]
        return self.storage / "docker/registry/v2/blobs/sha256" / digest[:2] / digest / "data"


@contextmanager
def real_registry(folder, storage, http=None, address="127.0.0.1", **sections):
    if not shutil.which("docker-registry"):
        pytest.skip("docker-registry is not installed")
    with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as free:
        try:
            free.bind((address, 0))
        except OSError:
            pytest.skip(f"this machine has no {address}")
        port = free.getsockname()[1]
    host = f"[{address}]:{port}" if ":" in address else f"{address}:{port}"
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
        "http": {"addr": host} | (http or {}),
        "validation": {"disabled": True},  # so that it takes layers with URLs
    }
    file = folder / f"{port}.yml"
    file.write_text(json.dumps(settings | sections, default=str))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(["docker-registry", "serve", file], **quiet)
    try:
        while True:
            assert process.poll() is None, "the registry did not start"
            with suppress(OSError), socket.create_connection((address, port)):
                break
            time.sleep(0.02)
        yield Registry(host, storage)
    finally:
        process.kill()
        process.wait()


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        self.form = parse_qs(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
        self.query = parse_qs(urlsplit(self.path).query)
        self.server.seen.append(self)
        with suppress(OSError):  # the client may hang up first
            self.server.answer(self)

    do_POST = do_CONNECT = do_GET

    def reply(self, status, headers=None, body=b""):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def hang(self):
        self.server.stopping.wait(60)

    def drip(self, data):
        for byte in data:
            self.wfile.write(bytes([byte]))
            if self.server.stopping.wait(0.05):
                return

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, answer, certificate=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.answer, self.seen, self.stopping = answer, [], threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def asked(self, pattern):
        return [exchange for exchange in self.seen if re.search(pattern, exchange.path)]

    def handle_error(self, *arguments):
        pass  # the handshake that finds out whether it speaks TLS

    def stop(self):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class Front:
    """Passes requests on to a registry, but gives the first `times` that match to `fault`."""

    def __init__(self, registry, pattern="^$", fault=None, times=10**6):
        self.registry, self.pattern, self.fault, self.times = registry, pattern, fault, times

    def __call__(self, exchange):
        headers = {name: value for name, value in exchange.headers.items() if name != "Host"}
        path = exchange.path[exchange.path.index("/v2/") :]
        answer = self.registry.request("GET", path, None, headers)
        if self.times and answer[0] != 401 and re.search(self.pattern, exchange.path):
            self.times -= 1
            self.fault(exchange, *answer)
        else:
            exchange.reply(*answer)


class TokenService:
    """Signs what the registry verifies. Anybody may pull `public/*`, and only USER the rest."""

    def __init__(self, certificate, key):
        self.certificate, self.key = certificate, key

    def __call__(self, exchange):
        asked = exchange.form or exchange.query
        offered = exchange.headers.get("Authorization") or exchange.form.get("refresh_token", [None])[0]
        if offered not in (None, f"Basic {BASIC}", REFRESH_TOKEN):
            exchange.reply(401, {}, {"details": f"incorrect credentials: {offered}"})
            return
        _, name, actions = asked["scope"][0].split(":")
        access = [{"type": "repository", "name": name, "actions": actions.split(",")}]
        token = self.sign(asked["service"][0], access if offered or name.startswith("public/") else [])
        exchange.reply(200, {}, {"access_token" if exchange.form else "token": token})

    def sign(self, service, access, lifetime=600):
        def encode(data):
            data = data if isinstance(data, bytes) else json.dumps(data).encode()
            return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

        chain = [base64.b64encode(ssl.PEM_cert_to_DER_cert(self.certificate.read_text())).decode()]
        now = int(time.time())
        claims = {"iss": "tests", "aud": service, "nbf": now - 7200, "exp": now + lifetime, "access": access}
        signed = f"{encode({'typ': 'JWT', 'alg': 'RS256', 'x5c': chain})}.{encode(claims)}"
        signature = run("openssl", "dgst", "-sha256", "-sign", self.key, input=signed.encode())
        return f"{signed}.{encode(signature)}"
