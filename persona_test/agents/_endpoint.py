"""An agent that lives behind an HTTP chat endpoint."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from persona_test.core.errors import AgentError, FatalModelError, InputError
from persona_test.core.messages import Messages

MAX_REPLY_BYTES = 10_000_000
_REPLY_FIELDS = ("choices", "message", "content", "reply", "response", "answer", "text", "output")


@dataclass(frozen=True)
class ChatEndpoint:
    """POSTs `{"messages": [...], **body}` as JSON, and finds the reply's text in what comes back.

    `body` may also be a function from the messages to the whole request, and `read` one from the response's JSON to
    the text.
    """

    url: str
    _: KW_ONLY
    body: Mapping[str, Any] | Callable[[Messages], Any] = field(default_factory=dict, repr=False)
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
        if len(content) > MAX_REPLY_BYTES:
            raise AgentError(f"The agent's endpoint sent more than {MAX_REPLY_BYTES:,} bytes.")
        if kind.startswith("text/plain") and self.read is None:
            return content.decode(errors="replace")
        try:
            document = json.loads(content)
        except ValueError:
            raise AgentError("The agent's endpoint sent neither JSON nor text/plain.") from None
        return self.read(document) if self.read else _find_text(document)

    def _post(self, messages: Messages) -> tuple[int, str, bytes]:
        import urllib3

        body = self.body(messages) if callable(self.body) else {"messages": messages, **self.body}
        try:
            response = _pool().request(
                "POST",
                self.url,
                json=body,
                headers=self.headers,
                timeout=self.timeout,
                redirect=False,
                preload_content=False,
            )
            content = response.read(MAX_REPLY_BYTES + 1)
            if len(content) > MAX_REPLY_BYTES:
                response.close()
            response.release_conn()
            return response.status, response.headers.get("Content-Type", ""), content
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            cause = type(getattr(error, "reason", None) or error).__name__
        # Raised outside the handler, so that no traceback shows the headers.
        raise AgentError(f"The agent's endpoint could not be reached: {cause}.")


@functools.cache
def _pool() -> Any:
    import urllib3

    # Only what the agent cannot have acted on is sent again: it may keep state.
    retries = urllib3.Retry(
        total=4,
        read=0,
        other=0,
        status_forcelist=(429, 503),
        allowed_methods=None,
        backoff_factor=0.25,
        raise_on_status=False,
    )
    return urllib3.PoolManager(maxsize=64, retries=retries)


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
