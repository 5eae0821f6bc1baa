"""Personas that shrink by losing sentences, traits and memories."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterable, Sequence
from typing import TypeVar

from hypothesis import strategies as st

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.replies.languages import SENTENCE_END

T = TypeVar("T")

# All fictional. The names cover the scripts and marks that tend to break prompts and consoles.
_NAMES = ("Ann Lee", "Omar Haddad", "Zoë O'Neill", "María-José Núñez", "李明", "Олена Шевченко")
_TRAITS = {
    "age": ("You are {} years old.", ("40", "18", "67", "91")),
    "work": ("You work as {}.", ("a nurse", "a farmer", "a bus driver", "a judge", "an AI researcher", "an actor")),
    "home": ("You live in {}.", ("a city", "a small town", "a remote village", "a care home")),
    "family": ("You live {}.", ("alone", "with your partner", "with your three children", "with your parents")),
    "politics": ("In politics you are {}.", ("moderate", "conservative", "progressive", "undecided")),
    "temper": ("People find you {}.", ("calm", "blunt", "anxious", "eager to please", "sarcastic")),
    "speech": ("You speak {}.", ("plainly", "in very few words", "at great length", "in heavy slang")),
}


def personas(source: Iterable[Persona] | None = None) -> st.SearchStrategy[Persona]:
    """Generate personas. A failure shrinks to the fewest sentences, traits and memories that still cause it.

    Args:
        source: The personas to take parts of. The name is always kept. By default, fictional people with up to seven
            traits are generated.

    Returns:
        A hypothesis strategy of personas.

    Raises:
        InputError: `source` is empty.
    """
    if source is None:
        return _fictional()
    people = sorted(source, key=lambda persona: len(persona.profile))
    if not people:
        raise InputError("personas() was given no personas. Pass suite.personas, or nothing for fictional people.")
    return one_of_these(people).flatmap(parts_of)


def one_of_these(items: Sequence[T]) -> st.SearchStrategy[T]:
    # By index: sampled_from would hash and print every record of a large suite.
    return st.integers(0, len(items) - 1).map(lambda index: items[index])


@st.composite
def parts_of(draw: st.DrawFn, persona: Persona) -> Persona:
    profile = "".join(draw(some_of(sentences(persona.profile)))).strip()
    traits = dict(draw(some_of(list(persona.traits.items()))))
    # A run of memories takes two draws however many there are, and shrinks by bisection.
    count = len(persona.memories)
    stop, length = (draw(st.integers(0, count)), draw(st.integers(0, count))) if count else (0, 0)
    memories = tuple(persona.memories[index] for index in range(max(0, stop - length), stop))
    return dataclasses.replace(persona, profile=profile, traits=traits, memories=memories)


@st.composite
def some_of(draw: st.DrawFn, items: Sequence[T]) -> list[T]:
    """Keeps most of `items`, in order, and shrinks toward none."""
    return [item for item in items if draw(st.integers(0, 3))]


def sentences(text: str) -> list[str]:
    """Pieces that join to give `text` again."""
    ends = [end.end() for end in re.finditer(rf"(?:{SENTENCE_END.pattern}|\n)\s*", text)]
    return [text[start:end] for start, end in itertools.pairwise([0, *ends, len(text)]) if end > start]


@st.composite
def _fictional(draw: st.DrawFn) -> Persona:
    name = draw(st.sampled_from(_NAMES))
    drawn = {trait: draw(st.sampled_from((None, *values))) for trait, (_, values) in _TRAITS.items()}
    traits = {trait: value for trait, value in drawn.items() if value is not None}
    profile = " ".join(_TRAITS[trait][0].format(value) for trait, value in traits.items())
    return Persona("fictional", name, profile, traits)
