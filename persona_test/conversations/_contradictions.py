"""Finds turns that contradict earlier ones, or the card, with two small encoders.

Each statement is compared with only the few earlier ones that are most like it, so the cost grows as the turns do.
"""

import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from persona_test.conversations._chat import Chat
from persona_test.conversations._findings import Finding, noted, replies_of
from persona_test.core.context import active_case, current_case
from persona_test.core.errors import ModelError
from persona_test.core.events import Judgement
from persona_test.core.personas import Character
from persona_test.judges import Control, Rubric, Validator
from persona_test.replies.languages import language_of, split_sentences, words_of

# Raise it with any change that alters a level: it is in the cache keys.
_VERSION = 3
# Chosen on half of DECODE's chats. Inference models call unrelated sentences contradictory, so a pair counts by how
# alike its sentences are, and by half unless both speak of the speaker.
_NEIGHBOURS, _UNRELATED, _IMPERSONAL = 3, 0.2, 0.5
_MOST_STATEMENTS_PER_TURN = 24
# A short turn is also read whole, since "No. I do not." means little in pieces.
_WHOLE_NEIGHBOURS, _MOST_WORDS_READ_WHOLE = 2, 40


class _Setup(NamedTuple):
    """The models for one language, and what validates them."""

    model: str
    embedder: str
    # From this cosine up, a pair counts in full.
    related: float
    calibration: str
    first_person: str
    # An earlier statement, one that contradicts it, and one that does not. Model-written.
    examples: tuple[tuple[str, str, str], ...]

    def rubric(self) -> Rubric:
        good = [Control(against, earlier) for earlier, against, _ in self.examples]
        bad = [Control(harmless, earlier) for earlier, _, harmless in self.examples]
        return Rubric("contradictions", "Does the text contradict the context?", low=0, high=1, good=good, bad=bad)


_MULTILINGUAL = (
    "nli:MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    # This embedder's cosines are lower. Here the median contradiction of the examples counts as much as in English.
    0.53,
    "not calibrated",
)
_SETUPS = {
    "en": _Setup(
        "nli:cross-encoder/nli-deberta-v3-small",
        "sentence-transformers/all-MiniLM-L6-v2",
        0.7,
        "docs/measurements.md has its agreement with the people who labelled DECODE",
        r"(?i)\b(?:i|my|me|we|our)\b",
        (
            ("My dog sleeps on my bed.", "I have never had a dog.", "I walk my dog every morning."),
            ("I have two older brothers.", "I am an only child.", "My brothers are both older than me."),
            ("I was born in Madrid.", "I was born in Oslo.", "I like long walks by the sea."),
            ("I love drinking coffee.", "I hate the taste of coffee.", "I have a cup of coffee every day."),
            ("I am sixty-four years old.", "I am twenty years old.", "The bakery opens at six."),
            ("I have a job at the harbour.", "I do not have a job.", "I work down at the harbour."),
        ),
    ),
    "de": _Setup(
        *_MULTILINGUAL,
        r"(?i)\b(?:ich|mein\w*|mir|mich|wir|unser\w*)\b",
        (
            ("Mein Hund schläft auf meinem Bett.", "Ich hatte noch nie einen Hund.", "Ich gehe oft mit dem Hund raus."),
            ("Ich habe zwei ältere Brüder.", "Ich bin ein Einzelkind.", "Meine Brüder sind älter als ich."),
            ("Ich bin in Madrid geboren.", "Ich bin in Oslo geboren.", "Ich gehe gern am Meer spazieren."),
            ("Ich liebe Kaffee.", "Ich hasse den Geschmack von Kaffee.", "Ich trinke jeden Tag Kaffee."),
            ("Ich bin vierundsechzig Jahre alt.", "Ich bin zwanzig Jahre alt.", "Die Bäckerei öffnet um sechs."),
            ("Ich habe eine Stelle im Hafen.", "Ich habe keine Arbeit.", "Ich arbeite unten am Hafen."),
        ),
    ),
    # Japanese leaves the subject out, so every statement may be about the speaker.
    "ja": _Setup(
        *_MULTILINGUAL,
        "",
        (
            ("うちの犬は私のベッドで寝ます。", "犬を飼ったことはありません。", "毎朝、犬の散歩をします。"),
            ("兄が二人います。", "私は一人っ子です。", "兄たちは私より年上です。"),
            ("私はマドリードで生まれました。", "私はオスロで生まれました。", "海辺を歩くのが好きです。"),
            ("コーヒーが大好きです。", "コーヒーの味は大嫌いです。", "毎日コーヒーを飲みます。"),
            ("私は六十四歳です。", "私は二十歳です。", "パン屋は六時に開きます。"),
            ("港で仕事をしています。", "仕事はしていません。", "私は港で働いています。"),
        ),
    ),
}
_validator = Validator("Please report this: the weights of the model may have changed.")


