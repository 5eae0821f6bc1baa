"""The providers' HTTP APIs: chat completions, Responses, embeddings and Anthropic's Messages.

The gateway passes requests and responses on unchanged. They are read here only for the transcript and the cost.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from persona_test.core.errors import ContentFiltered, InputError, ModelError
from persona_test.core.messages import ToolCall
from persona_test.models._backend import Reply, Request, TryAgain

CHAT, RESPONSES, MESSAGES, EMBEDDINGS = "chat/completions", "responses", "messages", "embeddings"
MODERATIONS, COUNT_TOKENS = FREE_APIS = "moderations", "messages/count_tokens"
# Where a route lacks one of these, it is translated to a chat completion.
TRANSLATABLE_APIS = (RESPONSES, MESSAGES)
# These write no text, so they do not sample.
UTILITY_APIS = (EMBEDDINGS, *FREE_APIS)
APIS = (CHAT, *TRANSLATABLE_APIS, *UTILITY_APIS)
JSON, EVENT_STREAM = "application/json", "text/event-stream"
# These say who is asking. They are forwarded, but in a cache key they would only cause misses.
BOOKKEEPING_FIELDS = ("model", "user", "metadata", "store", "safety_identifier", "prompt_cache_key")

_PROMPT_FIELDS = ("messages", "input", "instructions", "system")
_LIMIT_FIELDS = ("max_completion_tokens", "max_output_tokens")
TRUNCATED = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
ABORTED = ("error", "abort", "network_error", "insufficient_system_resource")
_END_OF_STREAM = re.compile(rb'\[DONE]|message_stop|response\.(completed|incomplete|failed)|finish_reason": ?"|"error"')


class UnsupportedApi(ModelError):
    """The route does not speak the API that a client used."""


@dataclass(frozen=True)
class RawResponse:
    """An HTTP response as the provider sent it."""

    status: int
    content_type: str
    # Bytes that are not UTF-8 are kept as surrogate escapes.
    text: str


class Relay:
    """Passes a stream on as it arrives, but not its end: the call must be recorded before the client carries on."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        self._write = write
        self.bytes_sent = 0
        self.is_paused = False

    def __call__(self, chunk: bytes) -> None:
        self.is_paused = self.is_paused or bool(_END_OF_STREAM.search(chunk))
        if not self.is_paused:
            self._write(chunk)
            self.bytes_sent += len(chunk)


@dataclass(frozen=True, kw_only=True)
class ClientRequest(Request):
    """A request that an agent's own client sent to the gateway. `messages` and `settings` are read from `body`."""

    api: str
    body: Any
    headers: Mapping[str, str]
    relay: Relay


@dataclass(frozen=True, kw_only=True)
class RawReply(Reply):
    """A reply, with the response that it was read from."""

    response: RawResponse


def api_of(request: Request) -> str:
    """The API that a request uses. Our own are chat completions."""
    return request.api if isinstance(request, ClientRequest) else CHAT


def response_of(outcome: object) -> RawResponse | None:
    """The provider's response behind a reply or an error, if there is one."""
    return getattr(outcome, "response", None)


def with_response(error: ModelError, response: RawResponse | None) -> ModelError:
    """The error, carrying the response that the gateway will pass on to the client."""
    vars(error)["response"] = response
    return error


def read_request(api: str, data: bytes, headers: Mapping[str, str], relay: Relay) -> ClientRequest:
    """Parse what a client sent. Validating it is left to the provider."""
    try:
        body = json.loads(data)
        prompt = body.get("messages") or body.get("input") or []
        messages = list(map(_message, prompt if isinstance(prompt, list) else [prompt]))
    except (ValueError, AttributeError, RecursionError):
        raise InputError("A request to model.base_url must be a JSON object.") from None
    if system := body.get("instructions") or body.get("system"):
        messages.insert(0, {"role": "system", "content": system})
    settings = {
        "max_tokens" if name in _LIMIT_FIELDS else name: value
        for name, value in body.items()
        if value is not None and name not in (*_PROMPT_FIELDS, *BOOKKEEPING_FIELDS, "stream", "stream_options")
    }
    if not isinstance(settings.get("max_tokens", 0), int):
        del settings["max_tokens"]
    return ClientRequest(messages=messages, settings=settings, api=api, body=body, headers=headers, relay=relay)


