"""The model as checks and agents see it: a function from chat messages to text."""

from __future__ import annotations

import copy
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from persona_test.core.errors import InputError, ModelError, PersonaTestError
from persona_test.core.events import Call, FailedCall
from persona_test.core.messages import Message, Messages, copied
from persona_test.core.seeding import digest
from persona_test.core.trace import Trace, current_trace, record, running_trace
from persona_test.models._backend import Reply, Request
from persona_test.models._cache import Entry
from persona_test.replies.reasoning import final_answer

if TYPE_CHECKING:
    from persona_test.models._pool import ModelPool
    from persona_test.models._source import Source

T = TypeVar("T")

_DEFAULTS = {"temperature": 0, "max_tokens": 512}
# These would change the reply's shape, or send the call somewhere that the cache key does not name.
_RESERVED = frozenset({"model", "messages", "stream", "n", "api_key", "api_base", "base_url"})


class Model:
    """Call it with chat messages to get the reply's text. It is safe to share between threads."""

    def __init__(self, pool: ModelPool, source: Source, *, role: str, settings: Mapping[str, Any]) -> None:
        self._pool, self._source, self._role = pool, source, role
        self._defaults: dict[str, Any] = dict(_DEFAULTS)
        self._chosen = settings
        self._outside_cases = Trace()

    @property
    def name(self) -> str:
        return self._source.caller.name

    @property
    def seed(self) -> int:
        return self._pool.seed

    @property
    def can_weigh(self) -> bool:
        return self._source.caller.backend.can_weigh

    @property
    def dry_run(self) -> bool:
        return self._source.dry_run

    def beside(self, name: str) -> Model:
        """Another model in the same role, with the same cache and limits."""
        return self._pool.model(name, self._role)

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def __deepcopy__(self, memo: object) -> Model:
        """A copy of an agent still shares its model's cache and limits."""
        return self

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.close()

    def with_defaults(self, **settings: Any) -> Model:
        """The same model with other defaults. Any setting that is given beats them, and a server may refuse them."""
        model = copy.copy(self)
        model._defaults = {**self._defaults, **settings}
        return model

    def __call__(self, messages: Messages, **settings: Any) -> str:
        return self.complete(messages, **settings).text

    def complete(self, messages: Messages, *, keep: Callable[[Reply], object] | None = None, **settings: Any) -> Reply:
        """The reply without its reasoning. With `keep`, only a reply that it accepts is cached."""
        messages = _copied(messages)
        with self._recording_failure(messages):
            return self._complete(messages, {**self._chosen, **settings}, keep)

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        """For each prompt, the log-probability that the reply starts with each label."""
        if not self.can_weigh:
            raise InputError(f"{self.name} gives no token probabilities. Check `model.can_weigh` first.")
        if not prompts or not labels:
            return [[] for _ in prompts]
        prompts, labels = [_copied(prompt) for prompt in prompts], list(labels)
        with self._recording_failure(prompts[0]):
            entry = self._source.answer(
                digest("weights", prompts, labels),
                lambda: Entry(kind="weights", value=self._source.caller.weigh(prompts, labels)),
                lambda entry: entry.kind == "weights" and list(map(len, entry.value)) == [len(labels)] * len(prompts),
            )
        shares = (math.exp(min(value, 0)) for value in entry.value[0])
        shown = ", ".join(f"P({label}) = {p:.3f}" for label, p in zip(labels, shares, strict=True))
        cached = entry.created is not None
        record(Call(by=self._role, messages=prompts[0], reply=shown, prompts=len(prompts), cached=cached))
        return [list(row) for row in entry.value]

    def remember(
        self, key_parts: object, compute: Callable[[], Any], *, refresh: bool = False, formerly: object = None
    ) -> Any:
        """Cache any JSON value. `key_parts` must hold all that decides it, such as a version and the input."""

        def compute_json() -> Any:
            value = compute()
            try:
                return json.loads(json.dumps(value, allow_nan=False))
            except (TypeError, ValueError) as error:
                raise InputError(f"model.remember keeps only JSON values: {error}.") from None

        try:
            return copy.deepcopy(self._source.remember(key_parts, compute_json, refresh=refresh, formerly=formerly))
        except ModelError as error:
            if not any(isinstance(event, FailedCall) and event.error is error for event in current_trace().events):
                record(FailedCall(by=self._role, messages=(), error=error))
            raise

    def _complete(
        self,
        messages: Messages,
        chosen: dict[str, Any],
        keep: Callable[[Reply], object] | None,
    ) -> Reply:
        settings = {name: value for name, value in {**self._defaults, **chosen}.items() if value is not None}
        allow_cut_off, sample = settings.pop("allow_cut_off", False), settings.pop("sample", None)
        allow_empty = settings.pop("allow_empty", False)
        _normalise(settings)
        if "max_tokens" in settings:
            settings["max_tokens"] += self._pool.reasoning_tokens
        request_digest = self._with_sample(digest("reply", messages, settings), settings, sample)

        def call() -> Entry:
            request = Request(
                messages=messages,
                settings=settings,
                defaults=frozenset(settings.keys() - chosen.keys()),
                seed=int(request_digest[:8], 16) >> 1,
            )
            return Entry(kind="reply", value=_stored(self._source.caller.generate(request)))

        def is_usable(stored: dict[str, Any]) -> bool:
            answer = final_answer(stored["text"])
            if stored.get("cut_off"):
                return bool(answer and allow_cut_off)
            return bool(answer or (allow_empty and answer is not None))

        def is_kept(entry: Entry) -> bool:
            # A reply made without a default of ours does not answer for the same value chosen by the user.
            if entry.kind != "reply" or not chosen.keys().isdisjoint(entry.value.get("dropped", ())):
                return False
            return is_usable(entry.value) and (keep is None or bool(keep(_restored(entry))))

        entry = self._source.answer(request_digest, call, is_kept)
        reply = _restored(entry)
        whole = entry.value["text"]
        if not is_usable(entry.value):
            error = ModelError(self._why_unusable(reply, whole, settings.get("max_tokens")))
            record(FailedCall(by=self._role, messages=messages, error=error, reply=whole))
            raise error
        record(
            Call(
                by=self._role,
                messages=messages,
                reply=reply.text or whole,
                cached=entry.created is not None,
                cut_off=reply.cut_off,
                with_reasoning=whole if reply.text and reply.text != whole.strip() else "",
                dropped_settings=reply.dropped_settings,
            )
        )
        return reply

    @contextmanager
    def _recording_failure(self, messages: Messages) -> Iterator[None]:
        __tracebackhide__ = True
        trace = current_trace()
        if trace.abandoned:
            raise ModelError("The case is over its time limit, so it makes no more calls.")
        try:
            yield
        except PersonaTestError as error:
            if not any(isinstance(event, FailedCall) and event.error is error for event in trace.events):
                trace.add(FailedCall(by=self._role, messages=messages, error=error))
            raise

    def _with_sample(self, request_digest: str, settings: Mapping[str, Any], sample: int | None) -> str:
        # With no temperature at all, servers sample.
        if settings.get("temperature", 1) == 0:
            return digest(request_digest, sample) if sample else request_digest
        trace = running_trace() or self._outside_cases
        if sample is None:
            sample = trace.next_sample(f"{self.name} {request_digest}")
        return digest(request_digest, self.seed, trace.repeat, sample)

    def _why_unusable(self, reply: Reply, raw_text: str, limit: int | None) -> str:
        if not reply.cut_off and final_answer(raw_text) is not None:
            return f"{self.name} gave an empty reply."
        limit_text = "the server's token limit" if limit is None else f"the token limit (max_tokens={limit})"
        if reply.text:
            return (
                f"The reply of {self.name} was cut off at {limit_text}. Raise it with --persona-setting max_tokens=N."
            )
        return (
            f"The reply of {self.name} was cut off before its answer, within {limit_text}. "
            "Give a reasoning model room to think with --persona-reasoning-tokens N."
        )


