"""What a run has used, and the limit on what it may spend."""

import json
import math
import threading
from typing import NamedTuple

from persona_test.core.errors import CostLimitReached, FatalModelError
from persona_test.core.messages import Messages
from persona_test.core.usage import Usage, total_usage
from persona_test.models._backend import Reply, Request
from persona_test.models.options import DEFAULT_MAX_COST

# For the role and the separators that a chat template adds to a message, and for a default system prompt.
_TOKENS_PER_MESSAGE, _TOKENS_PER_PROMPT = 8, 64
# gpt-4o-mini bills the most for one image: 2,833 tokens, and 5,667 for each of up to 8 tiles.
_MOST_IMAGE_TOKENS, _LIKELY_IMAGE_TOKENS = 48_169, 1_500
_MEDIA_PARTS = ("image", "image_url", "input_image", "input_audio", "file", "input_file", "document")
# Reserved for a request with no token limit, until a longer reply has been seen.
_UNLIMITED_REPLY_TOKENS = 4096


def most_tokens(request: Request) -> tuple[int, int]:
    """Upper bounds on a call's input and output tokens. No tokenizer makes more than one token of a byte."""
    size, images = _size(request.messages)
    schemas = [request.settings[name] for name in ("tools", "response_format", "text") if name in request.settings]
    size += len(json.dumps(schemas, default=str)) if schemas else 0
    overhead = _TOKENS_PER_MESSAGE * len(request.messages) + _TOKENS_PER_PROMPT
    return size + overhead + images * _MOST_IMAGE_TOKENS, request.limit or _UNLIMITED_REPLY_TOKENS


def likely_tokens(messages: Messages) -> int:
    """English takes about four bytes a token."""
    size, images = _size(messages)
    return size // 4 + 4 * len(messages) + images * _LIKELY_IMAGE_TOKENS


def billed_tokens(request: Request, reply: Reply) -> tuple[int, int]:
    """A call's input and output tokens. A server that reports none is charged the most that the texts can hold."""
    if reply.input_tokens and reply.output_tokens:
        return reply.input_tokens, reply.output_tokens
    read, limit = most_tokens(request)
    return reply.input_tokens or read, reply.output_tokens or min(_size(reply.text)[0], limit)


def _size(value: object) -> tuple[int, int]:
    """The bytes of text in a part of a prompt, and its number of images and other media."""
    if isinstance(value, dict):
        if value.get("type") in _MEDIA_PARTS:
            return 0, 1
        value = [inner for name, inner in value.items() if name != "role"]
    if isinstance(value, list | tuple):
        sizes = list(map(_size, value))
        return sum(size for size, _ in sizes), sum(images for _, images in sizes)
    return len(str(value).encode(errors="replace")), 0


class Prices(NamedTuple):
    """US dollars per million tokens."""

    input: float
    output: float

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        """The cost of so many tokens."""
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


class Budget:
    """Counts calls, tokens and cost, and keeps the cost limit.

    Args:
        max_cost: The limit of the whole run. Without one the default holds, for models whose price is known.
        share: This process's fraction of the limit.
    """

    def __init__(self, max_cost: float | None, share: float = 1.0) -> None:
        self._is_explicit = max_cost is not None and max_cost < math.inf
        self._run_limit = DEFAULT_MAX_COST if max_cost is None else max_cost
        self.limit = self._run_limit * share if self._run_limit < math.inf else math.inf
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._usage = total_usage([])
        self._dropped: set[str] = set()
        # Against the limit, a call whose cost stayed unknown counts with all that was reserved for it.
        self._charged = 0.0
        self._reserved: list[float] = []

    def reserve(self, model: str, highest: float | None) -> float:
        """Set aside the most that a call can cost. This waits while calls in flight may still leave enough for it.

        Returns:
            The amount to pass to `settle`.
        """
        if highest is None and self._is_explicit:
            raise FatalModelError(
                f"--persona-max-cost cannot be enforced, because the price of {model} is unknown. "
                "Give --persona-price IN,OUT, in US dollars per million tokens."
            )
        if not highest:
            return 0.0
        with self._changed:
            while self._charged + sum(self._reserved) + highest > self.limit:
                if not self._reserved:
                    raise CostLimitReached(
                        f"Stopped at the {'' if self._is_explicit else 'default '}cost limit of ${self._run_limit:g}: "
                        f"${self._charged:.4g} is spent, and the next call can cost ${highest:.4g}. "
                        "Raise it with --persona-max-cost USD."
                    )
                self._changed.wait()
            self._reserved.append(highest)
        return highest

    def settle(self, reserved: float, charge: float) -> None:
        """Replace a reservation by what the call cost."""
        with self._changed:
            if reserved:
                self._reserved.remove(reserved)
            self._charged += charge
            self._changed.notify_all()

    def count_made(self, reply: Reply) -> None:
        """Count a call that reached a model."""
        with self._lock:
            usage = self._usage
            usage["made"] += 1
            usage["input_tokens"] += reply.input_tokens
            usage["output_tokens"] += reply.output_tokens
            usage["cost"] = None if reply.cost is None or usage["cost"] is None else usage["cost"] + reply.cost
            self._dropped.update(reply.dropped_settings)

    def count_cached(self, created: float, dropped: tuple[str, ...]) -> None:
        """Count a call that the cache answered with a reply from the time `created`."""
        with self._lock:
            self._usage["cached"] += 1
            self._usage["oldest_cached"] = min(self._usage["oldest_cached"] or created, created)
            self._dropped.update(dropped)

    def usage(self) -> Usage:
        """The counts so far."""
        with self._lock:
            return {**self._usage, "dropped_settings": sorted(self._dropped)}
