"""An HTTP server on loopback, with a thread for each connection.

Calls block, so an event loop would hand each to a thread and back, which made a run a sixth slower.
"""

import contextvars
import socketserver
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import urlsplit

from persona_test.core.errors import InputError
from persona_test.models._apis import EVENT_STREAM, RawResponse

_MOST_REQUEST_BYTES = 64 * 2**20
_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Incoming:
    """A client's request, and the means to start a stream in answer to it."""

    method: str
    path: str
    headers: Mapping[str, str]
    read_body: Callable[[], bytes]
    write_stream: Callable[[bytes], None]


class LoopbackServer(socketserver.ThreadingTCPServer):
    """`respond` returns the whole response, including the part that it has streamed."""

    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, respond: Callable[[Incoming], RawResponse]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.respond = respond
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), name="persona-gateway", daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Where threads inherit a context, this one's is that of the case that happened to start the server."""
        contextvars.Context().run(super().finish_request, request, client_address)

    def close(self) -> None:
        """Stop listening."""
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
        pieces, self._streamed = self._pieces(), 0
        path = urlsplit(self.path).path
        response = self.server.respond(
            Incoming(self.command, path, dict(self.headers), lambda: _whole(pieces), self._write_stream)
        )
        # Until its body is read, a client may be unable to read the answer.
        for _ in pieces:
            pass
        data = response.text.encode(errors="surrogateescape")
        if not self._streamed:
            # The call has had its retries. The clients of OpenAI and Anthropic obey this header.
            self._send_head(
                response.status, response.content_type, {"Content-Length": len(data), "x-should-retry": "false"}
            )
            self.wfile.write(data)
        elif response.status == 200:
            self._write_stream(data[self._streamed :])
            self.wfile.write(b"0\r\n\r\n")
        else:
            # The provider's stream broke, so the client's breaks too.
            self.close_connection = True

    do_GET = do_POST

    def log_message(self, *arguments: Any) -> None:
        pass

    def _send_head(self, status: int, content_type: str, headers: Mapping[str, object]) -> None:
        self.send_response_only(status)
        for name, value in {"Content-Type": content_type, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _write_stream(self, data: bytes) -> None:
        """A client may stop reading. The rest of the stream is still stored, so that a replay has it."""
        with suppress(OSError):
            if not self._streamed:
                self._send_head(200, f"{EVENT_STREAM}; charset=utf-8", {"Transfer-Encoding": "chunked"})
            if data:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self._streamed += len(data)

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
