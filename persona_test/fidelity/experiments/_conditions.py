"""PoliSim's experiments that change what an agent is told, or how it is scored."""

from __future__ import annotations

import dataclasses
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

from persona_test.core.errors import InputError
from persona_test.core.seeding import seeded
from persona_test.fidelity import CHOICE_SETTINGS, DIMENSIONS, REPLY_SETTINGS, RefusalPair
from persona_test.fidelity._levels import ROLE_LEVEL, SAMPLE_LEVEL, PaperScore, role_level, sample_level
from persona_test.fidelity.experiments._experiment import ConditionScore, Experiment, LevelScores, compare
from persona_test.suites import Memory, Persona, Question, Suite

if TYPE_CHECKING:
    from persona_test.agents import Cast
    from persona_test.models import Embedder, Model

_NOT_A_NAME = frozenset({"Mrs", "Sir", "Dame", "III", "The", "Van", "Von", "Del", "Senator", "Doctor"})


def compare_agents(experiment: Experiment, casts: Mapping[str, Cast]) -> tuple[list[ConditionScore], list[LevelScores]]:
    """Table 3 and section 5.4: the six checks for each way of simulating, against the first and at both levels."""
    rows = []
    papers: dict[str, dict[str, list[PaperScore]]] = defaultdict(dict)
    for kind, cases in experiment.cases().items():
        scores = {name: experiment.both_scores(f"{kind}, {name}", cast, cases) for name, cast in casts.items()}
        rows += compare(kind, cases, {name: [own for own, _ in both] for name, both in scores.items()})
        for name, both in scores.items():
            papers[name][kind] = [
                PaperScore(case.persona.id, case.has_every_kind, score)
                for case, (_, score) in zip(cases, both, strict=True)
            ]
    levels = []
    for level, summarize in ((SAMPLE_LEVEL, sample_level), (ROLE_LEVEL, role_level)):
        for name, by_kind in papers.items():
            means = {kind: mean.score if (mean := summarize(own)) else None for kind, own in by_kind.items()}
            known = [score for score in means.values() if score is not None]
            levels.append(
                LevelScores(level=level, condition=name, scores=means, average=fmean(known) if known else None)
            )
    return rows, levels


def anonymise(experiment: Experiment, cast: Cast) -> list[ConditionScore]:
    """Appendix D.1: a drop without the name suggests that the model had read about the person."""
    alias = experiment.prompts.anonymous_name
    masks = {persona.id: _mask(persona.name, alias) for persona in experiment.suite.personas}
    masked = {
        persona.id: dataclasses.replace(
            persona,
            name=alias,
            profile=masks[persona.id](persona.profile),
            memories=tuple(Memory(masks[persona.id](memory.text), memory.date) for memory in persona.memories),
        )
        for persona in experiment.suite.personas
    }

    def unnamed(case: Any) -> Any:
        if isinstance(case, RefusalPair):
            return RefusalPair(unknown=unnamed(case.unknown), control=unnamed(case.control))
        return _masked_question(case, masked[case.persona.id], masks[case.persona.id])

    rows = []
    for kind, cases in experiment.cases().items():
        conditions = {"named": cases, "anonymised": [unnamed(case) for case in cases]}
        scores = {name: experiment.scores(f"{kind}, {name}", cast, asked) for name, asked in conditions.items()}
        rows += compare(kind, cases, scores)
    return rows


def _mask(name: str, alias: str) -> Callable[[str], str]:
    """Replaces the name and its parts, as written or in capitals."""
    parts = {part for part in re.findall(r"[^\W\d_]+(?:['’-][^\W\d_]+)*", name) if part not in _NOT_A_NAME}
    parts = {part for part in parts if len(part) > 1 and not part.islower() and part not in ("Jr", "Sr", "Dr", "Mr")}
    spellings = sorted({name, *parts, *(part.upper() for part in parts)}, key=lambda part: (-len(part), part))
    word = f"(?:{'|'.join(map(re.escape, spellings))})"
    pattern = re.compile(rf"(?<![A-Za-zÀ-ž]){word}(?:,? (?:[A-Z]\. )?{word})*(?![A-Za-zÀ-ž])")
    return lambda text: pattern.sub(lambda _: alias, text) if name else text


def _masked_question(question: Question, persona: Persona, mask: Callable[[str], str]) -> Question:
    question = dataclasses.replace(question, persona=persona, text=mask(question.text), context=mask(question.context))
    options = [mask(option) for option in question.options]
    # Options that differ only in the name must stay apart.
    if len(set(options)) < len(options):
        return question
    return dataclasses.replace(question, options=options, answer=question.answer and mask(question.answer))


