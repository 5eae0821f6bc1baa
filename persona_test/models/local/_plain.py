"""Runs one job at a time, for architectures that cannot read a prefix tree, such as recurrent ones."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers

from persona_test.core.errors import ModelError
from persona_test.models.local._jobs import ModelJob, Writing


class PlainRunner:
    def __init__(self, model: Any) -> None:
        self._model = model
        # The model's own defaults would change the logits before the job saw them.
        model.generation_config = transformers.GenerationConfig(pad_token_id=0)
        self._last_only = {"logits_to_keep": 1} if takes(model, "logits_to_keep") else {}
        self.tokens_read = 0

    def step(self, jobs: Sequence[ModelJob], check: Callable[[], None]) -> None:
        job = jobs[0]
        try:
            if isinstance(job, Writing):
                self._write(job, check)
                return
            rows = []
            for read in job.reads():
                check()
                output = self._model(input_ids=self._row(read.tokens), use_cache=False, **self._last_only)
                rows.append(output.logits[0, -1].float())
            job.take(torch.stack(rows))
        except ModelError as error:
            job.fail(error)

    def shrink(self) -> bool:
        return False

    def _write(self, job: Writing, check: Callable[[], None]) -> None:
        """transformers keeps whatever state the architecture has, and the job picks each token."""

        def pick(tokens: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            check()
            if not job.ended.is_set():
                job.take(logits.float() if logits.is_cuda else logits.float().cpu())
            forced = torch.full_like(logits, -torch.inf)
            forced[0, job.reply[-1]] = 0
            return forced

        def ended(tokens: torch.Tensor, logits: Any, **_: Any) -> torch.Tensor:
            return torch.tensor([job.ended.is_set()], device=tokens.device)

        tokens = self._row(job.reads()[0].tokens)
        self._model.generate(
            tokens,
            attention_mask=torch.ones_like(tokens),
            max_new_tokens=job.sampling.max_tokens - len(job.reply),
            do_sample=False,
            logits_processor=transformers.LogitsProcessorList([pick]),
            stopping_criteria=transformers.StoppingCriteriaList([ended]),
        )

    def _row(self, tokens: list[int]) -> torch.Tensor:
        self.tokens_read += len(tokens)
        return torch.tensor([tokens], device=self._model.device)


def takes(model: Any, argument: str) -> bool:
    return argument in inspect.signature(model.forward).parameters
