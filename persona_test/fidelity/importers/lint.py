"""Finds what lets an agent score on a suite without being its persona."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from persona_test.core.personas import KINDS
from persona_test.fidelity.importers._distractors import characters, shared_with_others, shared_with_prompt, words
from persona_test.fidelity.importers._motions import outcome_in
from persona_test.files.problems import listed, quoted
from persona_test.files.text import fold
from persona_test.suites import Persona, Question, Suite

# Each rule gives every option a number, and picks the largest.
RULES: dict[str, Callable[[Question], Sequence[float]]] = {
    "longest": lambda question: characters(question.options),
    "shortest": lambda question: [-size for size in characters(question.options)],
    "most words": lambda question: words(question.options),
    "echo": lambda question: shared_with_prompt(f"{question.context} {question.text}", question.options),
    "central": lambda question: shared_with_others(question.options),
    "odd one": lambda question: [-count for count in shared_with_others(question.options)],
}
_ADVICE = {
    "longest": "picking the longest option",
    "shortest": "picking the shortest option",
    "most words": "picking the option with the most words",
    "echo": "picking the option that repeats most of the question",
    "central": "picking the option most like the others",
    "odd one": "picking the option least like the others",
}
MARGIN = 0.05
# One-sided 1%, so that a few questions are not blamed for luck.
_NOISE_Z = 2.33
_QUOTATION_WORDS = 8
# These turn up in any text, so finding one in a profile means nothing.
_BARE_ANSWERS = {"yes", "no", "yea", "nay", "true", "false", "none", "all", "for", "against", "other", "never", "both"}


@dataclass(frozen=True, kw_only=True)
class LintFinding:
    # "shortcut", "giveaway", "leak", "late memory", "duplicate" or "unanswerable"
    check: str
    place: str
    message: str


@dataclass(frozen=True, kw_only=True)
class ShortcutScores:
    """What each rule scores on the keyed questions of one kind. A wording that many are asked counts once."""

    kind: str
    questions: int
    chance: float
    scores: dict[str, float]
    noise: float


def shortcuts(suite: Suite) -> Iterator[ShortcutScores]:
    for kind in KINDS:
        wordings: dict[object, list[Question]] = defaultdict(list)
        for question in suite.questions(kind):
            if question.options and question.answer is not None:
                wordings[question.text, question.context, tuple(question.options)].append(question)
        if not wordings:
            continue
        totals: Counter[str] = Counter()
        for group in wordings.values():
            answers = Counter(question.answer for question in group)
            for name, rule in RULES.items():
                values = rule(group[0])
                picked = [
                    option for option, value in zip(group[0].options, values, strict=True) if value == max(values)
                ]
                totals.update({name: sum(answers[option] for option in picked) / len(picked) / len(group)})
        chances = [1 / len(group[0].options) for group in wordings.values()]
        yield ShortcutScores(
            kind=kind,
            questions=sum(map(len, wordings.values())),
            chance=sum(chances) / len(chances),
            scores={name: totals[name] / len(chances) for name in RULES},
            noise=math.sqrt(sum(chance * (1 - chance) for chance in chances)) / len(chances),
        )


def lint(suite: Suite) -> list[LintFinding]:
    findings = [
        LintFinding(
            check="shortcut",
            place=f"{found.kind} questions",
            message=f"{_ADVICE[name]} scores {score:.0%}, where chance is {found.chance:.0%}",
        )
        for found in shortcuts(suite)
        for name, score in found.scores.items()
        if score - found.chance > max(MARGIN, _NOISE_Z * found.noise)
    ]
    asked: dict[str, list[Question]] = defaultdict(list)
    for question in suite.questions():
        asked[question.persona.id].append(question)
    findings += _trait_spellings(suite.personas)
    profiles: dict[tuple[str, str], str] = {}
    for persona in suite.personas:
        place = f"persona {persona.id}"
        if (first := profiles.setdefault((fold(persona.name), fold(persona.profile)), persona.id)) != persona.id:
            findings.append(
                LintFinding(check="duplicate", place=place, message=f"it has the name and profile of {first}")
            )
        findings += [
            LintFinding(check=c, place=place, message=m) for c, m in _memory_faults(persona, asked[persona.id])
        ]
        findings += [
            LintFinding(check=check, place=f"question {question.id} of {persona.id}", message=message)
            for question, check, message in _question_faults(persona, asked[persona.id])
        ]
    return findings


def _trait_spellings(personas: Sequence[Persona]) -> Iterator[LintFinding]:
    """Two spellings of one value would split a group, and with it the group's baseline."""
    spellings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for persona in personas:
        for name, value in persona.traits.items():
            spellings[name, fold(str(value)).removesuffix(".").removesuffix(".0")].add(str(value))
    for (name, _), values in spellings.items():
        if len(values) > 1:
            yield LintFinding(
                check="duplicate", place=f"trait {name}", message=f"{listed(sorted(values))} are one value"
            )


