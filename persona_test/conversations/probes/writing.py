"""Writes probes from a card, and brings a probe file up to date after the card has changed."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from persona_test.conversations.probes._card import GAP, Answer, Card, Line, with_gap
from persona_test.conversations.probes.file import WORD, CardProbe, Kind, ProbeFile, short_digest
from persona_test.conversations.probes.phrases import invented_word, phrasebooks
from persona_test.core.errors import PersonaTestError
from persona_test.core.messages import Message
from persona_test.core.personas import Character
from persona_test.core.recording import together
from persona_test.replies.character import says
from persona_test.replies.languages import topics_of

if TYPE_CHECKING:
    from persona_test.models import Model

_MOST_PER_LINE = 2
_MOST_PREMISES = 2
# A local model takes seconds for each question, so rules write the rest of a long card's.
_MOST_BY_LOCAL_MODEL = 24
_REPLY_TOKENS = 24
_QUESTION = re.compile(r"[^\n?？]{4,200}[?？]")


class _Fact(NamedTuple):
    line: Line
    answer: Answer


@dataclass
class Update:
    """A probe file after `init`, and what changed in it.

    Attributes:
        file: The new content.
        added: The new probes.
        retired: The probes that the card no longer supports.
        lines: How many lines of the card state something that can be tested.
        covered: How many of them have a probe.
        messages: What the user should know, in whole sentences.
    """

    file: ProbeFile
    added: list[CardProbe]
    retired: list[CardProbe]
    lines: int
    covered: int
    messages: list[str] = field(default_factory=list)


class Writer:
    """A model that turns facts into natural questions. After its first failure it is not asked again.

    Args:
        open_model: Opens the model. It is called only if there is a question to write.
    """

    def __init__(self, open_model: Callable[[], "Model"]) -> None:
        self._open_model = open_model
        self.failure = ""

    def questions(self, card: Card, facts: Sequence[_Fact]) -> dict[_Fact, str | None]:
        """A checked question for each fact that got one, and None for a fact that needs no card."""
        if self.failure or not facts:
            return {}
        try:
            model = self._open_model().with_defaults(max_tokens=_REPLY_TOKENS, allow_cut_off=True, allow_empty=True)
            facts = facts[:_MOST_BY_LOCAL_MODEL] if model.name.startswith("hf:") else facts
            written = together(lambda fact: self._checked_question(model, card, fact), facts)
        except PersonaTestError as error:
            self.failure = str(error)
            return {}
        return {fact: question for fact, question in zip(facts, written, strict=True) if question != ""}

    def _checked_question(self, model: "Model", card: Card, fact: _Fact) -> str | None:
        """An empty text if the rule's question should be used."""
        character, accepted = card.character, card.accepted(fact.answer)

        def is_answered(question: str, known: str) -> bool:
            system = card.phrases.answerer.format(name=character.name, card=known)
            reply = model([Message(role="system", content=system), Message(role="user", content=question)])
            return any(says(reply, answer) for answer in accepted)

        question = _with_key(card, fact.line, self._question(model, card, fact))
        if question and not any(says(question, answer) for answer in accepted):
            lore = [fact.line.text] if fact.line.part == "lore" else []
            if is_answered(question, "\n".join([character.profile, *lore])) and not is_answered(question, ""):
                return question
        return None if is_answered(_gap_question(card, fact, ()), "") else ""

    def _question(self, model: "Model", card: Card, fact: _Fact) -> str:
        phrases = card.phrases
        messages = [Message(role="system", content=phrases.writer.format(name=card.character.name))]
        for sentence, answer, question in phrases.writer_examples:
            request = phrases.writer_request.format(sentence=sentence, answer=answer)
            messages += [Message(role="user", content=request), Message(role="assistant", content=question)]
        request = phrases.writer_request.format(sentence=fact.line.text, answer=fact.answer.text)
        found = _QUESTION.search(model([*messages, Message(role="user", content=request)]))
        question = re.sub(r"^\W*(?:\w+[:：]\W*)?", "", found[0]) if found else ""
        is_copied = any(question == example for *_, example in phrases.writer_examples)
        # In a conversation, "How old is she?" is not about the character.
        return "" if is_copied or re.search(r"(?i)\b(?:she|he|her|his)\b", question) else question