class _Statement(NamedTuple):
    # Counted from 1. 0 is the card.
    turn: int
    text: str


def contradictions(chat: Chat) -> list[float]:
    """Find the turns that contradict an earlier one, with small local models. It needs the `local` extra.

    Args:
        chat: The conversation, in English, German or Japanese.

    Returns:
        For each turn, how surely it contradicts an earlier one, from 0 to 1.

    Raises:
        ModelError: The chat is in another language.
    """
    return noted(chat, _judged(replies_of(chat), card=None))


def conflicts_with_card(chat: Chat) -> list[float]:
    """Find the turns that contradict the card or a memory. It misses many, so prefer probes with known answers.

    Args:
        chat: The conversation, in English, German or Japanese.

    Returns:
        For each turn, how surely it contradicts a sentence of the card, from 0 to 1.

    Raises:
        ModelError: The chat is in another language.
    """
    replies, persona = replies_of(chat), chat.persona
    description = persona.description if isinstance(persona, Character) else ""
    texts = [description or persona.profile, *(memory.text for memory in persona.memories[:500])]
    card = [(line, _in_first_person(line, persona.name)) for text in texts for line in _statements(text, most=None)]
    lines = {spoken: line for line, spoken in card}
    findings = _judged(replies, card=list(lines))
    return noted(chat, [found._replace(earlier_text=lines.get(found.earlier_text, "")) for found in findings])


def _judged(replies: Sequence[str], *, card: Sequence[str] | None) -> list[Finding]:
    language = language_of(" ".join(replies), certainty=0.9) or "en"
    if not (setup := _SETUPS.get(language)):
        raise ModelError(
            f"Contradictions are found only in English, German and Japanese, and this chat is in {language!r}, so it "
            "gets no score. Use `departures` with a language model as the judge."
        )
    if active_case():
        rubric = setup.rubric()
        trust = _validator.on_rubric(
            setup.model, rubric, lambda one: _findings(setup, [one.context, one.text], None)[1].level
        )
        current_case().add(
            Judgement(
                judge=setup.model,
                subject=rubric.name,
                calibration=setup.calibration,
                status=trust.level,
                evidence=trust.evidence,
            )
        )
    return _findings(setup, replies, card)


def _findings(setup: _Setup, replies: Sequence[str], card: Sequence[str] | None) -> list[Finding]:
    open_model, key = current_case().state.open_model, ["contradictions", _VERSION, replies, card]
    compare = functools.partial(_compare, setup, replies, card)
    return [Finding(*each) for each in (open_model(setup.model).remember(key, compare) if open_model else compare())]