def _message(item: Any) -> Any:
    """An item of any API's prompt as a chat message."""
    if not isinstance(item, dict):
        return {"role": "user", "content": str(item)}
    if isinstance(item.get("role"), str):
        return item
    if "output" in item:
        return {"role": "tool", "tool_call_id": str(item.get("call_id")), "content": item["output"]}
    return {"role": "assistant", "content": "", "tool_calls": [_tool_call(item)] if "name" in item else []}


def parse_body(api: str, text: str) -> Any:
    """The JSON document of a response. The events of a stream are joined into one.

    Raises:
        ValueError: It is not JSON, or the stream ends early.
    """
    text = text.lstrip("\ufeff \r\n")
    if not text.startswith(("data:", "event:", "id:", "retry:", ":")):
        return json.loads(text)
    lines = [line[5:].strip() for line in text.split("\n") if line.startswith("data:")]
    events = [json.loads(line) for line in lines if line not in ("", "[DONE]")]
    for event in events:
        if event.get("error") or event.get("type") == "error":
            return {"error": event.get("error") or event}
    if api == RESPONSES:
        document: Any = next((event["response"] for event in reversed(events) if "response" in event), {})
        items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
        is_complete = document.get("status") not in (None, "in_progress")
        document["output"] = document.get("output") or items
    elif api == MESSAGES:
        document = _join_message_events(events)
        is_complete = bool(document.get("stop_reason"))
    else:
        document = _join_chat_events(events)
        is_complete = "[DONE]" in lines or bool(document["choices"][0]["finish_reason"])
    if not is_complete:
        raise ValueError("the stream ends early")
    return document


def _join_chat_events(events: list[Any]) -> Any:
    choices = [choice for event in events for choice in event.get("choices") or () if not choice.get("index")]
    deltas = [choice.get("delta") or {} for choice in choices]
    calls: dict[int, Any] = {}
    for part in (part for delta in deltas for part in delta.get("tool_calls") or ()):
        call = calls.setdefault(part.get("index", len(calls)), {"id": part.get("id"), "name": "", "arguments": ""})
        for field in ("name", "arguments"):
            call[field] += (part.get("function") or part.get("custom") or {}).get(field) or ""
    texts = {field: "".join(_text(delta.get(field)) for delta in deltas) for field in ("content", "refusal")}
    reason = next((choice["finish_reason"] for choice in choices if choice.get("finish_reason")), None)
    latest = {name: value for event in events for name, value in event.items() if value}
    return {**latest, "choices": [{"message": {**texts, "tool_calls": [*calls.values()]}, "finish_reason": reason}]}


def _join_message_events(events: list[Any]) -> Any:
    document: Any = {"usage": {}}
    blocks: dict[int, Any] = {}
    for event in events:
        delta = event.get("delta") or {}
        if "content_block" in event:
            blocks[event["index"]] = {"text": "", **event["content_block"], "input": ""}
        elif event["type"] == "content_block_delta":
            blocks[event["index"]]["text"] += delta.get("text", "")
            blocks[event["index"]]["input"] += delta.get("partial_json", "")
        else:
            document |= event.get("message") or delta
            document["usage"] |= event.get("usage") or {}
    return {**document, "content": [*blocks.values()]}


def read_reply(name: str, api: str, document: Any) -> Reply:
    """The reply in a response's document.

    Raises:
        TryAgain: The document does not follow the API, or the provider aborted the reply.
        ContentFiltered: A content filter withheld the reply.
    """
    try:
        message, reason = _message_and_finish_reason(api, document)
        text = _text(message.get("content")) or _text(message.get("refusal"))
        tool_calls = tuple(map(_tool_call, message.get("tool_calls") or ()))
    except (LookupError, TypeError, AttributeError):
        raise TryAgain(f"{name} sent something other than a response of /{api}.", cause="garbled") from None
    if reason in ABORTED:
        raise TryAgain(f"{name} aborted its reply (finish reason {reason}).", cause="garbled")
    if reason == "content_filter" and not message.get("refusal"):
        raise ContentFiltered(f"A content filter withheld the reply of {name}.")
    usage = document.get("usage") if isinstance(document.get("usage"), dict) else {}
    cached = _count(usage, "cache_creation_input_tokens") + _count(usage, "cache_read_input_tokens")
    read = _count(usage, "prompt_tokens") or _count(usage, "input_tokens") + cached
    written = _count(usage, "completion_tokens") or _count(usage, "output_tokens")
    reasoning = _count(usage.get("completion_tokens_details"), "reasoning_tokens") or _count(usage, "reasoning_tokens")
    # Some providers count reasoning in `completion_tokens`, some only in the total, and some only by itself.
    billed = max(written + reasoning * (reasoning > written), _count(usage, "total_tokens") - read if read else 0)
    return Reply(
        text=text,
        cut_off=reason in TRUNCATED,
        input_tokens=read,
        output_tokens=billed,
        tool_calls=tool_calls,
        served_by=str(document.get("model") or ""),
        reasoned=bool(reasoning or billed > written or message.get("reasoning_content") or message.get("reasoning")),
    )


