"""An agent that lives behind an HTTP chat endpoint."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from persona_test.core.errors import AgentError, FatalModelError, InputError, ModelError
from persona_test.core.messages import Messages

_REPLY_FIELDS = ("choices", "message", "content", "reply", "response", "answer", "text", "output")


@dataclass(frozen=True)
class ChatEndpoint:
    """POSTs `{"messages": [...], **body}` as JSON, and finds the reply's text in what comes back.

    `body` may also be a function from the messages to the whole request, and `read` one from the response's JSON to
    the text.
    """

    url: str
    _: KW_ONLY
    body: Mapping[str, object] | Callable[[Messages], Any] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    read: Callable[[Any], str] | None = None
    timeout: float = 120
    cache_version: str | None = None

    stateless: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise InputError("A ChatEndpoint's address must start with http:// or https://.")

    def __call__(self, messages: Messages) -> str:
        status, kind, content = self._post(messages)
        if status in (401, 403):
            raise FatalModelError(f"The agent's endpoint answered {status}. Check the `headers` of the ChatEndpoint.")
        # An error's body is left out, because servers echo keys.
        if not 200 <= status < 300:
            raise AgentError(f"The agent's endpoint answered {status}.")
        if kind.startswith("text/plain") and self.read is None:
            return content.decode(errors="replace")
        try:
            document = json.loads(content)
        except ValueError:
            raise AgentError("The agent's endpoint sent neither JSON nor text/plain.") from None
        return self.read(document) if self.read else _find_text(document)

    def _post(self, messages: Messages) -> tuple[int, str, bytes]:
        from persona_test.models import TryAgain
        from persona_test.models.http import HttpReply, retried, retry_after

        body = self.body(messages) if callable(self.body) else {"messages": messages, **self.body}
        data = json.dumps(body).encode()

        def attempt() -> HttpReply:
            __tracebackhide__ = True
            headers = {"Content-Type": "application/json", **self.headers}
            try:
                reply = _client(self.timeout).request("POST", self.url, body=data, headers=headers)
            except TryAgain as error:
                # Only what the agent cannot have acted on is sent again: it may keep state.
                raise (error if error.cause == "unreachable" else ModelError(str(error))) from None
            if reply.status in (429, 503):
                raise TryAgain(f"It answered {reply.status}.", retry_after=retry_after(reply.headers))
            return reply

        try:
            status, headers, content = retried(attempt)
            return status, headers.get("Content-Type", ""), content
        except (ModelError, InputError) as error:
            reason = str(error)
        # Raised outside the handler, so that no traceback shows the headers.
        raise AgentError(f"The agent's endpoint gave no reply. {reason}")


@functools.cache
def _client(timeout: float) -> Any:
    from persona_test.models.http import HttpClient

    return HttpClient(timeout)


def _find_text(document: Any) -> str:
    while not isinstance(document, str):
        if isinstance(document, list) and document:
            document = document[0]
        elif isinstance(document, dict) and (names := [name for name in _REPLY_FIELDS if name in document]):
            if document.get("finish_reason") == "length" or document.get("stop_reason") == "max_tokens":
                raise AgentError("The reply from the agent's endpoint was cut off at its token limit.")
            document = document[names[0]]
        else:
            raise AgentError(
                f"The agent's endpoint sent no text under any of {', '.join(_REPLY_FIELDS)}. Give the ChatEndpoint a "
                "`read` function that finds it."
            )
    return document
