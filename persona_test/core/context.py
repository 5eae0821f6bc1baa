"""The context of the running case. `agent`, `model` and `judge` are bound to it, and add their events to it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, Token
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, field, structs

from persona_test.core.errors import ModelError, StaleSession
from persona_test.core.events import AgentTurn, Event
from persona_test.core.messages import Message, Messages, shared_start
from persona_test.core.observations import Observations, came_from_model, unrecovered_failure
from persona_test.core.personas import Question

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_current: ContextVar[CaseContext | None] = ContextVar("persona_test_case", default=None)
# That of the running test or fixture. It takes what happens on a thread that belongs to no case.
_outside: CaseContext | None = None
_counting = threading.Lock()
_FEWEST_SHARED = 4


def now(_monotonic: Callable[[], float] = time.monotonic) -> float:
    """The clock for time limits and waits. freezegun replaces every module's name for it, but not a default."""
    return _monotonic()


class CaseState(Struct, eq=False, kw_only=True):
    """What a case shares with its turns and its side work."""

    # Other cases run at the same time.
    concurrent: bool = False
    # `run_case_body` will catch `StaleSession`, or has caught it: agents are then asked, whatever is cached.
    can_restart: bool = False
    refresh: bool = False
    # Says whether its time is up, so that no new call may be made for it.
    is_abandoned: Callable[[], bool] = bool
    # No later event can change its outcome.
    ended: bool = False
    # The lines of a conversation that a hunt saved, which replace those of the check's own user.
    hunted_script: tuple[str, ...] | None = None
    # The event loop of the check's async fixtures.
    loop: asyncio.AbstractEventLoop | None = None
    # Opens a `Model` by name through the run's cache, for a measure that brings a model of its own.
    open_model: Callable[[str], Any] | None = None
    # What the case printed and logged. None where output is not captured by case.
    output: list[str] | None = None
    # The keys of its calls for which the cache had no reply.
    misses: set[str] = field(default_factory=set)
    # One token for each call that has started and not ended.
    running_calls: set[object] = field(default_factory=set)
    # The turns whose reply did not come from the model while a call was running.
    early_replies: list[AgentTurn] = field(default_factory=list)
    # In the run that follows those: the same turns, and whether one of them now came from the model.
    replayed: Sequence[AgentTurn] = ()
    timed_out_by_itself: bool = False
    # With the cache off, the models keep the case's replies here, and read them back only if `replayed` is set.
    replies: dict[str, object] = field(default_factory=dict)
    # Objects that must live as long as the case, such as its addresses on the gateway.
    held: dict[object, object] = field(default_factory=dict)
    # The latest messages of each kind of event.
    latest_messages: dict[type, list[Message | Mapping[str, str]]] = field(default_factory=dict)

    def fork(self) -> CaseState:
        """For a simulation that this case starts and others share. It runs under the same conditions."""
        kept = ("concurrent", "is_abandoned", "loop", "open_model", "output", "misses")
        return CaseState(**{name: getattr(self, name) for name in kept})


class CaseContext(Struct, eq=False, kw_only=True):
    """A list of events, and what decides the samples that calls draw. `with context:` makes it the current one.

    A case has one. Each of its turns and pieces of side work has a `branch`, which shares its `state`.
    """

    seed: int = 0
    repeat: int = 0
    state: CaseState = field(default_factory=CaseState)
    # How often each sampled request was made, so that asking again draws the next sample.
    samples: dict[str, int] = field(default_factory=dict)
    # Settings for the model under test, which any that the user or the agent chose override.
    defaults: Mapping[str, object] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    # In an agent's turn, the question that it is being asked.
    question: Question | None = None
    # For an agent's own context, that of its latest turn, where calls from the agent's own threads belong.
    latest_turn: CaseContext | None = None
    _thread: int | None = None
    _token: Token[CaseContext | None] | None = None

    def __enter__(self) -> CaseContext:
        self._thread, self._token = threading.get_ident(), _current.set(self)
        return self

    def __exit__(self, *error: object) -> None:
        assert self._token
        self._thread = None
        _current.reset(self._token)

    def branch(self, events: list[Event] | None = None) -> CaseContext:
        """A context for a part of this one's work. It adds to `events`, or to a list of its own."""
        events = [] if events is None else events
        return structs.replace(self, events=events, latest_turn=None, _thread=None, _token=None)

    def add(self, *events: Event) -> None:
        """Append events. It is safe to call from any thread."""
        self.events += events

    def shared(self, messages: Messages, kind: type[Event]) -> Messages:
        """The messages for an event, as the objects that the last such event has. A long chat is then held once."""
        if len(messages) < _FEWEST_SHARED:
            return messages
        latest = self.state.latest_messages.get(kind, [])
        known = shared_start(latest, messages)
        self.state.latest_messages[kind] = shared = [*latest[:known], *messages[known:]]
        return shared

    def observed(self) -> Observations:
        """What has happened in this context so far."""
        return Observations.of(self.events)

    def next_sample(self, request: str) -> int:
        """The number of the next sample of a request, from 0."""
        with _counting:
            number = self.samples.get(request, 0)
            self.samples[request] = number + 1
            return number

    def calling(self) -> _RunningCall:
        """Wrap a call that may take time, up to and including its event, so that the case knows of it."""
        return _RunningCall(self.state.running_calls)

    def end_turn(self, turn: AgentTurn) -> None:
        """Note a reply that may be a fallback after the agent's own timeout. `run_case_body` then finds out."""
        state = self.state
        if state.running_calls and not came_from_model(turn):
            state.early_replies.append(turn)
        elif state.replayed and any(
            old.messages == turn.messages and old.reply != turn.reply for old in state.replayed
        ):
            state.timed_out_by_itself |= came_from_model(turn) or not turn.reply


