"""Sentence and token embeddings from a small local encoder."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from persona_test.core.errors import InputError
from persona_test.models.local._files import fetch_files, read_config
from persona_test.models.local._process import import_libraries

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_BATCH_TOKENS = 2048


class Embedder:
    """An encoder from the Hugging Face hub or a folder. It loads on first use, and threads may share it.

    A text is cut at the encoder's length, which is 256 tokens for the default one.
    """

    def __init__(self, name: str = "sentence-transformers/all-MiniLM-L6-v2") -> None:
        self.name = name
        self._lock = threading.Lock()
        self._model: Any = None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """A row of length 1 for each text, so that a dot product is a cosine."""
        import numpy as np

        with self._lock:
            self._load()
            rows = {
                text: _unit(states[0] if self._first_token_pools else states.mean(axis=0))
                for text, states in self._encode(texts, None)
            }
            return np.array([rows[text] for text in texts], np.float32).reshape(len(texts), self._width)

    def embed_tokens(self, texts: Sequence[str], layer: int | None = None) -> list[NDArray[np.float32]]:
        """For each text, a row of length 1 per token, the start and end tokens included.

        Layer 0 is the embedding table, and the default is the last layer.
        """
        with self._lock:
            self._load()
            layers = self._model.config.num_hidden_layers
            if layer is not None and not -layers - 1 <= layer <= layers:
                raise InputError(f"{self.name} has layers 0 to {layers}, so there is no layer {layer}.")
            rows = {text: _unit(states) for text, states in self._encode(texts, layer)}
            return [rows[text] for text in texts]

    def _load(self) -> None:
        if self._model is not None:
            return
        import_libraries()
        from persona_test.models.local import _loading

        files = fetch_files(self.name.removeprefix("hf:"))

        def setting(file: str, key: str) -> Any:
            path = files.weights / file
            return read_config(path).get(key) if path.is_file() else None

        with _loading.loading(self.name):
            self._tokenizer = _loading.load_tokenizer(files)
            self._tokenizer.padding_side = "right"
            model = _loading.load_encoder(files, _loading.choose_device())
        window = min(_loading.window_of(model, self._tokenizer), self._tokenizer.model_max_length)
        self._length = setting("sentence_bert_config.json", "max_seq_length") or window
        self._first_token_pools = bool(setting("1_Pooling/config.json", "pooling_mode_cls_token"))
        self._width = model.config.hidden_size
        self._model = model

    def _encode(self, texts: Sequence[str], layer: int | None) -> Iterator[tuple[str, Any]]:
        """Each distinct text with its tokens' states."""
        import torch

        if isinstance(texts, str):
            raise InputError("An Embedder takes a list of texts, not one text.")
        distinct = list(dict.fromkeys(texts))
        if not distinct:
            return
        readable = [text.encode(errors="replace").decode() for text in distinct]
        tokens = self._tokenizer(readable, truncation=True, max_length=self._length)["input_ids"]
        # Texts of about the same length share a batch, so little is spent on padding.
        waiting = sorted(range(len(distinct)), key=lambda index: -len(tokens[index]))
        start = 0
        while start < len(waiting):
            longest = max(1, len(tokens[waiting[start]]))
            batch = waiting[start : start + max(1, _BATCH_TOKENS // longest)]
            start += len(batch)
            padded = self._tokenizer.pad({"input_ids": [tokens[index] for index in batch]}, return_tensors="pt")
            with torch.inference_mode():
                output = self._model(**padded.to(self._model.device), output_hidden_states=layer is not None)
            states = (output.last_hidden_state if layer is None else output.hidden_states[layer]).cpu().numpy()
            for index, row in zip(batch, states, strict=True):
                yield distinct[index], row[: len(tokens[index])]


def _unit(rows: Any) -> Any:
    return rows / ((rows * rows).sum(axis=-1, keepdims=True) ** 0.5).clip(min=1e-12)


_shared: dict[str, Embedder] = {}


def shared_embedder(name: str) -> Embedder:
    """One per process, so that its weights load once."""
    return _shared.setdefault(name, Embedder(name))
