"""The models of one process, with the cache and the limits that they share."""

from __future__ import annotations

import argparse
import math
import os
import threading
import warnings
from collections.abc import Mapping
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.usage import Usage
from persona_test.models._backend import Backend
from persona_test.models._budget import Ledger, Prices
from persona_test.models._caller import Caller, DryCaller
from persona_test.models._gateway import Gateway
from persona_test.models._model import Model, Surroundings
from persona_test.models._names import check_name, check_setting
from persona_test.models._routes import backend_for
from persona_test.models._source import Source
from persona_test.models._throttle import Gate, Throttle
from persona_test.models.cache import ReplyCache, open_store
from persona_test.models.options import CACHE_MODES, DEFAULT_CACHE_DIR, DEFAULT_CONCURRENCY, DEFAULT_MODEL, CallSettings


class ModelPool:
    """`prices` are US dollars per million input and output tokens. `settings` are the user's, for the model under
    test. With `shared`, processes of one `run_id` make one call for identical requests. `share` is
    this process's part of the limits on cost and rate. With `batched`, misses wait for `fill_from_batches`.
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
        requests_per_minute: float | None = None,
        share: float = 1.0,
        settings: Mapping[str, object] | None = None,
        judge_settings: Mapping[str, object] | None = None,
        reasoning_tokens: int = 0,
        run_id: str | None = None,
        shared: bool = False,
        dry_run: bool = False,
        batched: bool = False,
    ) -> None:
        __tracebackhide__ = True  # The cache's URL may hold a password.
        if cache_mode not in CACHE_MODES:
            raise InputError(f"The cache mode is {cache_mode!r}. Choose one of: {', '.join(CACHE_MODES)}.")
        if concurrency < 1:
            raise InputError(f"The concurrency is {concurrency}. Give a number from 1 up.")
        if not (
            (max_cost or 0) >= 0 and all(0 <= each < math.inf for each in (reasoning_tokens or 0, *(prices or ())))
        ):
            raise InputError("The cost limit, the prices and the reasoning tokens must be numbers from 0 up.")
        if batched and cache_mode != "use":
            raise InputError("A batch fills the cache, so it needs --persona-cache use.")
        for name, value in {**(settings or {}), **(judge_settings or {})}.items():
            check_setting(name, value)
        self.gateway = Gateway()
        self._seed, self._reasoning_tokens = seed, reasoning_tokens or 0
        self._lock = threading.RLock()
        self._batched, self._per_minute = batched, requests_per_minute and requests_per_minute * (share or 0.5)
        self._asked: set[str] = set()
        self._under_test: set[Source] = set()
        self._served: dict[tuple[object, str], Source] = {}
        self._hook = hook
        self._settings = {"model": dict(settings or {}), "judge": dict(judge_settings or {})}
        self._concurrency, self._dry_run = concurrency, dry_run
        self._prices = Prices(input=prices[0] / 1e6, output=prices[1] / 1e6) if prices else None
        self._stopped = threading.Event()
        self._gate = Gate(concurrency, self._stopped)
        self._ledger = Ledger(max_cost, share)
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
        __tracebackhide__ = True
        with self._lock:
            if name not in self._sources:
                self._sources[name] = self._open(name)
            if role == "model":
                self._under_test.add(self._sources[name])
        surroundings = Surroundings(
            seed=self._seed,
            reasoning_tokens=self._reasoning_tokens,
            gateway=self.gateway,
            on_ask=lambda: self._asked.add(name) if role == "model" else None,
            open_beside=lambda other: self.model(other, role),
            close=self.close,
        )
        return Model(self._sources[name], surroundings, role=role, settings=self._settings.get(role, {}))

    def has_asked(self, name: str) -> bool:
        """Whether anything was put to this model under test, or to the cache in its place."""
        return name in self._asked

    def usage(self) -> Usage:
        return self._ledger.usage()

    def fill_from_batches(self) -> None:
        from persona_test.models._batching import fill_from_batches
        from persona_test.models.remote import RemoteBackend

        for source in (source for source in self._sources.values() if source.queue):
            backend = source.caller.backend
            if not (isinstance(backend, RemoteBackend) and (api := backend.batch_api())):
                raise InputError(f"{source.caller.name} has no batch API in OpenAI's protocol. Run pytest instead.")
            fill_from_batches(source, api, self._cache, self._ledger, self._stopped)

    def stop(self) -> None:
        """Calls that wait for their turn or for a retry give up. Those in flight still reach the cache."""
        self._stopped.set()
        self._gate.wake()
        for source in list(self._sources.values()):
            source.caller.throttle.gate.wake()

    def close(self) -> None:
        self.stop()
        try:
            self.gateway.close()
            for source in list(self._sources.values()):
                source.caller.backend.close()
        finally:
            self._cache.close()

    def __enter__(self) -> ModelPool:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _open(self, name: str) -> Source:
        __tracebackhide__ = True
        if not name.strip():
            raise InputError(f"The model's name is empty. Give one such as {DEFAULT_MODEL}.")
        check_name(name)
        backend = self._hook.pytest_persona_backend(name=name) if self._hook else None
        if backend is None:
            backend = backend_for(name)
        if not isinstance(backend, Backend):
            raise InputError(
                f"A pytest_persona_backend hook returned {type(backend).__name__} for {name}. "
                "Return a persona_test.models.Backend, or None."
            )
        throttle = Throttle(
            width=self._concurrency, pool_gate=self._gate, stopped=self._stopped, per_minute=self._per_minute
        )
        make_caller = DryCaller if self._dry_run else Caller
        caller = make_caller(name, backend, throttle=throttle, ledger=self._ledger, prices=self._prices)
        source = Source(
            caller, cache=self._cache, ledger=self._ledger, dry_run=self._dry_run, on_served=self._note_served
        )
        if self._batched and not backend.in_process:
            source.queue = {}
        return source

    def _note_served(self, source: Source, served_by: str) -> None:
        """LM Studio and llama.cpp answer to any name with whichever model is loaded."""
        if source in self._under_test:
            other = self._served.setdefault((str(source.caller.backend.identity.get("addresses")), served_by), source)
            if other.identity != source.identity and "addresses" in source.caller.backend.identity:
                raise source.caller.stop(
                    f"{other.caller.name} and {source.caller.name} are both answered by {served_by!r}, so the run "
                    "would compare a model with itself. Load each on a server of its own."
                )


class StandalonePool(ModelPool):
    """Outside pytest there is no summary to show a failing cache."""

    def close(self) -> None:
        super().close()
        for message in self._cache.warnings:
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
    settings: Mapping[str, object] | None = None,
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


def open_pool(options: argparse.Namespace) -> ModelPool:
    """The models of a command that took `add_model_options`. Close it with `with`."""
    return StandalonePool(**vars(CallSettings.read(lambda name: getattr(options, name.replace("-", "_")))))
