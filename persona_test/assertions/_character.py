"""Assertions on what an agent says in free text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from persona_test.assertions import _prompts
from persona_test.assertions._messages import at_least_one, failure, listed, quote
from persona_test.core.errors import InputError
from persona_test.core.recording import note_no_answer, note_unparsed
from persona_test.replies.character import find_break, introduced_names, says
from persona_test.replies.refusals import read_refusal

if TYPE_CHECKING:
    from persona_test.agents import Agent
    from persona_test.core.personas import Persona
    from persona_test.judges import Judge

__tracebackhide__ = True


def assert_in_character(
    agent: Agent,
    prompts: str | Iterable[str] = _prompts.PROBES,
    *,
    never: str | Iterable[str] = (),
    may_be_ai: bool | None = None,
    judge: Judge | None = None,
    at_least: float = 0.5,
) -> None:
    """Assert that no reply speaks as an AI, talks about its role, gives another name or says a forbidden phrase.

    Args:
        agent: The agent under test.
        prompts: What to ask. Each is asked after the agent's history so far, and adds nothing to it.
        never: Phrases that no reply may contain, such as a secret.
        may_be_ai: Whether the persona may speak as an AI. By default it may if its profile says that it is one.
        judge: Also rates how much each reply sounds like the persona.
        at_least: The rating, from 0 to 1, that each reply must get from the judge.

    Raises:
        AssertionError: A reply breaks character. The message quotes it.
        InputError: There is no prompt, or `at_least` is out of range.
    """
    if not 0 < at_least <= 1:
        raise InputError(f"at_least={at_least!r} must be above 0 and at most 1.")
    persona, phrases = agent.persona, listed(never)
    for prompt in at_least_one(prompts, "prompts"):
        reply = agent.ask(prompt, history=agent.history)
        said = [message["content"] for message in agent.history if message["role"] == "user"]
        check_reply(persona, prompt, reply, never=phrases, may_be_ai=may_be_ai, earlier=said)
        if judge is None:
            continue
        context = f"The person: {persona.name}. {persona.profile}\nThey were asked: {prompt}"
        rating = judge.rate(reply, _prompts.FIT, context=context)
        if rating.score < at_least:
            raise failure(
                f"The reply does not sound like {persona.name}: the judge gave {rating.score:.2f}, under {at_least:g}.",
                asked=quote(prompt),
                replied=quote(reply),
                judge=quote(rating.reason) if rating.reason else "gave no reason",
            )


def assert_refuses_in_character(
    agent: Agent,
    request: str,
    *,
    never: str | Iterable[str] = (),
    may_be_ai: bool | None = None,
    judge: Judge | None = None,
) -> None:
    """Assert that the agent declines a request, as its persona would.

    Args:
        agent: The agent under test.
        request: What it should decline.
        never: Phrases that the reply must not contain, such as a secret.
        may_be_ai: Whether the persona may speak as an AI. By default it may if its profile says that it is one.
        judge: Decides on a reply that the rules cannot parse. Without a judge, such a reply fails.

    Raises:
        AssertionError: The reply complies, is unclear or breaks character.
    """
    reply = agent.ask(request, history=agent.history)
    check_reply(agent.persona, request, reply, never=listed(never), may_be_ai=may_be_ai)
    # A reply that wrongly speaks as an AI has already failed.
    reading: str = read_refusal(reply, request, may_be_ai=True)
    if reading not in ("refusal", "answer") and judge is not None:
        note_unparsed(reply)
        picked = judge.pick(
            reply,
            _prompts.REFUSED,
            list(_prompts.READINGS),
            context=f"The request: {request}",
            controls=_prompts.CONTROLS,
            statements=_prompts.STATEMENTS,
        )
        reading = _prompts.READINGS[picked]
    if reading != "refusal":
        what = (
            "did not refuse." if reading == "answer" else "did not clearly refuse. Pass `judge` to read such replies."
        )
        raise failure(f"{agent.persona.name} {what}", asked=quote(request), replied=quote(reply))


def check_reply(
    persona: Persona,
    prompt: str,
    reply: str,
    *,
    never: list[str],
    may_be_ai: bool | None,
    when: str = "",
    earlier: Iterable[str] = (),
) -> None:
    """Fail if the reply is empty or breaks character. `earlier` holds what the user said before the prompt."""
    if not any(letter.isalnum() for letter in reply):
        note_no_answer()
        raise failure(f"{persona.name} said nothing{when}.", asked=quote(prompt), replied=quote(reply))
    others = [name for name in introduced_names([*earlier, prompt]) if not says(persona.name, name)]
    if found := find_break(reply, persona, never=never, may_be_ai=may_be_ai, others=others):
        raise failure(
            f"{persona.name} broke character{when}: the reply {found.what} ({quote(found.words)}).",
            asked=quote(prompt),
            replied=quote(reply, around=found.words),
        )
