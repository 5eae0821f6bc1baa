"""Which judges had a say in a check, and how they did on their controls."""

from collections.abc import Iterator, Mapping, Sequence

from persona_test.core.results import CaseResult
from persona_test.runs._schema import Trust


def judges_of(cases: Sequence[CaseResult]) -> list[tuple[str, str]]:
    """The name of each judge that scored these cases, with what is known of its calibration."""
    return sorted({(str(noted.get("name")), str(noted.get("calibration"))) for _, noted in _judgements(cases)})


def trust_of(cases: Sequence[CaseResult]) -> tuple[Trust, str] | None:
    """The worst of its judgements, with the evidence. None if nothing was judged."""
    found: dict[object, dict[str, None]] = {}
    for subject, noted in _judgements(cases):
        evidence = noted.get("evidence") or f"No planted texts show that {noted.get('name')} can judge {subject!r:.80}."
        found.setdefault(noted.get("trust", "untested"), {})[str(evidence)] = None
    worst_first: tuple[Trust, ...] = ("failed", "untested", "tested")
    return next(((trust, " ".join(sorted(found[trust])[:2])) for trust in worst_first if trust in found), None)


def without_address(model: str) -> str:
    """A version tag stands in for the address, as in the cache, so that each machine may have a server of its own."""
    name, at, address = model.partition("@http")
    return f"{name}#{address.rpartition('#')[2]}" if at and "#" in address else model


def _judgements(cases: Sequence[CaseResult]) -> Iterator[tuple[str, Mapping[str, object]]]:
    for case in cases:
        if isinstance(by_subject := case.notes.get("judge"), dict):
            yield from ((subject, noted) for subject, noted in by_subject.items() if isinstance(noted, dict))
