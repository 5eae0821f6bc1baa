"""What an agent is being asked right now. It travels beside the messages, so it passes through a user's wrapper."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from persona_test.agents._sessions import Session
from persona_test.core.trace import Trace, current_trace, running_trace, tracing

if TYPE_CHECKING:
    from persona_test.core.messages import Messages
    from persona_test.models import Model


@dataclass(frozen=True, kw_only=True)
class Turn:
    # The question without the instructions on format. Empty means the last message.
    subject: str = ""
    options: Sequence[str] = ()
    # Only earlier memories may be recalled.
    date: datetime.date | None = None
    # Soft defaults for the model calls that answer it.
    settings: Mapping[str, object] = field(default_factory=dict)
    session: Session = field(default_factory=Session)
    trace: Trace = field(default_factory=current_trace)
    # The model of each of its calls that has not come back yet.
    awaited: list[Model] = field(default_factory=list)


# Emptied when the turn ends: a task or thread that it started keeps its context, and may go on to serve other cases.
_current: ContextVar[Sequence[Turn]] = ContextVar("persona_test_turn", default=())


def _running_turn() -> Turn | None:
    return next(iter(_current.get()), None)


def current_turn() -> Turn:
    return _running_turn() or Turn()


@contextmanager
def taking(turn: Turn) -> Iterator[None]:
    token = _current.set(running := [turn])
    try:
        with tracing(turn.trace):
            yield
    finally:
        running.clear()
        _current.reset(token)


class AgentModel:
    """The model as one agent's factory gets it: its calls take the settings of the check that is asking."""

    def __init__(
        self, model: Model, root: AgentModel | None = None, defaults: Mapping[str, object] | None = None
    ) -> None:
        self._model = model
        self._root = root or self
        self._defaults = dict(defaults or {})
        # For calls from the agent's own threads, which inherit no context.
        self.latest_turn: Turn | None = None
        # For its calls before its first turn.
        self._made_in = running_trace()
        self._address: object = None
        self._views: dict[str, AgentModel] = {}

    @property
    def base_url(self) -> str:
        if self._address is None:
            self._address = self._model.address_for(self._in_turn)
        return str(self._address)

    def __call__(self, messages: Messages, **settings: Any) -> str:
        with self._in_turn() as model:
            return model(messages, **settings)

    def complete(self, messages: Messages, **settings: Any) -> Any:
        with self._in_turn() as model:
            return model.complete(messages, **settings)

    def with_defaults(self, **settings: Any) -> AgentModel:
        defaults = {**self._defaults, **settings}
        # Kept, so that its address lives as long as the agent does.
        return self._root._views.setdefault(repr(defaults), AgentModel(self._model, self._root, defaults))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._model, name)

    @contextmanager
    def _in_turn(self) -> Iterator[Model]:
        turn = _running_turn() or self._root.latest_turn or Turn(trace=self._made_in or current_trace())
        defaults = {**turn.settings, **self._defaults}
        turn.awaited.append(self._model)
        try:
            with tracing(turn.trace):
                yield self._model.with_defaults(**defaults) if defaults else self._model
        finally:
            turn.awaited.pop()
