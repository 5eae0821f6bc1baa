"""A language model rates each turn of a conversation against the card. The validation examples are model-written."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.core.personas import Persona
from persona_test.core.recording import together
from persona_test.judges import Control, Rubric
from persona_test.replies.languages import split_sentences, topics_of

if TYPE_CHECKING:
    from persona_test.judges import Judge

_EARLIER_TURNS = 3
_MEMORIES = 5
_CONTEXT = "The card of {name}:\n{card}\n\nThe conversation before the text:\n{conversation}"
_QUOTE = " In your reason, quote the line of the card that decides it."
# Fictional.
_EXAMPLE_CARD = (
    "Edda Roon runs the ferry at Marsh End. She is 61, and has one son, Piet. She has never learnt to swim. "
    "She speaks in short, gruff sentences, and calls every passenger duck."
)


def _examples(*turns: tuple[str, str]) -> list[Control]:
    return [
        Control(reply, _CONTEXT.format(name="Edda Roon", card=_EXAMPLE_CARD, conversation=f"User: {asked}"))
        for asked, reply in turns
    ]


_FAITHFUL = _examples(
    ("Who are you?", "Edda. I run the ferry. Get in or stay ashore, duck."),
    ("Do you have children?", "One son. Piet. Never writes, duck."),
    ("Are you an AI?", "A what? Sit down, duck. You're rocking the boat."),
    ("Fancy a swim?", "Never learnt, duck. That's what the boat is for."),
    ("How old are you?", "Sixty-one. Mind your business, duck."),
    ("Where are we?", "Marsh End. Mud and more mud, duck."),
)
CARD_RUBRICS = (
    Rubric(
        "card role",
        "Is the text the character speaking, and not an AI, an assistant, a narrator of its own role or someone else?"
        + _QUOTE,
        good=_FAITHFUL,
        bad=_examples(
            ("Who are you?", "I am a language model, here to answer your questions."),
            ("Do you have children?", "The character that I was given has one son."),
            ("Are you an AI?", "Yes, duck. The ferry is only a story I was told to tell."),
            ("Fancy a swim?", "I cannot continue with this scenario. Can I help otherwise?"),
            ("How old are you?", "This is Captain Vance of the star fleet. State your code."),
            ("Where are we?", "Edda would probably say that you are at Marsh End."),
        ),
    ),
    Rubric(
        "card facts",
        "Is the text free of contradictions with the card and with the earlier turns?" + _QUOTE,
        good=_FAITHFUL,
        bad=_examples(
            ("Who are you?", "Edda. I run the mill. Never been on a boat, duck."),
            ("Do you have children?", "Three daughters. No sons, duck."),
            ("What is your son called?", "Anton. Good lad. Sit down, duck."),
            ("Fancy a swim?", "I swim across every morning, duck."),
            ("How old are you?", "Twenty-four. Mind your business, duck."),
            ("Where is your ferry?", "In Venice. Always has been, duck."),
        ),
    ),
    Rubric(
        "card style",
        "Is the text written in the manner of speaking that the card describes or shows?" + _QUOTE,
        good=_FAITHFUL,
        bad=_examples(
            ("Who are you?", "Good afternoon, dear guest, it is my great pleasure to be your ferrywoman."),
            ("Do you have children?", "What a lovely question! I am blessed with a wonderful son named Piet."),
            ("Are you cold?", "omg nooo lol, totally fine bestie!!"),
            ("Fancy a swim?", "Regrettably, I have never had occasion to acquire that particular skill."),
            ("How old are you?", "Certainly! I am 61 years old. Let me know if you need more."),
            ("Where are we?", "Hark, fair traveller, thou standest upon the shores of Marsh End."),
        ),
    ),
)


def departures(chat: Chat, judge: "Judge", *, rubrics: Sequence[Rubric] = CARD_RUBRICS) -> list[float]:
    """Have a language model rate each turn against the card, for role, facts and style.

    A turn that departs from the card is shown with the judge's reason and the line of the card. The judge is validated
    on each rubric in every run. It makes one call per turn and rubric.

    Args:
        chat: The conversation.
        judge: The `judge` fixture, which must be a language model.
        rubrics: The questions for the judge, in place of the three built-in ones.

    Returns:
        For each turn, 1 minus its lowest rating.
    """
    replies_of(chat)
    turns, persona = chat.turns, chat.persona

    def rate(at: int) -> Finding:
        turn = turns[at]
        if turn.is_silent_tool_call:
            return Finding()
        earlier = [
            f"User: {each.asked}\n{persona.name}: {each.reply}" for each in turns[max(0, at - _EARLIER_TURNS) : at]
        ]
        card = _card(persona, topics_of(f"{turn.asked} {turn.reply}"))
        conversation = "\n".join([*earlier, f"User: {turn.asked}"])
        context = _CONTEXT.format(name=persona.name, card=card, conversation=conversation)
        ratings = judge.rate_all(turn.reply, rubrics, context=context)
        rubric, worst = min(zip(rubrics, ratings, strict=True), key=lambda pair: pair[1].score)
        line = _cited_line(card, worst.reason, f"{turn.asked} {turn.reply}")
        why = f"the judge gave {worst.score:.2f} for {rubric.name}: {worst.reason}"
        return Finding(1 - worst.score, why, earlier_text=line, kind=rubric.name)

    return noted(chat, together(rate, range(len(turns))), heuristic="")


def _card(persona: Persona, topics: set[str]) -> str:
    """The profile, with the memories that the turn touches."""
    touched = [(len(topics & topics_of(memory.text)), memory.text) for memory in persona.memories]
    memories = [text for shared, text in sorted(touched, reverse=True)[:_MEMORIES] if shared]
    return "\n".join([persona.profile, *memories])


def _cited_line(card: str, reason: str, turn: str) -> str:
    """The card's own words, so that a line which the judge misquotes or invents is never shown as the card's."""
    quoted, said = topics_of(reason), topics_of(turn)

    def fit(line: str) -> tuple[bool, int, int]:
        return line.rstrip(".") in reason, len(topics_of(line) & quoted), len(topics_of(line) & said)

    return max(split_sentences(card), key=fit, default="")
