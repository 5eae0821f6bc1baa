"""The running case's list of events. Models, agents and judges add to it, and nothing clears or rewrites it."""

from __future__ import annotations

import dataclasses
import threading
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from persona_test.core.errors import PersonaTestError
from persona_test.core.events import Call, Event, Judgement, NoAnswer, Note, Said
from persona_test.core.failures import unmended_failure
from persona_test.core.messages import Message, shared_start
from persona_test.core.transcript import Exchange, Notes, notes_of, transcript_of

_counting, _joining = threading.Lock(), threading.RLock()


class Trace:
    def __init__(self, *, seed: int = 0, repeat: int = 0, samples: Counter[str] | None = None) -> None:
        self.seed = seed
        # Which repeat of its case this is. Repeats draw samples of their own.
        self.repeat = repeat
        # How often each sampled request was made, so that asking again draws the next sample.
        self.samples: Counter[str] = Counter() if samples is None else samples
        # Whether a runner will catch `StartOver`, and whether it has: agents are then asked, whatever is cached.
        self.can_start_over = False
        self.refreshes = False
        # Whether other cases run at the same time.
        self.beside_others = False
        # What must live as long as the case does, such as its address.
        self.held: dict[object, object] = {}
        self._events: list[Event] = []
        self._messages: dict[tuple[str, str], Message | Mapping[str, str]] = {}
        self._latest: dict[type, list[Message | Mapping[str, str]]] = {}
        self._parent: Trace | None = None
        self._asides: list[Trace] = []
        self._abandoned = self._ended = False

    def add(self, *events: Event) -> None:
        self._events += [self._sharing(event) if isinstance(event, Call | Said) else event for event in events]

    def _sharing(self, event: Call | Said) -> Event:
        """Each turn of a conversation repeats the messages before it, and one copy of each is enough."""
        if len(event.messages) < 4:
            return event
        latest = self._latest.get(type(event), [])
        known = shared_start(latest, event.messages)
        self._latest[type(event)] = messages = latest[:known] + [
            self._messages.setdefault((message["role"], message["content"]), message)
            if len(message) == 2 and isinstance(message.get("content"), str)
            else message
            for message in event.messages[known:]
        ]
        return dataclasses.replace(event, messages=messages)

    def next_sample(self, request: str) -> int:
        with _counting:
            self.samples[request] += 1
            return self.samples[request] - 1

    def branch(self, *, repeat: int | None = None, samples: Counter[str] | None = None) -> Trace:
        """A trace for side work, whose events are not this one's. With a `repeat`, it draws samples of its own."""
        if samples is None and repeat is None:
            samples = self.samples
        child = Trace(seed=self.seed, repeat=self.repeat if repeat is None else repeat, samples=samples)
        child._parent, child.beside_others = self, self.beside_others
        child.can_start_over, child.refreshes = self.can_start_over, self.refreshes
        return child

    @contextmanager
    def aside(self) -> Iterator[Trace]:
        """A trace for another thread. Its events join these in one piece, when its work or else the case ends."""
        aside = self.branch()
        # No runner would hear its request to start over.
        aside.can_start_over = aside.beside_others = False
        aside.held = self.held
        self._asides.append(aside)
        try:
            yield aside
        finally:
            self._join(aside)

    def _join(self, aside: Trace) -> None:
        with _joining:
            if aside in self._asides:
                self._asides.remove(aside)
                aside.end()
                self.add(*aside.events)

    def abandon(self) -> None:
        """Nobody waits for this case any more, so no new call may be made for it."""
        self._abandoned = True

    @property
    def abandoned(self) -> bool:
        return self._abandoned or bool(self._parent and self._parent.abandoned)

    def end(self) -> None:
        """No later event can change the outcome."""
        self._ended = True
        for aside in list(self._asides):
            self._join(aside)

    @property
    def ended(self) -> bool:
        return self._ended or bool(self._parent and self._parent.ended)

    @property
    def events(self) -> Sequence[Event]:
        return tuple(self._events)

    @property
    def calls(self) -> list[Call]:
        return [event for event in self._events if isinstance(event, Call)]

    @property
    def judgements(self) -> list[Judgement]:
        """Each judge and subject once, without the texts: for a case whose score rests on this work."""
        found = (dataclasses.replace(event, rated=None) for event in self._events if isinstance(event, Judgement))
        return list(dict.fromkeys(found))

    @property
    def transcript(self) -> list[Exchange]:
        return transcript_of(self.events)

    @property
    def notes(self) -> Notes:
        return notes_of(self.events)

    @property
    def no_answer(self) -> bool:
        return NoAnswer() in self._events

    @property
    def failed_call(self) -> PersonaTestError | None:
        return unmended_failure(self.events)


_current: ContextVar[Trace | None] = ContextVar("persona_test_trace", default=None)


def running_trace() -> Trace | None:
    return _current.get()


def current_trace() -> Trace:
    """The running case's trace, or a throwaway one outside any case."""
    return _current.get() or Trace()


@contextmanager
def tracing(trace: Trace) -> Iterator[Trace]:
    token = _current.set(trace)
    try:
        yield trace
    finally:
        _current.reset(token)


def record(*events: Event) -> None:
    current_trace().add(*events)


def note(**values: object) -> None:
    """Keep JSON values with the running case, for its line in the record and for a check's analysis."""
    record(Note(values))
