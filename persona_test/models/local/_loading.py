"""Loads weights and tokenizers without running code that came with them."""

from __future__ import annotations

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import safetensors
import torch
import transformers

from persona_test.core.errors import FatalModelError, PersonaTestError, require
from persona_test.models.local._files import ModelFiles, read_config, weight_files
from persona_test.models.local._linear import has_fast_kernels, pack_linear_layers
from persona_test.models.local._process import return_freed_memory

# transformers changes torch's default dtype while it loads, and its lazy imports are not safe across threads.
_ONE_AT_A_TIME = threading.RLock()
# MPS aborts the process if two threads use it at once (pytorch#197805).
_DEVICE_LOCKS = {"mps": threading.RLock()}
_SAFELY = {"trust_remote_code": False, "local_files_only": True}
# What a tokenizer or config gives when it knows of no limit is far above this.
_LONGEST_CONTEXT = 100_000_000


@contextlib.contextmanager
def loading(name: str, device: str) -> Iterator[torch.device]:
    """Wrap the loading of a model onto a device. This keeps the console quiet, and turns any error into one message."""
    logging = transformers.utils.logging
    with _ONE_AT_A_TIME:
        bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            with using(chosen := choose_device(device)):
                yield chosen
            return_freed_memory()
        except PersonaTestError:
            raise
        except Exception as error:
            reason = " ".join(str(error).split())[:400] or type(error).__name__
            if "trust_remote_code" in str(error):
                reason = "it needs code of its own, which is never run. Serve it yourself and use NAME@URL."
            raise FatalModelError(f"Cannot load the model {name}: {reason}") from None
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()


def choose_device(wanted: str = "auto") -> torch.device:
    """The named device, or the best one that there is."""
    if wanted == "auto":
        wanted = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if wanted.startswith("cuda"):
        # cuDNN plans its attention anew for each shape, and nearly every pass has a new one (pytorch#155958).
        torch.backends.cuda.enable_cudnn_sdp(False)
    return torch.device(wanted)


def using(device: torch.device) -> contextlib.AbstractContextManager[object]:
    """Hold this around all work on a device, including the loading of weights."""
    return _DEVICE_LOCKS.get(device.type) or contextlib.nullcontext()


def choose_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    if precision in ("float32", "float16", "bfloat16"):
        return getattr(torch, precision)
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.float32


def load_tokenizer(files: ModelFiles) -> Any:
    return transformers.AutoTokenizer.from_pretrained(files.tokenizer, **_SAFELY)


def load_encoder(files: ModelFiles, device: torch.device) -> Any:
    # A sentence is the mean of its tokens, so the pooler's weights may be absent.
    return _load(transformers.AutoModel, files, optional="pooler.", dtype=torch.float32).to(device)


def load_classifier(files: ModelFiles, device: torch.device) -> Any:
    """It computes in float32. On a CPU, DeBERTa's weights stay in half precision if they were stored in it."""
    kind = transformers.AutoModelForSequenceClassification
    is_deberta = read_config(files.weights / "config.json").get("model_type") == "deberta-v2"
    if not (is_deberta and has_fast_kernels(device)):
        return _load(kind, files, dtype=torch.float32).to(device)
    model = _load(kind, files, dtype=_stored_dtype(files))
    pack_linear_layers(model, lambda: None)
    # The table of words is half of the model. It is only looked up, so the rows are converted as they are read.
    table = model.get_input_embeddings()
    table.register_forward_hook(lambda module, tokens, rows: rows.float())
    model.set_input_embeddings(None)
    model.float().set_input_embeddings(table)
    return model


def load_language_model(files: ModelFiles, device: torch.device, dtype: torch.dtype) -> Any:
    """On a CPU the weights may still be in their stored type, mapped from the file: `choose_runner` converts them."""
    if device.type == "cpu" and dtype == torch.float32 and files.adapter is None:
        model = _load(transformers.AutoModelForCausalLM, files, dtype=_stored_dtype(files))
        # A buffer that was computed in half precision has lost digits.
        if not any(buffer.dtype in (torch.float16, torch.bfloat16) for buffer in model.buffers()):
            return model
    spread = device.type == "cuda" and device.index is None and _needs_several_gpus(files, dtype)
    placement: dict[str, Any] = {} if device.type == "cpu" else {"device_map": "auto" if spread else {"": device}}
    model = _load(transformers.AutoModelForCausalLM, files, dtype=dtype, **placement)
    if files.adapter is None:
        return model
    peft = require("peft", extra="lora")
    with warnings.catch_warnings():
        # PEFT only warns when the adapter does not fit, and the base model would be tested in its place.
        warnings.filterwarnings("error", message=".*missing adapter keys")
        adapted = peft.PeftModel.from_pretrained(model, str(files.adapter), torch_device="cpu")
    if adapted.active_peft_config.is_prompt_learning:
        raise FatalModelError(f"{files.adapter} is a prompt-tuning adapter. Only adapters of weights, like LoRA, load.")
    return adapted.merge_and_unload().eval()


def context_length_of(model: Any, tokenizer: Any) -> int:
    """The model's context length, in tokens."""
    config = model.config.get_text_config()
    limits = (getattr(config, "max_position_embeddings", None), getattr(config, "max_seq_len", None))
    return min(next((limit for limit in limits if limit and limit > 0), tokenizer.model_max_length), _LONGEST_CONTEXT)


def _load(kind: Any, files: ModelFiles, *, optional: str | None = None, **options: Any) -> Any:
    config = transformers.AutoConfig.from_pretrained(files.weights, **_SAFELY)
    # A config may name an attention kernel on the hub, which transformers would fetch and run.
    config._attn_implementation = "eager" if getattr(config, "attn_logit_softcapping", None) else None
    model, report = kind.from_pretrained(
        files.weights, config=config, use_safetensors=True, output_loading_info=True, **_SAFELY, **options
    )
    # transformers would fill them with random numbers, and only warn.
    if missing := sorted(key for key in report["missing_keys"] if not (optional and key.startswith(optional))):
        raise ValueError(
            f"its files lack {len(missing)} of the weights of {type(model).__name__}, such as {missing[0]}"
        )
    return model.eval()


def _stored_dtype(files: ModelFiles) -> torch.dtype:
    """The half-precision type of all the weights, or else float32. The config may be wrong about this."""
    kinds = set()
    for file in weight_files(files.weights):
        with safetensors.safe_open(files.weights / file, "pt") as tensors:
            kinds |= {tensors.get_slice(name).get_dtype() for name in tensors.keys()}  # noqa: SIM118
    return torch.bfloat16 if kinds == {"BF16"} else torch.float16 if kinds == {"F16"} else torch.float32


def _needs_several_gpus(files: ModelFiles, dtype: torch.dtype) -> bool:
    """One GPU is faster than several, so a model is spread only if it would leave little memory for its batches."""
    stored = sum((files.weights / file).stat().st_size for file in weight_files(files.weights))
    free, _ = torch.cuda.mem_get_info()
    return stored * dtype.itemsize / _stored_dtype(files).itemsize > 0.7 * free
