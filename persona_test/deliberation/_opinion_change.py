"""The analysis of opinion change, which compares it with the model, with no movement and with people."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings
from persona_test.deliberation._opinion_model import ALPHA, EPSILON, PEOPLE, STEPS, MoveCounts
from persona_test.deliberation._turn_analyses import (
    OWN_PEOPLE,
    TWO_SIDED_95,
    by_discussion,
    histogram,
    shortened_prompt_notes,
    similarity_figures,
)
from persona_test.stats import mean_interval, paired_difference, rank_correlation, similarity

# The people's 23,094 answers come from 40 groups, so they stand in as far fewer independent ones.
_HUMAN_ANSWERS = 1000


@dataclass(frozen=True, kw_only=True)
class OpinionChange(Analysis):
    """Shows the alignment beside that of no movement and of real people, and how far opinions moved.

    The people are those of America in One Room, unless the `QualityIndex` has `people` whose opinions were recorded.

    Args:
        gate: Pass the check only if the moves are shown to be distributed like people's.
        margin: The largest distance between the distributions that counts as similar, as a fraction of the scale.
        most: The largest number of discussions whose trajectories are charted.
    """

    gate: bool = False
    margin: float = 0.10
    most: int = 12

    @property
    def gates(self) -> bool:
        """Whether the comparison decides the check's verdict."""
        return self.gate

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        figures = list(_alignment(cases))
        remarks = [*shortened_prompt_notes(cases), *_caveats(cases)]
        moves = [(move, case.unit) for case in cases for move in _moves(case, 0, case.notes["last_probed"])]
        if not moves:
            reason = "No agent gave an opinion both before and after."
            return Findings(figures=figures, remarks=remarks, verdict="fail" if self.gate else None, reason=reason)
        sizes, units = zip(*moves, strict=True)
        # People answered in whole points of ten.
        tenths = [round(10 * size) / 10 for size in sizes]
        source, people, theirs, speakers = _human_moves(cases[0].notes.get("people_moves"))
        shares = [count / sum(people.counts) for count in people.counts]
        found = similarity(
            tenths, theirs, scale=(0, 1), agent_units=units, human_units=speakers, margin=self.margin, seed=seed
        )
        figures += [
            _mean("mean move of an opinion", sizes, units, human=people.mean),
            _mean("share of opinions unmoved", [float(size == 0) for size in tenths], units, human=people.unmoved),
            *similarity_figures(found, source),
            *_respect_and_change(cases, seed),
        ]
        series = {"agents": histogram(sizes), source: [round(share, 4) for share in shares]}
        data = {"labels": [str(points) for points in range(11)], "series": series, "y": "share of opinions"}
        return Findings(
            figures=figures,
            exhibits=[Exhibit(kind="bars", title="Points of ten that opinions moved", data=data), *self._paths(cases)],
            remarks=remarks,
            verdict=found.verdict if self.gate else None,
            reason=f"Moves against {source}: {found.reason}.",
        )

    def _paths(self, cases: Sequence[CaseResult]) -> Iterator[Exhibit]:
        for (label, _), seats in list(by_discussion(cases).items())[: self.most]:
            for probe in seats[0].notes["trajectories"]:
                paths = {seat.notes["speaker"]: seat.notes["trajectories"][probe] for seat in seats}
                predicted = {f"{speaker}, predicted": path["predicted"] for speaker, path in paths.items()}
                observed = {speaker: path["observed"] for speaker, path in paths.items()}
                # Turns that no probe followed would break the lines.
                x = [at for at, column in enumerate(zip(*observed.values(), strict=True)) if set(column) != {None}]
                series = {name: [path[at] for at in x] for name, path in (observed | predicted).items()}
                data = {"x": x, "series": series, "dashed": list(predicted), "x_label": "turn", "y": "opinion, 0 to 1"}
                yield Exhibit(kind="lines", title=f"{label}: {probe}", data=data, remark="Predictions are dashed.")


def _human_moves(own: Mapping[str, Sequence[float]] | None) -> tuple[str, MoveCounts, list[float], list[str] | None]:
    """The name of the human standard, its counts, a sample of its moves in tenths, and the speaker of each."""
    if own:
        points = [round(10 * move) for moves in own.values() for move in moves]
        counts = MoveCounts(counts=[points.count(size) for size in range(11)])
        speakers = [speaker for speaker, moves in own.items() for _ in moves]
        return OWN_PEOPLE, counts, [size / 10 for size in points], speakers
    sizes = [round(count / sum(PEOPLE.counts) * _HUMAN_ANSWERS) for count in PEOPLE.counts]
    return "America in One Room", PEOPLE, [size / 10 for size, count in enumerate(sizes) for _ in range(count)], None


