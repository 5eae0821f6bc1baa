"""An HTTP server on loopback, with a thread for each connection.

Calls block, so an event loop would hand each to a thread and back, which made a run a sixth slower.
"""

import contextvars
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from persona_test.core.errors import InputError

_MOST_REQUEST_BYTES = 64 * 2**20
_POLL_SECONDS = 0.02

# From a method, a path and a function that reads the body, to a status, a content type and a text.
Respond = Callable[[str, str, Callable[[], bytes]], tuple[int, str, str]]


class LoopbackServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, respond: Respond) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), name="persona-gateway", daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Where threads inherit a context, this one's is that of the case that happened to start the server."""
        contextvars.Context().run(super().finish_request, request, client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client may hang up at any time."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    # A client that is never closed keeps its thread only this long.
    timeout = 60

    def do_POST(self) -> None:
        pieces = self._pieces()
        status, content_type, text = self.server.respond(self.command, urlsplit(self.path).path, lambda: _whole(pieces))
        # Until its body is read, a client may be unable to read the answer.
        for _ in pieces:
            pass
        data = text.encode()
        self.send_response_only(status)
        self.send_header("Content-Type", f"{content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *arguments: Any) -> None:
        pass

    def _pieces(self) -> Iterator[bytes]:
        try:
            if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
                yield from self._next(int(self.headers.get("Content-Length", 0)))
                return
            while size := int(self.rfile.readline(1024).partition(b";")[0], 16):
                yield from self._next(size)
                self.rfile.readline(2)
            while self.rfile.readline(1024).strip():
                pass
        except ValueError:
            self.close_connection = True

    def _next(self, size: int) -> Iterator[bytes]:
        while size > 0 and (piece := self.rfile.read(min(size, 2**20))):
            size -= len(piece)
            yield piece


def _whole(pieces: Iterator[bytes]) -> bytes:
    data = bytearray()
    for piece in pieces:
        data += piece
        if len(data) > _MOST_REQUEST_BYTES:
            raise InputError(f"A request to model.base_url exceeds {_MOST_REQUEST_BYTES >> 20} MiB. Send less at once.")
    return bytes(data)
