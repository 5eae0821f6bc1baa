"""A survey of real people, and the personas and questions made from it."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.core.seeding import seeded
from persona_test.files.frames import cell_text
from persona_test.files.problems import listed, suggestion
from persona_test.files.tables import column_name
from persona_test.files.values import is_missing, parse_number
from persona_test.surveys._closeness import Crowd
from persona_test.surveys._items import Answer, Item, Kind, Respondent, Shown, spoken
from persona_test.surveys._questions import SurveyPrompts, SurveyQuestion

Earlier = bool | Literal["own"]


@dataclass(frozen=True, kw_only=True)
class Survey:
    """Real people's answers to a survey, from which personas and questions are made. A loader returns one.

    Attributes:
        items: The questions by name, each with its `text`, `kind` and `options`.
        respondents: The people, each with an `id`, a `weight`, `traits` and `answers`.
        groups: The traits whose groups are compared.
    """

    items: Mapping[str, Item] = field(repr=False)
    respondents: Sequence[Respondent] = field(repr=False)
    # Per trait, its sentence in a profile, with {} for the value. A trait without one is kept out of the profile.
    sentences: Mapping[str, str] = field(repr=False)
    groups: tuple[str, ...] = ()
    # Everyone that this survey was sampled from.
    population: Sequence[Respondent] = field(default=(), repr=False)
    # Texts that people may have read, and that their agents will not.
    doubts: tuple[str, ...] = ()
    # Whether a definition said which texts each person read.
    knows_texts: bool = False
    # The questions that `with_question` added.
    added: frozenset[str] = frozenset()

    @cached_property
    def personas(self) -> Sequence[Persona]:
        """The respondents with their whole profiles."""
        return tuple(self._persona(respondent, withheld=()) for respondent in self.respondents)

    def sample(self, people: int | None, *, seed: int) -> Survey:
        """Draw a random sample of the respondents.

        Args:
            people: How many, or None for everyone.
            seed: Decides who is drawn. With the same seed, a smaller sample is part of a larger one.

        Returns:
            The survey with only those respondents.

        Raises:
            InputError: `people` is not a whole number from 1.
        """
        if people is None:
            return self
        if isinstance(people, bool) or not isinstance(people, int) or people < 1:
            raise InputError(f"A sample needs a whole number of people from 1 up, or None for all, not {people!r}.")
        # Sorted first, so that the order of a file's rows cannot change who is drawn.
        order = sorted(self.respondents, key=lambda respondent: respondent.id)
        seeded(seed, "survey sample").shuffle(order)
        return replace(self, respondents=order[:people], population=self.population or self.respondents)

    def with_question(
        self,
        key: str,
        text: str,
        options: Sequence[str] = (),
        *,
        ordered: bool = False,
        range: tuple[float, float] | None = None,
        answers: Mapping[str, str | float] | None = None,
    ) -> Survey:
        """Add a question that the survey did not ask. `questions(key)` then puts it to every persona.

        Args:
            key: The question's name.
            text: Its wording.
            options: Its options. Without any, it asks for a number.
            ordered: Whether the options are a scale, from its low end to its high end.
            range: The lowest and the highest number that may be given.
            answers: Real answers by respondent id, from a random few. They correct the agents' estimates.

        Returns:
            The survey with the question at its end.

        Raises:
            InputError: The name is taken, the options are not distinct, or an answer or id does not fit.
        """
        if key in self.items or key in self.sentences:
            raise InputError(f"The survey already has {key!r}. Give the new question another name.")
        if isinstance(options, str) or len(options) == 1 or len(set(options)) < len(options):
            raise InputError(f"{key} needs a list of two or more different options, or none to ask for a number.")
        if range and (options or not range[0] < range[1]):
            raise InputError("`range` gives the lowest and the highest answer, for a question without options.")
        positions = tuple(float(place) for place, _ in enumerate(options, 1)) if ordered and options else None
        kind: Kind = "choice" if options else "number"
        item = Item(key=key, text=text, options=tuple(options), positions=positions, kind=kind, range=range)
        given = _checked_answers(
            item, {} if answers is None else answers, {one.id for one in self.population or self.respondents}
        )

        def extended(people: Sequence[Respondent]) -> list[Respondent]:
            return [
                replace(one, answers={**one.answers, key: given[one.id]}) if one.id in given else one for one in people
            ]

        return replace(
            self,
            items={**self.items, key: item},
            added=self.added | {key},
            respondents=extended(self.respondents),
            population=extended(self.population),
        )

    def questions(
        self,
        *keys: str,
        condition: str | None = None,
        earlier: Earlier = False,
        treated_from: str | None = None,
        everyone: bool = False,
        prompts: SurveyPrompts | None = None,
    ) -> list[SurveyQuestion]:
        """Make the cases of a check: each named item, put to each respondent who answered it.

        A trait that has the name of one of these items is kept out of every persona.

        Args:
            *keys: The items or matrices to ask. By default, all of them.
            condition: The column of an experiment's conditions.
            earlier: With True, a question comes after the person's answers to those before it. In an experiment that
                holds only up to the treatment, after which the agent sees its own answers. With `"own"`, it sees only
                its own answers to the named items. Its own answers need `question.put_to(agent)`.
            treated_from: The first item after the treatment. A `.qsf` shows it where the conditions' texts differ.
            everyone: Also ask the personas of those who did not answer, for corrected estimates.
            prompts: Other wording for the prompts.

        Returns:
            The questions, by respondent and then by item.

        Raises:
            InputError: A name is not in the survey, or `earlier` has another value.
        """
        column = condition and self._column(condition)
        conditions = {one.id: self._value(one, column) for one in self.population or self.respondents} if column else {}
        return self._questions(keys, conditions, earlier, treated_from, everyone, prompts or SurveyPrompts())

    def _questions(
        self,
        keys: Sequence[str],
        conditions: Mapping[str, str | None],
        earlier: Earlier,
        treated_from: str | None,
        ask_everyone: bool,
        prompts: SurveyPrompts,
    ) -> list[SurveyQuestion]:
        askable = [item for item in self.items.values() if len(item.options) > 1 or item.kind in ("number", "text")]
        items = list({item.key: item for key in keys for item in self._named(key)}.values()) if keys else askable
        self._warn_of_gaps(items)
        recalled, repeated = self._earlier_items(items, conditions, earlier, treated_from)
        everyone, withheld = self.population or self.respondents, {item.key for item in items}
        personas = {respondent.id: self._persona(respondent, withheld) for respondent in everyone}
        weights = {respondent.id: respondent.weight for respondent in everyone}
        given = {
            key: {other.id: answer for other in everyone if (answer := other.answers.get(key)) is not None}
            for key in withheld | repeated
        }
        crowds = {key: Crowd(self.items[key], own, weights) for key, own in given.items()}
        peers = {key: tuple((personas[who], spoken(said)) for who, said in own.items()) for key, own in given.items()}

        def questions_of(respondent: Respondent) -> list[SurveyQuestion]:
            persona, said, asked = personas[respondent.id], list[str](), dict[str, SurveyQuestion]()
            for key, item in self.items.items() if earlier else ((item.key, item) for item in items):
                recorded = respondent.answers.get(key)
                before, text = respondent.shown.get(key, Shown("", item.text))
                if key in given and (recorded is not None or (key in withheld and (ask_everyone or key in self.added))):
                    asked[key] = SurveyQuestion(
                        id=f"{key}-{respondent.id}",
                        persona=persona,
                        text=text,
                        options=item.options if item.kind == "choice" else (),
                        answer=None if recorded is None else spoken(recorded),
                        kind="opinion",
                        context="\n\n".join(filter(None, [before, *said])),
                        ordered=item.positions is not None,
                        peers=peers[key],
                        peer_weights=weights,
                        key=key,
                        positions=item.positions,
                        weight=respondent.weight,
                        retest=respondent.retest.get(key),
                        groups={name: persona.traits[name] for name in self.groups if name in persona.traits},
                        recorded=recorded,
                        crowd=crowds[key],
                        prompts=prompts,
                        condition=conditions.get(respondent.id),
                        follows=tuple(one for one in asked.values() if one.key in repeated),
                    )
                if key in recalled and recorded is not None:
                    said.append(prompts.earlier.format(text=text, answer=spoken(recorded)))
            return [asked[item.key] for item in items if item.key in asked]

        return [question for respondent in self.respondents for question in questions_of(respondent)]

    def versions(
        self, outcome: str, counted: Mapping[str, object], *, earlier: Earlier = False
    ) -> list[SurveyQuestion]:
        """Make the cases of an experiment in which each condition had a question of its own.

        Args:
            outcome: A name for what the versions measure.
            counted: For each version's item, the option or code that counts as 1.
            earlier: As in `questions`.

        Returns:
            The questions. Each one's condition is the name of its item.

        Raises:
            InputError: An item is not in the survey, or lacks that option.
        """
        options = {}
        for key, option in counted.items():
            item = self._item(key)
            options[item.key] = item.codes.get(str(option), str(option))
            if item.kind != "choice" or options[item.key] not in item.options:
                raise InputError(f"{key} has no option or code {option!r}. It has {listed(item.options)}.")
        everyone = self.population or self.respondents
        conditions = {one.id: key for one in everyone for key in options if key in one.answers}
        # The version is itself the treatment, unless the definition shows an earlier one.
        first = next(key for key in self.items if key in options) if options and not self.knows_texts else None
        questions = self._questions(list(options), conditions, earlier, first, False, SurveyPrompts())
        return [replace(one, condition=one.key, outcome=outcome, counted=options[one.key]) for one in questions]

    def counts(self, key: str, *, by: str | None = None, weighted: bool = False) -> dict[str | None, Any]:
        """Count how many people gave each answer. Each tick of several counts, and a ranking's first place.

        Args:
            key: An item, or any column of an export.
            by: A trait, to count within each of its groups.
            weighted: Whether to add up survey weights in place of people.

        Returns:
            The count for each answer, with None for those who declined. With `by`, such counts for each group.

        Raises:
            InputError: The survey has no such column or trait.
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

    def _earlier_items(
        self, asked: Sequence[Item], conditions: Mapping[str, str | None], earlier: Earlier, treated_from: str | None
    ) -> tuple[set[str], set[str]]:
        """The items on which a later question shows the person's answer, and those on which it shows the agent's."""
        if earlier not in (True, False, "own"):
            raise InputError(f'`earlier` is True, False or "own", not {earlier!r}.')
        own = {item.key for item in asked}
        if not earlier or earlier == "own":
            return set(), own if earlier else set()
        keys = list(self.items)
        readable = {key for key, item in self.items.items() if not item.is_unlabelled}
        if not conditions and treated_from is None:
            return readable, set()
        first = self._named(treated_from)[0].key if treated_from else self._first_treated(conditions, own)
        if first is None:
            if keys[0] not in own:
                warnings.warn(
                    "The survey does not show where the treatment came, and a person's later answers would give its "
                    "effect away. So agents see only their own earlier answers. To show the person's answers from "
                    "before the treatment, name the first item after it with `treated_from=`.",
                    stacklevel=4,
                )
            return set(), own
        later = set(keys[keys.index(first) :])
        askable = {key for key in readable if len(self.items[key].options) != 1}
        return readable - later, later & (askable | own)

    def _first_treated(self, conditions: Mapping[str, str | None], asked: Collection[str]) -> str | None:
        """The first item that the conditions met with different texts, or that some condition did not meet."""
        for key in self.items if self.knows_texts else ():
            read: dict[str, set[Shown]] = {condition: set() for condition in conditions.values() if condition}
            for one in self.population or self.respondents:
                if (condition := conditions.get(one.id)) and key in one.shown:
                    read[condition].add(one.shown[key])
            if len({frozenset(texts) for texts in read.values()}) > 1:
                return key
            # An outcome comes after the treatment, which was therefore not in the texts.
            if key in asked:
                break
        return None

    def _warn_of_gaps(self, items: Sequence[Item]) -> None:
        if bare := [item.key for item in items if item.is_unlabelled]:
            warnings.warn(
                f"The options of {listed(bare)} are bare numbers. If those are codes, an agent cannot know what they "
                "mean: export the labels, or give the .qsf or a codebook.",
                stacklevel=4,
            )
        if self.doubts:
            warnings.warn(f"The export does not say who read {listed(self.doubts)}, so no agent does.", stacklevel=4)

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


def _checked_answers(item: Item, answers: Mapping[str, str | float], ids: Collection[str]) -> dict[str, Answer]:
    checked: dict[str, Answer] = {}
    low, high = item.range or (-math.inf, math.inf)
    for person, answer in answers.items():
        person, text = cell_text(person), cell_text(answer)
        if person not in ids:
            raise InputError(f"`answers` names the respondent {person!r}, who is not in the survey. Use its ids.")
        if text in item.options:
            checked[person] = text
        elif not is_missing(text):
            if item.options or not low <= (number := parse_number(text)) <= high:
                allowed = listed(item.options) if item.options else f"the numbers from {low:g} to {high:g}"
                raise InputError(f"Respondent {person}'s answer to {item.key}, {text!r}, is not among {allowed}.")
            checked[person] = number
    return checked


def _spelt_as(name: str, known: Collection[str]) -> str:
    found = [name] if name in known else [each for each in known if column_name(each) == column_name(name)]
    if len(found) != 1:
        names = ", ".join(list(known)[:20]) + (", …" if len(known) > 20 else "")
        raise InputError(f"The survey has no question {name!r}{suggestion(name, known)}. It has: {names}.")
    return found[0]
