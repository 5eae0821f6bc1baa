"""A survey of real people, and the personas and questions made from it."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona, Question
from persona_test.core.seeding import seeded


@dataclass(frozen=True, kw_only=True)
class Item:
    """A question as the survey put it to everyone."""

    key: str
    text: str
    options: tuple[str, ...]
    # Each option's place on a scale, in rising order. None for options without an order.
    positions: tuple[float, ...] | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Respondent:
    id: str
    weight: float
    traits: Mapping[str, str]
    # None where they declined. A question that they were not asked is absent.
    answers: Mapping[str, str | None]
    retest: Mapping[str, str]


@dataclass(frozen=True, kw_only=True)
class SurveyQuestion(Question):
    """One item put to one respondent."""

    key: str
    positions: tuple[float, ...] | None = None
    weight: float = 1.0
    # The same person's answer on another day.
    retest: str | None = None
    # The traits by which the survey compares groups.
    groups: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class Survey:
    items: Mapping[str, Item] = field(repr=False)
    respondents: Sequence[Respondent] = field(repr=False)
    # Per trait, its sentence in a profile, with {} for the value. A trait without one is kept out of the profile.
    sentences: Mapping[str, str] = field(repr=False)
    groups: tuple[str, ...] = ()
    # Everyone that this survey was sampled from.
    population: Sequence[Respondent] = field(default=(), repr=False)

    @cached_property
    def personas(self) -> Sequence[Persona]:
        """The respondents with their whole profiles."""
        return tuple(self._persona(respondent, withheld=()) for respondent in self.respondents)

    def sample(self, people: int | None, *, seed: int) -> Survey:
        """A random sample, or everyone for None. With the same seed, a smaller sample is part of a larger one."""
        if people is None:
            return self
        if isinstance(people, bool) or not isinstance(people, int) or people < 1:
            raise InputError(f"A sample needs a whole number of people from 1 up, or None for all, not {people!r}.")
        # Sorted first, so that the order of a file's rows cannot change who is drawn.
        order = sorted(self.respondents, key=lambda respondent: respondent.id)
        seeded(seed, "survey sample").shuffle(order)
        return replace(self, respondents=order[:people], population=self.population or self.respondents)

    def questions(self, *keys: str) -> list[SurveyQuestion]:
        """The named items, or all, put to each respondent who answered them.

        A trait that has the name of one of these items is kept out of every persona.
        """
        items = [self._item(key) for key in dict.fromkeys(keys or self.items)]
        withheld = {item.key for item in items}
        everyone = self.population or self.respondents
        personas = {respondent.id: self._persona(respondent, withheld) for respondent in everyone}
        peers = {
            key: tuple((personas[other.id], answer) for other in everyone if (answer := other.answers.get(key)))
            for key in withheld
        }
        questions: list[SurveyQuestion] = []
        for respondent in self.respondents:
            persona = personas[respondent.id]
            groups = {name: persona.traits[name] for name in self.groups if name in persona.traits}
            questions += (
                SurveyQuestion(
                    id=f"{item.key}-{respondent.id}",
                    persona=persona,
                    text=item.text,
                    options=item.options,
                    answer=respondent.answers[item.key],
                    kind="opinion",
                    ordered=item.positions is not None,
                    peers=peers[item.key],
                    key=item.key,
                    positions=item.positions,
                    weight=respondent.weight,
                    retest=respondent.retest.get(item.key),
                    groups=groups,
                )
                for item in items
                if respondent.answers.get(item.key)
            )
        return questions

    def counts(self, key: str, *, by: str | None = None, weighted: bool = False) -> dict[str | None, Any]:
        """How many people gave each answer, or with `by`, how many of each group. None is for those who declined."""
        key = self._item(key).key
        if by is not None and by not in self.sentences:
            raise InputError(f"The survey has no trait {by!r}. It has: {', '.join(self.sentences)}.")
        totals: dict[str | None, dict[str | None, float]] = {}
        for respondent in self.respondents:
            if key in respondent.answers:
                group, answer = totals.setdefault(by and respondent.traits.get(by), {}), respondent.answers[key]
                group[answer] = group.get(answer, 0) + (respondent.weight if weighted else 1)
        return totals.get(None, {}) if by is None else totals

    def _item(self, key: str) -> Item:
        if key not in self.items:
            known = ", ".join(list(self.items)[:20]) + (", …" if len(self.items) > 20 else "")
            raise InputError(f"The survey has no question {key!r}. It has: {known}.")
        return self.items[key]

    def _persona(self, respondent: Respondent, withheld: Collection[str]) -> Persona:
        traits = {name: value for name, value in respondent.traits.items() if name not in withheld}
        # Not str.format: a sentence comes from a file, and may hold other braces.
        sentences = [text.replace("{}", traits[name]) for name, text in self.sentences.items() if name in traits]
        return Persona(respondent.id, f"Respondent {respondent.id}", " ".join(filter(None, sentences)), traits)
