"""One model call, from top to bottom: its key, the cache, the throttle, the back end, the store and the event."""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from persona_test.core.context import CaseContext, active_case
from persona_test.core.errors import (
    ContentFiltered,
    FatalModelError,
    ModelError,
    PersonaTestError,
    PromptTooLong,
    RequestRejected,
)
from persona_test.core.events import Call
from persona_test.core.messages import Messages
from persona_test.core.secrets import redact
from persona_test.core.seeding import digest
from persona_test.models._apis import CHAT, EMBEDDINGS, ClientRequest, UnsupportedApi, response_of, with_response
from persona_test.models._backend import Backend, Reply, Request, TryAgain
from persona_test.models._budget import Budget, Prices, billed_tokens, likely_tokens, most_tokens
from persona_test.models._throttle import Throttle
from persona_test.models.cache import Entry, ReplyCache, StoredReply
from persona_test.replies.reasoning import final_answer, without_leading_reasoning

_DATED_SNAPSHOT = re.compile(r"(?<!\d)20\d\d-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])(?!\d)")
_REJECTIONS = {"too long": PromptTooLong, "filtered": ContentFiltered, "rejected": RequestRejected}
# The tokens that a model may gain for its reasoning. They are in no key, so a replay does not need them.
_REASONING_BUDGETS = (0, 4096, 16384)
_SMALLEST_REASONING_BUDGET = 512
# JSON has no minus infinity, and the exponential of this is zero too.
_IMPOSSIBLE = -1e4
_DRY_RUN_REPLY = "A"


@dataclass(kw_only=True)
class RunState:
    """What the calls to all models of a run share."""

    cache: ReplyCache
    budget: Budget
    prices: Prices | None
    seed: int
    dry_run: bool
    batched: bool
    # The models under test that were asked, and those whose earlier replies were not reused.
    asked: set[str] = field(default_factory=set)
    asked_again: set[str] = field(default_factory=set)
    # The model under test that each server answered for, by the name that it reported.
    served: dict[tuple[str, str], Caller] = field(default_factory=dict)
    # Calls to an unpinned model on threads outside any case, such as the gateway's. Any case may have caused them.
    unpinned_calls: int = 0


@dataclass(kw_only=True, slots=True)
class CallOptions:
    """Who makes a call, and which replies they accept. None of this goes to the back end."""

    case: CaseContext
    # Only the role "model" is under test.
    role: str
    allow_cut_off: bool = True
    allow_empty: bool = True
    # The caller set the token limit itself, so no reasoning budget is added to it.
    exact_limit: bool = True
    sample: int | None = None
    # The names of the settings that hold for the whole run.
    run_settings: frozenset[str] = frozenset()
    keep: Callable[[Reply], object] | None = None


