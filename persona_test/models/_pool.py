"""The models of one process, with the cache and the limits that they share."""

from __future__ import annotations

import math
import os
import threading
import warnings
from collections.abc import Mapping
from typing import Any

from persona_test.core.errors import InputError
from persona_test.models import _routes
from persona_test.models._backend import Backend
from persona_test.models._budget import Ledger, Prices
from persona_test.models._cache import ReplyCache
from persona_test.models._caller import Caller, DryCaller
from persona_test.models._model import Model
from persona_test.models._source import Source
from persona_test.models._stores import open_store
from persona_test.models._throttle import Gate, Throttle
from persona_test.models.options import CACHE_MODES, DEFAULT_CACHE_DIR, DEFAULT_CONCURRENCY, DEFAULT_MODEL


class ModelPool:
    """`prices` are US dollars per million input and output tokens. `settings` are the user's, for the model under
    test. With `shared`, processes of one `run_id` make one call for identical requests.
    """

    def __init__(
        self,
        *,
        hook: Any = None,
        cache_mode: str = "use",
        cache_dir: str | os.PathLike[str] = DEFAULT_CACHE_DIR,
        seed: int = 0,
        concurrency: int = DEFAULT_CONCURRENCY,
        max_cost: float | None = None,
        prices: tuple[float, float] | None = None,
        settings: Mapping[str, Any] | None = None,
        judge_settings: Mapping[str, Any] | None = None,
        reasoning_tokens: int = 0,
        run_id: str | None = None,
        shared: bool = False,
        dry_run: bool = False,
    ) -> None:
        __tracebackhide__ = True  # The cache's URL may hold a password.
        if cache_mode not in CACHE_MODES:
            raise InputError(f"The cache mode is {cache_mode!r}. Choose one of: {', '.join(CACHE_MODES)}.")
        if concurrency < 1:
            raise InputError(f"The concurrency is {concurrency}. Give a number from 1 up.")
        if not all(0 <= number < math.inf for number in (max_cost or 0, reasoning_tokens or 0, *(prices or ()))):
            raise InputError("The cost limit, the prices and the reasoning tokens must be numbers from 0 up.")
        self.seed, self.reasoning_tokens = seed, reasoning_tokens or 0
        self.lock = threading.RLock()
        self._hook = hook
        self._settings = {"model": dict(settings or {}), "judge": dict(judge_settings or {})}
        self._concurrency, self._dry_run = concurrency, dry_run
        self._prices = Prices(input=prices[0] / 1e6, output=prices[1] / 1e6) if prices else None
        self._stopped = threading.Event()
        self._gate = Gate(concurrency, self._stopped)
        self._ledger = Ledger(max_cost)
        self._cache = ReplyCache(
            None if cache_mode == "off" else open_store(cache_dir),
            mode="use" if dry_run and cache_mode == "replay" else cache_mode,
            run_id=run_id or os.urandom(6).hex(),
            shared=shared and not dry_run,
            stopped=self._stopped,
        )
        self._sources: dict[str, Source] = {}

    @property
    def warnings(self) -> list[str]:
        return self._cache.warnings

    def model(self, name: str, role: str = "model") -> Model:
        with self.lock:
            if name not in self._sources:
                self._sources[name] = self._open(name)
        return Model(self, self._sources[name], role=role, settings=self._settings.get(role, {}))

    def usage(self) -> dict[str, Any]:
        return self._ledger.usage()

    def stop(self) -> None:
        """Calls that wait for their turn or for a retry give up. Those in flight still reach the cache."""
        self._stopped.set()
        self._gate.wake()
        for source in list(self._sources.values()):
            source.caller.throttle.gate.wake()

    def close(self) -> None:
        self.stop()
        try:
            for source in list(self._sources.values()):
                source.caller.backend.close()
        finally:
            self._cache.close()

    def __enter__(self) -> ModelPool:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _open(self, name: str) -> Source:
        if not name.strip():
            raise InputError(f"The model's name is empty. Give one such as {DEFAULT_MODEL}.")
        backend = self._hook.pytest_persona_backend(name=name) if self._hook else None
        if backend is None:
            backend = _routes.backend_for(name)
        if not isinstance(backend, Backend):
            raise InputError(
                f"A pytest_persona_backend hook returned {type(backend).__name__} for {name}. "
                "Return a persona_test.models.Backend, or None."
            )
        throttle = Throttle(width=self._concurrency, pool_gate=self._gate, stopped=self._stopped)
        make_caller = DryCaller if self._dry_run else Caller
        caller = make_caller(name, backend, throttle=throttle, ledger=self._ledger, prices=self._prices)
        return Source(caller, cache=self._cache, ledger=self._ledger, dry_run=self._dry_run)


class StandalonePool(ModelPool):
    """Outside pytest there is no summary to show a failing cache."""

    def close(self) -> None:
        super().close()
        for message in self.warnings:
            warnings.warn(message, RuntimeWarning, stacklevel=3)


def open_model(
    name: str,
    *,
    cache: str = "use",
    cache_dir: str | os.PathLike[str] = DEFAULT_CACHE_DIR,
    seed: int = 0,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_cost: float | None = None,
    prices: tuple[float, float] | None = None,
    settings: Mapping[str, Any] | None = None,
    reasoning_tokens: int = 0,
) -> Model:
    """A model for use outside pytest. Close it with `with`."""
    __tracebackhide__ = True
    return StandalonePool(
        cache_mode=cache,
        cache_dir=cache_dir,
        seed=seed,
        concurrency=concurrency,
        max_cost=max_cost,
        prices=prices,
        settings=settings,
        reasoning_tokens=reasoning_tokens,
    ).model(name)
