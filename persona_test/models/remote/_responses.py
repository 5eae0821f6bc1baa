"""Turns a provider's HTTP response into a reply, or into the error that says what to do next."""

import json
import re
from collections.abc import Iterable, Mapping

from persona_test.core.errors import ContentFiltered, FatalModelError, ModelError, PromptTooLong, RequestRejected
from persona_test.core.secrets import redact
from persona_test.models._apis import JSON, RawReply, RawResponse, parse_body, read_reply, with_response
from persona_test.models._backend import TryAgain
from persona_test.models._throttle import retry_after
from persona_test.models.http import HttpReply

# The server is busy, in words that look like a spent quota or a long prompt: OpenRouter, DashScope and llama.cpp.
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
_FILTERED = re.compile(r"moderation|flagged|content[_ ](filter|policy|management)", re.IGNORECASE)
_BAD_KEY = re.compile(r"api[_ ]key[_ ](not valid|invalid)|(invalid|incorrect)[_ ]api[_ ]key", re.IGNORECASE)
NO_SYSTEM_ROLE = re.compile(
    r"(system (role|message|prompt)|developer instruction)s? (is |are )?not (supported|enabled)"
    r"|not support '?system|roles must alternate|only user and assistant roles",
    re.IGNORECASE,
)


class BadRequest(RequestRejected):
    """The provider does not accept the request as it is. Its own words are in `detail`."""

    def __init__(self, message: str, detail: str = "", settings: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.detail = detail
        # The settings that it objects to.
        self.settings = frozenset(settings)


class NotFound(FatalModelError):
    """The provider does not have the model, or the path."""


def read_response(name: str, api: str, http: HttpReply, key_hint: str) -> RawReply:
    """The reply in a response. An error that this raises carries the response too."""
    text = http.body.decode(errors="surrogateescape")
    response = RawResponse(
        http.status, http.headers.get("Content-Type", JSON), text if http.status == 200 else redact(text)
    )
    try:
        if http.status != 200:
            raise error_in(name, http.status, http.body.decode(errors="replace"), http.headers, key_hint)
        try:
            document = parse_body(api, http.body.decode(errors="replace"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise TryAgain(f"{name} sent broken JSON or an incomplete stream.", cause="garbled") from None
        # A server that has already sent its 200 reports a failure in the body.
        if isinstance(document, dict) and (error := document.get("error")) and not document.get("choices"):
            code = error.get("code") if isinstance(error, dict) else None
            # LM Studio answers an unknown path in this way too.
            status = code if isinstance(code, int) and code >= 400 else 404 if "Unexpected endpoint" in text else 500
            raise error_in(name, status, json.dumps({"error": error}), http.headers, key_hint)
        return RawReply(**vars(read_reply(name, api, document)), response=response)
    except ModelError as failure:
        with_response(failure, response)
        raise


def error_in(name: str, status: int, body: str, headers: Mapping[str, str], key_hint: str) -> ModelError:
    """The error for an HTTP status and a body, which is JSON or the server's own words."""
    detail = body
    try:
        document = json.loads(detail)
        error = (document[0] if isinstance(document, list) else document)["error"]
        labels = dict.fromkeys(str(error[field]) for field in ("code", "type", "param") if error.get(field))
        # A router such as OpenRouter wraps the provider's own words.
        wrapped = [json.dumps(error[field]) for field in ("metadata", "details") if error.get(field)]
        detail = " ".join([str(error["message"]), *([f"({', '.join(labels)})"] if labels else []), *wrapped])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass
    detail = " ".join(redact(detail[:20_000]).split())
    message = f"{name} answered {status}: {detail[:400].rstrip('.') or 'no reason given'}."
    wait = retry_after(headers)
    if wait is None and (delay := _RETRY_DELAY.search(detail)):
        wait = float(delay[1]) / (1000 if delay[2] == "ms" else 1)
    if status != 400 and _BUSY.search(detail):
        return TryAgain(message, cause="rate limit", retry_after=wait)
    if status == 402 or _SPENT.search(detail):
        return FatalModelError(f"{message} The account's quota or credit is spent.")
    if status in (400, 403) and _FILTERED.search(detail):
        return ContentFiltered(message)
    is_unknown_model = _NO_SUCH_MODEL.search(detail)
    if (status in (401, 403, 407) and not is_unknown_model) or _BAD_KEY.search(detail):
        return FatalModelError(f"{message} {key_hint}")
    if status in (429, 529):
        return TryAgain(message, cause="rate limit", retry_after=wait)
    if status == 413 or _TOO_LONG.search(detail):
        return PromptTooLong(message)
    if status in (404, 405, 410, 501) or 300 <= status < 400 or is_unknown_model:
        return NotFound(f"{message} Check the model's name and address (a server's usually ends in /v1).")
    if status in (408, 409, 425) or (status >= 500 and not NO_SYSTEM_ROLE.search(detail)):
        return TryAgain(message, retry_after=wait)
    return BadRequest(message, detail)
