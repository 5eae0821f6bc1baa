"""Makes the calls to one back end: within the limits, retried, counted, and with no secret in their errors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from persona_test.core.errors import FatalModelError, InputError, ModelError, PersonaTestError, PromptTooLong
from persona_test.core.messages import Messages
from persona_test.core.secrets import hide_keys, redact
from persona_test.models._backend import Backend, Reply, Request, TryAgain
from persona_test.models._budget import Ledger, Prices, likely_tokens, most_tokens
from persona_test.models._throttle import Throttle

T = TypeVar("T")

# JSON has no minus infinity, and the exponential of this is as much zero.
_IMPOSSIBLE = -1e4
_PLACEHOLDER = "A"


class Caller:
    def __init__(
        self, name: str, backend: Backend, *, throttle: Throttle, ledger: Ledger, prices: Prices | None
    ) -> None:
        self.name, self.backend, self.throttle = name, backend, throttle
        self._ledger = ledger
        self._prices = Prices(input=0, output=0) if backend.in_process else prices
        self._fatal: str | None = None

    def generate(self, request: Request) -> Reply:
        return self._call(request, lambda: self._generate(request), lambda reply: reply.cost)

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        request = _as_one_request(prompts)
        rows = self._call(request, lambda: self.backend.weigh(prompts, labels), lambda rows: None)
        self._count_estimate(request)
        if len(rows) != len(prompts) or any(len(row) != len(labels) for row in rows):
            raise ModelError(f"{self.name} did not give one log-probability for each prompt and label.")
        if any(not value < math.inf for row in rows for value in row):
            raise ModelError(f"{self.name} gave a log-probability that is not a number.")
        return [[max(float(value), _IMPOSSIBLE) for value in row] for row in rows]

    def revision(self, *, fetch: bool) -> str | None:
        return self.guarded(lambda: self.backend.revision(fetch=fetch), is_call=fetch)

    def guarded(self, action: Callable[[], T], *, is_call: bool = True) -> T:
        __tracebackhide__ = True
        kind: type[PersonaTestError]
        try:
            if is_call:
                self._check_alive()
            return action()
        except PersonaTestError as error:
            kinds = (PromptTooLong, FatalModelError, InputError)
            kind, message = next((kind for kind in kinds if isinstance(error, kind)), ModelError), redact(str(error))
        except Exception as error:
            kind, message = ModelError, redact(f"{self.name} failed with {type(error).__name__}: {error}")
        if kind is FatalModelError:
            self._fatal = self._fatal or message
        # Raised out here, the error carries none of the back end's frames, whose variables hold the key.
        raise kind(message)

    def _check_alive(self) -> None:
        if self._fatal is not None:
            raise FatalModelError(self._fatal)

    def _call(self, request: Request, send: Callable[[], T], cost_of: Callable[[T], float | None]) -> T:
        if self.backend.in_process:
            return self.guarded(send)

        def attempt() -> T:
            self._check_alive()
            try:
                return send() if self._ledger.max_cost is None else self._within_limit(request, send, cost_of)
            except FatalModelError as error:
                # Calls that wait at the gate must see this before they are let in.
                self._fatal = self._fatal or redact(str(error))
                raise

        return self.guarded(lambda: self.throttle.call(attempt))

    def _within_limit(self, request: Request, send: Callable[[], T], cost_of: Callable[[T], float | None]) -> T:
        highest = self._highest_cost(request)
        if highest is None:
            raise FatalModelError(
                f"--persona-max-cost cannot be kept, because the most that a call to {self.name} can cost is unknown. "
                "Give --persona-price IN,OUT (US dollars per million tokens), and leave max_tokens set."
            )
        self._ledger.reserve(highest)
        charge = 0.0
        try:
            result = send()
            cost = cost_of(result)
            charge = highest if cost is None else cost
            return result
        except TryAgain as error:
            # The provider may bill for a reply that never reached us whole.
            charge = highest if error.cause in ("timeout", "garbled") else 0.0
            raise
        except ModelError as error:
            charge = 0.0 if isinstance(error, PromptTooLong | FatalModelError) else highest
            raise
        finally:
            self._ledger.settle(highest, charge)

    def _generate(self, request: Request) -> Reply:
        reply = self.backend.generate(request)
        cost = reply.cost
        if self._prices is not None:
            # A server that reports no usage is charged the most that the texts can hold.
            cost = self._prices.cost(
                reply.input_tokens or most_tokens(request.messages),
                reply.output_tokens or min(len(reply.text.encode(errors="replace")), _limit(request) or 2**31),
            )
        self._ledger.count_made(
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=cost,
            dropped=reply.dropped_settings,
        )
        return replace(reply, text=hide_keys(reply.text), cost=cost)

    def _highest_cost(self, request: Request) -> float | None:
        if self.backend.in_process:
            return 0.0
        return self.backend.highest_cost(request) if self._prices is None else self._prices.highest_cost(request)

    def _count_estimate(self, request: Request) -> None:
        self._ledger.count_made(
            input_tokens=likely_tokens(request.messages),
            output_tokens=_limit(request),
            cost=self.guarded(lambda: self._highest_cost(request), is_call=False),
            dropped=(),
        )


class DryCaller(Caller):
    """Counts each call at its estimated tokens and highest cost, and makes none."""

    def generate(self, request: Request) -> Reply:
        self._count_estimate(request)
        return Reply(text=_PLACEHOLDER)

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        self._count_estimate(_as_one_request(prompts))
        return [[-math.log(len(labels))] * len(labels) for _ in prompts]

    def revision(self, *, fetch: bool) -> str | None:
        return super().revision(fetch=False)


def _limit(request: Request) -> int:
    return int(request.settings.get("max_tokens") or 0)


def _as_one_request(prompts: Sequence[Messages]) -> Request:
    """What weighing costs: all the prompts, and one token after each."""
    messages = [message for prompt in prompts for message in prompt]
    return Request(messages=messages, settings={"max_tokens": len(prompts)})