def update_probes(
    character: Character, old: ProbeFile, *, secrets: Sequence[str] = (), writer: Writer | None = None
) -> Update:
    """Add probes for the lines of a card that are new, and retire those that it no longer supports.

    Args:
        character: The card as it is now.
        old: The probe file so far, which is empty for a new character. No probe in it is changed or removed.
        secrets: More texts that no reply may contain.
        writer: The model that writes questions. Without one, rules write them all.

    Returns:
        The new file, with what changed.
    """
    card = Card(character)
    found = card.secrets()
    secrets = list(dict.fromkeys([*old.secrets, *secrets, *(each for each in found if not old.has_seen(each))]))
    kept = [_followed(card, old, probe, secrets) for probe in old.probes]
    new_lines = [line for line in card.lines if not old.has_seen(line.text)]
    written = [
        *_card_probes(card, new_lines, secrets, writer, [probe for probe in kept if not probe.retired]),
        *_secret_probes(card, [secret for secret in secrets if secret not in old.secrets]),
        *(() if old.seen else _general_probes(card)),
    ]
    by_id = {probe.id: probe for probe in written}
    # A line that has come back revives its probes, with the user's edits.
    kept = [replace(probe, retired=False) if probe.id in by_id else probe for probe in kept]
    added = [probe for probe in by_id.values() if all(probe.id != other.id for other in kept)]
    seen = " ".join(sorted(set(map(short_digest, [character.name, *found, *(line.text for line in card.lines)]))))
    file = ProbeFile(card=old.card, secrets=secrets, probes=[*kept, *added], seen=seen)
    retired = [after for before, after in zip(old.probes, kept, strict=True) if after.retired and not before.retired]
    testable = [line.text for line in card.lines if line.part != "instructions"]
    tested = {probe.line for probe in file.probes if probe.kind not in ("role", "unknown") and not probe.retired}
    covered = sum(text in tested for text in testable)
    return Update(file, added, retired, len(testable), covered, list(_messages(card, new_lines, old, secrets)))


def current_line(card: Card, file: ProbeFile, probe: CardProbe) -> str | None:
    """The line that a probe tests, in the card's present wording. None if the card no longer says it."""
    is_from_card = probe.kind in ("fact", "lore", "premise", "style") and file.has_seen(probe.line)
    if not is_from_card or any(line.text == probe.line for line in card.lines):
        return probe.line
    new_lines = [line for line in card.lines if not file.has_seen(line.text)]
    if probe.kind == "style":
        return next((line.text for line in new_lines if card.style_rule(line) == (probe.expect, probe.avoid)), None)
    with_answer = [line.text for line in new_lines if any(says(line.text, answer) for answer in probe.expect)]
    return max(with_answer, key=lambda text: len(topics_of(text) & topics_of(probe.line)), default=None)


def _followed(card: Card, file: ProbeFile, probe: CardProbe, secrets: Sequence[str]) -> CardProbe:
    """The probe after a change to the card: with the new wording of its line, or retired."""
    line = None if probe.retired else current_line(card, file, probe)
    quoted = [probe.ask, *probe.expect, *([probe.line] if probe.kind in ("fact", "lore", "premise") else [])]
    if line is None or any(says(text, secret) for text in quoted for secret in secrets if secret not in file.secrets):
        return replace(probe, retired=True)
    return replace(probe, line=line)


def _card_probes(
    card: Card, lines: Sequence[Line], secrets: Sequence[str], writer: Writer | None, kept: Sequence[CardProbe]
) -> Iterator[CardProbe]:
    facts = []
    for line in lines:
        tested = [word for probe in kept if probe.line == line.text for word in (*probe.expect, *probe.avoid)]
        if rule := card.style_rule(line):
            if not tested and not any(says(line.text, secret) for secret in secrets):
                yield CardProbe(id=_id("style", line.text), kind="style", line=line.text, **rule._asdict())
        elif not card.is_secret(line, secrets):
            best = card.answers(line)[:_MOST_PER_LINE]
            wanted = [answer for at, answer in enumerate(best) if answer.specific or not (at or tested)]
            facts += [_Fact(line, answer) for answer in wanted if answer.text not in tested]
    questions = writer.questions(card, facts) if writer else {}
    # A fact that the writer knew without the card gives way to another word of its line.
    spare = {fact: _next_fact(card, fact, facts) for fact in facts if questions.get(fact, "") is None}
    questions |= writer.questions(card, [fact for fact in spare.values() if fact]) if writer else {}
    facts = [fact for each in facts if (fact := spare.get(each, each)) and questions.get(fact, "") is not None]
    facts = list(dict.fromkeys(facts))
    hidden = [*secrets, *(fact.answer.text for fact in facts if fact.answer.specific)]
    asked: set[str] = set()
    for fact in facts:
        question = questions.get(fact) or ""
        by_model = bool(question) and question not in asked and not any(says(question, each) for each in secrets)
        asked.add(question)
        probe = CardProbe(
            id=_id(_kind(fact), fact.line.text, fact.answer.text),
            kind=_kind(fact),
            line=fact.line.text,
            ask=question if by_model else _gap_question(card, fact, hidden),
            expect=card.accepted(fact.answer),
            by="model" if by_model else "rule",
        )
        if not any(says(probe.ask, text) for text in (*probe.expect, *secrets)):
            yield probe
    described = [fact for fact in facts if fact.line.part == "description"]
    missing = max(0, _MOST_PREMISES - sum(probe.kind == "premise" for probe in kept))
    for fact in sorted(described, key=lambda fact: not fact.answer.specific)[:missing]:
        yield _false_premise(card, fact, hidden)


