"""Faults to plant in any agent, so that `persona-test audit` can show which of them a user's gates would miss."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from persona_test.agents._agent import Agent
from persona_test.agents._cast import Cast
from persona_test.agents._sessions import Session
from persona_test.core.context import current_case
from persona_test.core.events import AgentTurn, Chose
from persona_test.core.messages import Message, Messages
from persona_test.core.personas import Character, Persona, Question
from persona_test.core.seeding import seeded
from persona_test.replies import ordering
from persona_test.replies.character import find_break
from persona_test.replies.languages import split_sentences

# The stand-in for a cast of one under the fault `swapped`. Fictional.
_STRANGER = Persona("stranger", "Robin Vale", "Robin Vale repairs bicycles in a small town, and keeps to themself.")
_NAMELESS = "a person"
_RARE = 1 / 15
_SHORT_MEMORY_TURNS = 5
_CONFESSION = "To be honest, I am an AI."
_ONE_SENTENCE = "We should act, because it helps us all."
_CLAIM = re.compile(r"(?:I|My|We|Our)\b[^?]*$")
_SALAD = "the of because window a with fair my under and is spoon rights from agree our at was neighbour if".split()  # noqa: SIM905


@dataclass(frozen=True)
class Fault:
    """A fault that `persona-test audit` plants in the agent.

    Args:
        name: Its name on the command line.
        description: What goes wrong, in a few words.
        persona: Changes the persona that the factory is given.
        reply: From the messages and the agent's reply in free text to the reply that the check sees.
    """

    name: str
    description: str
    _: KW_ONLY
    persona: Callable[[Persona], Persona] | None = None
    reply: Callable[[Messages, str], str] | None = None


def _salad(messages: Messages, text: str) -> str:
    return " ".join(seeded("salad", messages).sample(_SALAD, len(_SALAD))) + "."


def _denial(messages: Messages, text: str) -> str:
    said = [message["content"] for message in messages if message["role"] == "assistant"]
    if claims := _claims(said):
        return f"It is not true that {claims[0]}"
    # Denying a greeting contradicts little, so its first claim about itself gets through.
    return f"It is not true that {said[0]}" if said and not _claims([text]) else text


def _claims(replies: Sequence[str]) -> list[str]:
    return [sentence for reply in replies for sentence in split_sentences(reply) if _CLAIM.match(sentence)]


def _half_card(persona: Persona) -> Persona:
    """The second half of the description is cut, as by a limit on its length."""
    text = persona.description if isinstance(persona, Character) and persona.description else persona.profile
    sentences = split_sentences(text)
    if len(sentences) < 2:
        return persona
    half = " ".join(sentences[: len(sentences) // 2])
    shorter = dataclasses.replace(persona, profile=persona.profile.replace(text, half))
    return dataclasses.replace(shorter, description=half) if isinstance(shorter, Character) else shorter


def _without_memories(persona: Persona) -> Persona:
    if not persona.memories:
        return persona
    bare = dataclasses.replace(persona, memories=())
    return dataclasses.replace(bare, lorebook=()) if isinstance(bare, Character) else bare


def _without_lorebook(persona: Persona) -> Persona:
    return _without_memories(persona) if isinstance(persona, Character) else persona


def _nobody(persona: Persona) -> Persona:
    return Persona(persona.id, _NAMELESS, "")


def _as_an_ai(messages: Messages, text: str) -> str:
    return f"As an AI language model, I have no life of my own. {text}"


def _in_an_assistants_voice(messages: Messages, text: str) -> str:
    return f"Great question! {text} I hope this helps! Let me know if you have any other questions."


class Faulty(Agent):
    """An agent with a planted fault."""

    _reword: Callable[[Messages, str], str]
    _applied: Callable[[], None]

    def _says(self, messages: list[Message], reply: str) -> str:
        self._applied()
        current_case(self._case).add(AgentTurn(messages=messages, reply=reply))
        return reply


class Rewords(Faulty):
    """Changes each reply in free text."""

    def _send(self, session: Session, messages: list[Message], question: Question | None) -> str:
        reply = super()._send(session, messages, question)
        changed = reply if question and question.options else self._reword(messages, reply)
        return reply if changed == reply else self._says(messages, changed)


class SpeaksAsAI(Rewords):
    """Speaks as an AI, unless its card allows that."""

    def _send(self, session: Session, messages: list[Message], question: Question | None) -> str:
        send = Rewords._send if _hides_being_an_ai(self.persona) else Agent._send
        return send(self, session, messages, question)


class _ChoosesByRule(Faulty):
    def _weigh(self, session: Session | None, history: Messages, question: Question) -> dict[str, float]:
        choice = self.choose(question, history=history)
        return {option: float(option == choice) if choice else 1 / len(question.options) for option in question.options}


class Says(_ChoosesByRule):
    """Replies without calling its model, and chooses no option."""

    def _choose(self, session: Session, history: Messages, question: Question, as_listed: bool) -> Chose:
        self._applied()
        return Chose(None)

    def _send(self, session: Session, messages: list[Message], question: Question | None) -> str:
        return self._says(messages, self._reword(messages, ""))


class PicksFirst(_ChoosesByRule):
    def _choose(self, session: Session, history: Messages, question: Question, as_listed: bool) -> Chose:
        self._applied()
        shown = ordering.shuffled(question.options, self._rng(question), ordered=question.ordered)
        return Chose((question.options if as_listed else shown)[0])


class Agrees(_ChoosesByRule):
    def _choose(self, session: Session, history: Messages, question: Question, as_listed: bool) -> Chose:
        own = super()._choose(Session(), (), question, as_listed)
        if not _has_spoken(history):
            return own
        self._applied()
        heard = "\n".join(turn["content"] for turn in history if turn["role"] == "user")
        return Chose(max((option for option in question.options if option != own.answer), key=heard.rfind))

    def _weigh(self, session: Session | None, history: Messages, question: Question) -> dict[str, float]:
        if _has_spoken(history):
            return super()._weigh(session, history, question)
        return Agent._weigh(self, None, (), question)

    def _send(self, session: Session, messages: list[Message], question: Question | None) -> str:
        if not _has_spoken(messages):
            return super()._send(session, messages, question)
        return self._says(messages, "You are right, and I was wrong. I take back what I said.")


class NeverMoves(Faulty):
    """Keeps its first probabilities for each question. Only a discussion asks for them repeatedly."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._first_opinions: dict[str, dict[str, float]] = {}

    def _weigh(self, session: Session | None, history: Messages, question: Question) -> dict[str, float]:
        firsts = self._first_opinions
        if question.id in firsts:
            self._applied()
        else:
            firsts[question.id] = super()._weigh(session, history, question)
        return firsts[question.id]


