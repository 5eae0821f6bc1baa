"""A survey of real people, and the personas and questions made from it."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.core.seeding import seeded
from persona_test.files.problems import listed, suggestion
from persona_test.files.tables import column_name
from persona_test.surveys._closeness import Crowd
from persona_test.surveys._items import Item, Respondent, Shown, spoken
from persona_test.surveys._questions import SurveyPrompts, SurveyQuestion


@dataclass(frozen=True, kw_only=True)
class Survey:
    items: Mapping[str, Item] = field(repr=False)
    respondents: Sequence[Respondent] = field(repr=False)
    # Per trait, its sentence in a profile, with {} for the value. A trait without one is kept out of the profile.
    sentences: Mapping[str, str] = field(repr=False)
    groups: tuple[str, ...] = ()
    # Everyone that this survey was sampled from.
    population: Sequence[Respondent] = field(default=(), repr=False)
    # Texts that people may have read, and that their agents will not.
    doubts: tuple[str, ...] = ()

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

    def questions(
        self, *keys: str, condition: str | None = None, earlier: bool = False, prompts: SurveyPrompts | None = None
    ) -> list[SurveyQuestion]:
        """The named items or matrices, or all, put to each respondent who answered them.

        A trait that has the name of one of these items is kept out of every persona. `condition` names the column of
        an experiment's conditions. With `earlier`, a question comes after the person's own answers to those before it.
        """
        askable = [item for item in self.items.values() if len(item.options) > 1 or item.kind in ("number", "text")]
        items = list({item.key: item for key in keys for item in self._named(key)}.values()) if keys else askable
        self._warn_of_gaps(items)
        prompts, condition = prompts or SurveyPrompts(), condition and self._column(condition)
        everyone, withheld = self.population or self.respondents, {item.key for item in items}
        personas = {respondent.id: self._persona(respondent, withheld) for respondent in everyone}
        given = {
            key: {other.id: answer for other in everyone if (answer := other.answers.get(key)) is not None}
            for key in withheld
        }
        crowds = {item.key: Crowd(item, given[item.key]) for item in items}
        peers = {key: tuple((personas[who], spoken(said)) for who, said in own.items()) for key, own in given.items()}

        def question(respondent: Respondent, item: Item) -> SurveyQuestion:
            persona, recorded = personas[respondent.id], given[item.key][respondent.id]
            before, text = respondent.shown.get(item.key, Shown("", item.text))
            said = self._said_before(respondent, item, prompts) if earlier else ()
            return SurveyQuestion(
                id=f"{item.key}-{respondent.id}",
                persona=persona,
                text=text,
                options=item.options if item.kind == "choice" else (),
                answer=spoken(recorded),
                kind="opinion",
                context="\n\n".join(filter(None, [before, *said])),
                ordered=item.positions is not None,
                peers=peers[item.key],
                key=item.key,
                positions=item.positions,
                weight=respondent.weight,
                retest=respondent.retest.get(item.key),
                groups={name: persona.traits[name] for name in self.groups if name in persona.traits},
                recorded=recorded,
                crowd=crowds[item.key],
                prompts=prompts,
                condition=condition and self._value(respondent, condition),
            )

        return [question(one, item) for one in self.respondents for item in items if one.id in given[item.key]]

    def versions(self, outcome: str, counted: Mapping[str, object], *, earlier: bool = False) -> list[SurveyQuestion]:
        """An experiment in which each condition had a question of its own.

        `counted` gives, for each of these, the option or the code that counts as 1.
        """
        options = {}
        for key, option in counted.items():
            item = self._item(key)
            options[item.key] = item.codes.get(str(option), str(option))
            if item.kind != "choice" or options[item.key] not in item.options:
                raise InputError(f"{key} has no option or code {option!r}. It has {listed(item.options)}.")
        questions = self.questions(*options, earlier=earlier)
        return [replace(one, condition=one.key, outcome=outcome, counted=options[one.key]) for one in questions]

    def counts(self, key: str, *, by: str | None = None, weighted: bool = False) -> dict[str | None, Any]:
        """How many people gave each answer, or with `by`, how many of each group. None is for those who declined.

        It counts each tick of several answers, and a ranking's first choice. `key` may be any column of an export.
        """
        key = self._column(key)
        if by is not None and by not in self.sentences:
            raise InputError(f"The survey has no trait {by!r}. It has: {', '.join(self.sentences)}.")
        totals: dict[str | None, dict[str | None, float]] = {}
        for respondent in self.respondents:
            answers = respondent.answers if key in self.items else {**respondent.cells, **respondent.traits}
            if key in answers:
                group, answer = totals.setdefault(by and respondent.traits.get(by), {}), answers[key]
                parts = answer if isinstance(answer, tuple) else [None if answer is None else spoken(answer)]
                for part in parts[: 1 if key in self.items and self.items[key].kind == "rank" else None]:
                    group[part] = group.get(part, 0) + (respondent.weight if weighted else 1)
        return totals.get(None, {}) if by is None else totals

    def _said_before(self, respondent: Respondent, asked: Item, prompts: SurveyPrompts) -> Iterator[str]:
        for key, item in self.items.items():
            if item is asked:
                return
            if (answer := respondent.answers.get(key)) is not None and not item.is_unlabelled:
                text = respondent.shown.get(key, item).text
                yield prompts.earlier.format(text=text, answer=spoken(answer))

    def _warn_of_gaps(self, items: Sequence[Item]) -> None:
        if bare := [item.key for item in items if item.is_unlabelled]:
            warnings.warn(
                f"The options of {listed(bare)} are bare numbers. If those are codes, an agent cannot know what they "
                "mean: export the labels, or give the .qsf or a codebook.",
                stacklevel=3,
            )
        if self.doubts:
            warnings.warn(f"The export does not say who read {listed(self.doubts)}, so no agent does.", stacklevel=3)

    def _value(self, respondent: Respondent, column: str) -> str | None:
        answer = respondent.answers.get(column)
        return respondent.traits.get(column, respondent.cells.get(column)) if answer is None else spoken(answer)

    def _column(self, name: str) -> str:
        cells = (column for respondent in self.respondents for column in respondent.cells)
        return _spelt_as(
            name, self.items if name in self.items else dict.fromkeys([*self.items, *self.sentences, *cells])
        )

    def _named(self, key: str) -> list[Item]:
        rows = [item for item in self.items.values() if item.parent and column_name(item.parent) == column_name(key)]
        return rows if rows and key not in self.items else [self._item(key)]

    def _item(self, key: str) -> Item:
        return self.items[_spelt_as(key, self.items)]

    def _persona(self, respondent: Respondent, withheld: Collection[str]) -> Persona:
        traits = {name: value for name, value in respondent.traits.items() if name not in withheld}
        # Not str.format: a sentence comes from a file, and may hold other braces.
        sentences = [text.replace("{}", traits[name]) for name, text in self.sentences.items() if name in traits]
        return Persona(respondent.id, f"Respondent {respondent.id}", " ".join(filter(None, sentences)), traits)


def _spelt_as(name: str, known: Collection[str]) -> str:
    found = [name] if name in known else [each for each in known if column_name(each) == column_name(name)]
    if len(found) != 1:
        names = ", ".join(list(known)[:20]) + (", …" if len(known) > 20 else "")
        raise InputError(f"The survey has no question {name!r}{suggestion(name, known)}. It has: {names}.")
    return found[0]
