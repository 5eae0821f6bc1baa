"""An agent behind an HTTP chat endpoint, which either gets the whole conversation or keeps the session itself."""

from __future__ import annotations

import functools
import json
import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from email.message import Message as HeaderParser
from typing import Any, Literal

from persona_test.agents._streams import Event, assemble, parse_events, raise_if_failed
from persona_test.core.errors import AgentError, FatalModelError, InputError, ModelError
from persona_test.core.messages import Messages, ToolCall
from persona_test.core.secrets import keep_secret
from persona_test.models import TryAgain
from persona_test.models.http import HttpClient, HttpReply, retried, retry_after
from persona_test.replies.payloads import Payload, read_payload

_JSON_LINES = ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines")
_SECRET_HEADER = re.compile("key|token|secret|auth|pass|cookie|credential|signature|access|jwt", re.IGNORECASE)
_NAMING_HEADER = re.compile("id$|user|session|version|character|persona|model|accept|type", re.IGNORECASE)
_RANDOM_TEXT = re.compile(r"(?=.*\d)[\w.+/=-]{16,}")
# One client for each time limit, so that connections are kept between cases.
_client = functools.cache(HttpClient)


@dataclass(frozen=True, kw_only=True)
class ServerSession:
    """Where a server that keeps the conversation expects the session's id. Name exactly one place.

    Args:
        field: A field of the request's JSON body.
        header: A header of the request.
        cookie: A cookie.
        issued_by: With "client", each conversation gets a new random id. With "server", the first request has no id,
            and the id is read from the field, header or cookie of the same name in the response.

    Raises:
        InputError: If no place or several are named, or `issued_by` is neither "client" nor "server".
    """

    field: str = ""
    header: str = ""
    cookie: str = ""
    issued_by: Literal["client", "server"] = "client"

    def __post_init__(self) -> None:
        if sum(map(bool, (self.field, self.header, self.cookie))) != 1:
            raise InputError('Give a ServerSession one of field, header or cookie, such as field="session_id".')
        if self.issued_by not in ("client", "server"):
            raise InputError(f'A ServerSession is issued_by "client" or "server", not {self.issued_by!r}.')


