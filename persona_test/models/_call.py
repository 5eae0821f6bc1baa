"""One model call, from top to bottom: its key, the cache, the throttle, the back end, the store and the event."""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from msgspec import Struct, field

import persona_test.models._apis as _apis
from persona_test.core import errors
from persona_test.core.context import CaseContext, active_case
from persona_test.core.errors import ContentFiltered, FatalModelError, ModelError, PromptTooLong, RequestRejected
from persona_test.core.events import Call
from persona_test.core.messages import Messages
from persona_test.core.secrets import redact
from persona_test.core.seeding import digest
from persona_test.models._apis import ClientRequest, UnsupportedApi, api_of, response_of, with_response
from persona_test.models._backend import Backend, Reply, Request, TryAgain
from persona_test.models._budget import Budget, Prices, billed_tokens, likely_tokens, most_tokens
from persona_test.models._pinning import ModelVersion
from persona_test.models._throttle import Throttle
from persona_test.models.cache import CacheEntry, ReplyCache, StoredReply
from persona_test.replies.reasoning import final_answer, without_leading_reasoning

_REJECTIONS = {"too long": PromptTooLong, "filtered": ContentFiltered, "rejected": RequestRejected}
# The tokens that a model may gain for its reasoning. They are in no key, so a replay does not need them.
_REASONING_BUDGETS = (0, 4096, 16384)
_SMALLEST_REASONING_BUDGET = 512
# JSON has no minus infinity, and the exponential of this is zero too.
_IMPOSSIBLE = -1e4
_DRY_RUN_REPLY = "A"


class RunState(Struct, kw_only=True):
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
    # Counts the calls to an unpinned model on threads outside any case, such as the gateway's.
    _unattributed_calls: int = 0

    def note_unpinned_call(self, case: CaseContext) -> None:
        """Note that an unpinned model under test is used, so that no value computed meanwhile outlives the run."""
        case.state.held["unpinned call"] = object()
        self._unattributed_calls += active_case() is None

    def unpinned_calls(self, case: CaseContext) -> object:
        """A mark that changes with each such call that this case may have caused."""
        return case.state.held.get("unpinned call"), self._unattributed_calls


class PendingCall(Struct):
    """What is asked, by whom, and which replies they accept. Only `request` goes to the back end."""

    case: CaseContext
    # Only the role "model" is under test.
    role: str
    request: Request
    allow_cut_off: bool = True
    allow_empty: bool = True
    # The caller set the token limit itself, so no reasoning budget is added to it.
    exact_limit: bool = True
    sample: int | None = None
    # The names of the settings that hold for the whole run.
    run_settings: Collection[str] = ()
    keep: Callable[[Reply], object] | None = None
    # For scoring options by log-probability: the prompts and the labels.
    scoring: tuple[Sequence[Messages], Sequence[str]] | None = None
    # Set on the way: the latest reply's text as the caller gets it, that reply if it was accepted, and
    # how the cache answered.
    text: str = ""
    accepted: StoredReply | None = None
    is_cached: bool = False
    awaits_snapshot: bool = False

    def accepts(self, entry: CacheEntry) -> bool:
        """Whether the entry answers this call. Only such an entry is stored or reused."""
        request, value = self.request, entry.value
        if self.scoring:
            return entry.kind == "weights" and list(map(len, value)) == [len(self.scoring[1])] * len(self.scoring[0])
        # A reply that was made without one of our defaults cannot stand in for the same value chosen by the user.
        if entry.kind != "reply" or (
            value.dropped_settings and (request.settings.keys() - request.defaults) & set(value.dropped_settings)
        ):
            return False
        is_accepted = self.read(value) and (self.keep is None or bool(self.keep(value.as_reply(self.text))))
        self.accepted = value if is_accepted else None
        return is_accepted

    def read(self, reply: StoredReply) -> bool:
        """Set `text`, and say whether it can be used. An agent's own client gets the text as it was sent."""
        self.text = reply.text
        if not isinstance(self.request, ClientRequest):
            self.text = without_leading_reasoning(reply.text, self.request.messages, is_truncated=reply.cut_off)
        if reply.cut_off:
            return self.allow_cut_off and (self.exact_limit or bool(self.text))
        return self.allow_empty or bool(self.text or reply.tool_calls)


