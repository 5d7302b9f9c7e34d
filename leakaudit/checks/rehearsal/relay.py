"""The program that listens on the sandbox's loopback. It uses the standard library alone.

It prints an empty line once it listens. Then it prints each HTTP request as a line of JSON, and reads the
response as one from its input. For `null` it asks again in a moment. It ends when its input does.
"""

import base64
import json
import os
import socketserver
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import Any

LARGEST_BODY = 16 << 20
_turn = threading.Lock()


def ask(request: dict[str, Any]) -> Any:
    with _turn:
        print(json.dumps(request), flush=True)
        if not (line := sys.stdin.readline()):
            os._exit(0)
    return json.loads(line)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self) -> None:
        request = {
            "method": self.command,
            "path": self.path,
            "headers": {name.lower(): value for name, value in self.headers.items()},
            "body": base64.b64encode(self.body()).decode(),
        }
        while (response := ask(request)) is None:
            time.sleep(0.1)
        body = response["body"].encode()
        self.send_response(response["status"])
        self.send_header("Content-Type", response["content_type"])
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = relay

    def body(self) -> bytes:
        """Return the body. One that is too large is cut, so that it cannot be parsed."""
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.read(int(self.headers.get("Content-Length", 0)), LARGEST_BODY)
        body = bytearray()
        while size := int(self.rfile.readline(100).partition(b";")[0], 16):
            body += self.read(size, LARGEST_BODY - len(body))
            if len(body) == LARGEST_BODY:
                break
            self.rfile.readline(2)
        self.rfile.readline(2)
        return bytes(body)

    def read(self, size: int, room: int) -> bytes:
        return self.rfile.read(max(0, min(size, room)))


def main() -> None:
    with socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Handler) as server:
        print(flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