class Caller:
    """Makes the calls to one back end."""

    def __init__(self, name: str, backend: Backend, throttle: Throttle, run: RunState) -> None:
        self.name, self.backend, self.throttle = name, backend, throttle
        self.identity = digest(dict(backend.identity))
        # In a batched run, the requests that missed the cache, by key.
        self.batch_queue: dict[str, Request] = {}
        self.reasoning_budget = 0
        self._run, self._cache = run, run.cache
        self._prices = Prices(input=0, output=0) if backend.in_process else run.prices
        self._revision: str | None = None
        self._is_revision_current, self._is_pinned = False, backend.pinned
        # The name that the server reported in this run's latest live call.
        self._snapshot: str | None = None
        self._revision_lock, self._snapshot_lock = threading.Lock(), threading.Lock()
        self._has_answered, self._first_calls = threading.Event(), itertools.count()
        # Hidden reasoning or a missing token limit can make a call cost more than was reserved for it.
        self._dearest_overrun = 0.0
        self._fatal: FatalModelError | None = None

    # What can be asked. Each of these computes a digest, gets an entry for it, and adds the event.

    def reply(self, request: Request, request_digest: str, options: CallOptions) -> tuple[Reply, Entry]:
        """The reply to a request, and the entry that holds it."""

        def is_wanted(entry: Entry) -> bool:
            value = entry.value
            # A reply that was made without one of our defaults cannot stand in for the same value chosen by the user.
            if entry.kind != "reply" or any(
                name in request.settings and name not in request.defaults for name in value.dropped_settings
            ):
                return False
            reply = _as_reply(value, request)
            return _is_usable(reply, options) and (options.keep is None or bool(options.keep(reply)))

        def generate(key: str) -> Entry:
            return self._generate(replace(request, seed=int(sample[:8], 16) >> 1), key, options)

        is_greedy = request.settings.get("temperature") == 0 or getattr(request, "api", "") == EMBEDDINGS
        if is_greedy:
            sample = digest(request_digest, options.sample) if options.sample else request_digest
        else:
            sample = self._next_sample(request_digest, options)
        entry, is_cached = self._entry(sample, options, is_wanted, generate)
        # A model that rejects temperature 0 samples, so each call draws a sample of its own.
        if is_greedy and "temperature" in entry.value.dropped_settings:
            sample = self._next_sample(request_digest, options)
            if sample != digest(request_digest, self._run.seed, 0, 0):
                entry, is_cached = self._entry(sample, options, is_wanted, generate)

        reply, whole = _as_reply(entry.value, request), entry.value.text
        if not _is_usable(reply, options):
            error = ModelError(self._why_unusable(reply, request.limit))
            vars(error)["reply"] = whole
            raise error
        options.case.add(
            Call(
                by=options.role,
                messages=request.messages,
                reply=reply.text or whole,
                tool_calls=reply.tool_calls,
                cached=is_cached,
                cut_off=reply.cut_off,
                with_reasoning=whole if reply.text and reply.text.strip() != whole.strip() else "",
                model=self.name,
                settings=request.settings,
                dropped_settings=reply.dropped_settings,
                served_by=reply.served_by,
            )
        )
        return reply, entry

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str], options: CallOptions) -> list[list[float]]:
        """For each prompt, the log-probability of each label."""

        def has_shape(entry: Entry) -> bool:
            return entry.kind == "weights" and list(map(len, entry.value)) == [len(labels)] * len(prompts)

        entry, is_cached = self._entry(
            digest("weights", prompts, labels), options, has_shape, lambda key: self._weigh(prompts, labels)
        )
        first = zip(labels, entry.value[0], strict=True)
        shown = ", ".join(f"P({label}) = {math.exp(min(value, 0)):.3f}" for label, value in first)
        options.case.add(
            Call(by=options.role, messages=prompts[0], reply=shown, prompts=len(prompts), cached=is_cached)
        )
        return [list(row) for row in entry.value]

    def remember(
        self,
        key_of: Callable[[], str],
        compute: Callable[[], Any],
        options: CallOptions,
        *,
        refresh: bool = False,
        called_model: Callable[[Any], bool] | None = None,
    ) -> Any:
        """A cached JSON value. It never stands in for the calls to an unpinned model that computed it.

        For an agent's turn, `called_model` says whether a value came from the model.
        """
        is_unpinned = self._is_unpinned(options)

        def look_up() -> Entry | None:
            entry = self._cache.get(key_of())
            if entry and entry.run != self._cache.run_id and options.role == "model" and self._cache.mode == "auto":
                if entry.valid_for is None:
                    # Earlier releases did not record what a value depends on.
                    return None if is_unpinned and (not called_model or called_model(entry.value)) else entry
                return entry if entry.valid_for == self.revision() else None
            return entry

        def computed() -> Entry:
            calls_before = self._unpinned_calls(options.case)
            entry = self._cache.entry("remembered", compute(), self.name)
            if options.role == "model":
                entry.valid_for = self.revision() if self._unpinned_calls(options.case) == calls_before else "run"
                entry.bypassed_model = self.name not in self._run.asked
            self._cache.put(key_of(), entry)
            return entry

        entry = computed() if refresh else look_up()
        if entry is None:
            with self._cache.single_flight(key_of()) as flight:
                if not flight.done():
                    flight.set_result(look_up() or computed())
            entry = flight.result()
        assert entry is not None
        if entry.valid_for == "run":
            self._count_unpinned_call(options.case)
        if called_model and called_model(entry.value) and not entry.bypassed_model:
            self._run.asked.add(self.name)
        return entry.value

    # The key.

    def revision(self, *, fetch: bool = False) -> str:
        """What the back end can tell about its weights, or else what the cache last saw."""
        if self._revision is None or (fetch and not self._is_revision_current):
            with self._revision_lock:
                if self._revision is None or (fetch and not self._is_revision_current):
                    self._update_revision(fetch and not self._run.dry_run)
                    self._is_revision_current = fetch
        return self._revision or ""

    def _update_revision(self, fetch: bool) -> None:
        __tracebackhide__ = True
        failure = None
        try:
            revision = self.backend.revision(fetch=fetch)
        except Exception as error:
            failure = self._sanitised(error)
        if failure:
            raise failure
        self._is_pinned = self.backend.pinned or bool(revision)
        key = digest("revision", self.identity)
        stored = entry.value if (fetch or revision is None) and (entry := self._cache.get(key)) else ""
        if fetch and revision and revision != stored:
            self._cache.put(key, self._cache.entry("revision", revision, self.name))
        self._revision = str(stored) if revision is None else revision

    def _key(self, revision: str, sample: str) -> str:
        """The same as `digest(identity, revision, sample)`, in a fraction of its time."""
        return hashlib.sha256(f'["{self.identity}",{json.dumps(revision)},"{sample}"]'.encode()).hexdigest()

    def _next_sample(self, request_digest: str, options: CallOptions) -> str:
        case = options.case
        number = case.next_sample(f"{self.name} {request_digest}") if options.sample is None else options.sample
        return digest(request_digest, self._run.seed, case.repeat, number)

    # The cache and the store.

    def _entry(
        self, sample: str, options: CallOptions, is_wanted: Callable[[Entry], bool], make: Callable[[str], Entry]
    ) -> tuple[Entry, bool]:
        """A cached entry or a new one, and whether it was cached. Only what `is_wanted` is reused or stored."""
        state = options.case.state
        if state.is_abandoned():
            raise ModelError("The case is over its time limit, so it makes no more calls.")
        is_unpinned, revision = self._is_unpinned(options), self.revision()
        if options.role == "model" and not self._is_pinned:
            self._count_unpinned_call(options.case)
        key = self._key(revision, sample)

        def look_up() -> Entry | None:
            if self._cache.mode == "off":
                return state.replies.get(key) if state.replayed else None  # type: ignore[return-value]
            entry = self._cache.get(key)
            return entry if entry and self._is_reusable(entry, is_wanted, is_unpinned) else None

        def made() -> Entry:
            try:
                entry = make(key)
            except RequestRejected as error:
                kind = next(kind for kind, cls in _REJECTIONS.items() if isinstance(error, cls))
                entry = self._cache.entry(kind, str(error), self.name, response=response_of(error))
            if self._cache.mode == "off":
                state.replies[key] = entry
            elif entry.kind in _REJECTIONS or is_wanted(entry):
                self._cache.put(key, entry)
            return entry

        entry, is_cached = look_up(), True
        if entry and is_unpinned and entry.run != self._cache.run_id and not self._is_confirmed(entry):
            # One live call per run shows whether the server still reports the snapshot of the cached replies.
            with self._snapshot_lock, self._cache.locked(self._snapshot_key):
                if self._live_snapshot() is None:
                    try:
                        entry, is_cached = made(), False
                    finally:
                        self._snapshot = self._snapshot or ""
            entry = look_up() if is_cached else entry
        if entry is None:
            if self._cache.mode != "replay" and self.revision(fetch=True) != revision:
                key = self._key(self.revision(), sample)
            with self._cache.single_flight(key) as flight:
                if not flight.done():
                    entry = look_up()
                    is_cached = entry is not None
                    flight.set_result(entry or made())
            entry = flight.result()
        assert entry is not None
        if entry.kind in _REJECTIONS:
            raise with_response(_REJECTIONS[entry.kind](entry.value), entry.response)
        if options.role == "model" and entry.kind == "reply" and entry.value.served_by:
            self._check_is_distinct(entry.value.served_by)
        if is_cached:
            self._run.budget.count_cached(entry.created, getattr(entry.value, "dropped_settings", ()))
        return entry, is_cached

    def _is_unpinned(self, options: CallOptions) -> bool:
        """Whether this call may reuse an earlier run's reply only if it is from a confirmed snapshot."""
        if self._cache.mode != "auto" or options.role != "model" or self.backend.pinned:
            return False
        self.revision(fetch=True)
        return not self._is_pinned

    def _is_reusable(self, entry: Entry, is_wanted: Callable[[Entry], bool], is_unpinned: bool) -> bool:
        is_earlier = entry.run != self._cache.run_id
        if entry.kind in _REJECTIONS:
            # A replay must reject what the run rejected. But a server's filter or context length may have changed.
            is_lasting = entry.kind == "too long" and (not is_earlier or (self.backend.in_process and not is_unpinned))
            return is_lasting or self._cache.mode == "replay"
        if is_earlier and is_unpinned:
            served_by = getattr(entry.value, "served_by", "")
            if not (_DATED_SNAPSHOT.search(served_by) and self._snapshot in (None, served_by)):
                self._run.asked_again.add(self.name)
                return False
        return is_wanted(entry)

    def _is_confirmed(self, entry: Entry) -> bool:
        return self._snapshot == entry.value.served_by or self._run.dry_run or self._run.batched

    @property
    def _snapshot_key(self) -> str:
        return digest("snapshot", self.identity)

    def _live_snapshot(self) -> str | None:
        """Another process of this run may have made the live call."""
        if (
            self._snapshot is None
            and (entry := self._cache.get(self._snapshot_key))
            and entry.run == self._cache.run_id
        ):
            self._snapshot = entry.value
        return self._snapshot

    def _unpinned_calls(self, case: CaseContext) -> object:
        return case.state.held.get("unpinned calls"), self._run.unpinned_calls

    def _count_unpinned_call(self, case: CaseContext) -> None:
        case.state.held["unpinned calls"] = object()
        self._run.unpinned_calls += active_case() is None

    def _check_is_distinct(self, served_by: str) -> None:
        """LM Studio and llama.cpp answer to any name with whichever model is loaded."""
        if self.name in self._run.asked and (addresses := self.backend.identity.get("addresses")) is not None:
            other = self._run.served.setdefault((str(addresses), served_by), self)
            if other.identity != self.identity:
                self._fatal = FatalModelError(
                    f"{other.name} and {self.name} are both answered by {served_by!r}, so the run would compare a "
                    "model with itself. Load each on a server of its own."
                )
                raise self._fatal

    # The throttle and the back end.

    def _generate(self, request: Request, key: str, options: CallOptions) -> Entry:
        """Call the model. If it runs out of tokens while it reasons, call it again with a larger reasoning budget."""
        api = getattr(request, "api", CHAT)
        if self._run.dry_run and api not in (CHAT, EMBEDDINGS):
            raise UnsupportedApi(f"A dry run answers /{api} by translating it.")
        if self._run.batched and not self.backend.in_process and api != EMBEDDINGS:
            if api == CHAT:
                self.batch_queue[key] = request
            raise ModelError("Its call waits for a batch.")
        try:
            self._wait_for_first_reply(request)
            can_grow = bool(request.limit) and not options.exact_limit
            budget = self.reasoning_budget if can_grow else 0
            while True:
                try:
                    reply = self._send(with_reasoning_budget(request, budget), self.backend.generate, options)
                except PromptTooLong:
                    if not budget:
                        raise
                    budget, can_grow = budget // 2 if budget > _SMALLEST_REASONING_BUDGET else 0, False
                    continue
                if not (can_grow and self.grow_reasoning_budget(reply, budget)):
                    break
                budget = self.reasoning_budget
        finally:
            self._has_answered.set()
        if self._snapshot != reply.served_by and _DATED_SNAPSHOT.search(reply.served_by):
            self._cache.put(self._snapshot_key, self._cache.entry("revision", reply.served_by, self.name))
        self._snapshot = None if self._run.dry_run else reply.served_by
        return self.entry_for(request, reply)

    def entry_for(self, request: Request, reply: Reply) -> Entry:
        """A new reply as the cache keeps it."""
        fields = {name: value for name in StoredReply.__struct_fields__ if (value := getattr(reply, name))}
        response = response_of(reply) if isinstance(request, ClientRequest) else None
        return self._cache.entry("reply", StoredReply(**{"text": "", **fields}), self.name, response=response)

    def grow_reasoning_budget(self, reply: Reply, budget: int) -> bool:
        """Raise the budget if reasoning truncated a reply that had this one. False if that would not help."""
        if not reply.cut_off or reply.tool_calls or budget == _REASONING_BUDGETS[-1]:
            return False
        answer = final_answer(reply.text)
        # A server may hide the reasoning, and a local model does not.
        is_unfinished = answer is None or (not answer and not self.backend.in_process)
        has_reasoned = reply.reasoned or answer != reply.text.strip()
        if is_unfinished or (has_reasoned and not budget):
            self.reasoning_budget = max(self.reasoning_budget, _REASONING_BUDGETS[_REASONING_BUDGETS.index(budget) + 1])
            return True
        return False

    def _weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> Entry:
        rows = [[-math.log(len(labels))] * len(labels) for _ in prompts]

        def weigh(request: Request) -> Reply:
            rows[:] = self.backend.weigh(prompts, labels)
            return self._estimate(request)

        # It costs as much as all the prompts, and one token after each.
        messages = [message for prompt in prompts for message in prompt]
        self._send(Request(messages=messages, settings={"max_tokens": len(prompts)}), weigh)
        if list(map(len, rows)) != [len(labels)] * len(prompts):
            raise ModelError(f"{self.name} did not give one log-probability for each prompt and label.")
        if any(not value < math.inf for row in rows for value in row):
            raise ModelError(f"{self.name} gave a log-probability that is not a number.")
        return self._cache.entry("weights", [[max(float(x), _IMPOSSIBLE) for x in row] for row in rows], self.name)

    def _wait_for_first_reply(self, request: Request) -> None:
        """Only a first reply shows what a paid model's hidden reasoning costs. Until then, one call starts a second."""
        if not self._has_answered.is_set() and self._run.budget.limit < math.inf and self.highest_cost(request):
            self._has_answered.wait(next(self._first_calls))

    def _send(self, request: Request, call: Callable[[Request], Reply], options: CallOptions | None = None) -> Reply:
        """Make a call within the limits on concurrency and rate, and retry it."""
        __tracebackhide__ = True
        try:
            if self._run.dry_run:
                reply = self._estimate(request)
            elif self.backend.in_process:
                reply = self._try_once(request, call)
            else:
                for attempt in self.throttle.retrying():
                    with attempt, self.throttle.slot():
                        reply = self._try_once(request, call)
        except Exception as error:
            # If the provider rejects a setting of the whole run, it will reject every call.
            is_fatal = options and not options.run_settings.isdisjoint(getattr(error, "settings", ()))
            failure = self._sanitised(FatalModelError(str(error)) if is_fatal else error)
        else:
            self._run.budget.count_made(reply)
            return reply
        raise failure

    def _try_once(self, request: Request, call: Callable[[Request], Reply]) -> Reply:
        """Reserve the most that the call can cost, make it, and charge what it did cost."""
        if self._fatal:
            raise type(self._fatal)(str(self._fatal))
        highest, budget = self.highest_cost(request), self._run.budget
        reserved = charge = 0.0
        try:
            reserved = charge = budget.reserve(self.name, highest and max(highest, self._dearest_overrun))
            reply = self.priced(request, call(request))
            charge = reserved if reply.cost is None else reply.cost
            return reply
        except ModelError as error:
            # The provider may bill for a reply that was withheld, or that did not arrive whole.
            was_refused = isinstance(error, RequestRejected | FatalModelError | TryAgain | UnsupportedApi)
            may_be_billed = isinstance(error, ContentFiltered) or getattr(error, "cause", "") in ("timeout", "garbled")
            charge = 0.0 if was_refused and not may_be_billed else reserved
            if isinstance(error, FatalModelError):
                # The calls that wait for this one's slot must see it.
                self._sanitised(error)
            raise
        finally:
            if charge > (highest or 0):
                self._dearest_overrun = max(self._dearest_overrun, charge)
            budget.settle(reserved, charge)

    def highest_cost(self, request: Request) -> float | None:
        """The most that a request can cost, or None if the price is unknown."""
        return self._prices.cost(*most_tokens(request)) if self._prices else self.backend.highest_cost(request)

    def priced(self, request: Request, reply: Reply) -> Reply:
        """The reply with its cost at the user's prices, if there are any."""
        return replace(reply, cost=self._prices.cost(*billed_tokens(request, reply))) if self._prices else reply

    def _estimate(self, request: Request) -> Reply:
        read, cost = likely_tokens(request.messages), self.highest_cost(request)
        return Reply(text=_DRY_RUN_REPLY, input_tokens=read, output_tokens=request.limit, cost=cost)

    def _sanitised(self, error: Exception) -> PersonaTestError:
        """The error with no secret in its message, and without the back end's frames, whose variables hold the key.

        Raise it outside the `except` block. A fatal error also stops all later calls.
        """
        if not isinstance(error, PersonaTestError):
            error = ModelError(f"{self.name} failed with {type(error).__name__}: {error}")
        error.args = (redact(str(error)),)
        error.__traceback__ = error.__context__ = error.__cause__ = None
        if isinstance(error, FatalModelError):
            self._fatal = self._fatal or error
        return error

    def _why_unusable(self, reply: Reply, limit: int) -> str:
        if not reply.cut_off:
            return f"{self.name} gave an empty reply."
        at_limit = f"the token limit (max_tokens={limit})" if limit else "the default token limit"
        if reply.text:
            remedy = "Raise it with --persona-setting max_tokens=N" if limit else "Set max_tokens in the request"
            return f"The reply of {self.name} was truncated at {at_limit}. {remedy}."
        budget = f" and {self.reasoning_budget:,} tokens for reasoning" if self.reasoning_budget else ""
        return (
            f"The reply of {self.name} was truncated before its answer, at {at_limit}{budget}. "
            "Raise its reasoning budget with --persona-reasoning-tokens N."
        )


def with_reasoning_budget(request: Request, budget: int) -> Request:
    """The request with so many more tokens."""
    return replace(request, settings={**request.settings, "max_tokens": request.limit + budget}) if budget else request


def _as_reply(value: StoredReply, request: Request) -> Reply:
    """What the caller gets. An agent's own client gets the text as it was sent."""
    fields = msgspec.structs.asdict(value)
    if not isinstance(request, ClientRequest):
        fields["text"] = without_leading_reasoning(value.text, request.messages, is_truncated=value.cut_off)
    return Reply(**fields)


def _is_usable(reply: Reply, options: CallOptions) -> bool:
    if reply.cut_off:
        return options.allow_cut_off and (options.exact_limit or bool(reply.text))
    return bool(reply.text or reply.tool_calls or options.allow_empty)
