"""A suite: personas and the questions that they are asked."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from persona_test.core.errors import InputError
from persona_test.core.personas import KINDS, Persona, Question
from persona_test.core.seeding import digest
from persona_test.files.problems import Problems, suggestion


class Suite:
    """A set of personas and their questions.

    Args:
        personas: The personas, each with an id of its own.
        questions: The questions. Each belongs to one of the personas.
        source: Where the content came from.
        model_written: Whether a model wrote the content.
        fictional: Whether the personas are invented.

    Raises:
        InputError: An id is used twice, or a question has an unknown persona or kind, or an answer that is not among
            its options.
    """

    def __init__(
        self,
        personas: Iterable[Persona],
        questions: Iterable[Question],
        *,
        source: str = "",
        model_written: bool = False,
        fictional: bool = False,
    ) -> None:
        self.personas: Sequence[Persona] = list(personas)
        self.source = source
        self.model_written = model_written
        self.fictional = fictional
        self._questions = [dataclasses.replace(q) if _lacks_peers(q) else q for q in questions]
        link_peers(self._questions)
        self._check()

    def __repr__(self) -> str:
        return f"<Suite of {len(self.personas):,} personas and {len(self._questions):,} questions>"

    def questions(self, kind: str | None = None) -> list[Question]:
        """List the suite's questions.

        Args:
            kind: Keep only this kind, such as `"knowledge"` or `"decision"`. By default all are kept.

        Returns:
            The questions in the suite's order.

        Raises:
            InputError: The kind is unknown.
        """
        if kind is not None and kind not in KINDS:
            raise InputError(unknown_kind(kind))
        return [question for question in self._questions if kind in (None, question.kind)]

    def sample(self, *, personas: int | None = None, per_persona: int | None = None, seed: int) -> Suite:
        """Take a random sample of the suite. With the same seed, a larger sample contains a smaller one.

        Args:
            personas: The most personas to keep. By default all are kept.
            per_persona: The most questions of each kind to keep for each persona. By default all are kept.
            seed: The seed of the sample.

        Returns:
            A new suite.

        Raises:
            InputError: A size is less than 1.
        """
        for name, size in (("personas", personas), ("per_persona", per_persona)):
            if size is not None and size < 1:
                raise InputError(f"{name} must be at least 1, not {size}.")
        ids = set(sorted((persona.id for persona in self.personas), key=lambda id: digest(seed, id))[:personas])
        questions = [question for question in self._questions if question.persona.id in ids]
        if per_persona is not None:
            groups = defaultdict(list)
            for question in questions:
                groups[question.persona.id, question.kind].append((question.persona.id, question.id))
            kept = {
                key for keys in groups.values() for key in sorted(keys, key=lambda key: digest(seed, key))[:per_persona]
            }
            questions = [question for question in questions if (question.persona.id, question.id) in kept]
        return Suite(
            [persona for persona in self.personas if persona.id in ids],
            questions,
            source=self.source,
            model_written=self.model_written,
            fictional=self.fictional,
        )

    def _check(self) -> None:
        with Problems() as problems:
            ids: set[str] = set()
            for persona in self.personas:
                if persona.id in ids:
                    problems.add(f"persona {persona.id!r}", "the id is used twice.")
                ids.add(persona.id)
            asked = set()
            for question in self._questions:
                key = question.persona.id, question.id
                fault = (
                    "its persona is not in the suite." if key[0] not in ids
                    else "the id is used twice." if key in asked
                    else unknown_kind(question.kind) if question.kind not in KINDS
                    else "the answer is not among the options."
                    if question.options and question.answer is not None and question.answer not in question.options
                    else ""
                )  # fmt: skip
                if fault:
                    problems.add(f"question {question.id!r} of {key[0]!r}", fault)
                asked.add(key)


def unknown_kind(kind: str) -> str:
    return f"{kind[:60]!r} is not a kind of question{suggestion(str(kind), KINDS)}. Use one of: {', '.join(KINDS)}."


def link_peers(questions: Iterable[Question]) -> None:
    """Fills `peers` in place, so only for questions that nobody else holds yet.

    Questions are the same if they read the same. If one persona gets that wording twice, ids tell them apart.
    """
    wordings: dict[Hashable, list[Question]] = defaultdict(list)
    for question in filter(_lacks_peers, questions):
        key = question.kind, question.text, question.context, question.date, *sorted(question.options)
        wordings[key].append(question)
    for alike in wordings.values():
        groups = {"": alike}
        if len(alike) > 1 and len({question.persona.id for question in alike}) < len(alike):
            groups = defaultdict(list)
            for question in alike:
                groups[question.id].append(question)
        for group in groups.values():
            peers = tuple([(question.persona, question.answer) for question in group])
            for question in group:
                object.__setattr__(question, "peers", peers)


def _lacks_peers(question: Question) -> bool:
    return not question.peers and question.answer is not None and bool(question.options)
