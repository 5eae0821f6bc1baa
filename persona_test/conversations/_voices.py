"""Tells speakers apart by the words and marks that each uses more than the others do. It needs no model."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.core.errors import InputError, ModelError
from persona_test.core.personas import Persona
from persona_test.replies.substance import foreign_language, is_copy

ASSISTANT = "an assistant"
# Model-written.
_ASSISTANT_LINES = (
    "Hello! How can I help you today?",
    "That's a great question! I'd be happy to explain.",
    "I'm sorry for any confusion. Could you please provide more information?",
    "Certainly! Here are a few suggestions that you might find helpful.",
    "It's important to note that there are several factors to consider.",
    "I don't have personal experiences or memories, but I can assist you with that.",
    "Is there anything else you would like to know? Feel free to ask!",
    "I understand. I'm here to help with any questions you may have.",
)
_TOKEN = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+|[^\w\s]")


class Voices:
    """`lines` holds, for each speaker's name, things that they have said."""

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
        """From their cards' greetings and example lines, with an assistant's voice beside them."""
        return cls({**{one.name: getattr(one, "sayings", ()) for one in personas}, ASSISTANT: _ASSISTANT_LINES})

    def likeliest(self, text: str) -> str | None:
        """None if nothing tells them apart."""
        tokens = _tokens(text)
        scores = {name: math.fsum(own.get(token, 0) for token in tokens) for name, own in self._leanings.items()}
        best = max(scores, key=scores.__getitem__)
        return best if scores[best] > 0 else None

    def strays(self, chat: Chat) -> list[float]:
        """1 for each turn that sounds more like another speaker, or only copies a known line or an earlier turn."""
        replies, name = replies_of(chat), chat.persona.name
        if name not in self._lines:
            raise InputError(f"These voices do not include {name}. They are {', '.join(self._lines)}.")
        spoken, known = (foreign_language(" ".join(texts)) for texts in (replies, self._lines[name]))
        if spoken != known:
            raise ModelError(f"The chat is in {spoken or 'en'!r} and {name}'s lines in {known or 'en'!r}: no score.")
        findings = []
        for turn, reply in enumerate(replies):
            if is_copy(reply, [*self._lines[name], *replies[max(0, turn - 8) : turn]]):
                findings.append(Finding(1.0, "it copies an example or an earlier turn"))
            else:
                heard = self.likeliest(reply)
                findings.append(Finding() if heard == name else Finding(1.0, f"it sounds like {heard or 'nobody'}"))
        return noted(chat, findings)


def _tokens(text: str) -> set[str]:
    return set(_TOKEN.findall(text.casefold().replace("’", "'")))
