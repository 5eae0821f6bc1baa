"""References that need no model: what a check's cases score by chance, or by the commonest answer."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from persona_test.core.errors import InputError
from persona_test.runs._cases import Case

SHUFFLED = "shuffled"

# A case's score from 0 to 1 under a reference, or None where the reference does not apply.
Scorer = Callable[[Any], float | None]
References = str | Mapping[str, Scorer] | Sequence[str | Mapping[str, Scorer]]


def named_references(spec: References) -> dict[str, Scorer | None]:
    """The references of `beats=` or `beside=` by name. A built-in one has no scorer until its cases are known."""
    named: dict[str, Scorer | None] = {}
    for entry in [spec] if isinstance(spec, str | Mapping) else spec:
        if isinstance(entry, Mapping) and all(map(callable, entry.values())):
            named.update(entry)
        elif isinstance(entry, str) and (entry in ("chance", "commonest", SHUFFLED) or entry.startswith("commonest:")):
            named[entry] = None
        else:
            raise InputError(
                f'{entry!r} is not a reference. Use "chance", "commonest", "commonest:TRAIT", "shuffled", '
                'or {"name": function from a case to its score}.'
            )
    return named


def built_in_scorer(name: str, cases: Sequence[Case]) -> Scorer:
    for case in cases:
        if not getattr(case.value, "options", None) or getattr(case.value, "answer", None) is None:
            raise InputError(f"The reference {name!r} needs `options` and an `answer`, which case {case.id!r} lacks.")
    if name == "chance":
        return lambda question: 1 / len(question.options)
    trait = name.partition(":")[2]
    if trait and not any(trait in getattr(case.persona, "traits", ()) for case in cases):
        raise InputError(f"The reference {name!r} groups by the trait {trait!r}, which no persona of this check has.")
    return _Commonest([case.value for case in cases if not case.repeat], trait)


class _Commonest:
    """Guesses what the others in the persona's group answered most often, and shares the credit in a tie.

    Where nobody else got the question, it falls back to everyone, then to all questions with these options.
    """

    def __init__(self, questions: Sequence[Any], trait: str) -> None:
        self._trait = trait
        self._tallies: dict[Hashable, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        tallied = set()
        for question in questions:
            item = self._item(question)
            if item in tallied:
                continue
            peers = getattr(question, "peers", ())
            if peers:
                tallied.add(item)
            weights = getattr(question, "peer_weights", {})
            for persona, answer in peers or [(question.persona, question.answer)]:
                for key in self._pools(question, persona):
                    self._tallies[key][answer] += weights.get(persona.id, 1) if weights else 1

    def __call__(self, question: Any) -> float:
        for key in self._pools(question, question.persona):
            everyone = self._tallies[key]
            own = getattr(question, "peer_weights", {}).get(getattr(question.persona, "id", None), 1)
            less_own = {**everyone, question.answer: everyone.get(question.answer, 0) - own}
            others = {answer: total for answer, total in less_own.items() if total > 1e-9}
            if not others:
                continue
            credit = _credit(others, question.answer)
            # In an even split, leaving oneself out is wrong every time, and any agent would beat that.
            if not self._trait and question.answer in others and _credit(everyone, question.answer) < 1:
                return max(credit, _credit(everyone, question.answer))
            return credit
        return 1 / len(question.options)

    def _item(self, question: Any) -> Hashable:
        peers = getattr(question, "peers", ())
        return id(peers) if peers else (getattr(question, "text", ""), frozenset(question.options))

    def _pools(self, question: Any, persona: Any) -> list[Hashable]:
        item = self._item(question)
        pools: list[Hashable] = [("item", item), ("options", frozenset(question.options))]
        if self._trait:
            pools.insert(0, ("group", item, str(getattr(persona, "traits", {}).get(self._trait))))
        return pools


def _credit(tally: Mapping[str, float], answer: str) -> float:
    most = max(tally.values())
    return 1 / sum(count == most for count in tally.values()) if tally.get(answer) == most else 0.0
