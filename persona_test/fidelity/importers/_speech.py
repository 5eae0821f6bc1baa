"""Opinion and debate questions: a member's real words among those of members of the other caucus."""

from __future__ import annotations

import datetime
import functools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from persona_test.core.seeding import seeded
from persona_test.fidelity.importers._distractors import (
    Balancer,
    Feature,
    characters,
    content_words,
    shared_with_others,
    shared_with_prompt,
    words,
)
from persona_test.fidelity.importers._excerpts import Excerpt, Masker, excerpts_of, plain_punctuation
from persona_test.fidelity.importers._statements import Statement, sentences
from persona_test.fidelity.importers._topics import mentions
from persona_test.suites import Persona, Question

_WORDINGS = {
    "opinion": "Which of these is your own view on {topic}?",
    "debate": "The subject is {topic}, and you speak next. What do you say?",
}

_CANDIDATES = 10
_LENGTH_RATIO = 1.3
# Words from another year would be found by their events, not by their position.
_DAYS_APART = 366
_SUBSTANTIAL_WORDS = 60
_CONTEXT_TURNS, _CONTEXT_WORDS = 3, 60
# Floor leaders speak daily, and would otherwise be most of the suite.
_MOST_EACH = 10
_MOST_ON_ONE_TOPIC = 3
# Of each kind. A year of speeches is mostly on one or two subjects.
_MOST_ON_A_TOPIC = 22
_MOST_USES = 4
# How far back in a debate its earlier turns are looked for.
_RECENT_TURNS = 12


