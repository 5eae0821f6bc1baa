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
    """Generate parts of questions. A failure shrinks to the shortest question and the smallest persona.

    A generated question has no `answer`, because the recorded one belongs to the whole persona and the whole question.

    Args:
        source: The questions to take parts of. Sentences of the context and options may be left out.
        personas: A strategy for the persona that is asked. By default it is a part of the question's own persona.

    Returns:
        A hypothesis strategy of questions.

    Raises:
        InputError: `source` is empty.
    """
    shortest_first = sorted(source, key=lambda question: len(question.text))
    if not shortest_first:
        raise InputError("questions() was given no questions. Pass suite.questions(), and check its `kind`.")
    return one_of_these(shortest_first).flatmap(lambda question: _parts_of(question, personas))


def option_orders(question: Question) -> st.SearchStrategy[Question]:
    """Generate a question with its options in any order. A failure shrinks towards the original order.

    Args:
        question: The question. If its options are a scale, they are only reversed.

    Returns:
        A hypothesis strategy of questions.

    Raises:
        InputError: The question has fewer than two options.
    """
    options = tuple(question.options)
    if len(options) < 2:
        raise InputError(f"Question {question.id!r} needs two or more options to have orders.")
    orders = st.sampled_from([options, options[::-1]]) if question.ordered else st.permutations(options).map(tuple)
    return orders.map(lambda order: dataclasses.replace(question, options=order))


def rewordings(question: Question) -> st.SearchStrategy[Question]:
    """Generate a question with up to three harmless edits to its text. A failure shrinks to the fewest edits.

    Args:
        question: The question, in English.

    Returns:
        A hypothesis strategy of questions.
    """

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
