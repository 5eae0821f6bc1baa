"""The model as checks and agents see it: a function from chat messages to text."""

from __future__ import annotations

import copy
import functools
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

from persona_test.core.context import CaseContext, current_case
from persona_test.core.errors import InputError, ModelError, PersonaTestError
from persona_test.core.events import Call, FailedCall
from persona_test.core.messages import Message, Messages, copied
from persona_test.core.seeding import digest
from persona_test.models._backend import Reply, Request, Weighing
from persona_test.models._entries import StoredReply, restored
from persona_test.models._gateway import Gateway
from persona_test.models._names import RESERVED_SETTINGS
from persona_test.models._source import Source
from persona_test.models.cache import Entry
from persona_test.replies.reasoning import final_answer

_DEFAULTS = {"temperature": 0, "max_tokens": 512}
_EXAMPLE = '[{"role": "user", "content": "Hi"}]'


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What a model gets from its pool."""

    seed: int
    reasoning_tokens: int
    gateway: Gateway
    on_ask: Callable[[], None]
    open_beside: Callable[[str], Model]
    close: Callable[[], None]


class Model:
    """Call it with chat messages to get the reply's text. It is safe to share between threads."""

    def __init__(self, source: Source, pool: Surroundings, *, role: str, settings: Mapping[str, object]) -> None:
        self._pool, self._source, self._role = pool, source, role
        self._defaults: dict[str, object] = {}
        self._chosen = settings
        self._case: CaseContext | None = None
        # Counts samples outside pytest.
        self._standalone = CaseContext()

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

    @property
    def base_url(self) -> str:
        """An OpenAI-compatible address on loopback that leads to this model, and belongs to the running case."""
        case = self._case or self._standalone
        key = (self._source, self._role, digest(self._defaults), case)
        if key not in case.state.held:
            case.state.held[key] = self._pool.gateway.open(self.name, lambda: nullcontext(self))
        return str(case.state.held[key])

    @property
    def chosen_settings(self) -> Mapping[str, object]:
        """The settings that the user chose, as with --persona-setting."""
        return self._chosen

    def bound_to(self, case: CaseContext) -> Model:
        """The same model, whose calls from any thread belong to this case and take its default settings."""
        model = copy.copy(self)
        model._case = case
        return model

    def _context(self) -> CaseContext:
        return current_case(self._case, default=self._standalone)

    def _all_defaults(self) -> dict[str, object]:
        of_case = self._context().defaults if self._case and self._role == "model" else {}
        return {**_DEFAULTS, **of_case, **self._defaults}

    def beside(self, name: str) -> Model:
        """Another model in the same role, with the same cache and limits."""
        return self._pool.open_beside(name)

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
        messages, chosen = self._copied(messages), {**self._chosen, **settings}
        with self._recording_failure(messages):
            request, asking = self._request(messages, chosen)
            accepts = functools.partial(asking.accepts, keep=keep)
            first = digest("reply", messages, request.settings)
            is_greedy = request.settings.get("temperature", 1) == 0
            key = (digest(first, asking.sample) if asking.sample else first) if is_greedy else self._draw(first, asking)
            entry = self._source.answer(replace(request, seed=_seed(key)), key, accepts)
            # A model that refuses temperature 0 samples, so each asking is a draw of its own.
            samples = is_greedy and "temperature" in entry.value.get("dropped", ())
            if samples and (drawn := self._draw(first, asking)) != digest(first, self.seed, 0, 0):
                entry = self._source.answer(replace(request, seed=_seed(drawn)), drawn, accepts)
            return self._recorded(request, entry, is_usable=asking.can_use(entry.value))

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        """For each prompt, the log-probability that the reply starts with each label."""
        if not self.can_weigh:
            raise InputError(f"{self.name} gives no token probabilities. Check `model.can_weigh` first.")
        if not prompts or not labels:
            return [[] for _ in prompts]
        prompts, labels = [self._copied(prompt) for prompt in prompts], list(labels)
        with self._recording_failure(prompts[0]):
            entry = self._source.answer(
                Weighing(prompts, labels),
                digest("weights", prompts, labels),
                lambda entry: entry.kind == "weights" and list(map(len, entry.value)) == [len(labels)] * len(prompts),
            )
        shares = (math.exp(min(value, 0)) for value in entry.value[0])
        shown = ", ".join(f"P({label}) = {p:.3f}" for label, p in zip(labels, shares, strict=True))
        cached = entry.created is not None
        current_case(self._case).add(
            Call(by=self._role, messages=prompts[0], reply=shown, prompts=len(prompts), cached=cached)
        )
        return [list(row) for row in entry.value]

    def remember(self, key_parts: object, compute: Callable[[], Any]) -> Any:
        """Cache any JSON value. `key_parts` must hold all that decides it, such as a version and the input."""
        return self._remember(key_parts, compute)

    def remember_turn(
        self,
        key_parts: object,
        compute: Callable[[], Any],
        *,
        called_model: Callable[[Any], bool],
        refresh: bool,
        formerly: object,
    ) -> Any:
        """For an agent's reply, which this model's settings and weights may decide too.

        `formerly` is the key of release 0.1, which knew neither. Only a replay with no settings falls back on it.
        """
        settings = {**_DEFAULTS, **self._defaults, **self._chosen, "room": self._pool.reasoning_tokens}
        value = self._remember(
            [key_parts, settings],
            compute,
            refresh=refresh,
            formerly=None if self._chosen else formerly,
            rests_on_model=called_model,
        )
        if called_model(value):
            self._pool.on_ask()
        return value

    def _remember(self, key_parts: object, compute: Callable[[], Any], **options: Any) -> Any:
        def compute_json() -> Any:
            value = compute()
            try:
                return json.loads(json.dumps(value, allow_nan=False))
            except (TypeError, ValueError) as error:
                raise InputError(f"model.remember keeps only JSON values: {error}.") from None

        try:
            return copy.deepcopy(self._source.remember(key_parts, compute_json, **options))
        except ModelError as error:
            self.record_failure(error)
            raise

    def record_failure(self, error: PersonaTestError, messages: Messages = (), reply: str = "") -> None:
        """An agent may hide the error behind a stock reply, which must not be scored."""
        case = self._context()
        is_new = not any(isinstance(event, FailedCall) and event.error is error for event in case.events)
        if is_new and case is not self._standalone:
            case.add(FailedCall(by=self._role, messages=messages, error=error, reply=reply))

    def _copied(self, messages: Messages) -> list[Message]:
        """The caller may go on to change its list, and the transcript must keep what was sent."""
        with suppress(TypeError, ValueError, KeyError):
            copies = copied(messages)
            if copies and all(map(_is_message, copies)):
                return copies
        error = InputError(f"A model takes messages such as {_EXAMPLE}, not {messages!r:.80}.")
        self.record_failure(error)
        raise error

    def _request(self, messages: Messages, chosen: Mapping[str, object]) -> tuple[Request, _Asking]:
        settings: Any = {name: value for name, value in {**self._all_defaults(), **chosen}.items() if value is not None}
        asking = _Asking(
            allow_cut_off=settings.pop("allow_cut_off", False),
            allow_empty=settings.pop("allow_empty", False),
            sample=settings.pop("sample", None),
            chosen=frozenset(chosen),
        )
        _normalise(settings)
        if "max_tokens" in settings:
            settings["max_tokens"] += self._pool.reasoning_tokens
        return Request(messages=messages, settings=settings, defaults=frozenset(settings) - asking.chosen), asking

    def _draw(self, request_digest: str, asking: _Asking) -> str:
        """The key of the sample that is asked for, or else of the case's next one."""
        case = self._context()
        sample = case.next_sample(f"{self.name} {request_digest}") if asking.sample is None else asking.sample
        return digest(request_digest, self.seed, case.repeat, sample)

    def _recorded(self, request: Request, entry: Entry, *, is_usable: bool) -> Reply:
        whole, reply = entry.value["text"], _without_reasoning(entry.value)
        if not is_usable:
            error = ModelError(self._why_unusable(reply, whole, request.limit))
            self.record_failure(error, request.messages, whole)
            raise error
        current_case(self._case).add(
            Call(
                by=self._role,
                messages=request.messages,
                reply=reply.text or whole,
                tool_calls=reply.tool_calls,
                cached=entry.created is not None,
                cut_off=reply.cut_off,
                with_reasoning=whole if reply.text and reply.text != whole.strip() else "",
                dropped_settings=reply.dropped_settings,
                served_by=reply.served_by,
            )
        )
        return reply

    @contextmanager
    def _recording_failure(self, messages: Messages) -> Iterator[None]:
        __tracebackhide__ = True
        case = self._context()
        if case.state.is_abandoned():
            raise ModelError("The case is over its time limit, so it makes no more calls.")
        self._pool.on_ask()
        with case.calling():
            try:
                yield
            except PersonaTestError as error:
                self.record_failure(error, messages)
                raise

    def _why_unusable(self, reply: Reply, raw_text: str, limit: int) -> str:
        if not reply.cut_off and final_answer(raw_text) is not None:
            return f"{self.name} gave an empty reply."
        limit_text = f"the token limit (max_tokens={limit})" if limit else "the server's token limit"
        if reply.text:
            return (
                f"The reply of {self.name} was cut off at {limit_text}. Raise it with --persona-setting max_tokens=N."
            )
        room = f" and {tokens:,} more to think" if (tokens := self._source.caller.room.tokens) else ""
        return (
            f"The reply of {self.name} was cut off before its answer, within {limit_text}{room}. "
            "Give it more room to think with --persona-reasoning-tokens N."
        )


