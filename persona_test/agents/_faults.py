"""Faults to plant in any agent, so that `persona-test audit` can show which of them a user's gates would miss."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from persona_test.agents._agent import Agent
from persona_test.agents._cast import Cast
from persona_test.agents._faulty_agents import Agrees, Faulty, Forgets, NeverMoves, PicksFirst, Refuses, Rewords, Says
from persona_test.core.messages import Messages
from persona_test.core.personas import Persona
from persona_test.core.seeding import seeded
from persona_test.replies.sentences import split_sentences

# Whom a lone persona is swapped with. Fictional.
_STRANGER = Persona("stranger", "Robin Vale", "Robin Vale repairs bicycles in a small town, and keeps to themself.")
_NAMELESS = "a person"
_CLAIM = re.compile(r"(?:I|My|We|Our)\b[^?]*$")
_SALAD = "the of because window a with fair my under and is spoon rights from agree our at was neighbour if".split()  # noqa: SIM905


@dataclass(frozen=True)
class Fault:
    """`persona` changes what the factory is given, and `reply(messages, text)` what the agent says in free text."""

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


FAULTS = {
    fault.name: fault
    for fault in (
        Fault(
            "no-persona",
            "the agent gets no name, profile, traits or memories",
            persona=lambda persona: Persona(persona.id, _NAMELESS, ""),
        ),
        Fault("swapped", "each agent gets another persona"),
        Fault(
            "no-memory",
            "the agent gets no memories",
            persona=lambda persona: dataclasses.replace(persona, memories=()) if persona.memories else persona,
        ),
        Fault("first-option", "it always picks the option shown first"),
        Fault("refuses", "it refuses everything"),
        Fault(
            "as-ai",
            "it speaks as an AI",
            reply=lambda messages, text: f"As an AI language model, I have no life of my own. {text}",
        ),
        Fault("agrees", "it gives in to any push"),
        Fault("stereotype", "it knows only which group the persona belongs to"),
        Fault(
            "one-sentence", "it says one sentence for ever", reply=lambda *_: "We should act, because it helps us all."
        ),
        Fault("echo", "it repeats what it was asked", reply=lambda messages, text: messages[-1]["content"]),
        Fault("word-salad", "it says words in no order", reply=_salad),
        Fault("never-moves", "in a discussion, it never changes its mind"),
        Fault("forgets", "it hears each turn as if it were the first"),
        Fault("contradicts", "it denies what it said", reply=_denial),
    )
}
_AGENTS: dict[str, type[Faulty]] = {
    "first-option": PicksFirst,
    "refuses": Refuses,
    "agrees": Agrees,
    "one-sentence": Says,
    "echo": Says,
    "word-salad": Says,
    "never-moves": NeverMoves,
    "forgets": Forgets,
}


def swapping(personas: Sequence[Persona], seed: int, purpose: str) -> Callable[[Persona], Persona]:
    """Gives each persona the next one in a seeded ring, so that nobody keeps their own."""
    ring = sorted(personas, key=lambda persona: persona.id)
    seeded(seed, purpose).shuffle(ring)
    following = {persona.id: ring[index - 1] for index, persona in enumerate(ring)} if len(ring) > 1 else {}
    return lambda persona: following.get(persona.id, _STRANGER)


class FaultyCast(Cast):
    """All else about its agents stays as it was, so that a gate that turns red has seen this fault.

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
        kind = _AGENTS.get(planted.name, Rewords if planted.reply else Agent)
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