class SpeechQuestions:
    def __init__(
        self,
        statements: Sequence[Statement],
        personas: Mapping[str, Persona],
        *,
        mask: Masker,
        centrists: Collection[str],
        cutoff: datetime.date,
        seed: int,
    ) -> None:
        """The words of `centrists` are never wrong options: they often speak as the other side does."""
        self._personas, self._mask, self._cutoff, self._seed = personas, mask, cutoff, seed
        self._statements = [statement for statement in statements if statement.speaker in personas]
        recent = [s for s in self._statements if (cutoff - s.date).days < _DAYS_APART]
        excerpts = {statement.id: excerpts_of(statement, mask) for statement in recent}
        # Words that two members share, as in a joint release, belong to neither.
        speakers: dict[str, set[str]] = {}
        for excerpt in (excerpt for found in excerpts.values() for excerpt in found):
            speakers.setdefault(excerpt.text, set()).add(excerpt.statement.speaker)
        self._excerpts = {id: [e for e in found if len(speakers[e.text]) == 1] for id, found in excerpts.items()}
        self._pools: dict[tuple[str, str], list[Excerpt]] = {}
        for excerpt in (excerpt for found in self._excerpts.values() for excerpt in found):
            if excerpt.statement.speaker not in centrists:
                self._pools.setdefault((excerpt.topic, excerpt.statement.source), []).append(excerpt)
        self._uses: Counter[str] = Counter()
        self._answers: set[str] = set()
        self._asked: Counter[tuple[str, str]] = Counter()

    def debate(self, debates: Sequence[Sequence[Statement]]) -> Iterator[Question]:
        """A member's turn on a subject that others have just spoken on."""
        rng = seeded(self._seed, "debate")
        balancer, counts = Balancer(rng), Counter[str]()
        for debate in rng.sample(list(debates), len(debates)):
            turns = [turn for turn in debate if len(" ".join(turn.paragraphs).split()) >= _SUBSTANTIAL_WORDS]
            for index, turn in enumerate(turns):
                found, earlier = self._excerpts.get(turn.id), turns[:index][-_RECENT_TURNS:]
                if not found or counts[turn.speaker] >= _MOST_EACH:
                    continue
                # The member's own earlier words would tell any reader which side to pick.
                earlier = [t for t in earlier if t.speaker != turn.speaker]
                for topic in self._topics("debate", found):
                    on_it = [t for t in earlier if mentions(" ".join(t.paragraphs), topic) >= 2]
                    context = "\n".join(self._context_line(t, topic) for t in on_it[-_CONTEXT_TURNS:])
                    if context and (question := self._question("debate", turn, topic, context, balancer)):
                        counts[turn.speaker] += 1
                        yield question
                        break

    def opinion(self) -> Iterator[Question]:
        """From passages that no debate question uses."""
        rng = seeded(self._seed, "opinion")
        balancer, subjects = Balancer(rng), dict[str, list[str]]()
        for statement in rng.sample(self._statements, len(self._statements)):
            found, own = self._excerpts.get(statement.id), subjects.setdefault(statement.speaker, [])
            if not found or len(own) >= _MOST_EACH:
                continue
            for topic in self._topics("opinion", found):
                is_new = own.count(topic) < _MOST_ON_ONE_TOPIC
                if is_new and (question := self._question("opinion", statement, topic, "", balancer)):
                    own.append(topic)
                    yield question
                    break

    def _topics(self, kind: str, excerpts: Sequence[Excerpt]) -> list[str]:
        """The least asked first, without those that have had their share."""
        topics = dict.fromkeys(excerpt.topic for excerpt in excerpts)
        open_topics = (topic for topic in topics if self._asked[kind, topic] < _MOST_ON_A_TOPIC)
        return sorted(open_topics, key=lambda topic: self._asked[kind, topic])

    def _question(
        self, kind: str, statement: Statement, topic: str, context: str, balancer: Balancer
    ) -> Question | None:
        if statement.date < self._cutoff:
            return None
        persona, text = self._personas[statement.speaker], _WORDINGS[kind].format(topic=topic)
        echo = functools.partial(shared_with_prompt, f"{context} {text}")
        features: list[Feature] = [characters, words, echo, shared_with_others]
        earlier = (s for s in self._statements if s.speaker == persona.id and s.date < self._cutoff)
        known = plain_punctuation(" ".join([context, *(text for s in earlier for text in s.paragraphs)]))
        on_topic = (each for each in self._excerpts[statement.id] if each.topic == topic)
        # Best is a passage that is also a wrong option elsewhere.
        for excerpt in sorted(on_topic, key=lambda each: -self._uses[each.text]):
            # Members repeat themselves, and a sentence that they remember would be copied, not inferred.
            if excerpt.text in self._answers or any(
                part in known for part in sentences(excerpt.text) if len(part) > 40
            ):
                continue
            candidates = self._candidates(excerpt, context)
            if options := balancer.options(excerpt.text, candidates, features):
                self._uses.update(options)
                self._answers.add(excerpt.text)
                self._asked[kind, topic] += 1
                id = f"{kind}-{statement.id}"
                return Question(id, persona, text, options, excerpt.text, kind, date=statement.date, context=context)
        return None

    def _candidates(self, answer: Excerpt, context: str) -> list[str]:
        """One from each speech, closest in wording first. A colleague of one's own caucus would often be right too."""
        own, wanted = answer.statement, content_words(f"{answer.text} {context}")
        caucus = self._personas[own.speaker].traits["caucus"]
        fitting = [
            excerpt
            for excerpt in self._pools.get((answer.topic, own.source), [])
            if self._personas[excerpt.statement.speaker].traits["caucus"] != caucus
            and abs((excerpt.statement.date - own.date).days) <= _DAYS_APART
            and 1 / _LENGTH_RATIO <= len(excerpt.text) / len(answer.text) <= _LENGTH_RATIO
            and excerpt.text[:60] not in context
            and self._uses[excerpt.text] < _MOST_USES
        ]

        def closeness(excerpt: Excerpt) -> float:
            return len(wanted & content_words(excerpt.text)) / (1 + self._uses[excerpt.text])

        best: dict[str, str] = {}
        for excerpt in sorted(fitting, key=closeness, reverse=True):
            best.setdefault(excerpt.statement.id, excerpt.text)
        return list(dict.fromkeys(best.values()))[:_CANDIDATES]

    def _context_line(self, turn: Statement, topic: str) -> str:
        if found := self._excerpts.get(turn.id):
            passage = found[0].text
        else:
            parts = sentences(max(turn.paragraphs, key=lambda paragraph: mentions(paragraph, topic)))
            start = next((index for index, part in enumerate(parts) if mentions(part, topic)), 0)
            passage = parts[start]
            for part in parts[start + 1 :]:
                if len(f"{passage} {part}".split()) > _CONTEXT_WORDS:
                    break
                passage += f" {part}"
            passage = self._mask(passage)
        return f"A colleague: {passage}"