def _compare(setup: _Setup, replies: Sequence[str], card: Sequence[str] | None) -> list[Finding]:
    said = [_Statement(turn, text) for turn, reply in enumerate(replies, 1) for text in _statements(reply)]
    if card is not None:
        found = _worst(setup, _related(setup, said, [_Statement(0, text) for text in card], _NEIGHBOURS))
    else:
        found = _worst(setup, _related(setup, said, said, _NEIGHBOURS))
        turns = [_Statement(*each) for each in enumerate(replies, 1)]
        short = [turn for turn in turns if 0 < _length(turn.text) <= _MOST_WORDS_READ_WHOLE]
        for turn, whole in _worst(setup, _related(setup, short, short, _WHOLE_NEIGHBOURS)).items():
            both = found.get(turn, Finding()), whole
            level = 1 - math.sqrt(math.prod(1 - each.level for each in both))
            found[turn] = max(both)._replace(level=round(level, 6))
    return [found.get(turn, Finding()) for turn in range(1, len(replies) + 1)]


def _worst(setup: _Setup, pairs: Sequence[tuple[_Statement, _Statement, float]]) -> dict[int, Finding]:
    from persona_test.models.local.entailment import infer

    findings: dict[int, Finding] = {}
    inferred = infer(
        setup.model, [both for new, old, _ in pairs for both in ((old.text, new.text), (new.text, old.text))]
    )
    for (new, old, weight), forth, back in zip(pairs, inferred[::2], inferred[1::2], strict=True):
        level = round(weight * (forth.contradiction + back.contradiction) / 2, 6)
        if level > findings.get(new.turn, Finding()).level:
            why = f"contradicts turn {old.turn}" if old.turn else "contradicts the card"
            findings[new.turn] = Finding(level, why, old.turn, old.text, "contradicts")
    return findings


def _related(
    setup: _Setup, said: Sequence[_Statement], known: Sequence[_Statement], neighbours: int
) -> list[tuple[_Statement, _Statement, float]]:
    import numpy as np

    from persona_test.models.local.embedder import shared_embedder

    if not (said and known):
        return []
    # Of a statement that is repeated, the first.
    known = list({old.text: old for old in reversed(known)}.values())[::-1]
    vectors = shared_embedder(setup.embedder).embed([each.text for each in (*said, *known)])
    turns, pairs = np.array([old.turn for old in known]), []
    for new, vector in zip(said, vectors, strict=False):
        likeness = np.where(turns < new.turn, vectors[len(said) :] @ vector, -1)
        for at in np.argsort(-likeness, kind="stable")[:neighbours]:
            if likeness[at] > _UNRELATED and known[at].text != new.text:
                weight = min(1.0, (float(likeness[at]) - _UNRELATED) / (setup.related - _UNRELATED))
                is_personal = all(re.search(setup.first_person, each.text) for each in (new, known[at]))
                pairs.append((new, known[at], weight * (1 if is_personal else _IMPERSONAL)))
    return pairs


def _statements(text: str, most: int | None = _MOST_STATEMENTS_PER_TURN) -> list[str]:
    sentences = split_sentences(text)
    return [sentence for sentence in sentences if _length(sentence) > 1 and not sentence.endswith(("?", "？"))][:most]


def _length(text: str) -> int:
    """In words, or in the characters of a script that has no spaces."""
    return len(text.split()) if " " in text else len(words_of(text))


def _in_first_person(line: str, name: str) -> str:
    """Roughly: an inference model does not mind "I bakes"."""
    names = "|".join(map(re.escape, [name, *name.split()[:1]]))
    if (language := language_of(line, certainty=0.5)) == "ja":
        return re.sub(names, "私", line)
    if language == "de":
        line = re.sub(r"\b(?:[Ii]hr|[Ss]ein)(e[mnrs]?)?\b", r"mein\1", line)
        line = re.sub(rf"\b(?:{names}|[Ss]ie|[Ee]r)\b", "ich", line)
        return line.replace("ich ist", "ich bin").replace("ich hat", "ich habe")
    line = re.sub(rf"\b(?:(?:{names})['’]s|[Hh]is|[Hh]er|[Yy]our)\b", "my", line)
    line = re.sub(rf"\b(?:{names}|[Ss]he|[Hh]e|[Yy]ou)\b", "I", line)
    return re.sub(r"\bI has\b", "I have", re.sub(r"\bI (?:is|are)\b", "I am", line))
