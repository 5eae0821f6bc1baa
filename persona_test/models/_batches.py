"""Fills the cache through OpenAI's batch protocol: upload a file of requests, and come back for a file of replies."""

import json
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from persona_test.core.errors import FatalModelError, InputError, ModelError
from persona_test.core.seeding import digest
from persona_test.models._apis import CHAT, JSON, ClientRequest
from persona_test.models._backend import Reply, Request
from persona_test.models._call import Caller, RunState
from persona_test.models._throttle import number_from_environment, retried
from persona_test.models.http import HttpReply
from persona_test.models.remote import BadRequest, NotFound, RemoteBackend, error_in, read_response, url_below

_DISCOUNT = 0.5
# OpenAI takes 50,000 requests or 200 MB.
_MOST_REQUESTS = 10_000
_MOST_BYTES = 2**30
_PATH = f"/v1/{CHAT}"
_ENDED = ("completed", "failed", "expired", "cancelled")


class BatchFiller:
    """Answers one model's queued requests. An open batch is noted in the cache, so a restart waits for it."""

    def __init__(self, caller: Caller, run: RunState, stopped: threading.Event) -> None:
        backend = caller.backend
        if not (isinstance(backend, RemoteBackend) and (endpoint := backend.batch_endpoint())):
            raise InputError(f"{caller.name} has no batch API in OpenAI's protocol. Run pytest instead.")
        self._caller, self._backend, self._endpoint = caller, backend, endpoint
        self._cache, self._budget, self._stopped = run.cache, run.budget, stopped
        self._note_key = digest("open batch", caller.identity)

    def fill(self) -> None:
        """Send batches until every request has an answer.

        Raises:
            ModelError: A batch failed as a whole, or all of its requests did.
        """
        queue = self._caller.batch_queue
        if (note := self._cache.get(self._note_key)) and note.value:
            batch_id, *dropped = note.value.split()
            self._backend.rejected_defaults |= set(dropped)
            self._collect(batch_id, {})
        # A reply that arrived and is of no use is left to a live run, which can give it a reasoning budget.
        missing = [key for key in queue if not self._is_answered(key)]
        while missing and not self._stopped.is_set():
            keys, missing = missing[:_MOST_REQUESTS], missing[_MOST_REQUESTS:]
            costs = [self._caller.highest_cost(queue[key]) for key in keys]
            highest = None if None in costs else _DISCOUNT * sum(filter(None, costs))
            reserved = self._budget.reserve(self._caller.name, highest)
            bodies = {key: self._body(queue[key]) for key in keys}
            spent = self._collect(self._submit(bodies), bodies)
            self._budget.settle(reserved, spent)
            missing += [key for key in keys if not self._is_answered(key) and self._body(queue[key]) != bodies[key]]

    def _is_answered(self, key: str) -> bool:
        entry = self._cache.get(key)
        return entry is not None and entry.run == self._cache.run_id

    def _body(self, request: Request) -> Any:
        if isinstance(request, ClientRequest):
            body = {name: value for name, value in request.body.items() if name not in ("stream", "stream_options")}
        else:
            body, _ = self._backend.body_for(request, batched=True)
        return {**body, "model": self._endpoint.model}

    def _submit(self, bodies: Mapping[str, object]) -> str:
        from urllib3 import encode_multipart_formdata

        lines = (json.dumps({"custom_id": key, "method": "POST", "url": _PATH, "body": bodies[key]}) for key in bodies)
        form, kind = encode_multipart_formdata({"purpose": "batch", "file": ("requests.jsonl", "\n".join(lines))})
        file = json.loads(retried(lambda: self._send("files", form, kind)))
        order = {"input_file_id": file["id"], "endpoint": _PATH, "completion_window": "24h"}
        # Not retried: an order whose answer was lost may still be billed.
        batch_id = str(json.loads(self._send("batches", json.dumps(order).encode()))["id"])
        self._note(" ".join([batch_id, *self._backend.rejected_defaults]))
        return batch_id

    def _collect(self, batch_id: str, bodies: Mapping[str, object]) -> float:
        """Wait for a batch, store its replies, and return their cost. `bodies` is empty after a restart."""
        try:
            while (batch := json.loads(self._get(f"batches/{batch_id}")))["status"] not in _ENDED:
                if self._stopped.wait(number_from_environment("PERSONA_BATCH_WAIT", 20)):
                    return 0.0
            files = [batch[name] for name in ("output_file_id", "error_file_id") if batch.get(name)]
            lines = [line for file in files for line in self._get(f"files/{file}/content").splitlines() if line.strip()]
        except NotFound:
            # The provider has deleted it, or it belongs to another account.
            self._note("")
            if not bodies:
                return 0.0
            raise
        problems = [str(error.get("message")) for error in (batch.get("errors") or {}).get("data") or ()]
        costs = []
        for line in map(json.loads, lines):
            try:
                if reply := self._store(line, bodies.get(line["custom_id"])):
                    costs.append(reply.cost or 0.0)
            except ModelError as error:
                problems.append(str(error))
        self._note("")
        if problems:
            message = f"The batch {batch_id} ended with {len(problems):,} error(s). The first: {problems[0]}"
            if bodies and not costs:
                raise ModelError(message)
            self._cache.warning = message
        return sum(costs)

    def _store(self, line: Any, body: object) -> Reply | None:
        """Store the reply in a line of a batch's output. None if later requests were adapted to its error."""
        request = self._caller.batch_queue.get(line["custom_id"]) or Request(messages=())
        response = line.get("response") or {"status_code": 400, "body": {"error": line.get("error")}}
        http = HttpReply(response.get("status_code", 200), {}, json.dumps(response.get("body")).encode())
        is_ours = not isinstance(request, ClientRequest)
        try:
            reply: Reply = read_response(self._caller.name, CHAT, http, self._endpoint.key_hint)
        except BadRequest as error:
            if not is_ours:
                raise
            self._backend.adapt(error, request, body or self._body(request))
            return None
        cost = self._caller.priced(request, self._backend.with_cost(request, reply)).cost
        dropped = self._backend.body_for(request)[1] if is_ours else ()
        reply = replace(reply, cost=cost and cost * _DISCOUNT, dropped_settings=dropped)
        self._cache.put(line["custom_id"], self._caller.entry_for(request, reply))
        self._budget.count_made(reply)
        return reply

    def _note(self, text: str) -> None:
        self._cache.put(self._note_key, self._cache.entry("remembered", text, self._caller.name))

    def _get(self, path: str) -> bytes:
        return retried(lambda: self._send(path))

    def _send(self, path: str, body: bytes | None = None, kind: str = JSON) -> bytes:
        __tracebackhide__ = True
        name, endpoint = self._caller.name, self._endpoint
        url, headers = url_below(endpoint.address, path), {**endpoint.headers, "Content-Type": kind}
        method = "POST" if body else "GET"
        reply = self._backend.client.request(method, url, body=body, headers=headers, most_bytes=_MOST_BYTES)
        if body and reply.status in (404, 405, 501):
            raise FatalModelError(f"{name} has no batch API: it answered {reply.status}. Run pytest instead.")
        if reply.status != 200:
            raise error_in(name, reply.status, reply.body.decode(errors="replace"), reply.headers, endpoint.key_hint)
        return reply.body
