"""Reads what servers and providers send in OpenAI's protocol: completions, and refusals of a request."""

import json
import re
from collections.abc import Mapping
from typing import Any

from persona_test.core.errors import FatalModelError, ModelError, PromptTooLong
from persona_test.core.messages import ToolCall
from persona_test.core.secrets import redact
from persona_test.models._backend import Reply, TryAgain
from persona_test.models._throttle import retry_after

# Busy for now, in words that look like a spent quota or a long prompt: OpenRouter, DashScope and llama.cpp.
_BUSY = re.compile(
    r"in_flight_budget|allocated quota exceeded|error-code#token-limit|allocationquota|context size has been exceeded",
    re.IGNORECASE,
)
# Gemini gives its wait in the body.
_RETRY_DELAY = re.compile(r"(?:retryDelay\W+|retry in )(\d+(?:\.\d+)?)(m?s)", re.IGNORECASE)
_SPENT = re.compile(
    r"insufficient[_ ](quota|credits?|balance|funds)|credit balance|billing[_ ](hard[_ ]limit|not[_ ]active)"
    r"|budget has been exceeded|reached your specified API usage limits|quotaId\W+\w*PerDay"
    r"|exceeded your current quota(?!.*(per ?minute|retry in|retryDelay))",
    re.IGNORECASE | re.DOTALL,
)
_TOO_LONG = re.compile(
    r"context[_ ]?(length|size|window)|(prompt|input) is too long|maximum model length|max_model_len"
    r"|too many (input )?tokens|input token count.*exceeds|`inputs` (tokens|must have less)",
    re.IGNORECASE,
)
_NO_SUCH_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|no such) model|not a valid model|model \S+ (does not exist|not found)",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"api[_ ]key[_ ](not valid|invalid)|(invalid|incorrect)[_ ]api[_ ]key", re.IGNORECASE)
NO_SYSTEM_ROLE = re.compile(
    r"(system (role|message|prompt)|developer instruction)s? (is |are )?not (supported|enabled)"
    r"|not support '?system|roles must alternate|only user and assistant roles",
    re.IGNORECASE,
)


class Rejected(ModelError):
    """The server will not take this request as it is."""

    def __init__(self, message: str, *, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


class OutOfRoom(ModelError):
    """Reasoning used up the token limit, and the provider answered with an error in place of a cut-off reply."""


def refusal_in(name: str, status: int, body: bytes, headers: Mapping[str, str], *, key_hint: str) -> ModelError:
    """The error for a response's status and body."""
    detail = body.decode(errors="replace")
    try:
        document = json.loads(detail)
        error = (document[0] if isinstance(document, list) else document)["error"]
        labels = dict.fromkeys(str(error[field]) for field in ("code", "type", "param") if error.get(field))
        # A gateway wraps the provider's own words.
        wrapped = [json.dumps(error[field]) for field in ("metadata", "details") if error.get(field)]
        detail = " ".join([str(error["message"]), *([f"({', '.join(labels)})"] if labels else []), *wrapped])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    return refusal(name, status, detail, headers=headers, key_hint=key_hint)


def refusal(name: str, status: int, detail: str, *, headers: Mapping[str, str], key_hint: str) -> ModelError:
    """The error for an HTTP status and the server's words."""
    detail = " ".join(redact(detail[:20_000]).split())
    said = f"{name} answered {status}: {detail[:400].rstrip('.') or 'no reason given'}."
    wait = retry_after(headers)
    if wait is None and (delay := _RETRY_DELAY.search(detail)):
        wait = float(delay[1]) / (1000 if delay[2] == "ms" else 1)
    if status != 400 and _BUSY.search(detail):
        return TryAgain(said, cause="rate limit", retry_after=wait)
    if status == 402 or _SPENT.search(detail):
        return FatalModelError(f"{said} The account's quota or credit is spent.")
    # Some gateways answer 403 to one flagged prompt.
    if status == 403 and re.search("moderation|flagged", detail, re.IGNORECASE):
        return ModelError(said)
    if status in (401, 403, 407) or _BAD_KEY.search(detail):
        return FatalModelError(f"{said} {key_hint}")
    if status in (429, 529):
        return TryAgain(said, cause="rate limit", retry_after=wait)
    if "output limit was reached" in detail:
        return OutOfRoom(said)
    if status == 413 or _TOO_LONG.search(detail):
        return PromptTooLong(said)
    if status in (404, 405, 410, 501) or 300 <= status < 400 or _NO_SUCH_MODEL.search(detail):
        return FatalModelError(f"{said} Check the model's name and address (a server's usually ends in /v1).")
    if status in (408, 409, 425) or (status >= 500 and not NO_SYSTEM_ROLE.search(detail)):
        return TryAgain(said, retry_after=wait)
    return Rejected(said, detail=detail)


def read_completion(name: str, completion: Any) -> Reply:
    """The reply in a chat completion of OpenAI's protocol."""
    try:
        choice = completion["choices"][0]
        message, reason = choice["message"], choice.get("finish_reason")
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if not isinstance(text, str):
            raise TypeError
        tool_calls = tuple(map(_tool_call, message.get("tool_calls") or ()))
    except (LookupError, TypeError, AttributeError):
        raise TryAgain(f"{name} sent something other than a chat completion.", cause="garbled") from None
    if reason in ("error", "abort", "network_error", "insufficient_system_resource"):
        raise TryAgain(f"{name} broke off its reply (finish reason {reason}).", cause="garbled")
    if reason == "content_filter" and not message.get("refusal"):
        raise ModelError(f"A content filter withheld the reply of {name}.")
    usage = completion.get("usage") if isinstance(completion.get("usage"), dict) else {}
    read, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
    thought = _count(usage.get("completion_tokens_details"), "reasoning_tokens") or _count(usage, "reasoning_tokens")
    # Some providers count reasoning in `completion_tokens`, some only in the total, and some only by itself.
    billed = max(written + thought * (thought > written), _count(usage, "total_tokens") - read if read else 0)
    return Reply(
        text=text,
        cut_off=reason in ("length", "max_tokens", "model_length", "model_context_window_exceeded"),
        input_tokens=read,
        output_tokens=billed,
        tool_calls=tool_calls,
        served_by=str(completion.get("model") or ""),
        reasoned=bool(thought or billed > written or message.get("reasoning_content") or message.get("reasoning")),
    )


def _tool_call(call: Any) -> ToolCall:
    """With any other fields, such as a signature that the provider wants back."""
    arguments = call["function"].get("arguments") or "{}"
    function = {
        "name": call["function"]["name"],
        "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
    }
    return {name: value for name, value in call.items() if value is not None} | {"function": function}  # type: ignore[return-value]


def _count(usage: Any, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and 0 < count < 2**40 else 0
