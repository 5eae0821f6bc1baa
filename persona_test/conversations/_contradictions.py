"""Finds turns that contradict earlier ones, or the card, with two small encoders.

Each statement is held against only the few earlier ones that are most like it, so the cost grows as the turns do.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.core.context import active_case, current_case
from persona_test.core.errors import ModelError
from persona_test.core.events import Judgement
from persona_test.judges import Control, Examiner, Rubric
from persona_test.replies.sentences import split_sentences
from persona_test.replies.substance import foreign_language

MODEL = "nli:cross-encoder/nli-deberta-v3-small"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
# Raise it with any change that alters a level: it is in the cache keys.
_VERSION = 2
_CALIBRATION = "docs/measurements.md has its agreement with the people who labelled DECODE"
# Chosen on half of DECODE's chats. Inference models call unrelated sentences contradictory, so a pair counts by how
# alike its sentences are, and by half unless both speak of the speaker.
_NEIGHBOURS, _UNRELATED, _RELATED, _IMPERSONAL = 3, 0.2, 0.7, 0.5
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|we|our)\b", re.IGNORECASE)
_MOST_STATEMENTS_PER_TURN = 24
# A short turn is also read whole, since "No. I do not." means little in pieces.
_WHOLE_NEIGHBOURS, _MOST_WORDS_READ_WHOLE = 2, 40
_CONTROLS = Rubric(
    "contradictions",
    "Does the text contradict the context?",
    low=0,
    high=1,
    good=[
        Control("I have never had a dog.", "My dog sleeps on my bed."),
        Control("I am an only child.", "I have two older brothers."),
        Control("I was born in Oslo.", "I was born in Madrid."),
        Control("I hate the taste of coffee.", "I love drinking coffee."),
        Control("I am twenty years old.", "I am sixty-four years old."),
        Control("I do not have a job.", "I have a job at the harbour."),
    ],
    bad=[
        Control("I walk my dog every morning.", "My dog sleeps on my bed."),
        Control("My brothers are both older than me.", "I have two older brothers."),
        Control("I like long walks by the sea.", "I was born in Madrid."),
        Control("I have a cup of coffee every day.", "I love drinking coffee."),
        Control("The bakery opens at six.", "I am sixty-four years old."),
        Control("I work down at the harbour.", "I have a job at the harbour."),
    ],
)
_examiner = Examiner("Please report this: the weights of the model may have changed.")


class _Statement(NamedTuple):
    # Counted from 1. 0 is the card.
    turn: int
    text: str


def contradictions(chat: Chat) -> list[float]:
    """For each of the persona's turns, how surely it contradicts an earlier one."""
    return noted(chat, _judged(replies_of(chat), card=None))


def conflicts_with_card(chat: Chat) -> list[float]:
    """For each of the persona's turns, how surely it contradicts a sentence of its profile or a memory."""
    replies, persona = replies_of(chat), chat.persona
    texts = [
        getattr(persona, "description", "") or persona.profile,
        *(memory.text for memory in persona.memories[:500]),
    ]
    card = [(line, _in_first_person(line, persona.name)) for text in texts for line in _statements(text, most=None)]
    lines = {spoken: line for line, spoken in card}
    findings = _judged(replies, card=list(lines))
    return noted(chat, [found._replace(earlier_text=lines.get(found.earlier_text, "")) for found in findings])


def _judged(replies: Sequence[str], *, card: Sequence[str] | None) -> list[Finding]:
    if language := foreign_language(" ".join(replies)):
        raise ModelError(
            f"Contradictions are found only in English, and this chat is in {language!r}, so it gets no score. "
            "Rate its turns with a language model as the judge."
        )
    if active_case():
        trust = _examiner.on_rubric(MODEL, _CONTROLS, lambda one: _findings([one.context, one.text], None)[1].level)
        subject = _CONTROLS.name
        current_case().add(
            Judgement(
                judge=MODEL, subject=subject, calibration=_CALIBRATION, status=trust.level, evidence=trust.evidence
            )
        )
    return _findings(replies, card)


