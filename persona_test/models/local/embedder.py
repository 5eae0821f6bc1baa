"""Sentence and token embeddings from a small local encoder."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from persona_test.core.errors import InputError
from persona_test.models.local._files import ModelFiles, fetch_files, read_config
from persona_test.models.local._process import import_libraries
from persona_test.models.local._route import split_options

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_BATCH_TOKENS = 2048


class Embedder:
    """Sentence and token vectors from a local encoder. It loads on first use, and threads can share it.

    A text is truncated at the encoder's context length, which is 256 tokens for the default one.

    Args:
        name: A name on the Hugging Face hub, or a folder. `,device=cpu` or `,revision=COMMIT` may follow it.
    """

    def __init__(self, name: str = "sentence-transformers/all-MiniLM-L6-v2") -> None:
        self.name = name
        self._encoder: _Encoder | None = None

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Embed whole texts.

        Args:
            texts: The texts.

        Returns:
            A row of length 1 for each text, so that a dot product is a cosine.

        Raises:
            FatalModelError: The encoder cannot be found or loaded.
        """
        import numpy as np

        encoder = self._load()
        with encoder.lock:
            rows = {
                text: _unit(states[0] if encoder.pools_first_token else states.mean(axis=0))
                for text, states in encoder.encode(texts, None)
            }
        return np.array([rows[text] for text in texts], np.float32).reshape(
            len(texts), encoder.model.config.hidden_size
        )

    def embed_tokens(self, texts: Sequence[str], layer: int | None = None) -> list[NDArray[np.float32]]:
        """Embed each token of some texts.

        Args:
            texts: The texts.
            layer: The layer whose output is taken. 0 is the embedding table, and the default is the last layer.

        Returns:
            For each text, a row of length 1 per token, including the start and end tokens.

        Raises:
            InputError: The encoder has no such layer.
        """
        encoder = self._load()
        layers = encoder.model.config.num_hidden_layers
        if layer is not None and not -layers - 1 <= layer <= layers:
            raise InputError(f"{self.name} has layers 0 to {layers}, so there is no layer {layer}.")
        with encoder.lock:
            rows = {text: _unit(states) for text, states in encoder.encode(texts, layer)}
        return [rows[text] for text in texts]

    def _load(self) -> _Encoder:
        """All embedders of the same files share one copy of the weights, which is freed with the last of them."""
        with _one_load:
            if self._encoder is None:
                name, options = split_options(self.name.removeprefix("hf:"), has_precision=False)
                import_libraries()
                key = fetch_files(name, options["revision"]), options["device"]
                self._encoder = _encoders[key] = _encoders.get(key) or _Encoder(name, *key)
            return self._encoder


class _Encoder:
    def __init__(self, name: str, files: ModelFiles, device: str) -> None:
        from persona_test.models.local import _loading

        def setting(file: str, key: str) -> Any:
            path = files.weights / file
            return read_config(path).get(key) if path.is_file() else None

        with _loading.loading(name, device) as chosen:
            self._tokenizer = _loading.load_tokenizer(files)
            self._tokenizer.padding_side = "right"
            self.model = _loading.load_encoder(files, chosen)
        longest = min(_loading.context_length_of(self.model, self._tokenizer), self._tokenizer.model_max_length)
        self._length = setting("sentence_bert_config.json", "max_seq_length") or longest
        self.pools_first_token = bool(setting("1_Pooling/config.json", "pooling_mode_cls_token"))
        self.lock, self._device_lock = threading.Lock(), _loading.using(chosen)

    def encode(self, texts: Sequence[str], layer: int | None) -> Iterator[tuple[str, Any]]:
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
            with self._device_lock, torch.inference_mode():
                output = self.model(**padded.to(self.model.device), output_hidden_states=layer is not None)
                states = (output.last_hidden_state if layer is None else output.hidden_states[layer]).cpu().numpy()
            for index, row in zip(batch, states, strict=True):
                yield distinct[index], row[: len(tokens[index])]


def _unit(rows: Any) -> Any:
    return rows / ((rows * rows).sum(axis=-1, keepdims=True) ** 0.5).clip(min=1e-12)


_one_load = threading.Lock()
_encoders: weakref.WeakValueDictionary[tuple[ModelFiles, str], _Encoder] = weakref.WeakValueDictionary()
_shared: dict[str, Embedder] = {}


def shared_embedder(name: str) -> Embedder:
    """An embedder that lives as long as the process, so that its weights load once."""
    return _shared.setdefault(name, Embedder(name))
