"""Natural-language inference: how surely one text entails, or contradicts, another."""

from __future__ import annotations

import functools
import math
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from persona_test.core.errors import FatalModelError, InputError
from persona_test.core.messages import Messages
from persona_test.models._backend import Backend, Reply, Request
from persona_test.models.local._files import ModelFiles, fetch_files, find_files
from persona_test.models.local._process import import_libraries, return_freed_memory
from persona_test.models.local._route import split_options

if TYPE_CHECKING:
    from persona_test.models._model import Model

ROUTE = "nli:"
_BATCH_TOKENS = 1024
# Longer windows cost more per token, and these models were trained on short premises.
_WINDOW = 384
# Tokens that neighbouring windows share, so that no sentence is seen only in halves.
_OVERLAP = 48
_TINY = 1e-12


class Inference(NamedTuple):
    """Probabilities that sum to 1. A model with two labels puts all that is not entailment under `neutral`."""

    entailment: float
    neutral: float
    contradiction: float


def infer(model: Model | str, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
    """What each (premise, hypothesis) pair gives. Threads may call it at once.

    A model that was opened as `nli:NAME` goes through its run's cache, replay and transcript. A bare hub name or
    folder is asked directly. Either way the weights are in memory only once.
    """
    if not all(isinstance(pair, tuple | list) and [type(text) for text in pair] == [str, str] for pair in pairs):
        raise InputError("Inference takes a list of (premise, hypothesis) pairs of texts.")
    if not pairs:
        return []
    if isinstance(model, str):
        return _backend_for(model.removeprefix(ROUTE)).infer(pairs)
    if not model.name.startswith(ROUTE):
        raise InputError(f"{model.name} is not a natural-language-inference model. Open one as {ROUTE}NAME.")
    prompts: list[Messages] = [
        [{"role": "user", "content": premise}, {"role": "user", "content": hypothesis}] for premise, hypothesis in pairs
    ]
    return [Inference(*map(math.exp, row)) for row in model.weigh(prompts, Inference._fields)]


class EntailmentBackend(Backend):
    """The back end behind `nli:` names. A prompt is two messages, the premise and the hypothesis."""

    can_weigh = True
    in_process = True
    pinned = True

    def __init__(self, name: str) -> None:
        self._name, self._options = split_options(name, has_precision=False)
        self._files: ModelFiles | None = None
        self._classifier: _Classifier | None = None
        self._lock = threading.Lock()

    @property
    def identity(self) -> Mapping[str, object]:
        return {"route": "nli", "name": self._name, "window": [_WINDOW, _OVERLAP]}

    def revision(self, *, fetch: bool) -> str | None:
        files = self._fetch() if fetch else self._files or find_files(self._name, self._options["revision"])
        return files.revision if files else None

    def generate(self, request: Request) -> Reply:
        raise self._misused()

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        if tuple(labels) != Inference._fields or any(len(prompt) != 2 for prompt in prompts):
            raise self._misused()
        pairs = [(str(prompt[0]["content"]), str(prompt[1]["content"])) for prompt in prompts]
        return [[round(math.log(max(share, _TINY)), 6) for share in row] for row in self.infer(pairs)]

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """Classify pairs without the cache."""
        files = self._fetch()
        key = files, self._options["device"]
        with _one_load:
            self._classifier = _classifiers[key] = classifier = _classifiers.get(key) or _Classifier(*key)
        return classifier.infer(pairs)

    def unload(self) -> None:
        if self._classifier:
            self._classifier = None
            return_freed_memory()

    def highest_cost(self, request: Request) -> float:
        return 0.0

    def _fetch(self) -> ModelFiles:
        with self._lock:
            self._files = self._files or fetch_files(self._name, self._options["revision"])
            return self._files

    def _misused(self) -> FatalModelError:
        return FatalModelError(f"{ROUTE}{self._name} only compares texts and cannot chat. Use it with --persona-judge.")


class _Classifier:
    def __init__(self, files: ModelFiles, device: str) -> None:
        import_libraries()
        from persona_test.models.local import _loading

        with _loading.loading(str(files.weights), device) as chosen:
            self._tokenizer = _loading.load_tokenizer(files)
            model = _loading.load_classifier(files, chosen)
        # So that "[SEP]" in a text is read as text.
        self._tokenizer.split_special_tokens = True
        self._tokenizer.padding_side = "right"
        self._model = model
        self._text_tokens = (
            min(_WINDOW, _loading.context_length_of(model, self._tokenizer), self._tokenizer.model_max_length) - 8
        )
        labels = {label.casefold(): int(column) for column, label in model.config.id2label.items()}
        if "entailment" not in labels:
            raise FatalModelError(
                f"The model in {files.weights} has the labels {', '.join(labels)}, and none is entailment. "
                "Name a natural-language-inference model."
            )
        self._entailment, self._contradiction = labels["entailment"], labels.get("contradiction")
        self._lock, self._device_lock = threading.Lock(), _loading.using(chosen)

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        with self._lock, self._device_lock:
            grids = [self._grid(*pair) for pair in pairs]
            found = dict(self._classify(list(dict.fromkeys(pair for grid in grids for row in grid for pair in row))))
        return [_combined([[found[pair] for pair in row] for row in grid]) for grid in grids]

    def _grid(self, premise: str, hypothesis: str) -> list[list[tuple[str, str]]]:
        """A row for each window of the hypothesis, which pairs it with every window of the premise."""
        return [
            [(part, claim) for part, _ in self._windows(premise, self._text_tokens - length)]
            for claim, length in self._windows(hypothesis, self._text_tokens // 2)
        ]

    def _windows(self, text: str, size: int) -> list[tuple[str, int]]:
        """Overlapping pieces of about equal length, each with its number of tokens."""
        text = text.encode(errors="replace").decode()
        spans = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        offsets = spans["offset_mapping"]
        if len(offsets) <= size:
            return [(text, len(offsets))]
        overlap = min(_OVERLAP, size // 4)
        count = math.ceil((len(offsets) - overlap) / (size - overlap))
        step = math.ceil((len(offsets) - overlap) / count)
        pieces = [offsets[start : start + step + overlap] for start in range(0, len(offsets) - overlap, step)]
        return [(text[piece[0][0] : piece[-1][1]], len(piece)) for piece in pieces]

    def _classify(self, pairs: list[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], tuple[float, float]]]:
        """Each pair with its probabilities of entailment and of contradiction."""
        import torch

        premises, hypotheses = (list(side) for side in zip(*pairs, strict=True))
        encoded = self._tokenizer(premises, hypotheses, truncation=True, max_length=self._text_tokens + 8)
        lengths = [len(tokens) for tokens in encoded["input_ids"]]
        waiting = sorted(range(len(pairs)), key=lambda index: -lengths[index])
        while waiting:
            # Pairs of about the same length share a batch, so little is spent on padding.
            longest = lengths[waiting[0]]
            batch = [at for at in waiting[: max(1, _BATCH_TOKENS // longest)] if lengths[at] >= 0.8 * longest - 8]
            waiting = waiting[len(batch) :]
            columns = {name: [rows[index] for index in batch] for name, rows in encoded.items()}
            with torch.inference_mode(), _near_positions_only(self._model, longest):
                padded = self._tokenizer.pad(columns, return_tensors="pt").to(self._model.device)
                shares = self._model(**padded).logits.softmax(-1).tolist()
            for index, row in zip(batch, shares, strict=True):
                against = 0.0 if self._contradiction is None else row[self._contradiction]
                yield pairs[index], (row[self._entailment], against)


@contextmanager
def _near_positions_only(model: Any, tokens: int) -> Iterator[None]:
    """DeBERTa projects 512 relative positions in every layer, which is most of a short text's time. It needs fewer."""
    encoder = model.base_model.encoder if model.config.model_type == "deberta-v2" else None
    if encoder is None or not encoder.relative_attention or tokens >= (span := len(encoder.rel_embeddings.weight) // 2):
        yield
        return
    near = encoder.get_rel_embedding()[span - tokens : span + tokens]
    encoder.get_rel_embedding = lambda: near
    for layer in encoder.layer:
        layer.attention.self.pos_ebd_size = tokens
    try:
        yield
    finally:
        del encoder.get_rel_embedding
        for layer in encoder.layer:
            layer.attention.self.pos_ebd_size = span


def _combined(grid: Sequence[Sequence[tuple[float, float]]]) -> Inference:
    """Some part of the premise must entail each part of the hypothesis; any two parts can contradict."""
    entailment = min(max(share for share, _ in row) for row in grid)
    contradiction = max(share for row in grid for _, share in row)
    total = max(1.0, entailment + contradiction)
    return Inference(entailment / total, max(0.0, 1 - (entailment + contradiction) / total), contradiction / total)


_backend_for = functools.cache(EntailmentBackend)
# All back ends of the same files share one copy of the weights, which is freed with the last of them.
_classifiers: weakref.WeakValueDictionary[tuple[ModelFiles, str], _Classifier] = weakref.WeakValueDictionary()
_one_load = threading.Lock()