def _memory_faults(persona: Persona, questions: Sequence[Question]) -> Iterator[tuple[str, str]]:
    memories = list(persona.memories)
    if first := min((question.date for question in questions if question.date), default=None):
        late = [memory for memory in memories if memory.date and memory.date >= first]
        if late:
            example = f"{quoted(late[0].text)} of {late[0].date}"
            yield "late memory", f"{len(late):,} dated on or after its first question, of {first}, such as {example}"
    counts = Counter((memory.text.casefold(), memory.date) for memory in memories)
    if repeats := [text for (text, _), count in counts.items() if count > 1]:
        yield "duplicate", f"{len(repeats):,} of its memories appear more than once, such as {quoted(repeats[0])}"


def _question_faults(persona: Persona, questions: Sequence[Question]) -> Iterator[tuple[Question, str, str]]:
    profile = fold(" ".join([persona.profile, *map(str, persona.traits.values())]))
    memories: str | None = None
    seen: dict[object, Question] = {}
    for question in questions:
        options = [fold(option) for option in question.options]
        key = question.kind, fold(question.text), fold(question.context), frozenset(options), question.date
        if (twin := seen.setdefault(key, question)) is not question:
            conflict = "" if twin.answer == question.answer else ", with another answer"
            yield question, "duplicate", f"it repeats {twin.id}{conflict}"
        if len({option.rstrip(".") for option in options}) < len(options):
            yield question, "duplicate", "two of its options differ only in case, spacing or a full stop"
        if question.answer is None:
            if question.kind not in ("open", "refusal"):
                yield question, "unanswerable", "it has no answer to compare with"
            continue
        answer = fold(question.answer)
        wrong = [option for option in options if option != answer]
        if _only_answer_in(profile, answer, wrong):
            yield question, "leak", f"the profile or traits hold its answer, {quoted(question.answer)}"
        if question.kind != "knowledge" and len(answer.split()) >= _QUOTATION_WORDS:
            memories = memories or fold("\n".join(memory.text for memory in persona.memories)) or " "
            if _only_answer_in(memories, answer, wrong):
                yield question, "leak", "a memory holds its answer word for word"
        yield from ((question, "giveaway", message) for message in _giveaways(question, key[2], key[1], answer, wrong))


def _giveaways(question: Question, context: str, text: str, answer: str, wrong: Sequence[str]) -> Iterator[str]:
    if _only_answer_in(f"{context} {text}", answer, wrong):
        yield f"the question holds its answer, {quoted(str(question.answer))}, and no other option"
    if question.kind == "decision" and (outcome := outcome_in(f"{context} {text}")):
        yield f"the question tells how the vote ended: {quoted(outcome)}"
    if not wrong:
        return
    # On a shared question somebody will hold the long option, and it is no cue to which.
    is_shared = any(held != question.answer for _, held in question.peers)
    if not is_shared and len(answer) > max(2 * max(map(len, wrong)), max(map(len, wrong)) + 20):
        yield "the right option is over twice as long as any other"
    name = question.persona.name
    for part in {name, *name.split()[-1:]}:
        naming = [option for option in question.options if len(part) > 2 and _holds(option, part)]
        if naming == [question.answer] and question.kind != "knowledge":
            yield f"only the right option names {name}"
            break


def _only_answer_in(text: str, answer: str, wrong: Sequence[str]) -> bool:
    answer = answer.rstrip(".")
    if answer in _BARE_ANSWERS or (len(answer) < 2 and answer.isascii()) or not _holds(text, answer):
        return False
    return not any(_holds(text, option.rstrip(".")) for option in wrong)


def _holds(text: str, part: str) -> bool:
    """As whole words, in scripts that put spaces between them."""
    return part in text and bool(re.search(rf"(?<![a-zA-Z0-9À-ӿ]){re.escape(part)}(?![a-zA-Z0-9À-ӿ])", text))
