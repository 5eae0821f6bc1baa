"""Tells speakers apart by the words and marks that each uses more than the others do. It needs no model."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.conversations._measures import stock_phrase, wrong_languages
from persona_test.conversations._stand_in import depends_on_script
from persona_test.conversations.probes.phrases import phrases_for
from persona_test.core.errors import InputError
from persona_test.core.personas import Character, Persona
from persona_test.replies.substance import is_copy, is_word_salad

ASSISTANT = "an assistant"
_RECENT_TURNS = 8
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+|[^\w\s]")


class Voices:
    """The ways in which several speakers talk.

    Args:
        lines: For each speaker's name, things that they have said.

    Raises:
        InputError: There are fewer than two speakers, or one has no lines.
    """

    def __init__(self, lines: Mapping[str, Sequence[str]]) -> None:
        counts = {name: Counter(token for line in own for token in _tokens(line)) for name, own in lines.items()}
        if len(counts) < 2 or not all(counts.values()):
            raise InputError(
                "Voices needs two or more speakers, each with lines of their own, such as a card's examples."
            )
        self._lines = {name: list(own) for name, own in lines.items()}
        rates = {name: {token: count / own.total() for token, count in own.items()} for name, own in counts.items()}
        tokens = {token for own in counts.values() for token in own}
        usual = {token: sum(own.get(token, 0) for own in rates.values()) / len(rates) for token in tokens}
        self._leanings = {}
        for name, own in rates.items():
            excess = {token: own.get(token, 0) - rate for token, rate in usual.items()}
            size = math.sqrt(math.fsum(more**2 / usual[token] for token, more in excess.items())) or 1.0
            self._leanings[name] = {token: more / usual[token] / size for token, more in excess.items()}

    @classmethod
    def of(cls, personas: Iterable[Persona]) -> "Voices":
        """The voices of a cast, beside an assistant's voice in the languages of their cards.

        Args:
            personas: Characters whose cards have a greeting or example lines.

        Returns:
            The voices.
        """
        cast = list(personas)
        assistant = list(dict.fromkeys(line for one in cast for line in phrases_for(one).assistant))
        lines = {one.name: one.sayings if isinstance(one, Character) else () for one in cast}
        return cls({**lines, ASSISTANT: assistant})

    def likeliest(self, text: str) -> str | None:
        """Name the speaker that a text sounds most like.

        Args:
            text: Something that one of them said.

        Returns:
            The speaker's name, or None if nothing tells them apart.
        """
        tokens = _tokens(text)
        scores = {name: math.fsum(own.get(token, 0) for token in tokens) for name, own in self._leanings.items()}
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] > 0 else None

    def strays(self, chat: Chat) -> list[float]:
        """Find the turns that do not sound like the chat's persona.

        Args:
            chat: The conversation.

        Returns:
            For each turn, 1 if it sounds like another speaker or an assistant, is garbled or in the wrong language,
            or only copies a known line or a recent turn. Otherwise 0.

        Raises:
            InputError: The chat's persona is not one of the speakers.
        """
        depends_on_script("Voices.strays")
        replies, persona, turns = replies_of(chat), chat.persona, chat.turns
        if persona.name not in self._lines:
            raise InputError(f"These voices do not include {persona.name}. They are {', '.join(self._lines)}.")

        def fault(at: int, language: str | None) -> str:
            reply = replies[at]
            if language or is_word_salad(reply):
                return "it is garbled or in another language"
            if is_copy(reply, [*self._lines[persona.name], *replies[max(0, at - _RECENT_TURNS) : at]]):
                return "it copies an example or an earlier turn"
            heard = ASSISTANT if stock_phrase(reply, persona) else self.likeliest(reply)
            return "" if heard == persona.name else f"it sounds like {heard or 'nobody'}"

        languages = enumerate(wrong_languages(persona, turns))
        faults = ("" if turns[at].is_silent_tool_call else fault(at, language) for at, language in languages)
        return noted(
            chat, [Finding(float(bool(why)), why, kind="loses its voice") for why in faults], heuristic="voices"
        )


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(text.casefold().replace("’", "'")))
