"""Picks a reply's next token, with a random generator of that reply's own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import torch

from persona_test.core.errors import FatalModelError
from persona_test.models._backend import Request

# Sorting a whole vocabulary is slow, and this many tokens nearly always hold top_p of the probability.
_LIKELY_TOKENS = 512
# For each number: the lowest, the highest, and whether it must be whole.
_RANGES = {
    "temperature": (0, 100, False),
    "max_tokens": (1, math.inf, True),
    "top_p": (0, 1, False),
    "top_k": (-1, math.inf, True),
    "repetition_penalty": (0.01, 100, False),
    "presence_penalty": (-2, 2, False),
    "frequency_penalty": (-2, 2, False),
    "seed": (-math.inf, math.inf, True),
}


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The settings of one reply. The defaults are for a request that sets none, as from an agent's own client."""

    temperature: float = 1.0
    max_tokens: int = 4096
    top_p: float = 1.0
    top_k: int = 0
    repetition_penalty: float = 1.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    stop: Sequence[str] = ()
    seed: int = 0


def read_settings(request: Request) -> tuple[Sampling, tuple[str, ...]]:
    """The request's settings, and the names of the defaults that mean nothing to a local model."""
    known = [field.name for field in fields(Sampling)]
    given: dict[str, Any] = {name: value for name, value in request.settings.items() if value is not None}
    # Clients send these even when they ask for nothing by them.
    unknown = sorted(name for name in given.keys() - {*known, "n", "parallel_tool_calls"} if given[name] != [])
    if refused := [name for name in unknown if name not in request.defaults]:
        raise FatalModelError(f"A local model has no setting {', '.join(refused)}. It takes: {', '.join(known)}.")
    for name, (low, high, whole) in _RANGES.items():
        value = given.get(name, getattr(Sampling, name))
        if isinstance(value, bool) or not isinstance(value, int if whole else int | float) or not low <= value <= high:
            kind = "a whole number" if whole else "a number"
            raise FatalModelError(f"The setting {name} must be {kind} from {low} to {high}, not {value!r}.")
    stop = given.get("stop", ())
    stop = [stop] if isinstance(stop, str) else stop
    if not isinstance(stop, list | tuple) or not all(isinstance(text, str) for text in stop):
        raise FatalModelError(f"The setting stop must be a text or a list of texts, not {stop!r}.")
    given |= {"stop": tuple(filter(None, stop)), "seed": given.get("seed", 0) + request.seed}
    return Sampling(**{name: given[name] for name in known if name in given}), tuple(unknown)


class Sampler:
    def __init__(self, sampling: Sampling) -> None:
        self._sampling = sampling
        self._generator: torch.Generator | None = None

    def pick(self, logits: torch.Tensor, prompt: list[int], reply: list[int]) -> int:
        sampling = self._sampling
        logits = self._penalise(logits, prompt, reply)
        if sampling.temperature < 1e-5:
            return int(logits.argmax())
        if self._generator is None:
            self._generator = torch.Generator(logits.device).manual_seed(sampling.seed % 2**63)
        logits = logits / sampling.temperature
        # The Gumbel-max trick. Rounding in the logits changes the pick only in a near tie, whereas a search of the
        # cumulative distribution would land on a neighbour whenever it drew a rare token.
        uniform = torch.rand(logits.shape, generator=self._generator, device=logits.device)
        allowed = self._allowed(logits)
        if allowed is None:
            return int((logits - uniform.log_().neg_().log_()).argmax())
        return int(allowed[(logits[allowed] - uniform[allowed].log_().neg_().log_()).argmax()])

    def _allowed(self, logits: torch.Tensor) -> torch.Tensor | None:
        """The tokens within top_k and then top_p, or None for all."""
        top_k, top_p = self._sampling.top_k, self._sampling.top_p
        if top_k <= 0 and top_p >= 1:
            return None
        best, tokens = logits.topk(min(top_k if top_k > 0 else _LIKELY_TOKENS, len(logits)))
        total = (best if top_k > 0 else logits).logsumexp(0)
        if top_k <= 0 and (best - total).exp().sum() < top_p:
            best, tokens = logits.sort(descending=True)
        if top_p >= 1:
            return tokens
        return tokens[: int(((best - total).exp().cumsum(0) < top_p).sum()) + 1]

    def _penalise(self, logits: torch.Tensor, prompt: list[int], reply: list[int]) -> torch.Tensor:
        sampling = self._sampling
        if sampling.repetition_penalty != 1:
            # Keskar and others' penalty, with the sign rule of transformers; it counts the prompt too.
            seen = torch.tensor(sorted({*prompt, *reply}), device=logits.device)
            old, penalty = logits[seen], sampling.repetition_penalty
            logits = logits.index_put((seen,), torch.where(old < 0, old * penalty, old / penalty))
        if reply and (sampling.presence_penalty or sampling.frequency_penalty):
            # As in OpenAI's protocol: only the reply counts.
            counts = torch.tensor(reply, device=logits.device).bincount(minlength=len(logits))
            logits = logits - counts * sampling.frequency_penalty - (counts > 0) * sampling.presence_penalty
        return logits
