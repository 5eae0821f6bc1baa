"""What the two remote routes share: reading replies and refusals, and adapting a request that a server rejects."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from persona_test.core.errors import FatalModelError, ModelError, PromptTooLong
from persona_test.core.messages import Messages
from persona_test.core.secrets import redact
from persona_test.models._backend import Backend, Reply, Request, TryAgain
from persona_test.models._throttle import number_from_environment, retry_after

MAX_REPLY_BYTES = 8 * 2**20

_SPENT = re.compile(
    r"insufficient[_ ](quota|credits?|balance|funds)|credit balance|billing[_ ](hard[_ ]limit|not[_ ]active)"
    r"|budget has been exceeded|exceeded your current quota(?!.*(per ?minute|retry in))",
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
_NO_SYSTEM_ROLE = re.compile(
    r"(system (role|message|prompt)|developer instruction)s? (is |are )?not (supported|enabled)"
    r"|not support '?system|roles must alternate|only user and assistant roles",
    re.IGNORECASE,
)


class Rejected(ModelError):
    """The server will not take this request as it is."""

    def __init__(self, message: str, *, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


class RemoteBackend(Backend):
    def __init__(self, name: str) -> None:
        self.name = name
        self.timeout = number_from_environment("PERSONA_CALL_TIMEOUT", 120) or None
        # What this model turned out to need, so that it is found out once.
        self._refused: frozenset[str] = frozenset()
        self._limit_name = "max_tokens"
        self._takes_system_role = True

    @abstractmethod
    def send(self, messages: Messages, settings: dict[str, Any]) -> Reply: ...

    def generate(self, request: Request) -> Reply:
        wanted, droppable = dict(request.settings), request.defaults - {"max_tokens"}
        if wanted.get("temperature", 1) > 0 and "seed" not in wanted:
            wanted["seed"], droppable = request.seed, droppable | {"seed"}
        while True:
            dropped = self._refused & droppable & wanted.keys()
            settings = {
                self._limit_name if name == "max_tokens" else name: value
                for name, value in wanted.items()
                if name not in dropped
            }
            messages = request.messages if self._takes_system_role else _without_system_role(request.messages)
            try:
                reply = self.send(messages, settings)
            except Rejected as error:
                self._adapt(error, messages, settings, droppable)
            else:
                return replace(reply, dropped_settings=tuple(sorted(dropped))) if dropped else reply

    def _adapt(self, error: Rejected, messages: Messages, settings: dict[str, Any], droppable: frozenset[str]) -> None:
        """Change what later requests send, or raise."""
        named = {name for name in settings if re.search(rf"\b{re.escape(name)}\b", error.detail, re.IGNORECASE)}
        if "max_tokens" in named and "max_completion_tokens" in error.detail:
            self._limit_name = "max_completion_tokens"
        elif _NO_SYSTEM_ROLE.search(error.detail) and any(message["role"] == "system" for message in messages):
            self._takes_system_role = False
        elif named & droppable:
            self._refused |= named & droppable
        elif named:
            raise FatalModelError(f"{error} Change or remove the setting {' and '.join(sorted(named))}.")
        else:
            raise error


def _without_system_role(messages: Messages) -> Messages:
    preamble = [message["content"] for message in messages if message["role"] == "system"]
    turns = [message for message in messages if message["role"] != "system"]
    if not preamble:
        return turns
    if turns and turns[0]["role"] == "user":
        preamble.append(turns.pop(0)["content"])
    return [{"role": "user", "content": "\n\n".join(preamble)}, *turns]


def refusal(name: str, status: int, detail: str, *, headers: Mapping[str, str], key_hint: str) -> ModelError:
    """The error for an HTTP status and the server's words."""
    detail = " ".join(redact(detail[:20_000]).split())
    said = f"{name} answered {status}: {detail[:400].rstrip('.') or 'no reason given'}."
    if status == 402 or _SPENT.search(detail):
        return FatalModelError(f"{said} The account's quota or credit is spent.")
    # Some gateways answer 403 to one flagged prompt.
    if status == 403 and re.search("moderation|flagged", detail, re.IGNORECASE):
        return ModelError(said)
    if status in (401, 403, 407) or _BAD_KEY.search(detail):
        return FatalModelError(f"{said} {key_hint}")
    if status in (429, 529):
        return TryAgain(said, cause="rate limit", retry_after=retry_after(headers))
    # OpenAI's answer when reasoning uses up the limit. It names max_tokens, yet concerns only this call.
    if "output limit was reached" in detail:
        return ModelError(f"{said} Give a reasoning model room to think with --persona-reasoning-tokens N.")
    if status == 413 or _TOO_LONG.search(detail):
        return PromptTooLong(said)
    if status in (404, 405, 410, 501) or 300 <= status < 400 or _NO_SUCH_MODEL.search(detail):
        return FatalModelError(f"{said} Check the model's name and address (a server's usually ends in /v1).")
    if status in (408, 409, 425) or (status >= 500 and not _NO_SYSTEM_ROLE.search(detail)):
        return TryAgain(said, retry_after=retry_after(headers))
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
    except (LookupError, TypeError, AttributeError):
        raise TryAgain(f"{name} sent something other than a chat completion.", cause="garbled") from None
    if reason in ("error", "abort", "network_error", "insufficient_system_resource"):
        raise TryAgain(f"{name} broke off its reply (finish reason {reason}).", cause="garbled")
    if reason == "content_filter" and not message.get("refusal"):
        raise ModelError(f"A content filter withheld the reply of {name}.")
    usage = completion.get("usage")
    return Reply(
        text=text,
        cut_off=reason in ("length", "max_tokens", "model_length", "model_context_window_exceeded"),
        input_tokens=_count(usage, "prompt_tokens"),
        output_tokens=_count(usage, "completion_tokens"),
    )


def _count(usage: Any, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and 0 < count < 2**40 else 0
