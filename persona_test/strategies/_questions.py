"""Questions, and the changes to a question that should not change its answer."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from hypothesis import strategies as st

from persona_test.assertions.rewordings import EDITS
from persona_test.core.errors import InputError
from persona_test.core.personas import Persona, Question
from persona_test.strategies._personas import one_of_these, parts_of, sentences, some_of


def questions(
    source: Iterable[Question], *, personas: st.SearchStrategy[Persona] | None = None
) -> st.SearchStrategy[Question]:
    """The questions of `source`, put to part of their own persona, or to one of `personas`.

    A failure shrinks to the shortest question, with the least context and the fewest options, and the smallest persona.
    The recorded answer is dropped, since it was given by the whole persona to the whole question.
    """
    shortest_first = sorted(source, key=lambda question: len(question.text))
    if not shortest_first:
        raise InputError("questions() was given no questions. Pass suite.questions(), and check its `kind`.")
    return one_of_these(shortest_first).flatmap(lambda question: _parts_of(question, personas))


def option_orders(question: Question) -> st.SearchStrategy[Question]:
    """`question` with its options in any order (a scale: forward or reversed). It shrinks to the order given."""
    options = tuple(question.options)
    if len(options) < 2:
        raise InputError(f"Question {question.id!r} needs two or more options to have orders.")
    orders = st.sampled_from([options, options[::-1]]) if question.ordered else st.permutations(options).map(tuple)
    return orders.map(lambda order: dataclasses.replace(question, options=order))


def rewordings(question: Question) -> st.SearchStrategy[Question]:
    """`question` with up to three harmless edits to its text. It shrinks to the fewest edits."""

    def edited(names: list[str]) -> Question:
        text = question.text
        for name, edit in EDITS.items():
            text = edit(text) if name in names else text
        return dataclasses.replace(question, text=text)

    return st.lists(st.sampled_from(list(EDITS)), max_size=3, unique=True).map(edited)


@st.composite
def _parts_of(draw: st.DrawFn, question: Question, personas: st.SearchStrategy[Persona] | None) -> Question:
    persona = draw(parts_of(question.persona) if personas is None else personas)
    context = "".join(draw(some_of(sentences(question.context)))).strip()
    options = list(question.options)
    # A scale with a step missing is another scale.
    if len(options) > 2 and not question.ordered:
        kept = draw(some_of(options))
        kept += [option for option in options if option not in kept][: max(0, 2 - len(kept))]
        options = [option for option in options if option in kept]
    return dataclasses.replace(
        question, persona=persona, context=context, options=tuple(options), answer=None, peers=()
    )
