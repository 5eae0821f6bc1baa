"""What a back end is. The cache, the cost limit and the record sit above it, in `Model`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from persona_test.core.errors import ModelError
from persona_test.core.messages import Messages, ToolCall


class TryAgain(ModelError):
    """A call failed in a way that may pass. One policy retries it, whichever back end raised it."""

    def __init__(
        self,
        message: str,
        *,
        cause: Literal["failed", "rate limit", "unreachable", "timeout", "garbled"] = "failed",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.cause = cause
        # The seconds that the server asked us to wait.
        self.retry_after = retry_after


class NotCached(ModelError):
    """A replay needs a reply that the cache does not hold."""


@dataclass(frozen=True, kw_only=True)
class Request:
    messages: Messages
    # Such as temperature, max_tokens, top_p and stop.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # The settings that the user did not choose. A back end may drop one that its model rejects.
    defaults: frozenset[str] = frozenset()
    # Depends only on the request, the run's seed and the sample's number.
    seed: int = 0

    @property
    def limit(self) -> int:
        """`max_tokens`, or 0 without one."""
        return int(self.settings.get("max_tokens") or 0)


@dataclass(frozen=True)
class Weighing:
    prompts: Sequence[Messages]
    labels: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Reply:
    text: str
    # The token limit ended the reply.
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    # In US dollars. None is unknown, which is not zero.
    cost: float | None = None
    dropped_settings: tuple[str, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    # The name that the server gave for the model that answered.
    served_by: str = ""
    # It thought in a field of its own, or in tokens that only the bill shows.
    reasoned: bool = False


class Backend(ABC):
    """A way to reach a model. Making one must be cheap: load, connect and read keys on the first call.

    Its methods are called from many threads at once.
    """

    # Whether `weigh` works.
    can_weigh: bool = False
    # The model runs in this process: its calls are free, and are not held to the limit on concurrent calls.
    in_process: bool = False
    # Other weights may answer under the same identity, so a live run puts a few cached calls again.
    may_change: bool = False

    @property
    @abstractmethod
    def identity(self) -> Mapping[str, object]:
        """JSON values that go into every cache key: all that decides a reply, and no secret."""

    def revision(self, *, fetch: bool) -> str | None:
        """What identifies the weights and chat template now behind the name. It also goes into cache keys.

        Without `fetch` it must use no network, and gives None if it cannot tell; the revision that the cache last
        saw is then used until a call has to be made.
        """
        return ""

    @abstractmethod
    def generate(self, request: Request) -> Reply: ...

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        """For each prompt, the log-probability that the reply starts with each label, such as "A" or "7".

        A prompt that ends in an assistant message has that message continued.
        """
        raise ModelError(f"{type(self).__name__} gives no token probabilities.")

    def highest_cost(self, request: Request) -> float | None:
        """The most that the request can cost, in US dollars, or None if the price is unknown."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release what the first call opened."""