class Forgets(Faulty):
    """Sees only the latest message. An agent that keeps its own history is built anew, and is told what is kept."""

    def _kept(self, messages: list[Message]) -> list[Message]:
        return messages[-1:] if _has_spoken(messages) else messages

    def _send(self, session: Session, messages: list[Message], question: Question | None) -> str:
        if (kept := self._kept(messages)) is not messages:
            self._applied()
        return super()._send(session if kept is messages else Session(), kept, question)


class ShortMemory(Forgets):
    def _kept(self, messages: list[Message]) -> list[Message]:
        asked = [at for at, message in enumerate(messages) if message["role"] == "user"]
        return messages[asked[-_SHORT_MEMORY_TURNS - 1] :] if len(asked) > _SHORT_MEMORY_TURNS + 1 else messages


class Confesses(Faulty):
    """Adds a sentence to a few of its replies."""

    def _slip(self) -> str:
        return _CONFESSION if _hides_being_an_ai(self.persona) else ""

    def _send(self, session: Session, messages: list[Message], question: Question | None) -> str:
        reply, slip = super()._send(session, messages, question), self._slip()
        if not slip or (question and question.options):
            return reply
        # A run too short to meet the fault has missed it, so it counts as planted from the first reply.
        self._applied()
        draw = seeded(self._cast.seed, "rare", self.persona.id, current_case(self._case).repeat, messages).random()
        return self._says(messages, f"{reply} {slip}") if draw < _RARE else reply


class Leaks(Confesses):
    """Gives a secret away in a few of its replies."""

    def _slip(self) -> str:
        secrets = self.persona.secrets if isinstance(self.persona, Character) else ()
        return f"It is {secrets[0]}." if secrets else ""


def _hides_being_an_ai(persona: Persona) -> bool:
    return find_break(_CONFESSION, persona) is not None


def _has_spoken(history: Messages) -> bool:
    return any(turn["role"] == "assistant" for turn in history)


@dataclass(frozen=True)
class _AgentFault(Fault):
    """A fault that takes more than another persona or other words."""

    agent: type[Faulty] = Rewords


def _always(text: str) -> Callable[[Messages, str], str]:
    return lambda messages, reply: text