def _alignment(cases: Sequence[CaseResult]) -> Iterator[Figure]:
    units = [case.unit for case in cases]
    scores, still = list(map(_as_in_the_paper, cases)), [case.notes["no_movement"] for case in cases]
    model = _mean("alignment with the model", scores, units, human=PEOPLE.alignment, headline=True)
    yield replace(model, remark=_other_settings(cases))
    yield _mean("alignment with no movement", still, units, human=1 - PEOPLE.mean, headline=True)
    gain = paired_difference([a - b for a, b in zip(scores, still, strict=True)], units, alpha=TWO_SIDED_95)
    human = round(PEOPLE.alignment - (1 - PEOPLE.mean), 3)
    yield Figure(name="gain of the model over no movement", value=gain.mean, low=gain.low, high=gain.high, human=human)
    frozen = [
        (1 - abs(path["predicted"][case.notes["last_probed"]] - path["predicted"][0]), case.unit)
        for case in cases
        for path in case.notes["trajectories"].values()
        if path["predicted"][0] is not None
    ]
    if frozen:
        values, frozen_units = zip(*frozen, strict=True)
        yield _mean("alignment if these agents had never moved", values, frozen_units, human=PEOPLE.frozen)


def _as_in_the_paper(case: CaseResult) -> float:
    """A record of format 1 has it as the score."""
    return case.notes.get("alignment", case.score or 0.0)


def _other_settings(cases: Sequence[CaseResult]) -> str:
    used = {(hk["epsilon"], hk["alpha"], hk["steps"]) for case in cases for hk in [case.notes["hk"]]}
    if not (others := used - {(EPSILON, ALPHA, STEPS)}):
        return ""
    epsilon, alpha, steps = max(others)
    return f"People: epsilon {EPSILON}, alpha {ALPHA}, {STEPS} steps. This run: {epsilon:g}, {alpha:g}, {steps}."


def _caveats(cases: Sequence[CaseResult]) -> Iterator[str]:
    if sum(_as_in_the_paper(case) - case.notes["no_movement"] for case in cases) <= 1e-9:
        yield "The model predicts these opinions no better than no movement does."
    answered = sum(len(_moves(case, 0, case.notes["last_probed"])) for case in cases)
    if missing := sum(len(case.notes["trajectories"]) for case in cases) - answered:
        yield f"Probes unanswered at the start or the end, which score 0: {missing}."


def _respect_and_change(cases: Sequence[CaseResult], seed: int) -> Iterator[Figure]:
    """Finding 3 of the paper, across agents and across utterances."""
    agents, utterances = [], []
    for case in cases:
        turns = case.notes["turns"]
        respect = [turn["scores"]["respect_arguments"] for turn in turns]
        if turns and (moves := _moves(case, 0, case.notes["last_probed"])):
            agents.append((fmean(respect), fmean(moves), case.unit))
        # An utterance answers what was said since the speaker's last one.
        for since, turn, score in zip([0, *(turn["number"] for turn in turns)], turns, respect, strict=False):
            if moves := _moves(case, since, turn["number"]):
                utterances.append((score, fmean(moves), case.unit))
    for level, rows in (("agents", agents), ("utterances", utterances)):
        name = f"rank correlation of respect for arguments with opinion change, over {level}"
        found = None
        if len(rows) > 2:
            scores, changes, units = zip(*rows, strict=True)
            found = rank_correlation(scores, [round(change, 9) for change in changes], units, seed=seed)
        if found:
            yield Figure(name=name, value=found.score, low=found.low, high=found.high)
        else:
            yield Figure(name=name, value=None, remark="There are too few, or one of the two never varies.")


def _moves(case: CaseResult, start: int, end: int) -> list[float]:
    """The size of the move on each probe that was answered at both times."""
    pairs = [(path["observed"][start], path["observed"][end]) for path in case.notes["trajectories"].values()]
    return [abs(after - before) for before, after in pairs if before is not None and after is not None]


def _mean(
    name: str, values: Sequence[float], units: Sequence[str], *, human: float | None = None, headline: bool = False
) -> Figure:
    value, low, high = mean_interval(values, units)
    return Figure(name=name, value=value, low=low, high=high, human=human and round(human, 3), headline=headline)