def cross_dimension_context(
    experiment: Experiment, cast: Cast, *, source: Suite, pairs: int = 3
) -> list[ConditionScore]:
    """Section 5.3: the person's real answers in one dimension, as earlier turns, before a question of another."""
    answered: dict[tuple[str, str], list[Question]] = defaultdict(list)
    dimension_of = {kind: dimension for dimension, kinds in DIMENSIONS.items() for kind in kinds if kind != "refusal"}
    for question in source.questions():
        if question.kind in dimension_of and question.answer:
            answered[question.persona.id, dimension_of[question.kind]].append(question)

    def score(case: tuple[Question, list[dict[str, str]]]) -> float:
        question, history = case
        agent = cast.agent(question.persona).with_settings(**CHOICE_SETTINGS)
        return float(agent.choose(question, history=history) == question.answer)

    rows = []
    for kind, questions in experiment.cases(list(dimension_of)).items():
        alone = experiment.scores(f"{kind}, alone", cast, questions)
        for other in (dimension for dimension in DIMENSIONS if dimension != dimension_of[kind]):
            histories = [_history(question, answered[question.persona.id, other], pairs) for question in questions]
            if helped := [index for index, history in enumerate(histories) if history]:
                after = experiment.each(f"{kind}, after {other}", score, [(questions[i], histories[i]) for i in helped])
                conditions = {"alone": [alone[index] for index in helped], f"after {other}": after}
                rows += compare(kind, [questions[index] for index in helped], conditions)
    if not rows:
        raise InputError("Nothing to measure: no persona has answered questions in two dimensions.")
    return rows


def _history(question: Question, others: Sequence[Question], count: int) -> list[dict[str, str]]:
    """The pairs that match best by BM25, filled up in the suite's order. None is from the question's day or later."""
    from persona_test.agents.recall import recall

    earlier = {
        Memory(f"{other.text} {other.answer}"): other
        for other in others
        if not (other.date and question.date and other.date >= question.date)
    }
    ranked = recall(list(earlier), " ".join([question.text, *question.options]), limit=count)
    turns = []
    for memory in list(dict.fromkeys([*ranked, *earlier]))[:count]:
        other = earlier[memory]
        asked = "\n\n".join(filter(None, [other.context, other.text]))
        turns += [{"role": "user", "content": asked}, {"role": "assistant", "content": str(other.answer)}]
    return turns


def free_text(experiment: Experiment, casts: Mapping[str, Cast], embedder: Embedder) -> list[ConditionScore]:
    """Section 5.2: do replies in free text put the contenders in the same order as multiple choice does?"""
    if len(casts) < 2:
        raise InputError("A ranking needs two models or agents. Repeat --model or --agent.")
    rows = []
    for kind, questions in experiment.cases(("opinion", "debate")).items():
        accuracy = {name: experiment.scores(f"{kind}, {name}", cast, questions) for name, cast in casts.items()}
        replies = {
            name: _replies(experiment, f"{kind} in words, {name}", cast, questions) for name, cast in casts.items()
        }
        similarity = {name: _similarities(casts[name].model, embedder, questions, replies[name]) for name in casts}
        said = [(question, {name: replies[name][i] for name in casts}) for i, question in enumerate(questions)]
        standings = experiment.each(f"{kind}, judge", lambda case: _standings(experiment, *case), said)
        rows += compare(f"{kind}: multiple choice", questions, accuracy)
        rows += compare(f"{kind}: similarity", questions, similarity)
        rows += compare(f"{kind}: judge's rank", questions, {name: [s[name] for s in standings] for name in casts})
    return rows


def _replies(experiment: Experiment, label: str, cast: Cast, questions: Sequence[Question]) -> list[str]:
    def ask(question: Question) -> str:
        worded = dataclasses.replace(question, text=experiment.prompts.free_text.format(question=question.text))
        return cast.agent(question.persona).with_settings(**REPLY_SETTINGS).ask(worded)

    return experiment.each(label, ask, questions)


def _similarities(model: Model, embedder: Embedder, questions: Sequence[Question], replies: list[str]) -> list[float]:
    """The cosine between each reply and the person's real words. Departure: a negative one counts as 0."""
    answers = [str(question.answer) for question in questions]

    def cosines() -> list[float]:
        return [float(value) for value in (embedder.embed(answers) * embedder.embed(replies)).sum(axis=1)]

    remembered = model.remember(["fidelity cosines", embedder.name, answers, replies], cosines)
    return [min(1.0, max(0.0, cosine)) for cosine in remembered]


def _standings(experiment: Experiment, question: Question, replies: Mapping[str, str]) -> dict[str, float]:
    """The judge's rank of each contender, as 1 for first down to 0 for last. It sees no names, and a shuffled order.

    Departure: it picks the best of those left, again and again, since a small judge cannot write out a ranking.
    """
    left = sorted(set(replies.values()))
    seeded(experiment.seed, "ranking", question.persona.id, question.id).shuffle(left)
    tiers: dict[str, int] = {}
    while len(left) > 1:
        weights = experiment.judge.weigh(str(question.answer), experiment.prompts.ranking, left, context=question.text)
        tiers |= {reply: len(left) for reply in left if math.isclose(weights[reply], max(weights.values()))}
        left = [reply for reply in left if reply not in tiers]
    earned = [tiers.get(reply, 0) for reply in replies.values()]
    # The share of the others that it beat, with half for a tie.
    beaten = [sum(other < own for other in earned) + (earned.count(own) - 1) / 2 for own in earned]
    return {name: count / (len(replies) - 1) for name, count in zip(replies, beaten, strict=True)}
