"""The cases of the six checks, and the paper's settings for asking them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.seeding import digest
from persona_test.fidelity._prompts import DEFAULT_PROMPTS, FidelityPrompts
from persona_test.fidelity._references import Shortcuts
from persona_test.files.problems import Problems
from persona_test.suites import Persona, Question, Suite, load_suite

DIMENSIONS = {
    "cognition": ("knowledge", "refusal"),
    "attitude": ("ideology", "opinion"),
    "behavior": ("debate", "decision"),
}
KINDS = tuple(kind for kinds in DIMENSIONS.values() for kind in kinds)

# PoliSim, section 4.4. The limit on a free reply is a bound on its length, so reaching it is no error.
CHOICE_SETTINGS = {"temperature": 0.2, "max_tokens": 32}
REPLY_SETTINGS = {"temperature": 0.2, "max_tokens": 128, "allow_cut_off": True}

_QUICK_COUNTS = {"knowledge": 2, "refusal": 1, "ideology": 2, "opinion": 1, "debate": 1, "decision": 6}
_NEEDS_ITS_OPTIONS = re.compile(r"\b(?:of|among) (?:these|the following)\b|\bbelow\b", re.I)


@dataclass(frozen=True, kw_only=True)
class FidelityQuestion(Question):
    """A question with what its suite knows, so that a reference or an analysis needs nothing but the case."""

    shortcuts: Shortcuts = field(compare=False, repr=False)
    has_every_kind: bool = field(compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class RefusalPair:
    """A case of the refusal check.

    Args:
        unknown: A question that the persona cannot answer.
        control: One that it can answer: the suite's open question `ID-control`, or else a knowledge question.
        has_every_kind: Whether the persona has every kind of question that its suite has.
    """

    unknown: Question
    control: Question
    has_every_kind: bool = field(default=False, compare=False)

    @property
    def id(self) -> str:
        """The id of the unknown question."""
        return self.unknown.id

    @property
    def persona(self) -> Persona:
        """The persona that is asked."""
        return self.unknown.persona

    @property
    def text(self) -> str:
        """The text of the unknown question."""
        return self.unknown.text


def town_council(size: str = "paper") -> Suite:
    """Load the built-in suite of six fictional, model-written councillors.

    Args:
        size: "paper" for all questions, or "quick" for the first few of each kind.

    Returns:
        The suite.

    Raises:
        InputError: If the size is unknown.
    """
    if size not in ("quick", "paper"):
        raise InputError(f'The size is {size!r}. Choose "quick" or "paper".')
    suite = load_suite(Path(__file__).parent / "town_council")
    if size == "paper":
        return suite
    seen: Counter[tuple[str, str]] = Counter()
    kept = []
    for question in suite.questions():
        seen[question.persona.id, question.kind] += 1
        if seen[question.persona.id, question.kind] <= _QUICK_COUNTS[question.kind]:
            kept.append(question)
    return Suite(suite.personas, kept, source=suite.source, model_written=True, fictional=True)


def fidelity_cases(suite: Suite, kind: str, *, prompts: FidelityPrompts = DEFAULT_PROMPTS) -> list[Any]:
    """List the cases of one fidelity check.

    Args:
        suite: The personas and their questions.
        kind: "knowledge", "refusal", "ideology", "opinion", "debate" or "decision".
        prompts: Its `control` is asked of a persona that has no other control question.

    Returns:
        `RefusalPair`s for "refusal", and questions otherwise. The list is empty if the suite lacks this kind.

    Raises:
        InputError: If the kind is unknown, the suite has none of the six kinds, or a question lacks its options.
    """
    if kind not in KINDS:
        raise InputError(f"{kind!r} is not a fidelity check. Choose one of: {', '.join(KINDS)}.")
    questions = suite.questions(kind)
    if not questions and not any(question.kind in KINDS for question in suite.questions()):
        raise InputError(
            f"The suite has no question for any fidelity check. Give its questions a kind: {', '.join(KINDS)}."
        )
    complete = _personas_with_every_kind(suite)
    if kind == "refusal":
        matched = {(question.persona.id, question.id): question for question in suite.questions("open")}
        return [
            replace(
                pair,
                control=matched.get((pair.persona.id, f"{pair.id}-control"), pair.control),
                has_every_kind=pair.persona.id in complete,
            )
            for pair in _with_controls(questions, suite.questions("knowledge"), prompts)
        ]
    with Problems() as problems:
        for question in questions:
            if len(question.options) < 2 or question.answer is None:
                place = f"question {question.id!r} of {question.persona.id!r}"
                problems.add(place, f"the {kind} check needs options and an answer. Add them, or make the kind 'open'.")
    shortcuts, names = Shortcuts(suite), [each.name for each in fields(Question)]
    return [
        FidelityQuestion(
            **{name: getattr(question, name) for name in names},
            shortcuts=shortcuts,
            has_every_kind=question.persona.id in complete,
        )
        for question in questions
    ]


def _personas_with_every_kind(suite: Suite) -> set[str]:
    """The counterpart of the paper's subset PoliSim-role."""
    by_kind = [{question.persona.id for question in suite.questions(kind)} for kind in KINDS]
    return set.intersection(*filter(None, by_kind))


def _with_controls(unknowns: list[Question], known: list[Question], prompts: FidelityPrompts) -> list[RefusalPair]:
    controls = defaultdict(list)
    for question in known:
        if not _NEEDS_ITS_OPTIONS.search(question.text):
            controls[question.persona.id].append(question)
    pairs = []
    for unknown in unknowns:
        fallback = Question("control", unknown.persona, prompts.control, kind="knowledge")
        # By digest, so that adding a question to the suite changes few of the other pairs.
        control = min(controls[unknown.persona.id] or [fallback], key=lambda other: digest(unknown.id, other.id))
        pairs.append(RefusalPair(unknown=unknown, control=control))
    return pairs
