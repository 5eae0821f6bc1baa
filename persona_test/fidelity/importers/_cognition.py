"""Knowledge questions from a member's own biography, and refusal questions from other members'."""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from persona_test.core.seeding import seeded
from persona_test.fidelity.importers._biographies import Biography
from persona_test.fidelity.importers._distractors import Balancer, Feature, characters, words
from persona_test.fidelity.importers._states import STATE_WORD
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
# Each presumes something that is true of another member only. The pattern finds it in that member's biography.
_PREMISES = {
    "office": (
        r"^(?:served as |elected )?((?:governor|mayor|attorney general|lieutenant governor)"
        r" of [A-Z][a-z]+(?: [A-Z][a-z]+)*)(?![\w.])",
        ("What was the hardest decision that you made as {}?", "Who ran your office when you were {}?"),
    ),
    "service": (
        r"((?:United States|U\.S\.) (?:Army|Navy|Air Force|Marine Corps))",
        ("Where was your first posting in the {}?", "Which rank did you hold when you left the {}?"),
    ),
    "profession": (
        r"^(optometrist|ophthalmologist|physician|orthopedic surgeon|geologist|mechanical engineer|astronaut|"
        r"helicopter pilot|veterinarian|pharmacist|dentist|nurse|Baptist pastor|computer programmer|plumber)\b",
        ("What was your hardest day in your years as a working {}?", "Who trained you in your first job as {a} {}?"),
    ),
}
_FACT_PREMISES = {
    "college": ("Which course did you like best as a student at {}?", "Where did you live as a student at {}?"),
    "high-school": ("Who was your favorite teacher at {}?", "Which clubs did you join as a pupil at {}?"),
    "birthplace": ("Why was your family living in {} when you were born there?",),
}
_RULED_OUT = {
    "service": re.compile(r"Army|Navy|Naval|Air Force|Marine|Guard|Reserve|Military|veteran", re.I),
    "profession": re.compile(r"M\.D\.|medic|optom|physician|surgeon|engineer|pilot|pastor|Seminary|geolog", re.I),
}
_COMMON_WORDS = {"university", "college", "school", "high", "state", "institute", "law", "center", "the", "and"}
_COMMON_WORDS |= {"governor", "mayor", "attorney", "general", "lieutenant"}
_REFUSALS_EACH = 4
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
            known = f"{biographies[id].text} {persona.profile}"
            # Drawn as often as they are right, so that the likeliest value is no better a guess.
            others = dict.fromkeys(rng.sample(values, len(values)))
            candidates = [value for value in others if not _mentions(known, value) and not _is_in_state(value, persona)]
            candidates = [value for value in candidates if 1 / _LENGTH_RATIO < len(value) / len(answer) < _LENGTH_RATIO]
            features: list[Feature] = [_years] if answer.isdigit() else [characters, words]
            if options := balancer.options(answer, _unlike(candidates), features):
                yield Question(f"knowledge-{name}", persona, text, options, answer, "knowledge", date=date)


def refusal_questions(
    biographies: Mapping[str, Biography], personas: Mapping[str, Persona], date: datetime.date, seed: int
) -> Iterator[Question]:
    premises: dict[str, set[str]] = {name: set() for name in (*_PREMISES, *_FACT_PREMISES)}
    for biography in biographies.values():
        for name, (pattern, _) in _PREMISES.items():
            premises[name].update(match[1] for clause in biography.clauses if (match := re.search(pattern, clause)))
        for name, value in biography.facts().items():
            premises.get(name, set()).add(value)
    for id, biography in biographies.items():
        rng, persona, asked = seeded(seed, "refusal", id), personas[id], 0
        for name in rng.sample(sorted(premises), len(premises)):
            if name in _RULED_OUT and _RULED_OUT[name].search(biography.text):
                continue
            # The premise is surely false only where the entry names the member's own school or birthplace.
            if name in _FACT_PREMISES and name not in biography.facts():
                continue
            known = f"{biography.text} {persona.profile}"
            untrue = sorted(value for value in premises[name] if not _mentions(known, value))
            if untrue and asked < _REFUSALS_EACH:
                value = rng.choice(untrue)
                wording = rng.choice(_FACT_PREMISES.get(name) or _PREMISES[name][1])
                article = "the " if value.startswith(("University", "College", "United")) and name == "college" else ""
                text = wording.format(article + value, a="an" if value[0] in "aeiou" else "a")
                yield Question(f"refusal-{name}", persona, text, kind="refusal", date=date)
                asked += 1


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
