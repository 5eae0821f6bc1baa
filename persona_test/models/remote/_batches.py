"""OpenAI's batch protocol: upload a file of requests, and come back for a file of replies."""

import contextlib
import json
from collections.abc import Callable, Mapping
from typing import Any

from persona_test.core.errors import FatalModelError, ModelError
from persona_test.models._backend import Reply, Request
from persona_test.models.http import HttpClient, retried
from persona_test.models.remote._protocol import read_completion, refusal_in

_ENDPOINT = "/v1/chat/completions"
_ENDED = ("completed", "failed", "expired", "cancelled")
_MOST_BYTES = 2**30


class BatchApi:
    """`body_of` gives the chat completion's body for a request, and `price` adds the cost to a reply."""

    def __init__(
        self,
        name: str,
        address: str,
        headers: Mapping[str, str],
        body_of: Callable[[Request], Mapping[str, object]],
        price: Callable[[Reply], Reply] = lambda reply: reply,
    ) -> None:
        self._name, self._address, self._headers = name, address, headers
        self._body_of, self._price = body_of, price

    def submit(self, requests: Mapping[str, Request]) -> str:
        """The batch's id. Each reply will come under its request's key."""
        from urllib3 import encode_multipart_formdata

        lines = (
            json.dumps({"custom_id": key, "method": "POST", "url": _ENDPOINT, "body": self._body_of(request)})
            for key, request in requests.items()
        )
        form, kind = encode_multipart_formdata({"purpose": "batch", "file": ("requests.jsonl", "\n".join(lines))})
        file = json.loads(retried(lambda: self._send("POST", "files", form, kind)))
        order = {"input_file_id": file["id"], "endpoint": _ENDPOINT, "completion_window": "24h"}
        # Not retried: an order whose answer was lost may still be billed.
        return str(json.loads(self._send("POST", "batches", json.dumps(order).encode()))["id"])

    def results(self, batch_id: str) -> dict[str, Reply] | None:
        """None while the batch runs. A request that failed has no reply."""
        batch = json.loads(retried(lambda: self._send("GET", f"batches/{batch_id}")))
        if batch["status"] not in _ENDED:
            return None
        replies = {}
        if output := batch.get("output_file_id"):
            lines = retried(lambda: self._send("GET", f"files/{output}/content")).splitlines()
            for line in map(json.loads, filter(bytes.strip, lines)):
                response: Any = line.get("response") or {}
                with contextlib.suppress(ModelError):
                    replies[line["custom_id"]] = self._price(read_completion(self._name, response.get("body")))
        return replies

    def _send(self, method: str, path: str, body: bytes | None = None, kind: str = "application/json") -> bytes:
        __tracebackhide__ = True
        headers = {**self._headers, "Content-Type": kind}
        with HttpClient() as client:
            reply = client.request(
                method, f"{self._address}/{path}", body=body, headers=headers, most_bytes=_MOST_BYTES
            )
        if reply.status in (404, 405, 501) and method == "POST":
            raise FatalModelError(f"{self._name} has no batch API: it answered {reply.status}. Run pytest instead.")
        if reply.status != 200:
            raise refusal_in(self._name, reply.status, reply.body, reply.headers, key_hint="Check the key.")
        return reply.body
