"""The back end behind `hf:` names. It imports torch only when a call has to be made."""

from __future__ import annotations

import atexit
import importlib.util
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from persona_test.core.errors import FatalModelError, InputError, PersonaTestError, require
from persona_test.core.messages import Messages
from persona_test.models._backend import Backend, Reply, Request
from persona_test.models.local._files import ModelFiles, fetch_files, find_files, is_on_hub
from persona_test.models.local._process import import_libraries, return_freed_memory

if TYPE_CHECKING:
    from persona_test.models.local._loaded import LoadedModel

_DEFAULT_OPTIONS = {"device": "auto", "precision": "auto", "revision": "main"}
_PRECISIONS = ("auto", "float32", "float16", "bfloat16")
_EXIT_WAIT_SECONDS = 15


class LocalBackend(Backend):
    """`name` is a hub name or a folder, with any options after commas, as in `OWNER/NAME,device=cpu`."""

    can_weigh = True
    in_process = True
    pinned = True

    def __init__(self, name: str) -> None:
        self._name, self._options = split_options(name)
        self._lock = threading.Lock()
        self._files: ModelFiles | None = None
        self._loaded: LoadedModel | None = None
        self._failure: PersonaTestError | None = None
        self._closed = False
        # One token for each call that has started and not ended.
        self._running_calls: set[object] = set()

    @property
    def identity(self) -> Mapping[str, object]:
        # The device is left out, so that a cache filled on a GPU replays anywhere.
        return {"route": "hf", "name": self._name, "precision": self._options["precision"]}

    def revision(self, *, fetch: bool) -> str | None:
        if fetch:
            with self._lock:
                return self._fetch().revision
        self._files = self._files or find_files(self._name, self._options["revision"])
        return self._files.revision if self._files else None

    def generate(self, request: Request) -> Reply:
        with self._in_use() as loaded:
            return loaded.generate(request)

    def weigh(self, prompts: Sequence[Messages], labels: Sequence[str]) -> list[list[float]]:
        with self._in_use() as loaded:
            return loaded.weigh(prompts, labels)

    def highest_cost(self, request: Request) -> float:
        return 0.0

    def diagnose(self) -> tuple[bool, str]:
        for module in ("torch", "transformers"):
            if importlib.util.find_spec(module) is None:
                require(module, extra="local")
        files = find_files(self._name, self._options["revision"])
        if files is None and is_on_hub(self._name):
            return True, "not on this machine; the first run will look for it on the Hugging Face hub"
        weights = (files or fetch_files(self._name)).weights.glob("*.safetensors")
        return True, f"on this machine ({sum(path.stat().st_size for path in weights) / 1e6:,.0f} MB)"

    def unload(self) -> None:
        if self._running_calls:
            return
        with self._lock:
            if self._loaded and not self._running_calls:
                self._loaded.close()
                self._loaded = None
                return_freed_memory()

    def close(self) -> None:
        # Takes no lock: a download or a load may hold it for minutes.
        self._closed = True
        loaded, self._loaded = self._loaded, None
        if loaded:
            loaded.close()

    def _fetch(self) -> ModelFiles:
        if self._failure:
            raise type(self._failure)(str(self._failure))
        try:
            self._files = self._files or fetch_files(self._name, self._options["revision"], must_write=True)
        except PersonaTestError as error:
            self._failure = error
            raise
        return self._files

    @contextmanager
    def _in_use(self) -> Iterator[LoadedModel]:
        self._running_calls.add(token := object())
        try:
            yield self._open()
        finally:
            self._running_calls.discard(token)

    def _open(self) -> LoadedModel:
        with self._lock:
            if self._loaded is None and not self._closed:
                self._loaded = self._load(self._fetch())
            if self._closed:
                self.close()
            if loaded := self._loaded:
                return loaded
        raise FatalModelError(f"The model {self._name} was closed.")

    def _load(self, files: ModelFiles) -> LoadedModel:
        # After Ctrl-C, Python aborts if it exits while another thread is inside torch.
        atexit.register(self._wait_for_load)
        try:
            import_libraries()
            from persona_test.models.local._loaded import LoadedModel

            device, precision = self._options["device"], self._options["precision"]
            return LoadedModel(self._name, files, self._check_open, device=device, precision=precision)
        except PersonaTestError as error:
            self._failure = error
            raise
        finally:
            atexit.unregister(self._wait_for_load)

    def _check_open(self) -> None:
        if self._closed:
            raise FatalModelError(f"The model {self._name} was closed.")

    def _wait_for_load(self) -> None:
        self.close()
        self._lock.acquire(timeout=_EXIT_WAIT_SECONDS)


def split_options(text: str, *, has_precision: bool = True) -> tuple[str, dict[str, str]]:
    """A model's name, and the options that follow it after commas."""
    name = text
    options = {key: value for key, value in _DEFAULT_OPTIONS.items() if has_precision or key != "precision"}
    while "," in name and "=" in name.rpartition(",")[2]:
        name, _, option = name.rpartition(",")
        key, _, value = (part.strip() for part in option.partition("="))
        if key not in options or not value:
            raise InputError(
                f"The model {text} has the option {option!r}. Give a value to one of: {', '.join(options)}."
            )
        options[key] = value
    if has_precision and options["precision"] not in _PRECISIONS:
        raise InputError(f"The model {text} has an unknown precision. Choose from: {', '.join(_PRECISIONS)}.")
    return name, options
