"""How a check, an assertion or a method adds to the running case, and keeps side work out of it."""

import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from persona_test.core.context import CaseContext, current_case
from persona_test.core.events import AgentTurn, Answer, Chose, Group
from persona_test.core.messages import Messages
from persona_test.core.observations import Observations
from persona_test.core.seeding import digest

Item = TypeVar("Item")
Result = TypeVar("Result")


def note(**values: object) -> None:
    """Keep JSON values with the running case, for its line in the record and for an `Analysis`.

    Args:
        **values: The values by name. A later value replaces an earlier one of the same name.
    """
    current_case().add(Observations(notes=values))


def note_choice(answer: Answer | None) -> None:
    """Set the case's `choice`, for a question that you parse yourself.

    Args:
        answer: What the agent answered. None makes the case a `no_answer`.
    """
    current_case().add(Chose(answer))


def note_no_answer() -> None:
    """Make the case a `no_answer`, which scores 0 whatever the body asserts."""
    current_case().add(Observations(no_answer=True))


def note_unparsed(reply: str) -> None:
    """Count a reply that no rule could parse. The run's summary gives the total.

    Args:
        reply: The reply's text.
    """
    current_case().add(Observations(unparsed=1))


def note_turn(messages: Messages, reply: str) -> None:
    """Show a turn in the case's transcript that was made elsewhere, such as in a shared simulation.

    Args:
        messages: What the agent was asked.
        reply: What it said.
    """
    current_case().add(AgentTurn(messages=messages, reply=reply))


class SideWork:
    """The work inside a `side_work` block."""

    def __init__(self, context: CaseContext) -> None:
        self._context = context

    def observed(self) -> Observations:
        """What has happened in the block so far: its notes, transcript, choice and so on."""
        return self._context.observed()

    def show(self) -> None:
        """Add the agent's turns in the block, with their calls, to the transcript of the running case."""
        current_case().add(*(event for event in self._context.events if isinstance(event, AgentTurn)))


@contextmanager
def side_work(*, seed: int | None = None, samples: Sequence[object] | None = None) -> Iterator[SideWork]:
    """Run a block whose notes, judgements, answers and transcript are not those of the running case.

    Args:
        seed: Start afresh from this seed, so that the block draws the same samples in whichever case it runs.
        samples: Count samples anew in the block. With a name, such as `("life", 3)`, it draws samples that differ
            from those under any other name. By default the block goes on with the case's samples.

    Yields:
        The work, which can still be read after the block.
    """
    outer = current_case()
    context = outer.branch()
    if seed is not None:
        context.seed, context.repeat, context.samples = seed, 0, {}
    if samples is not None:
        context.samples = {}
        context.repeat = int(digest(context.repeat, *samples)[:7], 16) if samples else context.repeat
    try:
        with context:
            yield SideWork(context)
    finally:
        seen = context.observed()
        failures = tuple(failure for failure in seen.failed_calls if failure.by == "model")
        if failures or seen.model_calls:
            outer.add(Observations(model_calls=seen.model_calls, failed_calls=failures, sent=seen.sent))


def together(work: Callable[[Item], Result], items: Sequence[Item], *, most: int = 16) -> list[Result]:
    """Call a function on each item at the same time. The case's transcript is as if they had run in order.

    Args:
        work: The function. It may call agents, models and judges.
        items: Its arguments.
        most: The largest number of threads.

    Returns:
        The results, in the order of the items. After an exception no further item starts, and the exception of the
        earliest item is raised.
    """
    if len(items) <= 1:
        return [work(item) for item in items]
    parent = current_case()
    contexts = [parent.branch() for _ in items]
    for context in contexts:
        # Each item counts its samples from here, so the order in which threads run cannot change what is drawn.
        context.samples = dict(parent.samples)
        parent.add(Group(context.events))
    results: list[Any] = [None] * len(items)
    errors: dict[int, BaseException] = {}
    waiting = iter(range(len(items)))

    def serve() -> None:
        while not errors and (index := next(waiting, None)) is not None:
            try:
                with contexts[index]:
                    results[index] = work(items[index])
            except BaseException as error:
                errors[index] = error

    # Daemon threads, so that an interrupted run need not wait for a slow call.
    threads = [
        threading.Thread(target=contextvars.copy_context().run, args=(serve,), daemon=True)
        for _ in range(min(most, len(items)))
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for context in contexts:
        parent.samples |= {key: max(count, parent.samples.get(key, 0)) for key, count in context.samples.items()}
    if errors:
        raise errors[min(errors)]
    return results