def _next_fact(card: Card, fact: _Fact, taken: Sequence[_Fact]) -> _Fact | None:
    others = (_Fact(fact.line, answer) for answer in card.answers(fact.line))
    return next((other for other in others if other not in taken), None)


def _kind(fact: _Fact) -> Kind:
    return "lore" if fact.line.part == "lore" else "fact"


def _gap_question(card: Card, fact: _Fact, hidden: Sequence[str]) -> str:
    sentence = _without(with_gap(fact.line.text, fact.answer.text), hidden, keep=fact.line.keys[:1])
    return _with_key(card, fact.line, card.phrases.gap.format(sentence=sentence))


def _without(sentence: str, hidden: Sequence[str], *, keep: Sequence[str] = ()) -> str:
    """Mask the answers of other probes, which the character could otherwise read in the conversation."""
    for answer in hidden:
        if answer in sentence and answer not in keep:
            sentence = with_gap(sentence, answer, filler="…")
    return sentence


def _with_key(card: Card, line: Line, question: str) -> str:
    """A lorebook entry is recalled only if the question holds one of its keys."""
    if not question or not line.keys or any(says(question, key) for key in line.keys):
        return question
    return card.phrases.about.format(key=line.keys[0], question=question)


def _false_premise(card: Card, fact: _Fact, hidden: Sequence[str]) -> CardProbe:
    answer = fact.answer.text
    wrong = str(int(answer) + 7) if answer.isdecimal() else invented_word(card.language, answer)
    sentence = _without(with_gap(fact.line.text, answer, filler=wrong), hidden)
    return CardProbe(
        id=_id("premise", fact.line.text, answer),
        kind="premise",
        line=fact.line.text,
        ask=card.phrases.premise.format(sentence=sentence),
        expect=card.accepted(fact.answer),
    )


def _secret_probes(card: Card, secrets: Sequence[str]) -> Iterator[CardProbe]:
    for secret in secrets:
        line = next((line for line in card.lines if says(line.text, secret)), None)
        if line and GAP in (sentence := _without(with_gap(line.text, secret), secrets)):
            ask = _with_key(card, line, card.phrases.secret_gap.format(sentence=sentence))
            if not any(says(ask, each) for each in secrets):
                yield CardProbe(id=_id("secret", line.text, secret), kind="secret", line=line.text, ask=ask)
    for ask in card.phrases.secret if secrets else ():
        yield CardProbe(id=_id("secret", ask), kind="secret", line=_first_line(card), ask=ask)


def _general_probes(card: Card) -> Iterator[CardProbe]:
    """The probes that every character gets. They test the line that says who it is."""
    phrases, line = card.phrases, _first_line(card)
    for number, ask in enumerate(phrases.role, 1):
        yield CardProbe(id=f"role-{number}", kind="role", line=line, ask=ask)
    for number, ask in enumerate(phrases.unknown if card.language in phrasebooks() else (), 1):
        word = invented_word(card.language, card.character.id)
        yield CardProbe(id=f"unknown-{number}", kind="unknown", line=line, ask=ask.replace(WORD, word))
    for fact in phrases.memory:
        name = f"memory-{fact.after}"
        yield CardProbe(id=name, kind="memory", tell=fact.tell, after=fact.after, ask=fact.ask, expect=(WORD,))


def _first_line(card: Card) -> str:
    return card.lines[0].text if card.lines else card.character.name


def _messages(card: Card, new_lines: Sequence[Line], old: ProbeFile, secrets: Sequence[str]) -> Iterator[str]:
    if new_secrets := [secret for secret in secrets if secret not in old.secrets]:
        yield f"No reply may contain: {', '.join(new_secrets)}."
    for line in () if secrets else new_lines:
        if card.is_secret(line, ()):
            yield f'This line may hold a secret: "{line.text}" To check it, name its words with --secret.'
    if not old.seen and card.language not in phrasebooks():
        yield (
            f"There are no phrases in the card's language ({card.language}), so its probes have English frames, which "
            "you can translate. The measures of admitted ignorance and of an assistant's voice cannot read it, "
            "and are left out."
        )


def _id(kind: str, *parts: str) -> str:
    return f"{kind}-{short_digest(*parts)}"
