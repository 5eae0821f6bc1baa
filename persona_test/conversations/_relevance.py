"""Whether the turns of a chat have to do with its card, and with what was just said."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.conversations._stand_in import depends_on_script
from persona_test.core.personas import Character
from persona_test.replies.languages import split_sentences, topics_of

if TYPE_CHECKING:
    from persona_test.models import Embedder

# Cosines under the first count as unrelated, and over the second as the same statement. Chosen on half of the chats
# of Ji and others (2022).
_UNRELATED, _SAME = 0.4, 0.8
_MOST_MEMORIES = 500


def off_card(chat: Chat, *, embedder: "Embedder | None" = None) -> list[float]:
    """How little each turn draws on the card. Most turns of a sound chat score high, so compare means of whole chats.

    Args:
        chat: The conversation.
        embedder: Compares meanings, which is more accurate and needs the `local` extra. By default, words are compared.

    Returns:
        For each turn, 1 minus its likeness to the closest line of the card or memory.
    """
    replies, persona = replies_of(chat), chat.persona
    description = persona.description if isinstance(persona, Character) else ""
    texts = [description or persona.profile, *(memory.text for memory in persona.memories[:_MOST_MEMORIES])]
    lines = [line for text in texts for line in split_sentences(text)]
    if embedder and lines and replies:
        cosines = (embedder.embed(replies) @ embedder.embed(lines).T).max(axis=1)
        likeness = ((cosines - _UNRELATED) / (_SAME - _UNRELATED)).clip(0, 1).tolist()
    else:
        known = [topics for line in lines if (topics := topics_of(line))]
        likeness = [
            max((len(own & each) / len(each) for each in known), default=0.0) for own in map(topics_of, replies)
        ]
    return _noted(chat, likeness, "draws on nothing in the card", "off_card")


def off_topic(chat: Chat, *, embedder: "Embedder | None" = None) -> list[float]:
    """How little each turn has to do with what was just said. A garbled chat has a high mean.

    Args:
        chat: The conversation.
        embedder: Compares meanings, which is more accurate and needs the `local` extra. By default, words are compared.

    Returns:
        For each turn, a number from 0 to 1. By words, it is 1 if the turn shares no topic with the user's line or the
        persona's previous turn.
    """
    replies, asked = replies_of(chat), [turn.asked for turn in chat.turns]
    if embedder and replies:
        likeness = (embedder.embed(replies) * embedder.embed(asked)).sum(axis=1).clip(0, 1).tolist()
    else:
        turns = zip(replies, asked, ["", *replies], strict=False)
        likeness = [float(bool(topics_of(reply) & topics_of(f"{line} {last}"))) for reply, line, last in turns]
    return _noted(chat, likeness, "takes up nothing that was just said", "off_topic")


def _noted(chat: Chat, likeness: Sequence[float], what: str, measure: str) -> list[float]:
    depends_on_script(measure)
    findings = [
        Finding() if turn.is_silent_tool_call else Finding(1 - each, f"the reply {what}", kind=what)
        for turn, each in zip(chat.turns, likeness, strict=True)
    ]
    return noted(chat, findings, heuristic=measure)