def _copied(messages: Messages) -> list[Message]:
    """The caller may go on to change its list, and the transcript must keep what was sent."""
    try:
        copies = copied(messages)
        if copies and all(isinstance(m["role"], str) and isinstance(m["content"], str) for m in copies):
            return copies
    except (TypeError, ValueError, KeyError):
        pass
    raise InputError(f'A model takes messages such as [{{"role": "user", "content": "Hi"}}], not {messages!r:.80}.')


def _normalise(settings: dict[str, Any]) -> None:
    if not _RESERVED.isdisjoint(settings):
        raise InputError(f"These cannot be model settings: {', '.join(sorted(_RESERVED & settings.keys()))}.")
    if "max_completion_tokens" in settings:
        settings["max_tokens"] = settings.pop("max_completion_tokens")
    limit, temperature = settings.get("max_tokens", 1), settings.get("temperature", 0)
    if type(limit) is not int or limit < 1:
        raise InputError(f"max_tokens is {limit!r}. Give a whole number from 1 up.")
    if not isinstance(temperature, int | float) or not 0 <= temperature < math.inf:
        raise InputError(f"temperature is {temperature!r}. Give a number from 0 up.")
    if "temperature" in settings:
        settings["temperature"] = float(temperature)


def _stored(reply: Reply) -> dict[str, Any]:
    fields = {
        "cut_off": reply.cut_off,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "cost": reply.cost,
        "dropped": list(reply.dropped_settings),
    }
    return {"text": reply.text} | {name: value for name, value in fields.items() if value}


def _restored(entry: Entry) -> Reply:
    value = entry.value
    return Reply(
        text=final_answer(value["text"]) or "",
        cut_off=bool(value.get("cut_off")),
        input_tokens=value.get("input_tokens", 0),
        output_tokens=value.get("output_tokens", 0),
        cost=value.get("cost"),
        dropped_settings=tuple(value.get("dropped", ())),
    )
