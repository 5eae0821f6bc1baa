"""The models of one process: which back end a model string leads to, and the cache and limits that all share."""

from __future__ import annotations

import argparse
import os
import re
import threading
import warnings
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest
from persona_test.core.usage import Usage
from persona_test.models._backend import Backend
from persona_test.models._budget import Budget, Prices
from persona_test.models._call import Caller, RunState
from persona_test.models._model import Model
from persona_test.models._throttle import Limiter, Throttle
from persona_test.models.cache import ReplyCache, open_store
from persona_test.models.options import DEFAULT_CACHE_DIR, DEFAULT_CONCURRENCY, DEFAULT_MODEL, CallSettings, check_name

if TYPE_CHECKING:
    from persona_test.models._gateway import Gateway

_BATCH_RUN = digest("batch run")


def built_in_backend(name: str) -> Backend:
    """The back end for a model string that no `pytest_persona_backend` hook has claimed."""
    if name.startswith("nli:"):
        from persona_test.models.local.entailment import EntailmentBackend

        return EntailmentBackend(name.removeprefix("nli:"))
    if name.startswith("hf:"):
        from persona_test.models.local import LocalBackend

        return LocalBackend(name.removeprefix("hf:"))
    from persona_test.models.remote import LiteLLMBackend, ServerBackend

    # Some providers' own names hold an @, as in vertex_ai/claude-3-haiku@20240307.
    return ServerBackend(name) if re.search(r"://|@[\w.-]+:\d", name) else LiteLLMBackend(name)


def diagnose(name: str) -> tuple[bool, str]:
    """Whether a model string can be used, and why. This is free of charge."""
    backend: Any = built_in_backend(re.sub("^nli:", "hf:", name))
    return backend.diagnose()