@dataclass(frozen=True)
class ChatEndpoint:
    """An agent that is reached by a POST of JSON. Return one from the `make_agent` factory.

    The reply is the text of all the messages in the response, unchanged. It may be plain text, JSON, server-sent
    events or lines of JSON. Reasoning items are not part of it, and tool calls go to `agent.tool_calls`.

    Args:
        url: The endpoint's address.
        body: Fields that are sent beside `messages`, or a function from the messages to the whole request body.
        headers: Headers for every request. Keys among them are masked in all that is printed or stored.
        read: A function from the response's JSON to the reply's text, for a shape that is not recognised. For a
            stream it is called with each event, and returns that event's piece of the text or None.
        timeout: The most seconds that one reply may take.
        cache_version: Lets later runs reuse the replies, until you change it.
        session: For a server that keeps the conversation. Each request then holds only the new message.

    Raises:
        InputError: If `url` is not an HTTP address, or `session` is not a `ServerSession`.
    """

    url: str
    _: KW_ONLY
    body: Mapping[str, object] | Callable[[Messages], Any] = field(default_factory=dict, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    read: Callable[[Any], str | None] | None = None
    timeout: float = 120
    cache_version: str | None = None
    session: ServerSession | None = None

    def __post_init__(self) -> None:
        if not self.url.lower().startswith(("http://", "https://")):
            raise InputError("A ChatEndpoint's address must start with http:// or https://.")
        if not isinstance(self.session, ServerSession | None):
            raise InputError('A ChatEndpoint\'s session is a ServerSession, such as ServerSession(field="session_id").')
        keep_secret(*_keys_in(self.headers))

    def __call__(self, messages: Messages) -> str:
        if self.session:
            raise InputError(
                "A ChatEndpoint with a session holds many conversations. Return it from `make_agent` as it is, or "
                "open one with `connect()` and use its `ask(text)`."
            )
        return _reply_in(_post(self, _body_for(self, messages), {}), self.read)

    def connect(self) -> ChatEndpoint | Connection:
        """Open one user's connection, which has `ask(text)`. An endpoint with no `session` returns itself."""
        return Connection(self, self.session) if self.session else self


class Connection:
    """One user's state at a server that keeps the session: the session's id, and the cookies that it has set."""

    def __init__(self, endpoint: ChatEndpoint, session: ServerSession) -> None:
        self.endpoint = endpoint
        self.cache_version = endpoint.cache_version
        self._session = session
        self._cookies: dict[str, str] = {}
        self.next_session()

    def next_session(self, after: timedelta | None = None) -> None:
        """Start a new chat as the same user. Only the server knows its clock, so `after` changes nothing."""
        self.session_id: object = str(uuid.uuid4()) if self._session.issued_by == "client" else None
        self._cookies.pop(self._session.cookie, None)

    def ask(self, text: str) -> str:
        """Send one message in the current session, and return the reply."""
        response = _post(self.endpoint, self._body(text), self._headers())
        reply = _reply_in(response, self.endpoint.read)
        self._cookies |= _cookies_in(response)
        # A server may issue a new id with every reply.
        if self._session.issued_by == "server":
            self.session_id = self._issued_id(response)
        return reply

    def _body(self, text: str) -> object:
        body = _body_for(self.endpoint, [{"role": "user", "content": text}])
        if not self._session.field or self.session_id is None:
            return body
        if not isinstance(body, Mapping):
            raise InputError(f"The ChatEndpoint's `body` must return a dict, to hold {self._session.field!r}.")
        return {**body, self._session.field: self.session_id}

    def _headers(self) -> dict[str, str]:
        headers, cookies = {}, dict(self._cookies)
        if self.session_id is not None and self._session.header:
            headers[self._session.header] = str(self.session_id)
        if self.session_id is not None and self._session.cookie:
            cookies.setdefault(self._session.cookie, str(self.session_id))
        if cookies:
            given = [value for name, value in self.endpoint.headers.items() if name.lower() == "cookie"]
            headers["Cookie"] = "; ".join([*given, *map("=".join, cookies.items())])
        return headers

    def _issued_id(self, response: HttpReply) -> object:
        session = self._session
        if session.field:
            found = _find_field([event.data for event in _events_in(response)], session.field)
        else:
            found = response.headers.get(session.header) if session.header else self._cookies.get(session.cookie)
        if found is None and self.session_id is None:
            place = "field" if session.field else "header" if session.header else "cookie"
            raise AgentError(
                f"The endpoint's first response has no {place} {getattr(session, place)!r} with the session's id. "
                'Check the name in the ServerSession, or use issued_by="client".'
            )
        return self.session_id if found is None else found


class ReplyWithTools(str):
    """A reply's text, with the tool calls that the response showed."""

    tool_calls: Sequence[ToolCall] = ()

    @classmethod
    def of(cls, text: str, tool_calls: Sequence[ToolCall]) -> ReplyWithTools:
        reply = cls(text)
        reply.tool_calls = tool_calls
        return reply


def _body_for(endpoint: ChatEndpoint, messages: Messages) -> object:
    return endpoint.body(messages) if callable(endpoint.body) else {"messages": messages, **endpoint.body}


def _post(endpoint: ChatEndpoint, body: object, session_headers: Mapping[str, str]) -> HttpReply:
    data = json.dumps(body).encode()

    def attempt() -> HttpReply:
        __tracebackhide__ = True
        given = [("Content-Type", "application/json"), *endpoint.headers.items(), *session_headers.items()]
        headers = dict({name.lower(): (name, value) for name, value in given}.values())
        try:
            response = _client(endpoint.timeout).request("POST", endpoint.url, body=data, headers=headers)
        except TryAgain as error:
            # The agent may keep state, so a request is sent again only if it cannot have arrived.
            raise (error if error.cause == "unreachable" else ModelError(str(error))) from None
        if response.status in (429, 503):
            raise TryAgain(f"It answered {response.status}.", retry_after=retry_after(response.headers))
        return response

    try:
        response = retried(attempt)
    except (ModelError, InputError) as error:
        reason = str(error)
    else:
        if response.status in (401, 403):
            raise FatalModelError(f"The agent's endpoint answered {response.status}. Check the ChatEndpoint's headers.")
        # An error's body is left out, because servers echo keys.
        if not 200 <= response.status < 300:
            raise AgentError(f"The agent's endpoint answered {response.status}.")
        return response
    # Raised outside the handler, so that no traceback shows the headers.
    raise AgentError(f"The agent's endpoint gave no reply. {reason}")


def _reply_in(response: HttpReply, read: Callable[[Any], str | None] | None) -> str:
    media_type, text = _decoded(response)
    if _is_stream(media_type, text):
        events = _events_in(response)
        raise_if_failed(events)
        found = Payload(["".join(read(event.data) or "" for event in events)]) if read else assemble(events)
    elif media_type == "text/plain" and read is None:
        return text
    elif not (events := _events_in(response)):
        raise AgentError("The agent's endpoint sent neither JSON, a stream of events nor text/plain.")
    elif read:
        return read(events[0].data)  # type: ignore[return-value]  # The agent refuses what is not text.
    elif _is_only_an_error(events[0].data):
        raise AgentError("The agent's endpoint answered 200 with an `error` field. See the server's log.")
    else:
        found = read_payload(events[0].data)
    if found is None:
        raise AgentError(
            "The agent's endpoint sent no text under a known name, such as reply, message, content or choices. Give "
            "the ChatEndpoint a `read` function that finds it."
        )
    return ReplyWithTools.of(found.text, found.tool_calls)


def _is_only_an_error(document: object) -> bool:
    """Beside an `error`, a `message` describes the error. Any other text is shown to the user."""
    if not (isinstance(document, dict) and document.get("error")):
        return False
    found = read_payload({name: value for name, value in document.items() if name != "message"})
    return not (found and found.text)


def _decoded(response: HttpReply) -> tuple[str, str]:
    """The media type and the body's text."""
    parser = HeaderParser()
    parser["Content-Type"] = response.headers.get("Content-Type") or "application/json"
    return parser.get_content_type(), response.body.decode(parser.get_content_charset("utf-8-sig"), errors="replace")


def _is_stream(media_type: str, text: str) -> bool:
    # Frameworks often send events under their default type.
    return media_type in ("text/event-stream", *_JSON_LINES) or bool(re.match(r"data: ?\{|event: ?\S+\r?\ndata:", text))


def _events_in(response: HttpReply) -> list[Event]:
    """A stream's events, or a JSON body as one event."""
    media_type, text = _decoded(response)
    if _is_stream(media_type, text):
        return parse_events(text, server_sent=media_type not in _JSON_LINES)
    try:
        return [Event("", json.loads(text))]
    except (ValueError, RecursionError):
        return []


def _find_field(level: list[Any], name: str) -> object:
    """The value of the least deeply nested field with this name."""
    while level:
        objects = [value for value in level if isinstance(value, dict)]
        if found := [each[name] for each in objects if each.get(name) not in (None, "")]:
            return found[0]
        lists = [value for value in level if isinstance(value, list)]
        level = [child for parent in (*map(dict.values, objects), *lists) for child in parent]
    return None


def _cookies_in(response: HttpReply) -> dict[str, str]:
    headers: Any = response.headers
    lines = (getattr(headers, "get_list", None) or headers.getlist)("Set-Cookie")
    pairs = (line.partition(";")[0].partition("=") for line in lines)
    return {name.strip(): value.strip() for name, _, value in pairs}


def _keys_in(headers: Mapping[str, str]) -> Iterator[str]:
    """Each credential among the headers, also without its scheme ("Bearer") or its cookie's name."""
    for name, value in headers.items():
        if not isinstance(value, str):
            raise InputError(f"The ChatEndpoint's header {name!r} must be text. Is its environment variable set?")
        token = value.strip().rpartition(" ")[2]
        if name.lower() == "cookie":
            yield from (pair.partition("=")[2].strip() for pair in value.split(";"))
        elif _SECRET_HEADER.search(name) or (_RANDOM_TEXT.fullmatch(token) and not _NAMING_HEADER.search(name)):
            yield token
