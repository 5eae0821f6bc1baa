"""Imports torch and transformers, with the process set up for them."""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import platform
import sys
import threading

from persona_test.core.errors import require

_importing = threading.Lock()


def import_libraries() -> None:
    with _importing:
        _import_once()


@functools.cache
def _import_once() -> None:
    # By default torch's threads spin for milliseconds while they wait for each other. On cores shared with other
    # processes, such as xdist workers, that made small products ten times slower. OpenMP reads this as it loads.
    limit_spinning = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
    if limit_spinning:
        os.environ["GOMP_SPINCOUNT"] = "2000"
    # The imports make a million objects that all stay, and the collector would walk them again and again.
    collecting, may_hold_tensors = gc.isenabled(), "torch" in sys.modules
    gc.disable()
    try:
        for module in ("torch", "transformers", "accelerate", "transformers.modeling_utils"):
            require(module, extra="local")
        # That also ends the walks at exit. But a model of the user's own must still be freed when they let go of it.
        if not may_hold_tensors:
            gc.freeze()
    finally:
        if collecting:
            gc.enable()
        if limit_spinning:
            del os.environ["GOMP_SPINCOUNT"]
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """glibc gives each layer's scratch memory back to the system, and the next layer pays to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)


def return_freed_memory() -> None:
    """After weights were converted or dropped. glibc would keep the gaps that they leave in its heap."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
