"""Advances many jobs in one forward pass, and reads no token that the prefix tree already holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from persona_test.core.errors import ModelError
from persona_test.models.local._attention import KeyValueStore, Pass, Segment
from persona_test.models.local._jobs import LogitsQuery, ModelJob, Writing
from persona_test.models.local._tree import PrefixTree

# The tokens in one pass. A CPU is at full speed with few, and short passes let new requests join sooner.
_PACK_TOKENS = {"cpu": 480, "mps": 1024, "cuda": 4096}
# Each output is a row as long as the vocabulary.
_PACK_OUTPUTS = 256
# While a pass has few tokens it waits on memory, so checking guessed tokens costs next to nothing.
_GUESSES_PER_PASS = 24
_GUESSES_PER_REPLY = 6
# On a CPU, a slot takes up memory only once it is written, so the tree starts small.
_FIRST_SLOTS = {"cpu": 4096}


class PackedRunner:
    def __init__(self, model: Any, capacity: int) -> None:
        self._model = model
        self._device = model.device
        self._tree = PrefixTree(capacity, _FIRST_SLOTS.get(self._device.type))
        self.store = KeyValueStore(capacity)
        self.pack_tokens = _PACK_TOKENS.get(self._device.type, 1024)
        self.tokens_read = 0

    def step(self, jobs: Sequence[ModelJob], check: Callable[[], None]) -> None:
        """Runs one pass for the jobs that fit, oldest first. A long prompt takes several passes."""
        try:
            segments, ready = self._plan(jobs)
            if not segments:
                return
            logits = self._forward(segments, [slot for _, slots in ready for slot in slots], check)
        except BaseException:
            # The tree now has nodes whose keys were never written.
            self._tree.clear()
            raise
        start = 0
        for job, slots in ready:
            try:
                job.take(logits[start : start + len(slots)])
            except ModelError as error:
                job.fail(error)
            start += len(slots)

    def shrink(self) -> bool:
        """Halves the passes, and once those are small the store too. False if nothing is left to give up."""
        capacity = self._tree.capacity
        if self.pack_tokens <= 256 and capacity > 1024:
            capacity //= 2
        elif self.pack_tokens == 1:
            return False
        self.pack_tokens = max(1, self.pack_tokens // 2)
        self._tree, self.store = PrefixTree(capacity), KeyValueStore(capacity)
        return True

    def _plan(self, jobs: Sequence[ModelJob]) -> tuple[list[Segment], list[tuple[ModelJob, list[int]]]]:
        """The segments of the next pass, and the jobs that it answers, each with the slots whose logits it wants."""
        self._tree.begin_pass()
        plan = _Plan(self._tree, self.pack_tokens)
        ready: list[tuple[ModelJob, list[int]]] = []
        guesses = min(_GUESSES_PER_REPLY, _GUESSES_PER_PASS // len(jobs))
        outputs = 0
        # Replies under way go first: they need a token each, and their keys must stay in the tree.
        for job in sorted(jobs, key=lambda job: not (isinstance(job, Writing) and job.reply)):
            reads = job.reads(guesses)
            first = not plan.segments
            slots = plan.add(reads)
            if slots is not None:
                ready.append((job, slots))
                outputs += len(slots)
            elif first and not plan.segments:
                job.fail(ModelError(f"A text of {len(reads[0].tokens):,} tokens does not fit in the free memory."))
            if slots is None or plan.free_tokens <= 0 or outputs >= _PACK_OUTPUTS:
                break
        return plan.segments, ready

    def _forward(self, segments: list[Segment], wanted: list[int], check: Callable[[], None]) -> torch.Tensor:
        flat = Pass(segments, self.store, self._device.type, check)
        rows = {slot: row for row, slot in enumerate(flat.slots)}
        with flat:
            logits = self._model(
                input_ids=torch.tensor([flat.tokens], device=self._device),
                position_ids=torch.tensor([flat.positions], device=self._device),
                # A list, because accelerate would move a tensor to the first GPU, and it indexes one on the last.
                logits_to_keep=[rows[slot] for slot in wanted] or [0],
                use_cache=False,
            ).logits[0]
        self.tokens_read += len(flat.tokens)
        # Seeded sampling needs a generator of the logits' device, which is surest on CUDA and the CPU.
        return logits.float() if logits.is_cuda else logits.float().cpu()


class _Plan:
    def __init__(self, tree: PrefixTree, free_tokens: int) -> None:
        self.segments: list[Segment] = []
        self.free_tokens = free_tokens
        self._tree = tree
        self._computed: set[int] = set()

    def add(self, reads: list[LogitsQuery]) -> list[int] | None:
        """The slots of the reads' outputs, or None if this pass can take only a part of them."""
        outputs: list[int] = []
        for read in reads:
            path = self._tree.match(read.tokens)
            known, prefix = len(path), len(read.tokens) - read.outputs
            # Only the prefix is bounded: a job's outputs must all come from one pass.
            whole = known >= prefix or prefix - known <= self.free_tokens or read is not reads[0]
            new = read.tokens[known:] if whole else read.tokens[known : known + self.free_tokens]
            if not self._tree.hold(path, len(read.tokens) - known):
                return None
            # The tree keeps no logits, so an output that it knows from an earlier pass is read again.
            for index in range(prefix, known):
                if path[index] not in self._computed:
                    self._add_segment(path[: index + 1], read.tokens[index : index + 1])
            if new:
                path = self._tree.extend(path, new)
                self._add_segment(path, new)
            if not whole:
                return None
            outputs += path[prefix:]
        return outputs

    def _add_segment(self, path: list[int], tokens: list[int]) -> None:
        self.segments.append(Segment(path=path, tokens=tokens))
        self._computed.update(path[-len(tokens) :])
        self.free_tokens -= len(tokens)
