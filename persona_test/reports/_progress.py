"""Progress of long checks: a bar on a terminal, and plain lines in a log. Quick runs show nothing."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TextIO

QUIET_SECONDS = 3.0
LINE_EVERY_SECONDS = 20.0


def progress_line(name: str, done: int, total: int, seconds: float, is_steady: bool = True) -> str:
    """The time left assumes that the check's other cases take as long as those that have ended."""
    line = f"{name}: {done}/{total} cases, {seconds:.0f} s"
    if not (is_steady and 0 < done < total):
        return line
    left = seconds * (total - done) / done
    return f"{line}, about {left:.0f} s left" if left < 120 else f"{line}, about {left / 60:.0f} min left"


class Progress:
    """Shows how far the running check is, on a copy of standard output."""

    def __init__(self) -> None:
        self._stream: TextIO | None = None
        self._shown = False
        self._last_score = time.monotonic()

    def open(self) -> None:
        """Call while output is not captured: a copy of standard output stays visible while tests run."""
        with contextlib.suppress(OSError, ValueError):
            self._stream = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="ascii", errors="backslashreplace")

    def close(self) -> None:
        """Close the copy of standard output."""
        if self._stream:
            with contextlib.suppress(OSError):
                self._stream.close()

    def announce(self, line: str) -> None:
        """A check's score, if it is a while since the last one, so that nobody waits for the table."""
        if self._stream and (self._shown or time.monotonic() - self._last_score > LINE_EVERY_SECONDS):
            print(line if self._shown else f"\n{line}", file=self._stream, flush=True)
            self._last_score = time.monotonic()
        self._shown = False

    @contextlib.contextmanager
    def of(self, name: str, total: int, *, is_steady: bool = True) -> Iterator[Callable[[], None]]:
        """Wrap a check of `total` cases. It yields the function to call when a case has ended.

        The cases of a simulation end together and not at a steady rate, so they say nothing of the time left.
        """
        done, ended = [0], threading.Event()

        def advance() -> None:
            done[0] += 1

        # On a thread of its own, so that it also shows while a model loads and no case ends.
        painter = threading.Thread(target=self._paint, args=(name, total, done, ended, is_steady), daemon=True)
        painter.start()
        try:
            yield advance
        finally:
            ended.set()
            painter.join()

    def _paint(self, name: str, total: int, done: list[int], ended: threading.Event, is_steady: bool) -> None:
        stream, started = self._stream, time.monotonic()
        if not stream:
            return
        has_bar = stream.isatty() and not os.environ.get("CI")
        if ended.wait(QUIET_SECONDS if has_bar else LINE_EVERY_SECONDS):
            return
        self._shown = True
        print(file=stream)
        if has_bar:
            from tqdm import tqdm

            layout = None if is_steady else "{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}]"
            with tqdm(
                desc=name, total=total, unit="case", file=stream, leave=False, smoothing=0, bar_format=layout
            ) as bar:
                while not ended.wait(0.2):
                    bar.n = done[0]
                    bar.refresh()
            return
        while not ended.is_set():
            print(progress_line(name, done[0], total, time.monotonic() - started, is_steady), file=stream, flush=True)
            ended.wait(LINE_EVERY_SECONDS)
