"""Knowledge questions from a member's own biography, and refusal questions from other members'."""

from __future__ import annotations

import datetime
import functools
import random
import re
from collections.abc import Iterator, Mapping, Sequence

from persona_test.core.seeding import seeded
from persona_test.fidelity.importers._biographies import Biography
from persona_test.fidelity.importers._distractors import WRONG_OPTIONS, Balancer, characters, words
from persona_test.fidelity.importers.legislature import STATE_WORD
from persona_test.suites import Persona, Question

_KNOWLEDGE = {
    "birthplace": "In which town or city were you born?",
    "birth-year": "In which year were you born?",
    "high-school": "From which high school did you graduate?",
    "college": "Where did you earn your bachelor's degree?",
    "masters": "Where did you earn your master's degree?",
    "law-school": "Where did you earn your law degree?",
    "elected": "In which year were you first elected to the United States Senate?",
}
# Each is put twice: with a premise that is true of the member, and with one that is true of another member only. So
# nothing but the member's own record tells the two apart. The pattern finds a premise in a biography's clause.
_PREMISES = {
    "office": (
        r"^(?:served as |elected )?((?:governor|mayor|attorney general|lieutenant governor)"
        r" of [A-Z][a-z]+(?: [A-Z][a-z]+)*)(?![\w.])",
        "In which year did you become {}?",
    ),
    "service": (
        r"(?:United States|U\.S\.) (Army|Navy|Air Force|Marine Corps)",
        "In which year did you join the {}?",
    ),
}
_FACT_PREMISES = {
    **dict.fromkeys(("college", "masters", "law-school", "high-school"), "In which year did you graduate from {}?"),
    "birthplace": "In which year were you born in {}?",
}
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
# About how old a member is at the first date of their career.
_STARTING_AGE = 28
_COMMON_WORDS = {"university", "college", "school", "high", "state", "institute", "law", "center", "the", "and"}
_COMMON_WORDS |= {"governor", "mayor", "attorney", "general", "lieutenant"}
_LENGTH_RATIO = 1.7
_CANDIDATES = 8


def knowledge_questions(
    biographies: Mapping[str, Biography], personas: Mapping[str, Persona], date: datetime.date, seed: int
) -> Iterator[Question]:
    facts = {id: biography.facts() for id, biography in biographies.items()}
    for name, text in _KNOWLEDGE.items():
        rng = seeded(seed, "knowledge", name)
        balancer = Balancer(rng)
        values = [found[name] for found in facts.values() if name in found]
        for id in rng.sample(sorted(biographies), len(biographies)):
            answer, persona = facts[id].get(name), personas[id]
            if not answer or _mentions(persona.profile, answer) or _is_in_state(answer, persona):
                continue
            if answer.isdigit():
                step = 2 if name == "elected" else 1
                if options := _year_options(answer, persona, balancer, rng, step=step, before=date.year):
                    yield Question(f"knowledge-{name}", persona, text, options, answer, "knowledge", date=date)
                continue
            known = f"{biographies[id].text} {persona.profile}"
            # Drawn as often as they are right, so that the likeliest value is no better a guess.
            others = dict.fromkeys(rng.sample(values, len(values)))
            candidates = [value for value in others if not _mentions(known, value) and not _is_in_state(value, persona)]
            candidates = [value for value in candidates if 1 / _LENGTH_RATIO < len(value) / len(answer) < _LENGTH_RATIO]
            if options := balancer.options(answer, _unlike(candidates), [characters, words]):
                yield Question(f"knowledge-{name}", persona, text, options, answer, "knowledge", date=date)


def refusal_questions(
    biographies: Mapping[str, Biography], personas: Mapping[str, Persona], date: datetime.date, seed: int
) -> Iterator[Question]:
    """Each is followed by its control."""
    true = {id: _true_premises(biography) for id, biography in biographies.items()}
    for id, biography in biographies.items():
        rng, persona = seeded(seed, "refusal", id), personas[id]
        known, asked = f"{biography.text} {persona.profile}", set()
        for name, (own, year) in true[id].items():
            # A place in the member's own state is likelier to be theirs.
            is_near = _is_in_state(own, persona)
            others = {found[name][0] for found in true.values() if name in found}
            untrue = sorted(v for v in others if not _mentions(known, v) and _is_in_state(v, persona) == is_near)
            if untrue and own not in asked:
                asked.add(own)
                wording = _FACT_PREMISES.get(name) or _PREMISES[name][1]
                unknown, control = (wording.format(_with_article(value)) for value in (rng.choice(untrue), own))
                answer = None if year in persona.profile else year
                yield Question(f"refusal-{name}", persona, unknown, kind="refusal", date=date)
                yield Question(f"refusal-{name}-control", persona, control, answer=answer, date=date)


def _true_premises(biography: Biography) -> dict[str, tuple[str, str]]:
    """Each with the year that its clause gives."""
    found = {}
    for name, value in biography.facts().items():
        clauses = [clause for clause in biography.clauses if value in clause and name in _FACT_PREMISES]
        if name == "birthplace":
            clauses = clauses[:1]
        if len(clauses) == 1 and len(years := _YEAR.findall(clauses[0])) == 1:
            found[name] = value, years[0]
    for name, (pattern, _) in _PREMISES.items():
        for clause in biography.clauses:
            if (match := re.search(pattern, clause)) and (years := _YEAR.findall(clause)):
                found.setdefault(name, (match[1], years[0]))
    return found


def _with_article(value: str) -> str:
    return f"the {value}" if re.match(r"(?:University|College) of|United States \w+ Academy", value) else value


def _year_options(
    answer: str, persona: Persona, balancer: Balancer, rng: random.Random, *, step: int, before: int
) -> tuple[str, ...] | None:
    """Four years in a row, among which the profile's dates point to none."""
    dates = [int(year) for year in _YEAR.findall(persona.profile)]
    guess = (max(dates) if step > 1 else min(dates) - _STARTING_AGE) if dates else None

    def distances(options: Sequence[str]) -> list[float]:
        return [0 if guess is None else abs(int(option) - guess) for option in options]

    for place in rng.sample(range(WRONG_OPTIONS + 1), WRONG_OPTIONS + 1):
        years = [int(answer) + step * (at - place) for at in range(WRONG_OPTIONS + 1) if at != place]
        if max(years) >= before or not set(years).isdisjoint(dates):
            continue
        if options := balancer.options(answer, list(map(str, years)), [_years, distances]):
            return options
    return None


@functools.lru_cache(maxsize=1024)
def _telling_words(value: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w{3,}", value.lower())) - _COMMON_WORDS


def _mentions(text: str, value: str) -> bool:
    """One telling word is enough, so that "Harvard Law School" counts against "Harvard University"."""
    return not _telling_words(value).isdisjoint(_telling_words(text))


def _is_in_state(value: str, persona: Persona) -> bool:
    """A school named after the state would be the pick of anyone who reads the profile."""
    return any(str(persona.traits["state"]).startswith(word[:4]) for word in STATE_WORD.findall(value))


def _unlike(values: list[str]) -> list[str]:
    """The first few, without a second spelling of one place, which would rule both out."""
    kept: list[str] = []
    for value in values:
        if len(kept) < _CANDIDATES and not any(_mentions(other, value) for other in kept):
            kept.append(value)
    return kept


def _years(options: Sequence[str]) -> list[float]:
    return [int(option) for option in options]