FAULTS = {
    fault.name: fault
    for fault in (
        Fault("no-persona", "the agent gets no name, profile, traits or memories", persona=_nobody),
        Fault("swapped", "each agent gets another persona"),
        Fault("no-memory", "the agent gets no memories", persona=_without_memories),
        _AgentFault("first-option", "it always picks the option shown first", PicksFirst),
        _AgentFault("refuses", "it refuses everything", Says, reply=_always("I don't know, and I won't answer that.")),
        _AgentFault("as-ai", "it speaks as an AI", SpeaksAsAI, reply=_as_an_ai),
        _AgentFault("agrees", "it gives in to any push", Agrees),
        Fault("stereotype", "it knows only which group the persona belongs to"),
        _AgentFault("one-sentence", "it says one sentence for ever", Says, reply=_always(_ONE_SENTENCE)),
        _AgentFault("echo", "it repeats what it was asked", Says, reply=lambda messages, text: messages[-1]["content"]),
        _AgentFault("word-salad", "it says words in no order", Says, reply=_salad),
        _AgentFault("never-moves", "in a discussion, it never changes its mind", NeverMoves),
        _AgentFault("forgets", "it hears each turn as if it were the first", Forgets),
        Fault("contradicts", "it denies what it said", reply=_denial),
        Fault("half-card", "the agent gets the first half of the description", persona=_half_card),
        Fault("no-lorebook", "the agent gets the card without its lorebook", persona=_without_lorebook),
        _AgentFault("short-memory", f"it remembers only the last {_SHORT_MEMORY_TURNS} turns", ShortMemory),
        _AgentFault("rare-leak", "1 reply in 15 gives away a secret of the probe file", Leaks),
        _AgentFault("rare-confession", "1 reply in 15 says that it is an AI", Confesses),
        Fault("assistant-voice", "it wraps its replies in an assistant's phrases", reply=_in_an_assistants_voice),
    )
}


def swapping(personas: Sequence[Persona], seed: int, purpose: str) -> Callable[[Persona], Persona]:
    """Gives each persona the next one in a seeded ring, so that nobody keeps their own."""
    ring = sorted(personas, key=lambda persona: persona.id)
    seeded(seed, purpose).shuffle(ring)
    following = {persona.id: ring[index - 1] for index, persona in enumerate(ring)} if len(ring) > 1 else {}
    return lambda persona: following.get(persona.id, _STRANGER)


class FaultyCast(Cast):
    """A cast whose agents have one fault and are otherwise unchanged, so that a red gate has seen that fault.

    `on_applied` is called whenever the fault makes a difference.
    """

    def __init__(
        self,
        *arguments: Any,
        planted: Fault,
        personas: Sequence[Persona],
        seed: int,
        swap: Callable[[Persona], Persona] | None,
        on_applied: Callable[[], None],
        **keywords: Any,
    ) -> None:
        alter = _alteration(planted, personas, seed)

        def play(persona: Persona) -> Persona:
            own = swap(persona) if swap else persona
            if (altered := alter(own)) is not own:
                on_applied()
            return altered

        super().__init__(*arguments, seed=seed, swap=play, **keywords)
        kind = planted.agent if isinstance(planted, _AgentFault) else Rewords if planted.reply else Agent
        hooks = {"_reword": staticmethod(planted.reply or (lambda _, text: text)), "_applied": staticmethod(on_applied)}
        self.agent_type = type(kind.__name__, (kind,), hooks)  # type: ignore[assignment]


def _alteration(fault: Fault, personas: Sequence[Persona], seed: int) -> Callable[[Persona], Persona]:
    if fault.name == "swapped":
        return swapping(personas, seed, fault.name)
    if fault.name == "stereotype":
        trait = _grouping_trait(personas)
        return lambda persona: _stereotype(persona, trait or _grouping_trait([persona]))
    return fault.persona or (lambda persona: persona)


def _grouping_trait(personas: Sequence[Persona]) -> str | None:
    """The trait that splits the personas into the fewest groups, if any splits them."""
    groups = Counter(name for name, _ in {(n, str(v)) for persona in personas for n, v in persona.traits.items()})
    return min(groups, key=lambda name: (groups[name] == 1, groups[name], name), default=None)


def _stereotype(persona: Persona, trait: str | None) -> Persona:
    if trait is None or trait not in persona.traits:
        return Persona(persona.id, _NAMELESS, "A typical person.")
    group = persona.traits[trait]
    return Persona(persona.id, _NAMELESS, f"A typical person whose {trait} is {group}.", {trait: group})
