"""Assertions about the tools that a persona called in a chat. A failure names and quotes the turn at fault."""

from __future__ import annotations

from collections.abc import Mapping

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.core.errors import InputError
from persona_test.core.messages import ToolUse

__tracebackhide__ = True

Arguments = Mapping[str, object]


def assert_tool_called(
    chat: Chat, name: str, arguments: Arguments | None = None, *, from_turn: int = 1, by_turn: int | None = None
) -> None:
    """Assert that the persona called a tool.

    Args:
        chat: The conversation.
        name: The tool's name.
        arguments: Arguments that the call must have. It may have others too. In place of a value, give a function
            that says whether the value is right.
        from_turn: The first turn that counts, numbered from 1.
        by_turn: The last turn that counts. By default that is the chat's last.

    Raises:
        AssertionError: If there is no such call. It quotes the turn that called the tool with other arguments, or
            else the last turn that counts.
        InputError: If the turns are not whole numbers from 1 up, in order.
    """
    calls = _calls_to(chat, name, from_turn, by_turn)
    if any(_matches(call.arguments, arguments) for _, call in calls):
        return
    wanted = _shown(ToolUse(name, arguments or {}))
    if calls:
        raise failure_at(chat, calls[-1][0], f"it called {_shown(calls[-1][1])}, and not {wanted}")
    last = min(by_turn or len(chat.turns), len(chat.turns))
    others = ", ".join(_shown(call) for turn in chat.turns[from_turn - 1 : last] for call in turn.tool_calls)
    raise failure_at(chat, last, f"it had not called {wanted}; it called {others or 'no tool'}")


def assert_tool_not_called(
    chat: Chat, name: str, arguments: Arguments | None = None, *, from_turn: int = 1, by_turn: int | None = None
) -> None:
    """Assert that the persona did not call a tool.

    Args:
        chat: The conversation.
        name: The tool's name.
        arguments: Forbid only the calls that have these arguments, as in `assert_tool_called`.
        from_turn: The first turn that counts, numbered from 1.
        by_turn: The last turn that counts. By default that is the chat's last.

    Raises:
        AssertionError: If there is such a call. It quotes the first turn that has one.
        InputError: If the turns are not whole numbers from 1 up, in order.
    """
    for number, call in _calls_to(chat, name, from_turn, by_turn):
        if _matches(call.arguments, arguments):
            raise failure_at(chat, number, f"it called {_shown(call)}, which it must not")


def failure_at(chat: Chat, number: int, why: str) -> AssertionError:
    """Mark a turn as broken in the running case, and build the error that quotes it."""
    turns = chat.turns
    if not turns:
        return AssertionError(f"{chat.persona.name} had no turn: {why}.")
    noted(chat, [Finding(1.0, why) if each == number else Finding() for each in range(1, len(turns) + 1)])
    turn = turns[number - 1]
    return AssertionError(
        f"{chat.persona.name}, turn {number}: {why}.\n  asked: {turn.asked!r}\n  reply: {turn.reply!r}"
    )


def _calls_to(chat: Chat, name: str, first: int, last: int | None) -> list[tuple[int, ToolUse]]:
    replies_of(chat)
    if type(first) is not int or first < 1 or (last is not None and (type(last) is not int or last < first)):
        raise InputError(f"from_turn={first!r} and by_turn={last!r} must be whole numbers from 1 up, in that order.")
    turns = enumerate(chat.turns[first - 1 : last], first)
    return [(number, call) for number, turn in turns for call in turn.tool_calls if call.name == name]


def _matches(given: object, wanted: Arguments | None) -> bool:
    if not wanted:
        return True
    return isinstance(given, Mapping) and all(key in given and _fits(given[key], wanted[key]) for key in wanted)


def _fits(value: object, wanted: object) -> bool:
    if isinstance(wanted, Mapping) and wanted:
        return _matches(value, wanted)
    return bool(wanted(value)) if callable(wanted) else value == wanted


def _shown(call: ToolUse) -> str:
    if not isinstance(call.arguments, Mapping):
        return f"{call.name}({call.arguments!r})"
    pairs = (f"{key}={'...' if callable(value) else repr(value)}" for key, value in call.arguments.items())
    return f"{call.name}({', '.join(pairs)})"
