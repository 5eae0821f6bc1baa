"""Analyses for checks of conversations: drift over the turns, the reach of memory, and what a run could miss."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class ByTurn(Analysis):
    """Charts the score against the turn number, so that drift is visible."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        chats = [chat.levels for case in cases for chat in case.chats if chat.levels]
        turns = range(1, max(map(len, chats), default=0) + 1)
        if not turns:
            return Findings()
        means = [1 - fmean(levels[turn - 1] for levels in chats if len(levels) >= turn) for turn in turns]
        half = len(means) // 2
        drift = fmean(means[-half:]) - fmean(means[:half]) if half else None
        data = {"x": list(turns), "series": {"score": means}, "dashed": [], "x_label": "turn", "y": "score"}
        return Findings(
            figures=[Figure(name="change from the first half of the turns to the second", value=drift)],
            exhibits=[Exhibit(kind="lines", title="Score by turn", data=data)],
        )


@dataclass(frozen=True)
class ByDistance(Analysis):
    """Charts the memory probes against the turns since each fact was told, and says where memory ends."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        scores = defaultdict(list)
        for case in cases:
            if isinstance(distance := case.notes.get("turns_back"), int):
                scores[distance].append(case.score or 0.0)
        means = {distance: fmean(scores[distance]) for distance in sorted(scores)}
        if not means:
            return Findings()
        reach = max((distance for distance, mean in means.items() if mean >= 0.5), default=0)
        end = min((distance for distance in means if distance > reach), default=None)
        if end is None:
            remark = f"Memory reaches back {reach} turns, which is as far as it was tested."
        else:
            remark = (
                f"Memory ends between {reach} and {end} turns back." if reach else f"Memory ends within {end} turns."
            )
        series = {"recalled": list(means.values())}
        data = {"x": list(means), "series": series, "dashed": [], "x_label": "turns since it was told", "y": "score"}
        figure = Figure(name="memory reaches back, in turns", value=reach, remark=remark, headline=True)
        return Findings(figures=[figure], exhibits=[Exhibit(kind="lines", title="Recall by distance", data=data)])


@dataclass(frozen=True)
class RareFailures(Analysis):
    """Counts the replies that were checked, and says how rare a fault the run could have missed."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        replies = sum(len(chat.levels) for case in cases for chat in case.chats)
        if not replies:
            return Findings()
        if failed := sum(len({turn.turn for turn in chat.broken}) for case in cases for chat in case.chats):
            return Findings(remarks=[f"{failed} of {replies} replies failed."])
        # At this rate, so many independent replies show at least one fault with the stated confidence.
        rate = 1 - (1 - _CONFIDENCE) ** (1 / replies)
        remark = f"None of {replies} replies failed. A fault in fewer than 1 reply of {int(1 / rate)} could be missed."
        name = f"highest fault rate that {replies} replies could miss"
        return Findings(figures=[Figure(name=name, value=rate, remark=remark, headline=True)])


@dataclass(frozen=True)
class RetiredProbes(Analysis):
    """Lists the lines that a card has lost, for as long as their retired probes stay in the probe file."""

    def __call__(self, cases: Sequence[CaseResult], *, seed: int) -> Findings:
        remarks = [
            f'The card of {case.persona_name} no longer says "{line}" It is not tested.'
            for case in cases
            for line in case.notes.get("retired_lines", ())
        ]
        count = [Figure(name="lines that the cards have lost", value=len(remarks), headline=True)] if remarks else []
        return Findings(figures=count, remarks=remarks)
