"""Rules that pick a passage without reading the persona's record. They are shown as baselines."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields

from persona_test.replies.substance import words_of
from persona_test.suites import Question, Suite


class Shortcuts:
    """Each method gives the score of one rule on one of the suite's opinion or debate questions."""

    def __init__(self, suite: Suite) -> None:
        questions = [*suite.questions("opinion"), *suite.questions("debate")]
        self._uses = Counter(option for question in questions for option in question.options)
        # For each passage, the caucuses for whose members it was right, and those for whose members it was wrong.
        self._sides: dict[str, set[tuple[str, bool]]] = defaultdict(set)
        for question in questions:
            for option in question.options:
                self._sides[option].add((_caucus(question), option == question.answer))
        self._counts: dict[str, tuple[Counter[str], Counter[str]]] = {}

    def rarest_passage(self, question: Question) -> float:
        return _credit(question, lambda option: -self._uses[option])

    def party_words(self, question: Question) -> float:
        """Naive Bayes on the suite's other passages."""
        caucus = _caucus(question)
        if caucus not in self._counts:
            self._counts[caucus] = self._words(self._sides, caucus)
        (ours, theirs), own = self._counts[caucus], self._words(question.options, caucus)
        ours, theirs = ours - own[0], theirs - own[1]
        odds = (theirs.total() + 1) / (ours.total() + 1)

        def leaning(option: str) -> float:
            known = [word for word in set(words_of(option)) if word in ours or word in theirs]
            return round(sum(math.log(odds * (ours[word] + 0.5) / (theirs[word] + 0.5)) for word in known), 9)

        return _credit(question, leaning)

    def _words(self, passages: Iterable[str], caucus: str) -> tuple[Counter[str], Counter[str]]:
        """Those of the caucus's side, and of the other. What is wrong for another caucus counts as its own."""
        ours, theirs = Counter[str](), Counter[str]()
        for passage in passages:
            for is_ours in {(name == caucus) == is_right for name, is_right in self._sides.get(passage, ())}:
                (ours if is_ours else theirs).update(set(words_of(passage)))
        return ours, theirs


@dataclass(frozen=True, kw_only=True)
class PassageQuestion(Question):
    """It knows its suite's other passages, so that a baseline can be a function of the question alone."""

    shortcuts: Shortcuts = field(compare=False, repr=False)


def with_shortcuts(questions: Iterable[Question], suite: Suite) -> list[PassageQuestion]:
    shortcuts, names = Shortcuts(suite), [each.name for each in fields(Question)]
    return [PassageQuestion(**{name: getattr(one, name) for name in names}, shortcuts=shortcuts) for one in questions]


SHORTCUTS = {
    "rarest passage": lambda question: question.shortcuts.rarest_passage(question),
    "party's words": lambda question: question.shortcuts.party_words(question),
}


def _caucus(question: Question) -> str:
    traits = question.persona.traits
    return str(traits.get("caucus") or traits.get("party") or traits.get("group") or "")


def _credit(question: Question, value: Callable[[str], float]) -> float:
    values = {option: value(option) for option in question.options}
    picked = [option for option in values if values[option] == max(values.values())]
    return (question.answer in picked) / len(picked)
