"""A loopback server that speaks OpenAI's and Anthropic's APIs and answers by a Python function."""

import json
import re
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(kw_only=True)
class Raw:
    """An HTTP response, sent as it is. A body that is an iterator is sent piece by piece, and any other as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    # Seconds of silence before the response, and between the bytes of its body.
    stall: float = 0
    trickle: float = 0
    # Close the connection after this many bytes of the body; at 0, before the headers.
    drop_after: int | None = None


def error(status, message="scripted failure", *, code=None, headers=None):
    return Raw(status=status, body={"error": {"message": message, "code": code}}, headers=headers or {})


def completion(text, *, finish_reason="stop", input_tokens=10, output_tokens=2, **message):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text, **message}}
    usage = {
        "prompt_tokens": input_tokens,
        "completion_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    fields = {"id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted"}
    return Raw(body={**fields, "choices": [choice], "usage": usage})


def anthropic_message(text, *, stop_reason="end_turn"):
    fields = {"id": "scripted", "type": "message", "role": "assistant", "model": "scripted", "stop_sequence": None}
    content, usage = [{"type": "text", "text": text}], {"input_tokens": 10, "output_tokens": 2}
    return Raw(body={**fields, "content": content, "stop_reason": stop_reason, "usage": usage})


def response_of(*items):
    """A response of the Responses API. A text stands for a message."""
    output = [
        {"type": "message", "id": "m1", "role": "assistant", "status": "completed", "content": [_output_text(item)]}
        if isinstance(item, str)
        else item
        for item in items
    ]
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12, **details}
    fields = {"id": "r1", "object": "response", "created_at": 1, "model": "scripted", "status": "completed"}
    return Raw(body={**fields, "output": output, "usage": usage})


def _output_text(text):
    return {"type": "output_text", "text": text, "annotations": []}


def event_stream(*events):
    """Server-sent events. A function among them is called when its turn comes, and sends nothing."""

    def pieces():
        for event in events:
            if callable(event):
                event()
            elif isinstance(event, str):
                yield f"data: {event}\n\n".encode()
            else:
                name = f"event: {event['type']}\n" if "type" in event else ""
                yield f"{name}data: {json.dumps(event)}\n\n".encode()

    return Raw(body=pieces(), headers={"Content-Type": "text/event-stream"})


def chunk(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "scripted", "object": "chat.completion.chunk", "created": 1, "model": "scripted", "choices": [choice]}


def answer_to(path, body, text):
    """The text in the API that the request used, as a stream if it asked for one."""
    if path.endswith("/embeddings"):
        data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
        return Raw(body={"object": "list", "model": "scripted", "data": data, "usage": {"prompt_tokens": 10}})
    words = re.findall(r"\s*\S+", text or "")
    if path.endswith("/messages"):
        whole = anthropic_message(text)
        deltas = [{"type": "text_delta", "text": word} for word in words]
        events = [
            {"type": "message_start", "message": {**whole.body, "content": [], "stop_reason": None}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
            {"type": "message_stop"},
        ]
    elif path.endswith("/responses"):
        whole, place = response_of(text), {"item_id": "m1", "output_index": 0, "content_index": 0}
        events = [
            {"type": "response.created", "response": {**whole.body, "status": "in_progress", "output": []}},
            *({"type": "response.output_text.delta", "delta": word, **place} for word in words),
            {"type": "response.completed", "response": whole.body},
        ]
    else:
        whole = completion(text)
        usage = [{**chunk(), "choices": [], "usage": whole.body["usage"]}] if body.get("stream_options") else []
        events = [chunk(role="assistant"), *(chunk(content=word) for word in words), chunk("stop"), *usage, "[DONE]"]
    return event_stream(*events) if body.get("stream") else whole


def in_turn(*responses, times=None):
    """A `reply` that gives each response once and the last for ever. `times` gets the time of each request."""
    remaining = iter(responses)

    def reply(messages):
        if times is not None:
            times.append(time.monotonic())
        return next(remaining, responses[-1])

    return reply


class ScriptedServer:
    """`reply(messages)` gives text or a Raw. `respond(body)` does the same from the request's whole body.

    `.requests` holds the bodies, `.headers` their headers, and `.peak` the most requests that were open at once.
    """

    def __init__(self, reply=lambda messages: "A", latency=0, *, respond=None):
        self.reply, self.latency = reply, latency
        self.respond = respond or (lambda body: self.reply(body.get("messages") or body.get("input")))
        self.requests, self.headers, self.paths = [], [], []
        self.open = self.peak = 0
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.connections = []
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.model = f"scripted@{self.url}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.script.connections.append(self.connection)
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        script, size = self.server.script, int(self.headers["Content-Length"])
        data = self.rfile.read(size)
        if len(data) < size:
            self.close_connection = True
            return
        body = json.loads(data)
        with script.lock:
            script.requests.append(body)
            script.headers.append(self.headers)
            script.paths.append(self.path)
            script.open += 1
            script.peak = max(script.peak, script.open)
        try:
            response = script.respond(body)
            if not isinstance(response, Raw):
                response = answer_to(self.path.partition("?")[0], body, response)
            script.closing.wait(script.latency + response.stall)
        finally:
            with script.lock:
                script.open -= 1
        self._send(response)

    def _send(self, response):
        self.close_connection = response.drop_after is not None
        if response.drop_after == 0:
            return
        if isinstance(response.body, Iterator):
            self._send_pieces(response)
            return
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": len(data), **response.headers}
        lines = [f"HTTP/1.1 {response.status} Scripted", *(f"{name}: {value}" for name, value in headers.items())]
        head, data = "\r\n".join([*lines, "", ""]).encode(), data[: response.drop_after]
        if not response.trickle:
            self.wfile.write(head + data)
            return
        self.wfile.write(head)
        for byte in data:
            self.wfile.write(bytes([byte]))
            self.server.script.closing.wait(response.trickle)

    def _send_pieces(self, response):
        self.send_response_only(response.status)
        for name, value in {**response.headers, "Transfer-Encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in response.body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        if response.drop_after is None:
            self.wfile.write(b"0\r\n\r\n")
