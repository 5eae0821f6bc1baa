"""The model as checks and agents see it: a function from chat messages to text."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from persona_test.core.context import CaseContext, current_case
from persona_test.core.errors import InputError, ModelError, PersonaTestError
from persona_test.core.events import FailedCall
from persona_test.core.messages import Message, Messages, copied
from persona_test.core.seeding import digest, quick_digest
from persona_test.models._backend import Reply, Request
from persona_test.models._call import Caller, PendingCall, RunState
from persona_test.models._settings import DEFAULTS, merge_settings
from persona_test.models.cache import CacheEntry


class ModelOwner(Protocol):
    """What a model needs from its `ModelPool`."""

    state: RunState
    reasoning_tokens: int

    def base_url_of(self, model: Model) -> str: ...

    def close(self) -> None: ...


class Model:
    """A language model. Call it with chat messages to get the reply's text. Threads can share it.

    The `model` fixture, a `make_agent` factory and `open_model` give you one. Its calls go through the cache, the
    retries and the cost limit, and appear in the running case's transcript.
    """

    def __init__(self, caller: Caller, pool: ModelOwner, *, role: str, settings: Mapping[str, object]) -> None:
        self.caller, self.role = caller, role
        # The settings of the whole run, as from --persona-setting.
        self.chosen_settings = settings
        self.case: CaseContext | None = None
        self._pool = pool
        self._defaults: Mapping[str, object] = {}
        # Counts samples outside pytest.
        self._standalone = CaseContext()

    @property
    def name(self) -> str:
        """The model string. A client sends this name to `base_url` to reach this model."""
        return self.caller.name

    @property
    def seed(self) -> int:
        """The run's seed."""
        return self._pool.state.seed

    @property
    def can_weigh(self) -> bool:
        """Whether the model gives log-probabilities, so that `weigh` works."""
        return self.caller.backend.can_weigh

    @property
    def dry_run(self) -> bool:
        """Whether calls are only counted, as in `persona-test plan`."""
        return self._pool.state.dry_run

    @property
    def base_url(self) -> str:
        """An address on loopback for an agent's own client, which forwards its requests unchanged.

        It serves chat completions, Responses, embeddings and Anthropic's Messages.
        """
        return self._pool.base_url_of(self)

    def __call__(self, messages: Messages, **settings: Any) -> str:
        """The text of `complete(messages, **settings)`."""
        return self._ask(messages, settings.pop("keep", None), settings)[0]

    def complete(self, messages: Messages, *, keep: Callable[[Reply], object] | None = None, **settings: Any) -> Reply:
        """Ask the model.

        Args:
            messages: The chat so far, in OpenAI's format.
            keep: If given, a reply is cached only if this accepts it.
            **settings: Such as `temperature`, `max_tokens` or `tools`. None leaves a setting out.

        Returns:
            The reply, without the model's own leading reasoning block. It may be empty. If you set `max_tokens`, it
            may be truncated.

        Raises:
            ModelError: The call failed after its retries, the provider rejected it, or a token limit that you did
                not set truncated the reply.
            PromptTooLong: The prompt exceeds the context length.
            InputError: The messages or the settings are invalid.
        """
        text, entry = self._ask(messages, keep, settings)
        return entry.value.as_reply(text)

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        """Score options by log-probability.

        Args:
            prompts: Chats. If one ends in an assistant message, that message is a prefill and is continued.
            labels: The texts that a reply may start with, such as "A" or "7".

        Returns:
            For each prompt, the log-probability of each label.

        Raises:
            InputError: The model gives no log-probabilities. Check `can_weigh` first.
            ModelError: The call failed.
        """
        if not self.can_weigh:
            raise InputError(f"{self.name} gives no token probabilities. Check `model.can_weigh` first.")
        if not prompts or not labels:
            return [[] for _ in prompts]
        case, sent = self._start_call(), []
        with case.calling():
            try:
                sent = [_copied(prompt)[0] for prompt in prompts]
                return self.caller.weigh(sent, list(labels), case, self.role)
            except PersonaTestError as error:
                self.record_failure(error, sent[0] if sent else (), case)
                raise

    def with_defaults(self, **settings: Any) -> Model:
        """Get the same model with other default settings.

        Args:
            **settings: A call's own settings and --persona-setting override these. One that the server rejects is
                dropped.

        Returns:
            A model that shares this one's cache and limits.
        """
        model = self._copy()
        model._defaults = {**self._defaults, **settings}
        return model

    def bound_to(self, case: CaseContext | None) -> Model:
        """The same model, whose calls from any thread belong to this case and take its default settings."""
        model = self._copy()
        model.case = case
        return model

    def remember(self, key_parts: object, compute: Callable[[], Any]) -> Any:
        """Cache any JSON value.

        Args:
            key_parts: JSON values that hold all that decides the value, such as a version and the input.
            compute: Gives the value on a miss. If it calls an unpinned model under test, `--persona-cache auto`
                runs it again in every run.

        Returns:
            The value, as JSON would read it back.

        Raises:
            InputError: The value is not JSON.
            ModelError: This is a replay, and the cache lacks the value.
        """
        key = digest(self.caller.identity, "remembered", key_parts)
        return self._remember(lambda: key, compute)

    def remember_turn(self, key_parts: object, compute: Callable[[], Any], *, refresh: bool, formerly: object) -> Any:
        """`remember` for an agent's reply, which this model's settings and weights may decide too.

        The value is a dict if the agent called the model. `formerly` is the key of release 0.1, which held neither
        settings nor weights. Only a replay with no settings falls back on it.
        """
        identity, of_case = self.caller.identity, self.case.defaults if self.case else {}
        settings = {
            **DEFAULTS,
            **of_case,
            **self._defaults,
            **self.chosen_settings,
            "room": self._pool.reasoning_tokens,
        }

        def key() -> str:
            return digest(identity, "remembered", [key_parts, settings], self.caller.version.revision())

        former_key = None if self.chosen_settings else digest(identity, "remembered", formerly)
        return self._remember(key, compute, is_turn=True, former_key=former_key, refresh=refresh)

    def context(self) -> CaseContext:
        """The context that a call on this thread belongs to."""
        # Outside pytest nobody reads events, so each call gets a context that is then dropped.
        case = current_case(self.case, default=self._standalone)
        return CaseContext(samples=case.samples) if case is self._standalone else case

    def record_failure(self, error: PersonaTestError, messages: Messages = (), case: CaseContext | None = None) -> None:
        """Add a `FailedCall`, since the agent may hide the error behind a fallback reply."""
        case = case or self.context()
        case.add(FailedCall(by=self.role, messages=messages, error=error, reply=getattr(error, "reply", "")))

    def __repr__(self) -> str:
        return f"Model({self.name!r})"

    def __deepcopy__(self, memo: object) -> Model:
        """A copy of an agent still shares its model's cache and limits."""
        return self

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.close()

    def _copy(self) -> Model:
        """`copy.copy` takes ten times as long, and each case makes a copy."""
        model = object.__new__(type(self))
        vars(model).update(vars(self))
        return model

    def _start_call(self) -> CaseContext:
        if self.role == "model":
            self._pool.state.asked.add(self.name)
        return self.context()

    def _ask(
        self, messages: Messages, keep: Callable[[Reply], object] | None, own: Mapping[str, object]
    ) -> tuple[str, CacheEntry]:
        __tracebackhide__ = True
        case, run = self._start_call(), self.chosen_settings
        sent: Messages = ()
        defaults = {**case.defaults, **self._defaults} if self.case and self.role == "model" else self._defaults
        with case.calling():
            try:
                sent, is_plain = _copied(messages)
                settings = merge_settings(defaults, run, own, self._pool.reasoning_tokens)
                request = Request(messages=sent, settings=dict(settings.sent), defaults=settings.unchosen)
                call = PendingCall(case, self.role, request, run_settings=run, keep=keep, **settings.ours)
                quick = is_plain and quick_digest("reply", sent, settings.encoded)
                entry = self.caller.reply(call, quick or digest("reply", sent, settings.sent))
                return call.text, entry
            except PersonaTestError as error:
                self.record_failure(error, sent, case)
                raise

    def _remember(
        self,
        key_of: Callable[[], str],
        compute: Callable[[], Any],
        *,
        is_turn: bool = False,
        former_key: str | None = None,
        refresh: bool = False,
    ) -> Any:
        """A value never stands in for the calls to an unpinned model that computed it."""
        case, run, version = self.context(), self._pool.state, self.caller.version
        cache = run.cache

        def look_up() -> CacheEntry | None:
            is_unpinned, entry = version.may_have_changed(self.role), cache.get(key_of())
            if entry is None or entry.run == cache.run_id or self.role != "model" or cache.mode != "auto":
                return entry or (cache.get(former_key) if former_key and cache.mode == "replay" else None)
            if entry.valid_for is None:
                # Earlier releases did not record what a value depends on.
                return None if is_unpinned and (not is_turn or isinstance(entry.value, dict)) else entry
            return entry if entry.valid_for == version.revision() else None

        def computed() -> CacheEntry:
            calls_before = run.unpinned_calls(case)
            entry = cache.entry("remembered", _as_json(compute()), self.name)
            if self.role == "model":
                entry.valid_for = version.revision() if run.unpinned_calls(case) == calls_before else "run"
                entry.bypassed_model = self.name not in run.asked
            cache.put(key_of(), entry)
            return entry

        try:
            if (entry := computed() if refresh else look_up()) is None:
                with cache.single_flight(key_of()) as flight:
                    entry = flight.entry = flight.entry or look_up() or computed()
        except ModelError as error:
            if not any(getattr(event, "error", None) is error for event in case.events):
                self.record_failure(error, case=case)
            raise
        if entry.valid_for == "run":
            run.note_unpinned_call(case)
        if is_turn and isinstance(entry.value, dict) and not entry.bypassed_model:
            run.asked.add(self.name)
        return copy.deepcopy(entry.value)


def _as_json(value: object) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InputError(f"model.remember keeps only JSON values: {error}.") from None


def _copied(messages: Messages) -> tuple[list[Message], bool]:
    """A copy, since the caller may go on to change its list, and whether each message is just a role and a text."""
    try:
        copies = copied(messages)
        others = [
            each for each in copies if len(each) != 2 or not type(each["role"]) is type(each.get("content")) is str
        ]
        if copies and all(map(_is_message, others)):
            return copies, not others
    except (TypeError, ValueError, KeyError):
        pass
    raise InputError(f'A model takes messages such as [{{"role": "user", "content": "Hi"}}], not {messages!r:.80}.')


def _is_message(message: Mapping[str, object]) -> bool:
    has_content = isinstance(message.get("content"), (str, list))
    return isinstance(message["role"], str) and (has_content or "tool_calls" in message)
