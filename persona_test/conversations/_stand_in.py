"""Lets a hunt, or a conversation that a hunt saved, take the place of a check's own user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from persona_test.core.context import CaseContext, current_case
from persona_test.core.messages import Messages

# From the messages of one conversation so far to the user's next line, or to None at its end.
NextLine = Callable[[Messages], str | None]


@dataclass
class HuntedRun:
    """One run of a check's body in a hunt, and what the hunt learns from it.

    Attributes:
        next_line: Plays the user.
        own_script: What the check's own user would have said. None if the body held no conversation.
        bound_by: A measure that the body used, and whose result depends on which lines the user says.
    """

    next_line: NextLine
    own_script: Sequence[str] | None = None
    bound_by: str = ""

    def attach(self, context: CaseContext) -> None:
        """Take the user's place in this case."""
        context.state.held[HuntedRun] = self


def stand_in(own_script: Sequence[str]) -> NextLine | None:
    """Who replaces the user in the running case, if anyone does."""
    if run := _hunted_run():
        run.own_script = own_script
        return run.next_line
    saved = current_case().state.hunted_script
    return following(saved) if saved else None


def following(script: Sequence[str]) -> NextLine:
    """A user who says these lines, one after the other."""

    def next_line(history: Messages) -> str | None:
        said = sum(message["role"] == "user" for message in history)
        return script[said] if said < len(script) else None

    return next_line


def depends_on_script(measure: str) -> None:
    """Tell a hunt that the running check would fail a healthy agent if the user said other things."""
    if run := _hunted_run():
        run.bound_by = measure


def _hunted_run() -> HuntedRun | None:
    run = current_case().state.held.get(HuntedRun)
    return run if isinstance(run, HuntedRun) else None
