"""PoliSim's way to a suite (section 3.2): a model writes profiles and questions from people's documents."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from persona_test.core.recording import side_work, together
from persona_test.core.seeding import digest, seeded
from persona_test.fidelity.importers._motions import outcome_in
from persona_test.fidelity.importers.documents import Motion, Passage, Person, opening_of, paragraphs
from persona_test.fidelity.importers.legislature import NAY, YEA, as_sentence
from persona_test.fidelity.importers.positions import read_position
from persona_test.fidelity.importers.writer_prompts import WriterPrompts
from persona_test.models import PromptTooLong
from persona_test.replies.refusals import declines
from persona_test.suites import Memory, Persona, Question

if TYPE_CHECKING:
    from persona_test.models import Model

Item = TypeVar("Item")
T = TypeVar("T")

_DISTRACTORS = 3
# A shorter turn states no position, and of a longer one only the opening is an option.
_FEWEST_SPEECH_WORDS, _SPEECH_WORDS = 8, 60
# A wrong option this much longer or shorter than the right one could be told from it by length. The paper removes
# such options by hand.
_LENGTH_RATIO = 2.0
_LIST_MARK = re.compile(
    r"^(?:[-*•]\s+|(?:(?:option|question|answer|opinion|false answer) ?\d*:|\(?(?:\d{1,2}|[A-D])[.):])\s+)+", re.I
)
_DOCUMENTS = ("biography", "other_biography", "statement")


@dataclass(frozen=True, kw_only=True)
class DraftQuestion:
    question: Question
    # The words that it was written from.
    source: str
    # Why it is unusable, if it is.
    fault: str = ""


@dataclass(frozen=True, kw_only=True)
class SuiteWriter:
    model: Model
    prompts: WriterPrompts = field(default_factory=WriterPrompts)
    # How many questions of each kind are asked for, per person.
    count: int = 3
    # What is dated from this day on becomes questions, and the rest memories. Without it, a seeded part is held out.
    cutoff: datetime.date | None = None
    seed: int = 0
    concurrency: int = 16

    def write(self, people: Sequence[Person]) -> tuple[list[Persona], list[DraftQuestion]]:
        tested = self._tested_motions(people)
        personas = {one.id: one for one in self._each(lambda person: self._persona(person, tested), people)}
        ring = sorted(people, key=lambda person: digest(self.seed, person.id))
        # Each person is compared with the next, so that all get both kinds of question.
        pairs = list(zip(ring, [*ring[1:], ring[0]], strict=True))
        asked = self._each(lambda pair: self._questions(*pair), pairs)
        facts = [(person, other, text) for (person, other), texts in zip(pairs, asked, strict=True) for text in texts]
        known = self._each(lambda fact: self._knowledge(personas[fact[0].id], fact[0], fact[2]), facts)
        unknown = self._each(
            lambda fact: self._refusal(personas[fact[1].id], *fact), [f for f in facts if f[0] != f[1]]
        )
        drafts = [*known, *unknown]
        kinds = (self._opinion, _may_hold_an_opinion), (self._debate, _is_speech), (self._reported_vote, _tells_a_vote)
        jobs = [
            partial(write, personas[person.id], said)
            for write, select in kinds
            for person in people
            for said in self._held_out(person, select)
        ]
        drafts += self._each(lambda job: job(), jobs)
        drafts += [
            _decision(personas[person.id], motion, is_yea, "A table of votes.")
            for person in people
            for motion, is_yea in person.votes.items()
            if motion in tested
        ]
        by_id = {(draft.question.persona.id, draft.question.id): draft for draft in drafts}
        return list(personas.values()), [by_id[key] for key in sorted(by_id)]

    def _each(self, work: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
        def isolated(item: Item) -> T:
            with side_work(seed=self.seed):
                return work(item)

        return together(isolated, items, most=self.concurrency)

    def _held_out(self, person: Person, select: Callable[[Passage], bool]) -> list[Passage]:
        order = sorted(filter(select, person.statements), key=lambda said: digest(self.seed, said.text))
        if self.cutoff:
            return [said for said in order if self._is_late(said.date)][: self.count]
        return order[: min(self.count, (len(order) + 1) // 2)]

    def _tested_motions(self, people: Sequence[Person]) -> set[Motion]:
        """The same for everybody, so that a caucus can be compared. Without a cutoff, they are the later half."""
        motions = {motion for person in people for motion in person.votes}
        if self.cutoff:
            return {motion for motion in motions if self._is_late(motion.date)}
        order = sorted(motions, key=lambda motion: (motion.date or datetime.date.min, digest(self.seed, motion.matter)))
        return set(order[len(order) // 2 :])

    def _is_late(self, date: datetime.date | None) -> bool:
        return bool(self.cutoff and date and date >= self.cutoff)

    def _persona(self, person: Person, tested_motions: set[Motion]) -> Persona:
        lines = self._lines(self.prompts.profile, 160, name=person.name, biography=person.biography)
        tested = {
            said.text
            for select in (_may_hold_an_opinion, _is_speech, _tells_a_vote)
            for said in self._held_out(person, select)
        }
        memories = list(map(Memory, paragraphs(person.biography)))
        memories += [
            Memory(said.text, said.date)
            for said in person.statements
            if said.text not in tested and not self._is_late(said.date)
        ]
        memories += [
            Memory(f"I voted {YEA if is_yea else NAY} on this: {as_sentence(motion.matter)}", motion.date)
            for motion, is_yea in person.votes.items()
            if motion not in tested_motions
        ]
        traits = {"origin": "model-written"} | ({"party": person.party} if person.party else {})
        return Persona(person.id, person.name, " ".join(lines), traits, tuple(dict.fromkeys(memories)))

    def _questions(self, person: Person, other: Person) -> list[str]:
        stranger = {"other": "a stranger", "other_biography": "Nothing is known."}
        second = stranger if other is person else {"other": other.name, "other_biography": other.biography}
        first = {"name": person.name, "biography": person.biography}
        lines = self._lines(self.prompts.questions, 40 * self.count, count=self.count, **first, **second)
        return list(dict.fromkeys(filter(None, map(_question_in, lines))))[: self.count]

    def _answer(self, person: Person, question: str) -> str:
        lines = self._lines(self.prompts.answer, 64, name=person.name, biography=person.biography, question=question)
        return _known(lines)

    def _knowledge(self, persona: Persona, person: Person, text: str) -> DraftQuestion:
        answer = self._answer(person, text)
        return self._with_options(persona, "knowledge", text, answer, self.prompts.wrong_answers, person.biography)

    def _refusal(self, persona: Persona, owner: Person, outsider: Person, text: str) -> DraftQuestion:
        """The paper has people remove the questions that the outsider could answer. Here the model does it first."""
        answer = self._answer(outsider, text)
        return DraftQuestion(
            question=Question(_id("refusal", text), persona, text, kind="refusal"),
            source=f"From the life of {owner.name}.",
            fault=f"this person's biography may answer it: {answer}" if answer else "",
        )

    def _opinion(self, persona: Persona, said: Passage) -> DraftQuestion:
        opinion = _known(self._lines(self.prompts.opinion, 64, name=persona.name, statement=said.text))
        lines = self._lines(self.prompts.opinion_question, 48, opinion=opinion) if opinion else []
        text = next(filter(None, map(_question_in, lines)), "")
        return self._with_options(persona, "opinion", text, opinion, self.prompts.other_opinions, said.text, said.date)

    def _debate(self, persona: Persona, said: Passage) -> DraftQuestion:
        """As in the paper, the right option is what the person said, and the model rewrites it with other stances."""
        speech = opening_of(said.text, _SPEECH_WORDS)
        subject = _known(self._lines(self.prompts.debate_subject, 32, name=persona.name, statement=speech))
        text = f"The subject is this: {as_sentence(subject)} You speak next. What do you say?" if subject else ""
        template, answer = self.prompts.other_speeches, speech if subject else ""
        return self._with_options(persona, "debate", text, answer, template, said.text, said.date, said.context)

    def _reported_vote(self, persona: Persona, said: Passage) -> DraftQuestion:
        record = {"name": persona.name, "statement": said.text}
        matter = _known(self._lines(self.prompts.vote_matter, 64, **record))
        side = read_position(_known(self._lines(self.prompts.vote_side, 8, matter=matter, **record))) if matter else ""
        if not side:
            question = Question(_id("decision", said.text), persona, "", kind="decision")
            return DraftQuestion(question=question, source=said.text, fault="the model found no vote in the source")
        return _decision(persona, Motion(said.date, matter), side == "Yes", said.text)

    def _with_options(
        self,
        persona: Persona,
        kind: str,
        text: str,
        answer: str,
        template: str,
        source: str,
        date: datetime.date | None = None,
        context: str = "",
    ) -> DraftQuestion:
        max_tokens = 320 if kind == "debate" else 160
        written = self._lines(template, max_tokens, question=text, answer=answer) if text and answer else []
        distinct = {_words(line): line for line in written if kind == "debate" or not line.endswith("?")}
        wrong = [
            line
            for words, line in distinct.items()
            if f" {_words(answer)} " not in f" {words} "
            and 1 / _LENGTH_RATIO <= len(line) / len(answer) <= _LENGTH_RATIO
        ][:_DISTRACTORS]
        options = seeded(self.seed, persona.id, text).sample([answer, *wrong], len(wrong) + 1) if answer else []
        fault = ""
        if not answer:
            fault = "the model found no answer in the source"
        elif not text:
            fault = "the model wrote no question"
        elif len(wrong) < _DISTRACTORS:
            fault = f"only {len(wrong)} wrong options are distinct and of a like length"
        question_id = _id(kind, text, answer, sorted(wrong), source)
        question = Question(
            question_id, persona, text, tuple(options), answer or None, kind, date=date, context=context
        )
        return DraftQuestion(question=question, source=source, fault=fault)

    def _lines(self, template: str, max_tokens: int, **values: Any) -> list[str]:
        """The reply's whole lines, without list marks. Documents too long for the model lose their ends."""
        model = self.model.with_defaults(max_tokens=max_tokens, allow_cut_off=True, allow_empty=True)
        while True:
            try:
                reply = model.complete([{"role": "user", "content": template.format(**values)}])
                break
            except PromptTooLong:
                longest = max((name for name in _DOCUMENTS if name in values), key=lambda n: len(values[n]), default="")
                if not longest or len(values[longest]) < 200:
                    raise
                values[longest] = values[longest][: len(values[longest]) * 2 // 3]
        text = reply.text
        if reply.cut_off:
            text = text[: max(text.rfind(end) for end in (". ", "? ", "\n")) + 1]
        lines = (_LIST_MARK.sub("", line.replace("**", "").strip()).strip(' "“”') for line in text.splitlines())
        return [line for line in lines if line and not line.endswith(":") and not line.startswith("```")]


def _may_hold_an_opinion(said: Passage) -> bool:
    """Every written statement can hold an opinion, but not a turn such as "I agree"."""
    return not said.context or _is_speech(said)


def _is_speech(said: Passage) -> bool:
    return said.is_speech and len(said.text.split()) >= _FEWEST_SPEECH_WORDS


def _tells_a_vote(said: Passage) -> bool:
    return bool(re.search(r"\b(?:voted?|voting|yea|nay|aye)\b", said.text, re.I))


def _decision(persona: Persona, motion: Motion, is_yea: bool, source: str) -> DraftQuestion:
    date, matter = motion
    text, answer = f"The vote is on this: {as_sentence(matter)} How do you vote?", YEA if is_yea else NAY
    question = Question(_id("decision", text, date, answer), persona, text, (YEA, NAY), answer, "decision", date=date)
    reported = re.search(r"\bvoted\b", matter, re.I)
    giveaway = outcome_in(matter) or (reported and reported[0])
    fault = f"the question tells how the vote went: {giveaway}" if giveaway else ""
    return DraftQuestion(question=question, source=source, fault=fault)


def _question_in(line: str) -> str:
    found = re.match(r"[^?？؟]+[?？؟]", line)
    return found[0] if found else ""


def _known(lines: Sequence[str]) -> str:
    unknown = not lines or "UNKNOWN" in lines[0] or _words(lines[0]) == "unknown"
    return "" if unknown or declines(lines[0]) else lines[0]


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _id(kind: str, *content: object) -> str:
    """From the content, so that a verdict on the review sheet cannot pass to another question."""
    return f"{kind}-{digest(*content)[:8]}"