class Caller:
    """Makes the calls to one back end."""

    def __init__(self, name: str, backend: Backend, throttle: Throttle, run: RunState) -> None:
        self.name, self.backend, self.throttle = name, backend, throttle
        self.identity = digest(dict(backend.identity))
        self.version = ModelVersion(name, self.identity, backend.pinned, self._read_revision, run.cache)
        # In a batched run, the requests that missed the cache, by key.
        self.batch_queue: dict[str, Request] = {}
        self._run, self._cache = run, run.cache
        self._address = str(backend.identity.get("addresses", ""))
        self._prices = Prices(input=0, output=0) if backend.in_process else run.prices
        self._reasoning_budget = 0
        self._has_answered, self._first_calls = threading.Event(), itertools.count()
        # Hidden reasoning or a missing token limit can make a call cost more than was reserved for it.
        self._dearest_overrun = 0.0
        self._fatal: FatalModelError | None = None

    # 1. The request's digest, and in the end its event.

    def reply(self, call: PendingCall, request_digest: str) -> CacheEntry:
        """The entry that holds the reply to a request. This sets `call.text`."""
        request = call.request
        if request.settings.get("temperature") == 0 or api_of(request) in _apis.UTILITY_APIS:
            entry = self._entry(call, digest(request_digest, call.sample) if call.sample else request_digest)
            # A model that rejects temperature 0 samples, so each call but the very first draws a sample of its own.
            if "temperature" in entry.value.dropped_settings:
                sample = self._next_sample(call, request_digest)
                entry = entry if sample == digest(request_digest, self._run.seed, 0, 0) else self._entry(call, sample)
        else:
            entry = self._entry(call, self._next_sample(call, request_digest))
        reply: StoredReply = entry.value
        if reply is not call.accepted and not call.read(reply):
            error = ModelError(self._why_unusable(call, reply))
            vars(error)["reply"] = reply.text
            raise error
        call.case.add(
            Call(
                by=call.role,
                messages=call.case.shared(request.messages, Call),
                reply=call.text or reply.text,
                tool_calls=reply.tool_calls,
                cached=call.is_cached,
                cut_off=reply.cut_off,
                with_reasoning=reply.text if call.text not in ("", reply.text, reply.text.strip()) else "",
                model=self.name,
                settings=request.settings,
                dropped_settings=reply.dropped_settings,
                served_by=reply.served_by,
            )
        )
        return entry

    def weigh(
        self, prompts: Sequence[Messages], labels: Sequence[str], case: CaseContext, role: str
    ) -> list[list[float]]:
        """For each prompt, the log-probability of each label."""
        # It costs as much as all the prompts, and one token after each.
        request = Request(messages=[*itertools.chain(*prompts)], settings={"max_tokens": len(prompts)})
        call = PendingCall(case=case, role=role, request=request, scoring=(prompts, labels))
        rows = self._entry(call, digest("weights", prompts, labels)).value
        shown = ", ".join(f"P({label}) = {math.exp(min(x, 0)):.3f}" for label, x in zip(labels, rows[0], strict=True))
        count, is_cached = len(prompts), call.is_cached
        case.add(Call(by=role, model=self.name, messages=prompts[0], reply=shown, prompts=count, cached=is_cached))
        return [list(row) for row in rows]

    def _next_sample(self, call: PendingCall, request_digest: str) -> str:
        number = call.case.next_sample(f"{self.name} {request_digest}") if call.sample is None else call.sample
        return digest(request_digest, self._run.seed, call.case.repeat, number)

    # 2. The key, the cache and the store.

    def _entry(self, call: PendingCall, sample: str) -> CacheEntry:
        """The cached entry for a sample of a request, or else a new one."""
        if call.case.state.is_abandoned():
            raise ModelError("The case is over its time limit, so it makes no more calls.")
        is_unpinned, revision = self.version.may_have_changed(call.role), self.version.revision()
        if call.role == "model" and not self.version.is_pinned:
            self._run.note_unpinned_call(call.case)
        key, call.is_cached = digest(self.identity, revision, sample), True
        if (entry := self._look_up(call, key, is_unpinned)) is None:
            call.case.state.misses.add(key)
            key = digest(self.identity, self.version.revision(fetch=self._cache.mode != "replay"), sample)
            confirming = self.version.confirming() if call.awaits_snapshot else nullcontext()
            with confirming, self._cache.single_flight(key) as flight:
                # Another process may have stored it meanwhile.
                entry = flight.entry or self._look_up(call, key, is_unpinned) or self._new_entry(call, key, sample)
                flight.entry = entry
        if entry.kind in _REJECTIONS:
            raise with_response(_REJECTIONS[entry.kind](entry.value), entry.response)
        if self._address and call.role == "model" and entry.kind == "reply" and entry.value.served_by:
            self._check_is_distinct(entry.value.served_by)
        if call.is_cached:
            self._run.budget.count_cached(entry.created, getattr(entry.value, "dropped_settings", ()))
        return entry

    def _look_up(self, call: PendingCall, key: str, is_unpinned: bool) -> CacheEntry | None:
        if self._cache.mode == "off":
            return call.case.state.replies.get(key) if call.case.state.replayed else None  # type: ignore[return-value]
        if (entry := self._cache.get(key)) is None:
            return None
        is_earlier = entry.run != self._cache.run_id
        if entry.kind in _REJECTIONS:
            # A replay must reject what the run rejected. But a server's filter or context length may have changed.
            is_lasting = entry.kind == "too long" and (not is_earlier or (self.backend.in_process and not is_unpinned))
            return entry if is_lasting or self._cache.mode == "replay" else None
        if is_earlier and is_unpinned:
            is_current = self.version.is_current(getattr(entry.value, "served_by", ""))
            # A dry run and a batch make no live call, so they expect the snapshot to be confirmed.
            call.awaits_snapshot = is_current is None and not (self._run.dry_run or self._run.batched)
            if is_current is False:
                self._run.asked_again.add(self.name)
            if is_current is False or call.awaits_snapshot:
                return None
        return entry if call.accepts(entry) else None

    def _new_entry(self, call: PendingCall, key: str, sample: str) -> CacheEntry:
        call.is_cached = False
        try:
            entry = self._score(call) if call.scoring else self._generate(call, key, sample)
        except RequestRejected as error:
            kind = next(kind for kind, cls in _REJECTIONS.items() if isinstance(error, cls))
            entry = self._cache.entry(kind, str(error), self.name, response=response_of(error))
        if self._cache.mode == "off":
            call.case.state.replies[key] = entry
        elif entry.kind in _REJECTIONS or call.accepts(entry):
            self._cache.put(key, entry)
        return entry

    def _check_is_distinct(self, served_by: str) -> None:
        """LM Studio and llama.cpp answer to any name with whichever model is loaded."""
        if self.name in self._run.asked:
            other = self._run.served.setdefault((self._address, served_by), self)
            if other.identity != self.identity:
                self._fatal = FatalModelError(
                    f"{other.name} and {self.name} are both answered by {served_by!r}, so the run would compare a "
                    "model with itself. Load each on a server of its own."
                )
                raise self._fatal

    # 3. The throttle and the back end.

    def _generate(self, call: PendingCall, key: str, sample: str) -> CacheEntry:
        """Call the model. If it runs out of tokens while it reasons, call it again with a larger reasoning budget."""
        request, api = replace(call.request, seed=int(sample[:8], 16) >> 1), api_of(call.request)
        if self._run.dry_run and api in _apis.TRANSLATABLE_APIS:
            raise UnsupportedApi(f"A dry run answers /{api} by translating it.")
        if self._run.batched and not self.backend.in_process and api not in _apis.UTILITY_APIS:
            if api == _apis.CHAT:
                self.batch_queue[key] = request
            raise ModelError("Its call waits for a batch.")
        # Only a first reply shows what a paid model's hidden reasoning costs. Until then, calls start 1 s apart.
        if not self._has_answered.is_set() and self._run.budget.limit < math.inf and self.highest_cost(request):
            self._has_answered.wait(next(self._first_calls))
        can_grow = bool(request.limit) and not call.exact_limit
        budget = self._reasoning_budget if can_grow else 0
        try:
            while True:
                limit = {"max_tokens": request.limit + budget} if budget else {}
                try:
                    sent = replace(request, settings={**request.settings, **limit}) if limit else request
                    reply = self._send(sent, self.backend.generate, call.run_settings)
                except PromptTooLong:
                    if not budget:
                        raise
                    budget, can_grow = budget // 2 if budget > _SMALLEST_REASONING_BUDGET else 0, False
                    continue
                if not (can_grow and self._needs_larger_budget(reply, budget)):
                    break
                budget = max(self._reasoning_budget, _REASONING_BUDGETS[_REASONING_BUDGETS.index(budget) + 1])
                self._reasoning_budget = budget
        finally:
            self._has_answered.set()
        if not self._run.dry_run:
            self.version.saw_live(reply.served_by)
        return self.entry_for(request, reply)

    def _needs_larger_budget(self, reply: Reply, budget: int) -> bool:
        if not reply.cut_off or reply.tool_calls or budget == _REASONING_BUDGETS[-1]:
            return False
        answer = final_answer(reply.text)
        # A server may hide the reasoning, and a local model does not.
        is_unfinished = answer is None or (not answer and not self.backend.in_process)
        has_reasoned = reply.reasoned or answer != reply.text.strip()
        return is_unfinished or (has_reasoned and not budget)

    def _score(self, call: PendingCall) -> CacheEntry:
        assert call.scoring
        prompts, labels = call.scoring
        rows = [[-math.log(len(labels))] * len(labels) for _ in prompts]

        def weigh(request: Request) -> Reply:
            rows[:] = self.backend.weigh(prompts, labels)
            return self._estimate(request)

        self._send(call.request, weigh)
        if list(map(len, rows)) != [len(labels)] * len(prompts):
            raise ModelError(f"{self.name} did not give one log-probability for each prompt and label.")
        if any(not value < math.inf for row in rows for value in row):
            raise ModelError(f"{self.name} gave a log-probability that is not a number.")
        return self._cache.entry("weights", [[max(float(x), _IMPOSSIBLE) for x in row] for row in rows], self.name)

    def _send(self, request: Request, send: Callable[[Request], Reply], run_settings: Collection[str] = ()) -> Reply:
        """Make a call within the limits on concurrency, rate and cost, and retry it."""
        __tracebackhide__ = True
        if self._run.dry_run:
            self._run.budget.count_made(estimate := self._estimate(request))
            return estimate
        is_local = self.backend.in_process
        try:
            for attempt in [nullcontext()] if is_local else self.throttle.retrying():
                with attempt, nullcontext() if is_local else self.throttle.slot(), self._reserved(request) as costs:
                    reply = self.priced(request, send(request))
                    costs.append(reply.cost)
            self._run.budget.count_made(reply)
            return reply
        except Exception as error:
            # If the provider rejects a setting of the whole run, it will reject every call.
            is_fatal = any(name in run_settings for name in getattr(error, "settings", ()))
            failure = self._sanitised(FatalModelError(str(error)) if is_fatal else error)
        raise failure

    @contextmanager
    def _reserved(self, request: Request) -> Iterator[list[float | None]]:
        """Reserve the most that a call can cost. The block appends what it did cost, and that is charged."""
        if self._fatal:
            raise type(self._fatal)(str(self._fatal))
        highest, reserved = self.highest_cost(request), 0.0
        costs: list[float | None] = [None]
        try:
            reserved = self._run.budget.reserve(self.name, highest and max(highest, self._dearest_overrun))
            yield costs
        except (RequestRejected, FatalModelError, TryAgain, UnsupportedApi) as error:
            # The provider may bill for a reply that was withheld, or that did not arrive whole.
            if not (isinstance(error, ContentFiltered) or getattr(error, "cause", "") in ("timeout", "garbled")):
                costs.append(0.0)
            if isinstance(error, FatalModelError):
                # The calls that wait for this one's slot must see it.
                self._sanitised(error)
            raise
        finally:
            charge = reserved if costs[-1] is None else costs[-1]
            if charge > (highest or 0):
                self._dearest_overrun = max(self._dearest_overrun, charge)
            self._run.budget.settle(reserved, charge)

    def highest_cost(self, request: Request) -> float | None:
        """The most that a request can cost, or None if the price is unknown."""
        if api_of(request) in _apis.FREE_APIS:
            return 0.0
        return self._prices.cost(*most_tokens(request)) if self._prices else self.backend.highest_cost(request)

    def priced(self, request: Request, reply: Reply) -> Reply:
        """The reply with its cost at the user's prices, if there are any."""
        if api_of(request) in _apis.FREE_APIS:
            return replace(reply, cost=0.0)
        return replace(reply, cost=self._prices.cost(*billed_tokens(request, reply))) if self._prices else reply

    def entry_for(self, request: Request, reply: Reply) -> CacheEntry:
        """A new reply as the cache keeps it."""
        fields = {name: value for name in StoredReply.__struct_fields__ if (value := getattr(reply, name))}
        response = response_of(reply) if isinstance(request, ClientRequest) else None
        return self._cache.entry("reply", StoredReply(**{"text": "", **fields}), self.name, response=response)

    def _estimate(self, request: Request) -> Reply:
        read, cost = likely_tokens(request.messages), self.highest_cost(request)
        return Reply(text=_DRY_RUN_REPLY, input_tokens=read, output_tokens=request.limit, cost=cost)

    def _read_revision(self, fetch: bool) -> str | None:
        __tracebackhide__ = True
        try:
            return self.backend.revision(fetch=fetch and not self._run.dry_run)
        except Exception as error:
            failure = self._sanitised(error)
        raise failure

    def _sanitised(self, error: Exception) -> errors.PersonaTestError:
        """The error with no secret in its message, and without the back end's frames, whose variables hold the key.

        Raise it outside the `except` block. A fatal error also stops all later calls.
        """
        if not isinstance(error, errors.PersonaTestError):
            error = ModelError(f"{self.name} failed with {type(error).__name__}: {error}")
        error.args = (redact(str(error)),)
        error.__traceback__ = error.__context__ = error.__cause__ = None
        if isinstance(error, FatalModelError):
            self._fatal = self._fatal or error
        return error

    def _why_unusable(self, call: PendingCall, reply: StoredReply) -> str:
        limit = call.request.limit
        if not reply.cut_off:
            return f"{self.name} gave an empty reply."
        at_limit = f"the token limit (max_tokens={limit})" if limit else "the default token limit"
        if call.text:
            remedy = "Raise it with --persona-setting max_tokens=N" if limit else "Set max_tokens in the request"
            return f"The reply of {self.name} was truncated at {at_limit}. {remedy}."
        budget = f" and {self._reasoning_budget:,} tokens for reasoning" if self._reasoning_budget else ""
        return (
            f"The reply of {self.name} was truncated before its answer, at {at_limit}{budget}. "
            "Raise its reasoning budget with --persona-reasoning-tokens N."
        )