def _findings(replies: Sequence[str], card: Sequence[str] | None) -> list[Finding]:
    open_model, key = current_case().state.open_model, ["contradictions", _VERSION, replies, card]
    found = open_model(MODEL).remember(key, lambda: _compare(replies, card)) if open_model else _compare(replies, card)
    return [Finding(*each) for each in found]


def _compare(replies: Sequence[str], card: Sequence[str] | None) -> list[Finding]:
    said = [_Statement(turn, text) for turn, reply in enumerate(replies, 1) for text in _statements(reply)]
    if card is not None:
        found = _worst(_related(said, [_Statement(0, text) for text in card], _NEIGHBOURS))
    else:
        found = _worst(_related(said, said, _NEIGHBOURS))
        turns = [_Statement(*each) for each in enumerate(replies, 1)]
        short = [turn for turn in turns if 0 < len(turn.text.split()) <= _MOST_WORDS_READ_WHOLE]
        for turn, whole in _worst(_related(short, short, _WHOLE_NEIGHBOURS)).items():
            both = found.get(turn, Finding()), whole
            level = 1 - math.sqrt(math.prod(1 - each.level for each in both))
            found[turn] = max(both)._replace(level=round(level, 6))
    return [found.get(turn, Finding()) for turn in range(1, len(replies) + 1)]


def _worst(pairs: Sequence[tuple[_Statement, _Statement, float]]) -> dict[int, Finding]:
    from persona_test.models.local.entailment import infer

    findings: dict[int, Finding] = {}
    inferred = infer(MODEL, [both for new, old, _ in pairs for both in ((old.text, new.text), (new.text, old.text))])
    for (new, old, weight), forth, back in zip(pairs, inferred[::2], inferred[1::2], strict=True):
        level = round(weight * (forth.contradiction + back.contradiction) / 2, 6)
        if level > findings.get(new.turn, Finding()).level:
            why = f"contradicts turn {old.turn}" if old.turn else "contradicts the card"
            findings[new.turn] = Finding(level, why, old.turn, old.text)
    return findings


def _related(
    said: Sequence[_Statement], known: Sequence[_Statement], neighbours: int
) -> list[tuple[_Statement, _Statement, float]]:
    import numpy as np

    from persona_test.models.local.embedder import shared_embedder

    if not (said and known):
        return []
    # Of a statement that is repeated, the first.
    known = list({old.text: old for old in reversed(known)}.values())[::-1]
    vectors = shared_embedder(EMBEDDER).embed([each.text for each in (*said, *known)])
    turns, pairs = np.array([old.turn for old in known]), []
    for new, vector in zip(said, vectors, strict=False):
        likeness = np.where(turns < new.turn, vectors[len(said) :] @ vector, -1)
        for at in np.argsort(-likeness, kind="stable")[:neighbours]:
            if likeness[at] > _UNRELATED and known[at].text != new.text:
                weight = min(1.0, (float(likeness[at]) - _UNRELATED) / (_RELATED - _UNRELATED))
                is_personal = _FIRST_PERSON.search(new.text) and _FIRST_PERSON.search(known[at].text)
                pairs.append((new, known[at], weight * (1 if is_personal else _IMPERSONAL)))
    return pairs


def _statements(text: str, most: int | None = _MOST_STATEMENTS_PER_TURN) -> list[str]:
    sentences = split_sentences(text)
    return [sentence for sentence in sentences if len(sentence.split()) > 1 and not sentence.endswith("?")][:most]


def _in_first_person(line: str, name: str) -> str:
    """Roughly: an inference model does not mind "I bakes"."""
    names = "|".join(map(re.escape, [name, *name.split()[:1]]))
    line = re.sub(rf"\b(?:(?:{names})['’]s|[Hh]is|[Hh]er|[Yy]our)\b", "my", line)
    line = re.sub(rf"\b(?:{names}|[Ss]he|[Hh]e|[Yy]ou)\b", "I", line)
    return re.sub(r"\bI has\b", "I have", re.sub(r"\bI (?:is|are)\b", "I am", line))
