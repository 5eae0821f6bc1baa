"""A loaded model: turns requests into jobs for its engine, and finished jobs into replies."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch

from persona_test.core.errors import PromptTooLong
from persona_test.core.messages import Messages
from persona_test.models._backend import Reply, Request
from persona_test.models.local import _loading
from persona_test.models.local._chat import ChatFormat
from persona_test.models.local._engine import Engine
from persona_test.models.local._files import ModelFiles
from persona_test.models.local._jobs import Scoring, Writing
from persona_test.models.local._runners import choose_runner
from persona_test.models.local._sampling import read_settings


class LoadedModel:
    """A language model in memory. `check` raises to give up loading it."""

    def __init__(self, name: str, files: ModelFiles, check: Callable[[], None], *, device: str, precision: str) -> None:
        with _loading.loading(name, device) as place:
            check()
            tokenizer = _loading.load_tokenizer(files)
            dtype = _loading.choose_dtype(place, precision)
            model = _loading.load_language_model(files, place, dtype)
            self._chat = ChatFormat(tokenizer)
            self._context_length = _loading.context_length_of(model, tokenizer)
            self._end_tokens = _end_tokens(model, tokenizer) | {self._chat.end_of_turn() or -1}
            with torch.no_grad():
                self.engine = Engine(choose_runner(model, dtype, check), place)

    def generate(self, request: Request) -> Reply:
        sampling, dropped = read_settings(request)
        prompt = self._chat.encode(request.messages)
        limit = request.limit or max(1, min(sampling.max_tokens, self._context_length - len(prompt)))
        sampling = dataclasses.replace(sampling, max_tokens=limit, stop=(*sampling.stop, *self._chat.stops))
        self._check_length(prompt, sampling.max_tokens)
        job = Writing(prompt, sampling, end_tokens=self._end_tokens, decode=self._chat.decode)
        self.engine.run([job])
        # If the template opened the reasoning, a reply that is truncated inside it must not look like an answer.
        opened = "<think>" if self._chat.decode(prompt[-8:]).rstrip().endswith("<think>") else ""
        return Reply(
            text=opened + job.text,
            cut_off=job.cut_off,
            input_tokens=len(prompt),
            output_tokens=len(job.reply),
            cost=0.0,
            dropped_settings=dropped,
        )

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        if not labels:
            return [[] for _ in prompts]
        forms = [self._chat.forms(label) for label in labels]
        jobs = [Scoring(self._chat.encode(messages, reasoning=False), forms) for messages in prompts]
        for job in jobs:
            self._check_length(job.prompt, max(len(form) for label in forms for form in label))
        self.engine.run(jobs)
        return [job.log_probabilities for job in jobs]

    def close(self) -> None:
        self.engine.close()

    def _check_length(self, prompt: list[int], reply_tokens: int) -> None:
        if len(prompt) + reply_tokens > self._context_length:
            raise PromptTooLong(
                f"The prompt has {len(prompt):,} tokens and the reply may take {reply_tokens:,}, but the model's"
                f" context length is {self._context_length:,}. Shorten the prompt or lower max_tokens."
            )


def _end_tokens(model: Any, tokenizer: Any) -> set[int]:
    declared = (model.generation_config.eos_token_id, tokenizer.eos_token_id)
    return {token for one in declared for token in (one if isinstance(one, list) else [one]) if token is not None}
