"""The interface of a back end. The cache, the retries and the cost limit sit above it, in `_call.py`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from persona_test.core.errors import ModelError
from persona_test.core.messages import Messages, ToolCall


class TryAgain(ModelError):
    """Raise this from a back end for a transient failure. One retry policy handles it for all back ends.

    Args:
        message: What failed, as a whole sentence.
        cause: A "rate limit" also lowers the concurrency. A "timeout" or a "garbled" reply may have been billed, so
            it counts against the cost limit. A server that stays "unreachable" stops the run.
        retry_after: The seconds that the server asked its client to wait.
    """

    def __init__(
        self,
        message: str,
        *,
        cause: Literal["failed", "rate limit", "unreachable", "timeout", "garbled"] = "failed",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.retry_after = retry_after


class NotCached(ModelError):
    """A replay needs a reply that the cache does not hold."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a back end is asked.

    Attributes:
        messages: The chat so far, in OpenAI's format.
        settings: Such as `temperature`, `max_tokens`, `top_p` and `stop`. Any of them may be missing.
        defaults: The names of the settings that the user did not choose. A back end may drop these if its model
            rejects them.
        seed: A seed for sampling. It depends only on the request, the run's seed and the sample's number.
    """

    messages: Messages
    settings: Mapping[str, Any] = field(default_factory=dict)
    defaults: frozenset[str] = frozenset()
    seed: int = 0

    @property
    def limit(self) -> int:
        """`max_tokens`, or 0 if there is none."""
        return int(self.settings.get("max_tokens") or 0)


@dataclass(frozen=True, kw_only=True)
class Reply:
    """What a model answered.

    Attributes:
        text: The reply's text.
        cut_off: Whether the token limit truncated it.
        input_tokens: The size of the prompt, or 0 if that is unknown.
        output_tokens: The size of the reply with its reasoning, or 0 if that is unknown.
        cost: In US dollars. None means unknown, which is not zero.
        dropped_settings: The default settings that the model rejected.
        tool_calls: The tools that the model called, in OpenAI's format.
        served_by: The name that the server reported for the model.
        reasoned: Whether the model reasoned outside `text`, in a field of its own or in hidden tokens.
    """

    text: str
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    dropped_settings: tuple[str, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    served_by: str = ""
    reasoned: bool = False


class Backend(ABC):
    """A way to reach a model. Return one from the `pytest_persona_backend` hook.

    Creating one must be cheap: load, connect and read keys on the first call. Its methods are called from many
    threads at once.

    Attributes:
        can_weigh: Whether `weigh` is implemented.
        in_process: Whether the model runs in this process. Its calls are then free, and are neither retried nor
            limited by `--persona-concurrency`.
        pinned: Whether `identity` and `revision` always change with the weights. `--persona-cache auto` then reuses
            the replies of earlier runs. A back end whose `revision` is not empty counts as pinned too.
    """

    can_weigh: bool = False
    in_process: bool = False
    pinned: bool = False

    @property
    @abstractmethod
    def identity(self) -> Mapping[str, object]:
        """JSON values that go into every cache key: all that decides a reply, and no secret."""

    def revision(self, *, fetch: bool) -> str | None:
        """Identify the weights and the chat template that are now behind the name. This goes into cache keys.

        Args:
            fetch: Whether the network may be used.

        Returns:
            The revision, or "" if the back end has none. None means that it cannot tell without the network; the
            revision that the cache last saw is then used.
        """
        return ""

    @abstractmethod
    def generate(self, request: Request) -> Reply:
        """Answer one request.

        Args:
            request: The messages and the settings.

        Returns:
            The reply, with any reasoning still in its text.

        Raises:
            TryAgain: The failure may be transient.
            PromptTooLong: The prompt exceeds the context length.
            FatalModelError: No later call can succeed either.
        """

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        """Score options by log-probability.

        Args:
            prompts: Chats. If one ends in an assistant message, that message is a prefill and is continued.
            labels: The texts that a reply may start with, such as "A" or "7".

        Returns:
            For each prompt, the log-probability of each label.
        """
        raise ModelError(f"{type(self).__name__} gives no token probabilities.")

    def highest_cost(self, request: Request) -> float | None:
        """Estimate a call's cost from above, so that it can be reserved against the cost limit.

        Args:
            request: The request that is about to be sent.

        Returns:
            US dollars, or None if the price is unknown.
        """
        return None

    def unload(self) -> None:  # noqa: B027
        """Free the weights of a model that no later check is known to need. A later call must load them again."""

    def close(self) -> None:  # noqa: B027
        """Release what the first call opened."""
