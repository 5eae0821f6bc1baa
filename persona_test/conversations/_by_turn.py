"""Shows a check of conversations against the turn number, so that drift is visible."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from persona_test.core.results import Analysis, CaseResult, Exhibit, Figure, Findings


@dataclass(frozen=True)
class ByTurn(Analysis):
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
            figures=[Figure(name="the later half of the turns, less the earlier", value=drift)],
            exhibits=[Exhibit(kind="lines", title="Score by turn", data=data)],
        )
