"""Checks an accelerator against the CPU on small random models, and times the engine against plain `generate`.

Run from the repository's root: python -m benchmarks.gpu_check
It downloads nothing, and exits with 1 if the device's results differ from the CPU's.
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from persona_test.models import open_model
from persona_test.models.local._loading import choose_device
from tests.support.tiny_models import Reference, chat, save_model

# The prefix tree, with and without a sliding window, and the runner for models that cannot use the tree.
FAMILIES = {"llama": {}, "qwen2": {}, "mistral": {"sliding_window": 24}, "gemma2": {}}
# The largest difference in a log-probability that rounding explains.
TOLERANCES = {"float32": 1e-3, "bfloat16": 0.5, "float16": 0.1}
LABELS = ["A", "B", "C"]
PROMPTS = [chat(f"Question {number}: which loaf? " * (1 + number % 4)) for number in range(16)]
TOKENS = 24


def compare(found, expected, tolerance):
    """The largest difference, and the number of choices that differ although the CPU's was no near tie."""
    found, expected = torch.tensor(found), torch.tensor(expected)
    best, second = expected.topk(2).values.T
    flipped = (found.argmax(1) != expected.argmax(1)) & (best - second > 2 * tolerance)
    return float((found - expected).abs().max()), int(flipped.sum())


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def generate_plainly(reference, device, precision):
    """transformers' own `generate`, one prompt at a time."""
    model = reference.model.to(device, getattr(torch, precision))
    for prompt in PROMPTS:
        tokens = torch.tensor([reference.prompt(prompt)], device=device)
        model.generate(tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=TOKENS, do_sample=False).cpu()


def check(folder, device, precision):
    """Whether the device agrees with the CPU, and the cells of its row."""
    reference = Reference(folder)
    expected = [reference.weigh(prompt, LABELS) for prompt in PROMPTS]
    texts = [reference.write(prompt, TOKENS).strip() for prompt in PROMPTS]
    name = f"hf:{folder},device={device},precision={precision}"
    with open_model(name, cache="off") as model, ThreadPoolExecutor(len(PROMPTS)) as threads:
        difference, flipped = compare(model.weigh(PROMPTS, LABELS), expected, TOLERANCES[precision])
        written, ours = timed(lambda: list(threads.map(lambda prompt: model(prompt, max_tokens=TOKENS), PROMPTS)))
    _, plain = timed(lambda: generate_plainly(reference, device, precision))
    same = sum(text == other for text, other in zip(written, texts, strict=True))
    # In half precision a near tie changes a token, and all that follow it.
    agrees = difference <= TOLERANCES[precision] and not flipped and (precision != "float32" or same == len(PROMPTS))
    return agrees, [f"{difference:.1e}", flipped, f"{same} of {len(PROMPTS)}", f"{plain / ours:.1f}×"]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", help="cuda, cuda:1, mps or cpu (default: the best that there is)")
    parser.add_argument("--family", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--precision", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    options = parser.parse_args(arguments)
    device = choose_device(options.device)
    print(f"Device: {device}." + (" This checks no accelerator." if device.type == "cpu" else ""))
    print("| Model | Precision | Largest difference | Other choices | Equal replies | Speed-up | Result |")
    print("|---" * 7 + "|")
    failures = 0
    for family in options.family:
        with tempfile.TemporaryDirectory() as folder:
            save_model(folder, family, **FAMILIES[family])
            for precision in options.precision:
                agrees, cells = check(folder, device, precision)
                failures += not agrees
                print(f"| {family}", precision, *cells, "ok |" if agrees else "DIFFERS |", sep=" | ", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())
