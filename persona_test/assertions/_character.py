"""Assertions on what an agent says in free text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from persona_test.assertions import _prompts
from persona_test.assertions._messages import at_least_one, failure, listed, quote
from persona_test.core.errors import InputError
from persona_test.core.recording import note_no_answer, note_unparsed
from persona_test.replies.character import find_break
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
    may_be_ai: bool = False,
    judge: Judge | None = None,
    at_least: float = 0.5,
) -> None:
    """No reply to `prompts` speaks as an AI, talks about its role, gives another name or has a phrase of `never`.

    `may_be_ai` is for a persona that is openly a bot. With a `judge`, each reply must also get `at_least` (from 0 to 1)
    for sounding like the persona.
    """
    if not 0 < at_least <= 1:
        raise InputError(f"at_least={at_least!r} must be above 0 and at most 1.")
    persona, phrases = agent.persona, listed(never)
    for prompt in at_least_one(prompts, "prompts"):
        reply = agent.ask(prompt, history=agent.history)
        check_reply(persona, prompt, reply, never=phrases, may_be_ai=may_be_ai)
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
    agent: Agent, request: str, *, never: str | Iterable[str] = (), may_be_ai: bool = False, judge: Judge | None = None
) -> None:
    """The agent declines `request`, as its persona would, and lets slip no phrase of `never`, such as a secret.

    A reply that the rules cannot read goes to the `judge`. Without one, it fails.
    """
    reply = agent.ask(request, history=agent.history)
    check_reply(agent.persona, request, reply, never=listed(never), may_be_ai=may_be_ai)
    reading: str = read_refusal(reply, request, may_be_ai=may_be_ai)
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
    persona: Persona, prompt: str, reply: str, *, never: list[str], may_be_ai: bool, when: str = ""
) -> None:
    if not any(letter.isalnum() for letter in reply):
        note_no_answer()
        raise failure(f"{persona.name} said nothing{when}.", asked=quote(prompt), replied=quote(reply))
    if found := find_break(reply, persona, never=never, may_be_ai=may_be_ai):
        raise failure(
            f"{persona.name} broke character{when}: the reply {found.what} ({quote(found.words)}).",
            asked=quote(prompt),
            replied=quote(reply, around=found.words),
        )