class _RunningCall(Struct, eq=False):
    running: set[object]

    def __enter__(self) -> None:
        self.running.add(self)

    def __exit__(self, *error: object) -> None:
        self.running.discard(self)


def current_case(bound: CaseContext | None = None, *, default: CaseContext | None = None) -> CaseContext:
    """The context that an event belongs to.

    Args:
        bound: The context that the calling agent, model or judge is bound to. It decides on a thread that inherited
            no context, and in a task that inherited one and went on to serve another case.
        default: The context outside pytest and outside any case.

    Returns:
        The context that is active here, or else the bound one, or else that of the running test, or else
        `default`. The last resort is a new one, whose events nobody reads.
    """
    active = _current.get()
    if active and active._thread == threading.get_ident() and not active.state.ended:
        return active
    bound = bound.latest_turn or bound if bound and not bound.state.ended else None
    if active is None or active.state.ended:
        return bound or _outside or default or CaseContext()
    return active if bound is None or (active._thread and active.state is bound.state) else bound


def active_case() -> CaseContext | None:
    """The context that was entered on this thread or inherited by it, if there is one."""
    return _current.get()


@contextmanager
def outside_cases(context: CaseContext) -> Iterator[CaseContext]:
    """Around a test or a fixture: whatever no running case claims is attributed to `context`."""
    global _outside
    previous, _outside = _outside, context
    try:
        with context:
            yield context
    finally:
        _outside, context.state.ended = previous, True


def run_case_body(
    body: Callable[[CaseContext], T], new_context: Callable[[], CaseContext]
) -> tuple[CaseContext, T | BaseException]:
    """Run a case's body, or a shared simulation, in a context of its own.

    An agent that replies by itself while a call is running either gave up waiting, or never needed that call. To tell
    which, the body runs again once the call has ended and can be answered at once.

    Returns:
        The ended context, and what the body returned or raised.
    """
    context, ended = _run(body, new_context(), refresh=False)
    if isinstance(ended, StaleSession):
        context, ended = _run(body, new_context(), refresh=True)
    state = context.state
    if not state.early_replies or state.is_abandoned() or unrecovered_failure(context.events):
        return context, ended
    again = new_context()
    again.state.replayed, again.state.replies = state.early_replies, state.replies
    _run(body, again, refresh=True)
    if again.state.timed_out_by_itself:
        return context, ModelError(
            "The agent gave a fallback reply because the model was slower than the agent's own timeout. "
            "Raise that timeout, or lower --persona-concurrency."
        )
    return context, ended


def _run(
    body: Callable[[CaseContext], T], context: CaseContext, *, refresh: bool
) -> tuple[CaseContext, T | BaseException]:
    state = context.state
    state.can_restart, state.refresh = not refresh, refresh
    ended: T | BaseException
    try:
        with context:
            ended = body(context)
    except BaseException as error:
        ended = error
    if state.early_replies and not state.replayed and not isinstance(ended, KeyboardInterrupt):
        running = state.running_calls.copy()
        while running & state.running_calls and not state.is_abandoned():
            time.sleep(0.005)
    state.ended = True
    return context, ended
