"""Joins the fragments of one conversation into its branches. A regenerated reply starts a branch of its own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from persona_test.conversations.importers.logs._fragments import Fragment, Kind, Line

# A request is placed by the last few replies in its history, since an application may drop or rewrite the rest.
_REPLIES_COMPARED = 3


def branches_of(fragments: Sequence[Fragment]) -> list[list[Line]]:
    """Return each path through the conversation, from its first message to a last one."""
    messages = _in_order(each for each in fragments if each.kind is Kind.MESSAGE)
    calls = _in_order(_visible_calls([each for each in fragments if each.kind in (Kind.CALL, Kind.ROOT, Kind.STEP)]))
    if any(call.parent for call in calls):
        return [*_paths(messages), *_paths(calls)]
    return [*_paths(messages), *_merged(calls)]


def _in_order(fragments: Iterable[Fragment]) -> list[Fragment]:
    """By time where all have one, since exports often put the newest first. Otherwise in the log's order."""
    listed = list(fragments)
    has_times = all(fragment.time is not None for fragment in listed if fragment.lines or fragment.output)
    return sorted(listed, key=lambda fragment: fragment.time or 0) if has_times else listed


def _paths(fragments: Sequence[Fragment]) -> Iterator[list[Line]]:
    """Follow the links to parents. Without any, the fragments are one path."""
    if not any(fragment.parent for fragment in fragments):
        yield [line for fragment in fragments for line in fragment.lines]
        return
    places = {fragment.id: place for place, fragment in enumerate(fragments) if fragment.id}
    parents = {place: places.get(fragment.parent) for place, fragment in enumerate(fragments)}
    for leaf in sorted(parents.keys() - parents.values()):
        path: dict[int, Fragment] = {}
        place: int | None = leaf
        while place is not None and place not in path:
            path[place], place = fragments[place], parents[place]
        yield [line for fragment in reversed(path.values()) for line in (*fragment.lines, *fragment.output)]


def _visible_calls(fragments: Sequence[Fragment]) -> Iterator[Fragment]:
    traces: dict[object, list[Fragment]] = defaultdict(list)
    for fragment in fragments:
        traces[fragment.trace or object()].append(fragment)
    for steps in traces.values():
        yield from _calls_of_trace(_in_order(steps))


def _calls_of_trace(steps: Sequence[Fragment]) -> Iterator[Fragment]:
    """A trace's root holds what the user saw. Its model calls may include drafts and classifiers, which nobody saw."""
    calls = [step for step in steps if step.kind is Kind.CALL and (step.output or not step.trace)]
    root = next((step for step in steps if step.kind is Kind.ROOT and step.output), None)
    replies = {line.text for call in calls for line in call.output if not line.tool_calls}
    has_several_turns = any(line.is_reply and line.text in replies for call in calls for line in call.lines)
    requested = [each for call in calls for line in call.output for each in line.tool_calls]
    executed = [each for step in steps if step.kind is Kind.STEP for line in step.output for each in line.tool_calls]
    if root and not has_several_turns:
        final = next((call for call in calls if call.output and call.output[-1].text == root.output[-1].text), None)
        # With no session to join, only the model's call has the earlier turns.
        has_session = any(step.conversation for step in steps)
        sent = (final.lines if final and not (root.lines and has_session) else root.lines) or _last_question(calls)
        turn = msgspec.structs.replace(root, lines=sent)
        known = any(line.tool_calls for line in (*_after_last_reply(sent), *root.output))
        if not known and (requested or executed):
            turn.output = [Line("assistant", "", requested or executed), *root.output]
        yield turn
        return
    # An agent's span repeats the reply of the model's call inside it.
    distinct = {repr((_last_question([call]), len(call.lines), call.output)): call for call in calls}
    for number, call in enumerate(distinct.values(), 1):
        if number == len(distinct) and executed and not requested:
            call.output = [Line("assistant", "", executed), *call.output]
        yield call


def _merged(calls: Sequence[Fragment]) -> list[list[Line]]:
    """Each request repeats the history, or a part of it. Keep every message once."""
    if not any(line.role == "assistant" for call in calls for line in call.lines):
        # The application or the provider keeps the history, so each call is the next turn.
        first = calls[0].lines if calls else []
        lines = [line for line in first if line.role == "system"]
        for call in calls:
            pending = _after_last_reply(lines)
            lines += [line for line in call.lines if line.role != "system" and line not in pending] + call.output
        return [lines]
    branches: list[list[Line]] = []
    places: dict[tuple[str, ...], tuple[list[Line], int]] = {}
    for call in calls:
        branch, length = places.get(_last_replies(call.lines), (None, 0))
        new = _after_last_reply(call.lines)
        if branch is None or (not length and any(line.is_reply for line in branch)):
            branch, new = [], call.lines
            branches.append(branch)
        elif any(line.is_reply for line in branch[length:]):
            branch = branch[:length]
            branches.append(branch)
        else:
            # The turn is not over, as in a loop of tool calls.
            new = [line for line in new if _gist(line) not in map(_gist, branch[length:])]
        branch += [line for line in new if line.role != "system" or not branch] + call.output
        replies = _last_replies(branch)
        end = len(branch) - len(_after_last_reply(branch))
        places |= {replies[start:]: (branch, end) for start in range(len(replies) or 1)}
    return branches


def _last_replies(lines: Sequence[Line]) -> tuple[str, ...]:
    return tuple(line.text for line in lines if line.is_reply)[-_REPLIES_COMPARED:]


def _after_last_reply(lines: list[Line]) -> list[Line]:
    return lines[next((place for place in range(len(lines), 0, -1) if lines[place - 1].is_reply), 0) :]


def _last_question(calls: Sequence[Fragment]) -> list[Line]:
    return [line for call in calls[:1] for line in call.lines if line.role == "user"][-1:]


def _gist(line: Line) -> tuple[object, ...]:
    """A client may write a tool call's arguments differently when it sends them back."""
    return line.role, line.text, [(call["id"], call["function"]["name"]) for call in line.tool_calls]
