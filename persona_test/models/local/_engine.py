"""The one thread that runs the model. Requests join and leave its batch between passes."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Sequence

import torch

from persona_test.core.errors import FatalModelError, ModelError
from persona_test.models.local._jobs import ModelJob
from persona_test.models.local._loading import using
from persona_test.models.local._runners import ModelRunner

_CLOSING_SECONDS = 10


class Engine:
    """Owns a runner, and the thread that steps it."""

    def __init__(self, runner: ModelRunner, device: torch.device) -> None:
        self.runner, self._device = runner, device
        self._jobs: list[ModelJob] = []
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="persona-test local model", daemon=True)
        self._thread.start()
        # Python aborts if it exits while a thread is inside torch.
        atexit.register(self.close)

    def run(self, jobs: Sequence[ModelJob]) -> None:
        """Returns when all the jobs are done, or raises the error of the first that is not."""
        with self._changed:
            self._check_open()
            self._jobs += jobs
            self._changed.notify()
        try:
            for job in jobs:
                # With a timeout, because Ctrl-C does not end a wait on Windows.
                while not job.ended.wait(1):
                    pass
                if job.error:
                    raise job.error
        finally:
            _fail(jobs, ModelError, "The caller stopped waiting.")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            _fail(self._jobs, FatalModelError, "The model was closed.")
            self._changed.notify()
        self._thread.join(_CLOSING_SECONDS)
        atexit.unregister(self.close)

    def _check_open(self) -> None:
        if self._closed:
            raise FatalModelError("The model was closed.")

    def _serve(self) -> None:
        with torch.inference_mode():
            while jobs := self._waiting_jobs():
                with using(self._device):
                    self._step(jobs)
        # Freed while `close` waits. A caller's thread might otherwise be inside torch, freeing it, as Python exits.
        with using(self._device):
            del self.runner

    def _waiting_jobs(self) -> list[ModelJob]:
        with self._changed:
            while not self._closed:
                self._jobs = [job for job in self._jobs if not job.ended.is_set()]
                if self._jobs:
                    return list(self._jobs)
                self._changed.wait()
            return []

    def _step(self, jobs: list[ModelJob]) -> None:
        try:
            self.runner.step(jobs, self._check_open)
            return
        except Exception as error:
            out_of_memory, reason = _is_out_of_memory(error), f"{type(error).__name__}: {error}"
        # Past the `except` block, whose traceback would keep the pass's tensors alive.
        if out_of_memory:
            shrunk = self.runner.shrink()
            torch.cuda.empty_cache()
            if not shrunk:
                _fail(jobs[:1], ModelError, "Out of memory, even with one request at a time. Try a smaller model.")
        elif len(jobs) == 1:
            _fail(jobs, ModelError, f"The model failed: {reason}")
        else:
            # One faulty request must not fail the others in its batch.
            for job in jobs:
                if not job.ended.is_set():
                    self._step([job])


def _is_out_of_memory(error: Exception) -> bool:
    # Only CUDA has an error type of its own.
    return isinstance(error, MemoryError | torch.cuda.OutOfMemoryError) or any(
        sign in str(error) for sign in ("out of memory", "can't allocate memory", "not enough memory")
    )


def _fail(jobs: Sequence[ModelJob], kind: type[ModelError], message: str) -> None:
    for job in jobs:
        job.fail(kind(message))
