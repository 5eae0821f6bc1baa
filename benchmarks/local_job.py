"""What the local benchmarks share: a back end that notes what it was asked, and this machine's ceiling."""

import argparse
import os
import sys
import time
from pathlib import Path

from persona_test.models.local import LocalBackend

ROOT = Path(__file__).parents[1]


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name")
    return parser


def data_folder(name):
    folder = Path(os.environ.get("PERSONA_TEST_DATA") or ROOT.parent / "shared" / "data") / name
    return folder if folder.is_dir() else sys.exit(f"Set PERSONA_TEST_DATA to the folder that holds {name}/.")


class NotingBackend(LocalBackend):
    """Keeps every prompt's tokens with its result, and the time from the loaded model to the last result."""

    def __init__(self, name):
        super().__init__(f"{name},device=cpu")
        self.weighed, self.written = [], []
        self.started = self.ended = None

    def _load(self, files):
        self.session = super()._load(files)
        self.runner = self.session.engine.runner
        self.started = time.perf_counter()
        return self.session

    def weigh(self, prompts, labels):
        rows = super().weigh(prompts, labels)
        self.ended = time.perf_counter()
        self.weighed += [(prompt, list(labels), row) for prompt, row in zip(prompts, rows, strict=True)]
        return rows

    def generate(self, request):
        reply = super().generate(request)
        self.ended = time.perf_counter()
        self.written.append((request, reply))
        return reply

    def tokens(self, messages):
        return self.session._chat.encode(messages)

    @property
    def seconds(self):
        return self.ended - self.started

    @property
    def tokens_read(self):
        return self.runner.tokens_read


def open_noting(name):
    """A model without a cache, and the back end behind it."""
    from tests.support.scripted import pool_of

    backend = NotingBackend(name)
    return pool_of(backend, cache_mode="off").model(name), backend


def plain_model(name):
    import torch
    import transformers

    transformers.utils.logging.disable_progress_bar()
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def matmul_rate():
    """The best of ten float32 products of two 2,048-square matrices, in operations a second."""
    import torch

    a, b, out = (torch.randn(2048, 2048) for _ in range(3))
    best = float("inf")
    for _ in range(10):
        start = time.perf_counter()
        torch.mm(a, b, out=out)
        best = min(best, time.perf_counter() - start)
    return 2 * 2048**3 / best


def operations_per_token(name):
    """Two per weight of the layers. Attention and the output layer are left out, so a share errs low."""
    import torch
    import transformers

    with torch.device("meta"):
        model = transformers.AutoModel.from_config(transformers.AutoConfig.from_pretrained(name))
    return 2 * sum(layer.weight.numel() for layer in model.modules() if isinstance(layer, torch.nn.Linear))


def print_table(name, rows):
    """Rows are (method, tokens read, seconds), ours first."""
    rate, per_token, ours = matmul_rate(), operations_per_token(name), rows[0][2]
    print(f"| Method | Tokens read | Seconds | Times ours | Share of {rate / 1e9:.0f} GFLOP/s |\n|---|---|---|---|---|")
    for method, tokens, seconds in rows:
        share = tokens * per_token / seconds / rate
        print(f"| {method} | {tokens:,} | {seconds:.1f} | {seconds / ours:.1f} | {share:.0%} |", flush=True)