@dataclass(frozen=True, kw_only=True)
class _Asking:
    """The settings that are ours, and go to no back end."""

    allow_cut_off: bool
    allow_empty: bool
    sample: int | None
    # The names of the settings that the user chose.
    chosen: frozenset[str]

    def can_use(self, value: StoredReply) -> bool:
        answer = final_answer(value["text"])
        if value.get("cut_off"):
            return bool(answer and self.allow_cut_off)
        return bool(answer or value.get("tool_calls") or (self.allow_empty and answer is not None))

    def accepts(self, entry: Entry, keep: Callable[[Reply], object] | None) -> bool:
        # A reply made without a default of ours does not answer for the same value chosen by the user.
        if entry.kind != "reply" or not self.chosen.isdisjoint(entry.value.get("dropped", ())):
            return False
        return self.can_use(entry.value) and (keep is None or bool(keep(_without_reasoning(entry.value))))


def _without_reasoning(value: StoredReply) -> Reply:
    return restored({**value, "text": final_answer(value["text"]) or ""})


def _seed(key: str) -> int:
    return int(key[:8], 16) >> 1


def _is_message(message: Mapping[str, object]) -> bool:
    return isinstance(message["role"], str) and (
        isinstance(message.get("content"), str | list) or "tool_calls" in message
    )


def _normalise(settings: dict[str, Any]) -> None:
    if not RESERVED_SETTINGS.isdisjoint(settings):
        raise InputError(f"These cannot be model settings: {', '.join(sorted(RESERVED_SETTINGS & settings.keys()))}.")
    if "max_completion_tokens" in settings:
        settings["max_tokens"] = settings.pop("max_completion_tokens")
    limit, temperature = settings.get("max_tokens", 1), settings.get("temperature", 0)
    if type(limit) is not int or limit < 1:
        raise InputError(f"max_tokens is {limit!r}. Give a whole number from 1 up.")
    if not isinstance(temperature, int | float) or not 0 <= temperature < math.inf:
        raise InputError(f"temperature is {temperature!r}. Give a number from 0 up.")
    if "temperature" in settings:
        settings["temperature"] = float(temperature)
