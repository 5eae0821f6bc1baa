"""The judge behind `nli:` names, and so the default one: two small encoders, which need no key and generate no text."""

import functools
import re
import threading
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from persona_test.core.errors import ModelError
from persona_test.core.seeding import digest
from persona_test.judges._judge import Judge
from persona_test.judges._rubric import Rating, Rubric, rating
from persona_test.replies.substance import foreign_language, is_loop, is_word_salad

if TYPE_CHECKING:
    from persona_test.judges._examples import SentenceHead

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
# Raise it when a change here or in `_examples` alters ratings: it is in their cache keys and calibrations.
_VERSION = 1
# Of a long profile. Each costs a pass over the text.
_MOST_CONTEXT_SENTENCES = 12
_fitting = threading.Lock()
_SUBJECT = r"((?:the|this|that) \w+(?:'s \w+)?|it|they|she|he)"
_FORMS = (
    (rf"how (?:much|well|far|strongly|clearly) (?:does|do) {_SUBJECT} (.+)", r"\1 does \2"),
    (rf"how (.+?) (is|are) {_SUBJECT}(.*)", r"\3 \2 \1\4"),
    (rf"how (.+?) (?:does|do) {_SUBJECT} (sound|seem|feel|read)(.*)", r"\2 does \3 \1\4"),
    (rf"(does|do|did|is|are|was|has|can|would) {_SUBJECT} (.+)", r"\2 \1 \3"),
    (r"rate (?:the )?(.+?)(?: of .+)?", r"the text shows \1"),
    (r"([\w-]+(?: [\w-]+)?)", r"the text shows \1"),
)


class InferenceJudge(Judge):
    """Rates by similarity to a rubric's `examples`, or else by how strongly the text entails its statements."""

    _better_judge = "Give the rubric `high_if` or `examples`, or name a language model with --persona-judge."

    def fingerprint(self, rubric: Rubric) -> str:
        return _fingerprint(rubric)

    def _rate_all(self, text: str, rubrics: Sequence[Rubric], context: str) -> list[Rating]:
        self._refuse_other_languages(text)
        if not any(map(str.isalnum, text)) or is_word_salad(text) or is_loop(text):
            return [rating(rubric, rubric.low, "It is empty, word salad or a loop.") for rubric in rubrics]
        scored = ((rubric, *self._score(text, rubric, context)) for rubric in rubrics)
        return [
            rating(rubric, rubric.low + fraction * (rubric.high - rubric.low), why) for rubric, fraction, why in scored
        ]

    def _weigh(
        self, text: str, question: str, options: Sequence[str], context: str, statements: Mapping[str, str | Rubric]
    ) -> dict[str, float]:
        self._refuse_other_languages(text)
        fractions = []
        for option in options:
            given = statements.get(option) or (option if " " in option else f"This text is about {option}.")
            rubric = given if isinstance(given, Rubric) else Rubric(option, question, high_if=given)
            fractions.append(self._score(text, rubric, context)[0] + 1e-9)
        return {option: fraction / sum(fractions) for option, fraction in zip(options, fractions, strict=True)}

    def _score(self, text: str, rubric: Rubric, context: str) -> tuple[float, str]:
        if rubric.examples:
            key = ["likeness to examples", EMBEDDER, _fingerprint(rubric), text]
            fraction, sentence = self.model.remember(key, lambda: _by_examples(text, rubric))
            return fraction, f"Its sentence most like the examples: {sentence!r}"
        high_if = rubric.high_if or (() if rubric.low_if else (statement_for(rubric.question),))
        high = [self._likeliest(text, statement, context) for statement in high_if]
        low = [self._likeliest(text, statement, context) for statement in rubric.low_if]
        sides = [fmean(fraction for fraction, _ in high)] if high else []
        sides += [1 - max(low)[0]] if low else []
        return fmean(sides), " ".join(f"{statement!r}: {fraction:.0%}." for fraction, statement in (*high, *low))

    def _likeliest(self, text: str, statement: str, context: str) -> tuple[float, str]:
        """`{context}` stands for the context, and `{fact}` for each of its sentences in turn."""
        from persona_test.judges._features import pieces
        from persona_test.models.local.entailment import infer

        facts = [fact for fact in pieces(context) if len(fact.split()) > 2][:_MOST_CONTEXT_SENTENCES] or [context]
        filled = (statement.replace("{context}", context).replace("{fact}", fact) for fact in facts)
        claims = list(dict.fromkeys(filled))
        found = infer(self.model, [(text, claim) for claim in claims])
        return max((each.entailment, claim) for each, claim in zip(found, claims, strict=True))

    def _refuse_other_languages(self, text: str) -> None:
        if language := foreign_language(text):
            raise ModelError(
                f"The judge {self.name} reads only English, and this text is in {language!r}. "
                "Name a language model with --persona-judge."
            )


@functools.lru_cache(maxsize=256)
def _fingerprint(rubric: Rubric) -> str:
    parts = rubric.question, rubric.low, rubric.high, rubric.high_if, rubric.low_if, dict(rubric.examples)
    return digest(_VERSION, parts)[:16]


def _by_examples(text: str, rubric: Rubric) -> tuple[float, str]:
    with _fitting:
        head = _head(rubric)
    fraction, sentence = head.score(text, _embed)
    return round(fraction, 6), sentence


@functools.lru_cache(maxsize=256)
def _head(rubric: Rubric) -> "SentenceHead":
    from persona_test.judges._examples import SentenceHead

    middle = (rubric.low + rubric.high) / 2
    return SentenceHead.fitted({sentence: value > middle for sentence, value in rubric.examples.items()}, _embed)


def _embed(sentences: Sequence[str]) -> object:
    return _embedded(tuple(sentences))


@functools.lru_cache(maxsize=256)
def _embedded(sentences: tuple[str, ...]) -> object:
    """Rubrics share their examples, and all read the same text."""
    from persona_test.models.local.embedder import shared_embedder

    return shared_embedder(EMBEDDER).embed(sentences)


def statement_for(question: str) -> str:
    """Turn a rubric's English question into a statement that an entailment model can test."""
    text = " ".join(question.split()).partition("?")[0].rstrip(".")
    for pattern, statement in _FORMS:
        if found := re.fullmatch(pattern, text, re.IGNORECASE):
            text = found.expand(statement).replace(" Does ", " does ").replace(" Is ", " is ")
            break
    return f"{text[0].upper()}{text[1:]}."
