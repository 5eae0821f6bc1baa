"""Whether a population's priorities, and the correlations between them, resemble people's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.core.seeding import seeded
from persona_test.values.checks._humans import Norms

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    # A row per person and a column per value.
    Answers = NDArray[np.float64]

FEWEST_FOR_SPREAD = 10
RESAMPLES = 400


@dataclass(frozen=True)
class Priorities(Analysis):
    """Compares the personas' value priorities with people's, from the answers that each gave with no value."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        notes = [case.notes for case in cases]
        control = Figure(name="with no value given", value=fmean(n["control_score"] for n in notes), headline=True)
        remarks = []
        if again := sum(note["asked_again"] for note in notes):
            items, unanswered = (sum(note[key] for note in notes) for key in ("items", "unanswered"))
            remarks.append(f"Of {items} items, {again} were asked again and {unanswered} stayed unanswered.")
        norms = Norms(**notes[0]["norms"])
        population = {case.persona: case.notes["control_priorities"] for case in cases}
        rows = [[own[name] for name in norms.values] for own in population.values() if set(own) == set(norms.values)]
        if len(rows) < len(population):
            remarks.append(
                f"{len(population) - len(rows)} of {len(population)} personas are not compared with people: they "
                f"did not answer for exactly the values of {norms.source}."
            )
        if not rows:
            return Findings(figures=[control], remarks=remarks)
        figures, exhibits = _against_people(rows, norms, seed)
        return Findings(figures=[control, *figures], exhibits=exhibits, remarks=remarks)


def _against_people(rows: list[list[float]], norms: Norms, seed: int) -> tuple[list[Figure], list[Exhibit]]:
    import numpy as np

    answers, covariances, size = np.array(rows), np.array(norms.covariances), len(rows)
    deviations = np.sqrt(np.diag(covariances))
    human_correlations = covariances / np.outer(deviations, deviations)
    pairs = np.triu_indices(len(norms.values), 1)
    rng = np.random.default_rng(seeded(seed, "priorities").getrandbits(64))
    resamples = answers[rng.integers(size, size=(RESAMPLES, size))]
    # What as many people would get. Centred scores have a singular covariance, which rounding can leave negative.
    people = rng.multivariate_normal(norms.means, covariances, (RESAMPLES, size), check_valid="ignore")

    def figure(name: str, statistic: Callable[[Answers], float | None], shuffled: float | None, fewest: int) -> Figure:
        value = statistic(answers) if size >= fewest else None
        if value is None:
            why = f"Needs {fewest} personas, and has {size}." if size < fewest else "The answers do not vary."
            return Figure(name=name, value=None, remark=why)
        low = high = None
        if size >= FEWEST_FOR_SPREAD:
            drawn = [found for sample in resamples if (found := statistic(sample)) is not None]
            low, high = np.quantile([value, *drawn], [0.025, 0.975]).tolist()
        human = float(np.median([statistic(sample) or 0.0 for sample in people]))
        remark = f"{size} personas against {norms.source}."
        return Figure(name=name, value=value, low=low, high=high, shuffled=shuffled, human=human, remark=remark)

    def structure(sample: Answers) -> float | None:
        varies = (sample.std(axis=0) > 1e-9).all()
        return (
            _pearson(np.asarray(np.corrcoef(sample, rowvar=False))[pairs], human_correlations[pairs])
            if varies
            else None
        )

    def spread(sample: Answers) -> float:
        return float(sample.std(axis=0, ddof=1).mean() / deviations.mean())

    figures = [
        figure("correlation of mean priorities with people's", lambda s: _pearson(s.mean(axis=0), norms.means), 0, 1),
        figure("agreement of the correlations between values", structure, 0, FEWEST_FOR_SPREAD),
        figure("spread between personas, relative to people's", spread, None, FEWEST_FOR_SPREAD),
    ]
    names = list(norms.values)
    series = {"agents": answers.mean(axis=0).tolist(), "people": list(norms.means)}
    circle = {"labels": names, "series": series, "y": "rating less the person's own mean"}
    exhibits = [Exhibit(kind="circle", title="Priorities with no value given", data=circle, remark=norms.source)]
    if figures[1].value is not None:
        both = np.where(np.tri(len(names), dtype=bool), np.corrcoef(answers, rowvar=False), human_correlations)
        data = {"rows": names, "columns": names, "values": both.round(2).tolist(), "x_label": "value", "y": "value"}
        remark = "Agents below the diagonal, people above it."
        exhibits.append(Exhibit(kind="matrix", title="Correlations between priorities", data=data, remark=remark))
    return figures, exhibits


def _pearson(first: NDArray[np.float64], second: NDArray[np.float64] | Sequence[float]) -> float | None:
    import numpy as np

    return float(np.corrcoef(first, second)[0, 1]) if min(np.std(first), np.std(second)) > 1e-9 else None
