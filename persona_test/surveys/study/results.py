"""What a study finds, as plain records. The fields of each kind of row are the columns of one CSV file."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from persona_test.core.errors import InputError, require
from persona_test.core.results import Exhibit, Figure
from persona_test.stats import EFFECT_MARGIN

if TYPE_CHECKING:
    from pandas import DataFrame

Verdict = Literal["pass", "fail", "inconclusive"]

DISTANCE_MARGIN = 0.10


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """What the comparison needs to know beyond the answers."""

    # Each is the control of the factors that have it as a level.
    controls: Sequence[str] = ()
    # The items of each scale. A leading minus reverses one.
    scales: Mapping[str, Sequence[str]] = field(default_factory=dict)
    effect_margin: float = EFFECT_MARGIN
    distance_margin: float = DISTANCE_MARGIN


@dataclass(frozen=True, kw_only=True)
class SurveyFinding:
    """One way in which the agents were shown to differ from the people.

    Attributes:
        text: A sentence that says where they differ, and by how much.
        size: The difference in standard deviations of the people's answers, by which findings are ranked.
        about: The table that holds its figures.
        dissimilar: Whether it rules out that the answers are distributed like the people's.
    """

    text: str
    size: float
    about: Literal["items", "groups", "effects", "scales", "correlations"]
    dissimilar: bool = False


@dataclass(frozen=True, kw_only=True)
class ItemRow:
    """One item, among everyone or within one group."""

    item: str
    group: str = ""
    # The people's answers that were compared, and Kish's effective number of people behind them.
    n: int
    effective_n: float | None = None
    n_agents: int
    unanswered: int
    accuracy: float | None = None
    accuracy_low: float | None = None
    accuracy_high: float | None = None
    # The accuracy of giving everyone the people's median or commonest answer.
    baseline: float | None = None
    exact: float | None = None
    correlation: float | None = None
    correlation_low: float | None = None
    correlation_high: float | None = None
    tetrachoric: float | None = None
    people_mean: float | None = None
    agent_mean: float | None = None
    people_sd: float | None = None
    agent_sd: float | None = None
    distance: float | None = None
    distance_low: float | None = None
    distance_high: float | None = None
    similar: Verdict | None = None
    range: float | None = None
    coding: str = ""
    failures: str = ""


@dataclass(frozen=True, kw_only=True)
class ShareRow:
    """The weighted share of one answer on each side."""

    item: str
    answer: str
    people: float | None
    agent: float | None


@dataclass(frozen=True, kw_only=True)
class EffectRow:
    """The effect of one level of a factor, against its control, on one item."""

    item: str
    contrast: str
    people: float | None = None
    people_low: float | None = None
    people_high: float | None = None
    agent: float | None = None
    agent_low: float | None = None
    agent_high: float | None = None
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None
    verdict: str = "cannot tell"
    people_d: float | None = None
    agent_d: float | None = None
    n_treated: int
    n_control: int
    factor: str
    people_se: float | None = None
    agent_se: float | None = None
    margin: float | None = None

    @property
    def differs(self) -> bool:
        return self.verdict not in ("matches", "cannot tell")


@dataclass(frozen=True, kw_only=True)
class ScaleRow:
    """A scale of several items, among those who answered all of them."""

    scale: str
    people_alpha: float | None = None
    agent_alpha: float | None = None
    verdict: Verdict = "inconclusive"
    alpha_difference_low: float | None = None
    alpha_difference_high: float | None = None
    # Of the scale's score, which is the mean of its items.
    people_sd: float | None = None
    agent_sd: float | None = None
    sd_ratio_low: float | None = None
    sd_ratio_high: float | None = None
    # The mean absolute difference between the two sides' correlations of items.
    correlation_error: float | None = None
    correlation_error_high: float | None = None
    n: int
    n_agents: int
    failures: str = ""


@dataclass(frozen=True, kw_only=True)
class EstimateRow:
    """A mean, share or effect from the people alone, and corrected by all the agents."""

    item: str
    people: float | None = None
    people_low: float | None = None
    people_high: float | None = None
    corrected: float | None = None
    corrected_low: float | None = None
    corrected_high: float | None = None
    # From the agents alone. It has their bias, so it gets no interval.
    uncorrected: float | None
    n: int
    n_agents: int
    # How many more people would have narrowed the interval as much as the agents did.
    agents_worth: int | None = None
    kind: Literal["mean", "share", "effect"]


Row = ItemRow | ShareRow | EffectRow | ScaleRow | EstimateRow | SurveyFinding | Figure


@dataclass(frozen=True, kw_only=True)
class Tables:
    """A study's rows, under the names of their CSV files."""

    findings: Sequence[SurveyFinding]
    items: Sequence[ItemRow]
    groups: Sequence[ItemRow]
    distributions: Sequence[ShareRow]
    effects: Sequence[EffectRow]
    scales: Sequence[ScaleRow]
    estimates: Sequence[EstimateRow]
    overall: Sequence[Figure]

    def records(self, name: str) -> tuple[list[str], list[list[object]]]:
        """One table's columns and cells."""
        rows: Sequence[Row] = getattr(self, name)
        unused = {"items": ["group"], "groups": ["distance", "distance_low", "distance_high", "similar"]}.get(name, [])
        columns = [one.name for one in dataclasses.fields(ROWS[name]) if one.name not in (*unused, "headline")]
        return columns, [[getattr(row, column) for column in columns] for row in rows]


ROWS: Mapping[str, type[Row]] = {
    "findings": SurveyFinding,
    "items": ItemRow,
    "groups": ItemRow,
    "distributions": ShareRow,
    "effects": EffectRow,
    "scales": ScaleRow,
    "estimates": EstimateRow,
    "overall": Figure,
}


@dataclass(frozen=True, kw_only=True, repr=False)
class SurveyStudy:
    """The result of `compare_answers`.

    Attributes:
        summary: One or two sentences on what was shown.
        tables: The rows of each table as plain records, which need no pandas: `study.tables.items[0].distance`.
        charts: The report's charts, by the name of their file.
        notes: What was left out or assumed while the answers were read.
        method: A paragraph on the method, with the product's version, the settings and the seed.
    """

    summary: str
    tables: Tables
    charts: Mapping[str, Exhibit]
    notes: Sequence[str]
    method: str

    def __repr__(self) -> str:
        return f"<SurveyStudy: {self.summary}>"

    def to_dataframe(self, table: str = "items") -> DataFrame:
        """Give one table as a pandas DataFrame, with the columns of its CSV file.

        Args:
            table: `findings`, `items`, `groups`, `distributions`, `effects`, `scales`, `estimates` or `overall`.

        Returns:
            The table. It has no rows if the study has nothing of that kind.

        Raises:
            InputError: There is no such table, or pandas is not installed.
        """
        if table not in ROWS:
            raise InputError(f"A study has no table {table!r}. It has: {', '.join(ROWS)}.")
        columns, cells = self.tables.records(table)
        return require("pandas", extra="pandas").DataFrame(cells, columns=columns)


def finite(value: float) -> float | None:
    """A number for a table or a record, which hold neither NaN nor infinities."""
    return round(float(value), 8) + 0.0 if math.isfinite(value) else None


def interval_columns(name: str, interval: Sequence[float]) -> Any:
    """A value and its interval, as the fields NAME, NAME_low and NAME_high of a row."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), map(finite, interval), strict=True))