def _message_and_finish_reason(api: str, document: Any) -> tuple[Any, str | None]:
    if api == CHAT:
        return document["choices"][0]["message"], document["choices"][0].get("finish_reason")
    if api in UTILITY_APIS:
        return {"content": f"[/{api}]"}, None
    if api == MESSAGES:
        calls = [block for block in document["content"] if block["type"] == "tool_use"]
        return {"content": document["content"], "tool_calls": calls}, document.get("stop_reason")
    parts = [part for item in document["output"] if item["type"] == "message" for part in item["content"]]
    calls = [item for item in document["output"] if item["type"] in ("function_call", "custom_tool_call")]
    return {"content": parts, "tool_calls": calls}, (document.get("incomplete_details") or {}).get("reason")


def _text(content: Any) -> str:
    if isinstance(content, str | None):
        return content or ""
    return "".join(part.get("text") or part.get("refusal") or "" for part in content)


def _tool_call(call: Any) -> ToolCall:
    """A tool call of any API in the chat format."""
    called = call.get("function") or call.get("custom") or call
    arguments = called.get("arguments") or called.get("input") or "{}"
    function = {"name": called["name"], "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    # A provider may want other fields back, such as a signature.
    fields = {"id": call.get("call_id") or call.get("id"), "type": "function"} if called is call else call
    return {name: value for name, value in fields.items() if value is not None} | {"function": function}  # type: ignore[return-value]


def _count(usage: Any, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and 0 < count < 2**40 else 0


def write_response(name: str, request: ClientRequest, reply: Reply) -> RawResponse:
    """The response for a reply that did not come over HTTP: from a local model, a plugin or a dry run."""
    read, written = reply.input_tokens, reply.output_tokens
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    head = {"id": "chatcmpl-persona-test", "object": "chat.completion", "created": 1, "model": reply.served_by or name}
    if request.api in UTILITY_APIS:
        # A dry run's placeholder, with the fields of all three.
        vector = [1.0] * request.body.get("dimensions", 1536)
        data = [{"index": index, "embedding": vector} for index in range(len(request.messages))]
        results = [{"flagged": False, "categories": {}} for _ in data]
        fields = {"data": data, "results": results, "input_tokens": read, "usage": usage}
        return RawResponse(200, JSON, json.dumps(head | fields))
    reason = "length" if reply.cut_off else "tool_calls" if reply.tool_calls else "stop"
    if not request.body.get("stream"):
        tools = {"content": reply.text or None, "tool_calls": reply.tool_calls} if reply.tool_calls else {}
        choice = {"index": 0, "message": {"role": "assistant", "content": reply.text, **tools}, "finish_reason": reason}
        return RawResponse(200, JSON, json.dumps({**head, "choices": [choice], "usage": usage}))
    chunks: list[Any] = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in _deltas(reply)]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
    if (request.body.get("stream_options") or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps({**head, "object": "chat.completion.chunk", **chunk}) for chunk in chunks]
    return RawResponse(200, EVENT_STREAM, "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))


def _deltas(reply: Reply) -> Iterator[object]:
    yield {"role": "assistant", "content": ""}
    yield from ({"content": words} for words in re.findall(r"(?:\s*\S+){1,4}|\s+", reply.text))
    yield from ({"tool_calls": [{**call, "index": index}]} for index, call in enumerate(reply.tool_calls))


def error_response(status: int, message: str, code: str) -> RawResponse:
    """An error in the shape that both OpenAI's and Anthropic's clients read."""
    error = {"message": message, "type": "invalid_request_error" if status < 500 else "api_error", "code": code}
    return RawResponse(status, JSON, json.dumps({"type": "error", "error": error}))