def _exempt_gateway_from_proxy() -> None:
    """Clients send even loopback requests to HTTP_PROXY, unless NO_PROXY names the host when they are created."""
    if any(os.environ.get(name) for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY")):
        hosts = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
        if {"127.0.0.1", "*"}.isdisjoint(host.strip() for host in hosts.split(",")):
            os.environ["no_proxy"] = os.environ["NO_PROXY"] = f"{hosts},127.0.0.1".lstrip(",")


class ModelPool:
    """Opens models by name.

    Args:
        hook: pytest's hooks, for `pytest_persona_backend`.
        share: This process's fraction of the limits on cost and rate.
        run_id: Marks this run's entries in the cache.
        shared: Whether other processes have the same `run_id`. They then make one call for identical requests.
        dry_run: Count calls and estimate their cost, but make none.
        batched: Queue the cache misses for `fill_from_batches`.
        **options: The fields of `CallSettings`.
    """

    def __init__(
        self,
        *,
        hook: Any = None,
        share: float = 1.0,
        run_id: str | None = None,
        shared: bool = False,
        dry_run: bool = False,
        batched: bool = False,
        **options: Any,
    ) -> None:
        __tracebackhide__ = True  # The cache's URL may hold a password.
        calls = CallSettings(**options)
        calls.check()
        cache_mode, self.reasoning_tokens = calls.cache_mode, calls.reasoning_tokens
        if batched and cache_mode in ("replay", "off"):
            raise InputError(f"A batch fills the cache, so it cannot run with --persona-cache {cache_mode}.")
        self._settings = {"model": calls.settings, "writer": calls.settings, "judge": calls.judge_settings}
        self._hook, self._concurrency = hook, calls.concurrency
        self._per_minute = calls.requests_per_minute and calls.requests_per_minute * (share or 0.5)
        self._lock, self._stopped = threading.RLock(), threading.Event()
        self._limiter = Limiter(calls.concurrency, self._stopped)
        self._callers: dict[object, Caller] = {}
        self._users: set[str] = set()
        self._gateway: Gateway | None = None
        # Already now, since an agent may create its HTTP client before it reads the address.
        _exempt_gateway_from_proxy()
        self._cache = ReplyCache(
            None if cache_mode == "off" else open_store(calls.cache_dir),
            mode="use" if dry_run and cache_mode == "replay" else cache_mode,
            run_id=calls.resume or run_id or os.urandom(6).hex(),
            shared=shared,
            dry_run=dry_run,
            stopped=self._stopped,
        )
        # The rounds of `persona-test batch` are one run, also across restarts, until a round has nothing to ask.
        if batched and not calls.resume and (unfinished := self._cache.get(_BATCH_RUN)) and unfinished.value:
            self._cache.run_id = unfinished.value
        self.state = RunState(
            cache=self._cache,
            budget=Budget(calls.max_cost, share),
            prices=Prices(*calls.prices) if calls.prices else None,
            seed=calls.seed,
            dry_run=dry_run,
            batched=batched,
        )

    @property
    def run_id(self) -> str:
        """What --persona-resume takes to continue this run."""
        return self._cache.run_id

    @property
    def warnings(self) -> list[str]:
        """Lines for the run's summary."""
        lines = [self._cache.warning] if self._cache.warning else []
        if self.state.batched:
            return [*lines, f"To use the batches' replies, run pytest with --persona-resume={self.run_id}."]
        if self.state.asked_again:
            lines.append(
                f"Replies from earlier runs were not reused, because {' and '.join(sorted(self.state.asked_again))} "
                "may have changed since. To pin a model, add a version tag to its name, as in NAME@URL#v1, or pass "
                "--persona-cache use."
            )
        if self._gateway and self._gateway.ignored_settings:
            lines.append("--persona-setting does not apply to model.base_url, which forwards requests unchanged.")
        return lines

    def model(self, name: str, role: str = "model") -> Model:
        """A model in a role: "model" (under test), "judge", "user" (simulated) or "writer" (of test material)."""
        __tracebackhide__ = True
        with self._lock:
            if name not in self._callers:
                if not name.strip():
                    raise InputError(f"The model's name is empty. Give one such as {DEFAULT_MODEL}.")
                self._add(name, name, self._plugin_backend(check_name(name)) or built_in_backend(name))
            if role == "user":
                self._users.add(name)
        return Model(self._callers[name], self, role=role, settings=self._settings.get(role, {}))

    def has_asked(self, name: str) -> bool:
        """Whether this model under test was called, or named by a client. An answer from the cache counts."""
        return name in self.state.asked

    def usage(self) -> Usage:
        """The calls, tokens and cost so far."""
        return self.state.budget.usage()

    def base_url_of(self, model: Model) -> str:
        """A model's address on the gateway, which starts with the first address."""
        from persona_test.models._gateway import Gateway

        _exempt_gateway_from_proxy()
        with self._lock:
            self._gateway = self._gateway or Gateway(self.state, self._caller_beside)
        return self._gateway.base_url_of(model)

    def fill_from_batches(self) -> None:
        """Answer the requests that a batched run has queued."""
        from persona_test.models._batches import BatchFiller

        waiting = [caller for caller in dict.fromkeys(self._callers.values()) if caller.batch_queue]
        self._cache.put(_BATCH_RUN, self._cache.entry("revision", self.run_id if waiting else "", ""))
        for caller in waiting:
            BatchFiller(caller, self.state, self._stopped).fill()

    def unload_except(self, needed: Collection[str]) -> None:
        """Free the weights of all other models, except those that play a user, which any check may start to do."""
        for caller in list(self._callers.values()):
            if caller.name not in needed and caller.name not in self._users:
                caller.backend.unload()

    def stop(self) -> None:
        """Calls that wait for a slot or a retry give up. Those in flight still reach the cache."""
        self._stopped.set()
        for limiter in [self._limiter, *(caller.throttle.limiter for caller in list(self._callers.values()))]:
            limiter.wake()

    def close(self) -> None:
        """Stop, and release the gateway, the back ends and the cache."""
        self.stop()
        try:
            if self._gateway:
                self._gateway.close()
            for caller in set(self._callers.values()):
                caller.backend.close()
        finally:
            self._cache.close()

    def __enter__(self) -> ModelPool:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _add(self, key: object, name: str, backend: Backend) -> None:
        throttle = Throttle(self._concurrency, self._limiter, self._stopped, self._per_minute)
        self._callers[key] = Caller(name, backend, throttle, self.state)

    def _plugin_backend(self, name: str) -> Backend | None:
        backend = self._hook.pytest_persona_backend(name=name) if self._hook else None
        if not isinstance(backend, Backend | None):
            raise InputError(
                f"A pytest_persona_backend hook returned {type(backend).__name__} for {name}. "
                "Return a persona_test.models.Backend, or None."
            )
        return backend

    def _caller_beside(self, caller: Caller, name: str) -> Caller | None:
        """The caller for a name that a client sent: at the same server or provider, or else from a plugin."""
        from persona_test.models.remote import RemoteBackend

        with self._lock:
            if (caller, name) not in self._callers:
                own = caller.backend
                backend = own.for_name(name) if isinstance(own, RemoteBackend) else self._plugin_backend(name)
                if backend is None or backend is own:
                    return caller if backend else None
                self._add((caller, name), name, backend)
            return self._callers[caller, name]


class StandalonePool(ModelPool):
    """Outside pytest there is no summary, so its lines become warnings."""

    def close(self) -> None:
        super().close()
        for message in self.warnings:
            warnings.warn(message.replace("--persona-", "--"), RuntimeWarning, stacklevel=3)


def open_model(
    name: str,
    *,
    cache: str = "auto",
    cache_dir: str | os.PathLike[str] = DEFAULT_CACHE_DIR,
    seed: int = 0,
    concurrency: int = DEFAULT_CONCURRENCY,
    max_cost: float | None = None,
    prices: tuple[float, float] | None = None,
    settings: Mapping[str, object] | None = None,
    reasoning_tokens: int = 0,
) -> Model:
    """Open a model outside pytest. Use it in a `with` block, which closes it.

    Args:
        name: The model string, as for --persona-model.
        cache: "auto", "use", "replay", "refresh" or "off". "auto" reuses earlier replies only for a pinned model.
        cache_dir: The cache's folder, or a redis:// URL.
        seed: The seed of samples.
        concurrency: How many calls may be in flight at once.
        max_cost: The cost limit in US dollars. By default it is 5 where the price is known.
        prices: US dollars per million input and output tokens.
        settings: Settings for every call, such as `temperature`.
        reasoning_tokens: A fixed reasoning budget, which is added to every token limit.

    Returns:
        The model. Nothing is loaded or connected before its first call.

    Raises:
        InputError: The name or an argument is invalid.
    """
    __tracebackhide__ = True
    return StandalonePool(
        cache_mode=cache,
        cache_dir=cache_dir,
        seed=seed,
        concurrency=concurrency,
        max_cost=max_cost,
        prices=prices,
        settings=dict(settings or {}),
        reasoning_tokens=reasoning_tokens or 0,
    ).model(name)


def open_pool(options: argparse.Namespace) -> ModelPool:
    """The models of a command that took `add_model_options`. Use it in a `with` block."""
    return StandalonePool(**vars(CallSettings.read(lambda name: getattr(options, name.replace("-", "_")))))
