"""Makes the calls to one back end: within the limits, retried, counted, and with no secret in their errors."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from persona_test.core.errors import FatalModelError, InputError, ModelError, PersonaTestError, PromptTooLong
from persona_test.core.secrets import redact
from persona_test.models._backend import Backend, Reply, Request, TryAgain, Weighing
from persona_test.models._budget import Ledger, Prices, likely_tokens, most_input_tokens
from persona_test.models._thinking import ThinkingRoom, less_room, with_room
from persona_test.models._throttle import SlowStart, Throttle

# JSON has no minus infinity, and the exponential of this is as much zero.
_IMPOSSIBLE = -1e4
_PLACEHOLDER = "A"


class Caller:
    def __init__(
        self, name: str, backend: Backend, *, throttle: Throttle, ledger: Ledger, prices: Prices | None
    ) -> None:
        self.name, self.backend, self.throttle = name, backend, throttle
        self.room = ThinkingRoom()
        self._ledger = ledger
        self._prices = Prices(input=0, output=0) if backend.in_process else prices
        self._slow_start = nullcontext() if backend.in_process else SlowStart()
        self._fatal: str | None = None
        # Reasoning that is billed beyond max_tokens makes a call dearer than its price allows for.
        self._dearest_overrun = 0.0

    def generate(self, request: Request) -> Reply:
        __tracebackhide__ = True
        try:
            with self._slow_start:
                room, can_grow = self.room.tokens if request.limit else 0, bool(request.limit)
                while True:
                    try:
                        reply = self._send(with_room(request, room))
                    except PromptTooLong:
                        # The room must not cost the prompt its place in the window.
                        if not room:
                            raise
                        room, can_grow = less_room(room), False
                        continue
                    if not (can_grow and self.room.grows_after(reply, room, shows_all_tokens=self.backend.in_process)):
                        return reply
                    room = self.room.tokens
        except Exception as error:
            failure = self._without_secrets(error)
        # Raised out here, the error carries none of the back end's frames, whose variables hold the key.
        raise failure

    def weigh(self, weighing: Weighing) -> list[list[float]]:
        __tracebackhide__ = True
        try:
            return _checked(self.name, weighing, self._weigh(weighing))
        except Exception as error:
            failure = self._without_secrets(error)
        raise failure

    def revision(self, *, fetch: bool) -> str | None:
        __tracebackhide__ = True
        try:
            if fetch:
                self._check_alive()
            return self.backend.revision(fetch=fetch)
        except Exception as error:
            failure = self._without_secrets(error)
        raise failure

    def stop(self, reason: str) -> FatalModelError:
        """No later call is made."""
        self._fatal = self._fatal or redact(reason)
        return FatalModelError(redact(reason))

    def highest_cost(self, request: Request) -> float | None:
        return self.backend.highest_cost(request) if self._prices is None else self._prices.highest_cost(request)

    def priced(self, request: Request, reply: Reply) -> Reply:
        if self._prices is None:
            return reply
        # A server that reports no usage is charged the most that the texts can hold.
        written = reply.output_tokens or min(len(reply.text.encode(errors="replace")), request.limit or 2**31)
        return replace(reply, cost=self._prices.cost(reply.input_tokens or most_input_tokens(request), written))

    def _send(self, request: Request) -> Reply:
        for attempt in [nullcontext()] if self.backend.in_process else self.throttle.tries():
            with attempt, self._within_limit(request) as charge:
                reply = self.priced(request, self.backend.generate(request))
                charge(reply.cost)
                self._ledger.count_made(
                    input_tokens=reply.input_tokens,
                    output_tokens=reply.output_tokens,
                    cost=reply.cost,
                    dropped=reply.dropped_settings,
                )
                return reply
        raise AssertionError

    def _weigh(self, weighing: Weighing) -> list[list[float]]:
        request = _as_one_request(weighing)
        for attempt in [nullcontext()] if self.backend.in_process else self.throttle.tries():
            with attempt, self._within_limit(request):
                rows = self.backend.weigh(weighing.prompts, weighing.labels)
                self._count_estimate(request)
                return rows
        raise AssertionError

    @contextmanager
    def _within_limit(self, request: Request) -> Iterator[Callable[[float | None], None]]:
        """Sets aside the most that the call can cost. The block says what it did cost."""
        self._check_alive()
        costs: list[float | None] = []
        highest = 0.0 if self.backend.in_process else self.highest_cost(request)
        try:
            if highest is None and self._ledger.is_strict:
                raise FatalModelError(
                    f"--persona-max-cost cannot be kept, because the most that a call to {self.name} can cost is "
                    "unknown. Give --persona-price IN,OUT (US dollars per million tokens), and leave max_tokens set."
                )
            reserved = max(highest or 0.0, self._dearest_overrun)
            if reserved:
                self._ledger.reserve(reserved)
            try:
                yield costs.append
            except ModelError as error:
                # The provider may bill for a reply that never reached us whole.
                refused = isinstance(error, PromptTooLong | FatalModelError) or (
                    isinstance(error, TryAgain) and error.cause not in ("timeout", "garbled")
                )
                costs.append(0.0 if refused else None)
                raise
            finally:
                charge = reserved if not costs or costs[0] is None else costs[0]
                if charge > (highest or 0.0):
                    self._dearest_overrun = max(self._dearest_overrun, charge)
                self._ledger.settle(reserved, charge)
        except FatalModelError as error:
            # Calls that wait at the gate must see this before they are let in.
            self.stop(str(error))
            raise

    def _check_alive(self) -> None:
        if self._fatal is not None:
            raise FatalModelError(self._fatal)

    def _without_secrets(self, error: Exception) -> PersonaTestError:
        if isinstance(error, FatalModelError):
            return self.stop(str(error))
        if not isinstance(error, PersonaTestError):
            return ModelError(redact(f"{self.name} failed with {type(error).__name__}: {error}"))
        kind = next((kind for kind in (PromptTooLong, InputError) if isinstance(error, kind)), ModelError)
        return kind(redact(str(error)))

    def _count_estimate(self, request: Request) -> None:
        cost = 0.0 if self.backend.in_process else self.highest_cost(request)
        tokens = likely_tokens(request.messages)
        self._ledger.count_made(input_tokens=tokens, output_tokens=request.limit, cost=cost, dropped=())


class DryCaller(Caller):
    """Counts each call at its estimated tokens and highest cost, and makes none."""

    def revision(self, *, fetch: bool) -> str | None:
        return super().revision(fetch=False)

    def _send(self, request: Request) -> Reply:
        self._count_estimate(request)
        return Reply(text=_PLACEHOLDER)

    def _weigh(self, weighing: Weighing) -> list[list[float]]:
        self._count_estimate(_as_one_request(weighing))
        return [[-math.log(len(weighing.labels))] * len(weighing.labels) for _ in weighing.prompts]


def _checked(name: str, weighing: Weighing, rows: list[list[float]]) -> list[list[float]]:
    if len(rows) != len(weighing.prompts) or any(len(row) != len(weighing.labels) for row in rows):
        raise ModelError(f"{name} did not give one log-probability for each prompt and label.")
    if any(not value < math.inf for row in rows for value in row):
        raise ModelError(f"{name} gave a log-probability that is not a number.")
    return [[max(float(value), _IMPOSSIBLE) for value in row] for row in rows]


def _as_one_request(weighing: Weighing) -> Request:
    """What weighing costs: all the prompts, and one token after each."""
    messages = [message for prompt in weighing.prompts for message in prompt]
    return Request(messages=messages, settings={"max_tokens": len(weighing.prompts)})
