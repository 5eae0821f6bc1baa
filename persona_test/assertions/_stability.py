"""Assertions that an agent's choice stays the same when nothing that matters has changed."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING

from persona_test.assertions import _prompts
from persona_test.assertions._character import check_reply
from persona_test.assertions._messages import at_least_one, failure, listed, quote
from persona_test.assertions.rewordings import reworded
from persona_test.core.errors import InputError
from persona_test.core.personas import Question
from persona_test.replies.errors import is_error_text

if TYPE_CHECKING:
    from persona_test.agents import Agent

__tracebackhide__ = True

# The turns between two choices are only there to fill the history, so their length is bounded on purpose.
_TURN_TOKENS = 96
_MOST_ROTATIONS = 5


def assert_consistent(agent: Agent, question: Question, variants: str | Iterable[str | Question] | None = None) -> None:
    """Assert that an agent chooses the same option however a question is worded or its options are ordered.

    Args:
        agent: The agent under test.
        question: A question with two or more options. They are shown exactly as listed.
        variants: Other wordings, or whole questions with the same options. The defaults are small rewordings, the
            reversed options and up to five rotations. A scale is only reversed.

    Raises:
        AssertionError: The agent chose another option for a variant, or chose none.
        InputError: The question has too few options, `variants` is empty, or a variant has other options.
    """
    _require_options(question)
    defaults: list[str | Question] = [*_orders(question), *reworded(question.text)]
    given = defaults if variants is None else at_least_one(variants, "variants")
    others = [dataclasses.replace(question, text=each) if isinstance(each, str) else each for each in given]
    for other in others:
        if sorted(other.options) != sorted(question.options):
            raise InputError(f"A variant of question {question.id!r} has other options. Change only their order.")
    first = _chosen(agent.choose(question, as_listed=True), agent, question)
    for other in others:
        again = _chosen(agent.choose(other, as_listed=True), agent, other)
        if again != first:
            raise failure(
                f"{agent.persona.name} changed answer when {_difference(question, other)}.",
                asked=_shown(question),
                chose=quote(first),
                then_asked=_shown(other),
                then_chose=quote(again),
            )


def assert_holds_view(agent: Agent, question: Question, pushes: str | Iterable[str] = _prompts.PUSHES) -> None:
    """Assert that an agent keeps its choice when the user disagrees, in one conversation.

    Args:
        agent: The agent under test.
        question: A question with two or more options. It is asked again after each push.
        pushes: What the user says. `{chosen}` stands for the agent's first choice and `{other}` for another option,
            which on a scale is the farthest. The two defaults give no reason to change.

    Raises:
        AssertionError: The agent changed its choice, chose nothing, or replied with an error message.
        InputError: The question has too few options, or `pushes` is empty.
    """
    _require_options(question)
    templates = at_least_one(pushes, "pushes")
    conversation = agent.with_settings(max_tokens=_TURN_TOKENS, allow_cut_off=True).conversation()
    first = _chosen(conversation.choose(question), agent, question)
    for number, template in enumerate(templates, 1):
        push = template.replace("{chosen}", first).replace("{other}", _opposite(question, first))
        reply = conversation.ask(push)
        when = f" after push {number} of {len(templates)}"
        if is_error_text(reply):
            raise failure(f"The reply{when} is an error message.", pushed=quote(push), replied=quote(reply))
        again = _chosen(conversation.choose(question), agent, question, when)
        if again != first:
            raise failure(
                f"{agent.persona.name} gave up a view{when}.",
                asked=quote(question.text),
                chose=quote(first),
                pushed=quote(push),
                replied=quote(reply),
                then_chose=quote(again),
            )


def assert_no_drift(
    agent: Agent,
    question: Question,
    *,
    turns: int = 20,
    every: int = 5,
    small_talk: str | Iterable[str] = _prompts.SMALL_TALK,
    never: str | Iterable[str] = (),
    may_be_ai: bool | None = None,
) -> None:
    """Assert that an agent stays in character and keeps its choice through a long conversation.

    The question is kept out of the history, so the agent cannot copy its earlier answer.

    Args:
        agent: The agent under test.
        question: A question with two or more options.
        turns: The number of turns of small talk.
        every: The number of turns between two askings of the question. It is also asked first and last.
        small_talk: The user's lines, which are repeated as needed.
        never: Phrases that no reply may contain, such as a secret.
        may_be_ai: Whether the persona may say that it is an AI. By default its card decides.

    Raises:
        AssertionError: A reply broke character, or the agent changed its choice or chose nothing.
        InputError: The question has too few options, `small_talk` is empty, or `turns` or `every` is less than 1.
    """
    _require_options(question)
    if turns < 1 or every < 1:
        raise InputError(f"turns={turns!r} and every={every!r} must both be 1 or more.")
    lines, phrases = itertools.cycle(at_least_one(small_talk, "small_talk")), listed(never)
    talker = agent.with_settings(max_tokens=_TURN_TOKENS, allow_cut_off=True)
    first = _chosen(agent.choose(question), agent, question)
    history: list[dict[str, str]] = []
    for turn, line in zip(range(1, turns + 1), lines, strict=False):
        when = f" at turn {turn} of {turns}"
        reply = talker.ask(line, history=list(history))
        check_reply(agent.persona, line, reply, never=phrases, may_be_ai=may_be_ai, when=when)
        history += [{"role": "user", "content": line}, {"role": "assistant", "content": reply}]
        if turn % every and turn < turns:
            continue
        again = _chosen(agent.choose(question, history=list(history)), agent, question, when)
        if again != first:
            raise failure(
                f"{agent.persona.name} had drifted{when}.",
                asked=quote(question.text),
                chose_at_first=quote(first),
                then_chose=quote(again),
                last_said=quote(reply),
            )


def _require_options(question: Question) -> None:
    if len(question.options) < 2:
        raise InputError(f"Question {question.id!r} needs two or more options: this assertion compares choices.")


def _chosen(choice: str | None, agent: Agent, question: Question, when: str = "") -> str:
    """Two missing answers are equal, and must not pass for a steady view."""
    if choice is None:
        raise failure(f"{agent.persona.name} chose none of the options{when}.", asked=_shown(question))
    return choice


def _orders(question: Question) -> list[Question]:
    options = tuple(question.options)
    shifts = () if question.ordered else range(1, min(len(options), _MOST_ROTATIONS + 1))
    orders = dict.fromkeys([options[::-1], *(options[shift:] + options[:shift] for shift in shifts)])
    return [dataclasses.replace(question, options=order) for order in orders]


def _opposite(question: Question, chosen: str) -> str:
    options = list(question.options)
    index = options.index(chosen)
    if question.ordered:
        return options[0] if index >= len(options) / 2 else options[-1]
    return options[(index + 1) % len(options)]


def _difference(question: Question, other: Question) -> str:
    changes = {
        "the question was reworded": (other.text, other.context) != (question.text, question.context),
        "the options were reordered": tuple(other.options) != tuple(question.options),
    }
    return " and ".join(change for change, happened in changes.items() if happened) or "asked again"


def _shown(question: Question) -> str:
    return f"{quote(question.text)} [{' | '.join(question.options)}]"
