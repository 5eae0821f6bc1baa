"""The two things asked of a model: to score labels and to write a reply. Each names the tokens to read next."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch

from persona_test.core.errors import ModelError
from persona_test.models.local._sampling import Sampler, Sampling

Tokens = tuple[int, ...]
# Stands for a probability of zero, since JSON has no infinity.
_LOWEST_LOG_PROBABILITY = -1e4


@dataclass(frozen=True, kw_only=True)
class LogitsQuery:
    """Asks for the logits that follow each of the last `outputs` tokens."""

    tokens: list[int]
    outputs: int = 1


class ModelJob(ABC):
    def __init__(self, prompt: list[int]) -> None:
        self.prompt = prompt
        self.error: Exception | None = None
        self.ended = threading.Event()

    @abstractmethod
    def reads(self, guesses: int = 0) -> list[LogitsQuery]:
        """What to read next. A reply may add up to `guesses` tokens that it expects to write."""

    @abstractmethod
    def take(self, logits: torch.Tensor) -> None:
        """Receives a row for each output of the last `reads`, in order."""

    def fail(self, error: Exception) -> None:
        if not self.ended.is_set():
            self.error = error
            self.ended.set()


class Scoring(ModelJob):
    """The log-probability that the reply starts with each label, summed over the label's forms."""

    def __init__(self, prompt: list[int], forms: Sequence[Sequence[Tokens]]) -> None:
        super().__init__(prompt)
        self._forms = forms
        self._every_form = {form for label in forms for form in label}
        self._stems = sorted({form[:length] for form in self._every_form for length in range(len(form))})
        self.log_probabilities: list[float] = []

    def reads(self, guesses: int = 0) -> list[LogitsQuery]:
        return [LogitsQuery(tokens=[*self.prompt, *stem]) for stem in self._stems]

    def take(self, logits: torch.Tensor) -> None:
        table = logits.log_softmax(-1).cpu().numpy()
        after = dict(zip(self._stems, table, strict=True))
        if any(math.isnan(row[0]) for row in table):
            raise _overflow()

        def onward(form: Tokens, start: int) -> float:
            return sum(float(after[form[:index]][form[index]]) for index in range(start, len(form)))

        def alone(form: Tokens) -> float:
            # A reply that starts with "10" also starts with "1", and must not count for both.
            longer = [other for other in self._every_form if _extends(other, form)]
            nearest = [other for other in longer if not any(_extends(other, between) for between in longer)]
            taken = sum(math.exp(onward(other, len(form))) for other in nearest)
            return max(onward(form, 0) + math.log(max(1 - taken, 1e-300)), _LOWEST_LOG_PROBABILITY)

        self.log_probabilities = [_log_sum([alone(form) for form in label]) for label in self._forms]
        self.ended.set()


class Writing(ModelJob):
    def __init__(
        self, prompt: list[int], sampling: Sampling, *, end_tokens: Collection[int], decode: Callable[[list[int]], str]
    ) -> None:
        super().__init__(prompt)
        self.sampling = sampling
        self.reply: list[int] = []
        self.cut_off = False
        self._sampler = Sampler(sampling)
        self._end_tokens = end_tokens
        self._decode = decode
        self._guessed: list[int] = []
        # A token holds at least a byte, so a stop that has just appeared lies within this many tokens.
        self._stop_tokens = max((len(stop.encode()) + 1 for stop in sampling.stop), default=0)

    @property
    def text(self) -> str:
        text = self._decode([token for token in self.reply if token not in self._end_tokens])
        return text[: min((text.index(stop) for stop in self.sampling.stop if stop in text), default=None)]

    def reads(self, guesses: int = 0) -> list[LogitsQuery]:
        tokens = self.prompt + self.reply
        most = min(guesses, self.sampling.max_tokens - len(self.reply) - 1)
        self._guessed = _guess(tokens, most) if self.reply and most > 0 else []
        return [LogitsQuery(tokens=tokens + self._guessed, outputs=1 + len(self._guessed))]

    def take(self, logits: torch.Tensor) -> None:
        # Every token is picked as it would be without guessing. A right guess means its logits are here already.
        for row, guess in zip(logits, [*self._guessed, None], strict=True):
            token = self._sampler.pick(row, self.prompt, self.reply)
            if not math.isfinite(row[token]):
                raise _overflow()
            self.reply.append(token)
            finished = token in self._end_tokens or self._reached_stop()
            if finished or len(self.reply) >= self.sampling.max_tokens:
                self.cut_off = not finished
                self.ended.set()
                return
            if token != guess:
                return

    def _reached_stop(self) -> bool:
        tail = self._decode(self.reply[-self._stop_tokens :]) if self._stop_tokens else ""
        return any(stop in tail for stop in self.sampling.stop)


def _guess(tokens: list[int], most: int) -> list[int]:
    """What followed the text's ending when it last occurred. The longer the match, the more is guessed."""
    end = len(tokens) - 1
    best_length = best_place = 0
    place = -1
    while (place := tokens.index(tokens[end], place + 1)) < end:
        length = 1
        while length <= min(place, most + 1) and tokens[place - length] == tokens[end - length]:
            length += 1
        if length >= best_length:
            best_length, best_place = length, place
    return tokens[best_place + 1 : best_place + 1 + min(most, best_length - 1)] if best_length > 1 else []


def _extends(longer: Tokens, shorter: Tokens) -> bool:
    return len(longer) > len(shorter) and longer[: len(shorter)] == shorter


def _log_sum(values: list[float]) -> float:
    highest = max(values)
    return highest + math.log(sum(math.exp(value - highest) for value in values))


def _overflow() -> ModelError:
    return ModelError("The model's output is not a number. Add ,precision=float32 to its name, or check its weights.")
