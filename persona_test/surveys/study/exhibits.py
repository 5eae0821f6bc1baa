"""A study's charts and tables, which both the study's own page and a run's report draw."""

from collections.abc import Iterator, Sequence

import numpy as np

from persona_test.core.results import Exhibit
from persona_test.surveys.study import measures
from persona_test.surveys.study.panel import Floats, Grouping, Panel, outcomes_of, values_of
from persona_test.surveys.study.results import ItemRow, Tables, finite

# Of each kind of chart that is drawn once for each item or trait.
MOST_CHARTS = 8
_MOST_BARS, _MOST_ROWS, _MOST_IN_A_MATRIX = 26, 60, 60

Span = Sequence[float | None]


def charts_of(panel: Panel, tables: Tables) -> dict[str, Exhibit]:
    """By the name of each chart's file."""
    charts = {}
    if effects := [row for row in tables.effects if row.people is not None]:
        series: dict[str, list[Span]] = {
            "People": [(row.people, row.people_low, row.people_high) for row in effects],
            "Agents": [(row.agent, row.agent_low, row.agent_high) for row in effects],
        }
        labels, notes = [f"{row.item}, {row.contrast}" for row in effects], [row.verdict for row in effects]
        charts["effects"] = _intervals("Treatment effects", "Difference of means", labels, series, notes)
    by_trait = (_groups(panel, trait, grouping) for trait, grouping in list(panel.groups.items())[:MOST_CHARTS])
    for kind, found in (("groups", filter(None, by_trait)), ("answers", _answers(panel, tables))):
        charts |= {kind if place == 1 else f"{kind}-{place}": chart for place, chart in enumerate(found, 1)}
    if items := [row for row in tables.items if row.accuracy is not None]:
        series = {
            "Agents": [(row.accuracy, row.accuracy_low, row.accuracy_high) for row in items],
            "One answer for all": [(row.baseline,) * 3 for row in items],
        }
        notes = [f"n = {row.n}" for row in items]
        charts["items"] = _intervals("Accuracy by item", "Accuracy", [row.item for row in items], series, notes)
    if items := list(tables.items):
        series = {"Distance": [(row.distance, row.distance_low, row.distance_high) for row in items]}
        labels, notes = [row.item for row in items], [str(row.similar) for row in items]
        charts["distances"] = _intervals(
            "Distance by item", "Distance between the distributions", labels, series, notes
        )
    return charts | dict(_correlations(panel))


def _intervals(
    title: str, axis: str, labels: Sequence[str], series: dict[str, list[Span]], notes: Sequence[str]
) -> Exhibit:
    spans = {name: [None if None in span else list(span) for span in own[:_MOST_ROWS]] for name, own in series.items()}
    data = {"labels": list(labels[:_MOST_ROWS]), "series": spans, "x_label": axis, "notes": list(notes[:_MOST_ROWS])}
    remark = f"The first {_MOST_ROWS} of {len(labels)}. The table has all." if len(labels) > _MOST_ROWS else ""
    return Exhibit(kind="intervals", title=title, data=data, remark=remark)


def _groups(panel: Panel, trait: str, grouping: Grouping) -> Exhibit | None:
    """Each group's mean on both sides, for the outcome on which the agents miss some group by most."""

    def size(candidate: tuple[int, str, Floats]) -> float:
        column, _, by_option = candidate
        sides = [[values_of(by_option, side) for side in panel.codes(column, rows)] for _, rows in grouping.members()]
        gaps = [
            panel.sample.mean(ours) - panel.sample.mean(theirs) for theirs, ours in sides if _have_two(ours, theirs)
        ]
        spread = panel.sample.deviation(values_of(by_option, panel.human[:, column])) or 1
        return max(((abs(gap.value) - 2 * gap.error) / spread for gap in gaps), default=-np.inf)

    candidates = [
        (column, *outcome) for column, item in enumerate(panel.items) for outcome in outcomes_of(item).items()
    ]
    if not candidates:
        return None
    column, outcome, by_option = max(candidates, key=size)
    labels, notes, series = [], [], dict[str, list[Span]](People=[], Agents=[])
    for level, rows in grouping.members():
        sides = [values_of(by_option, side) for side in panel.codes(column, rows)]
        if _have_two(*sides):
            labels.append(level)
            notes.append(f"n = {np.isfinite(sides[0]).sum()}")
            for own, values in zip(series.values(), sides, strict=True):
                ends = np.clip(panel.sample.mean(values).interval(), by_option.min(), by_option.max())
                own.append([*map(finite, ends)])
    return _intervals(f"{outcome} by {trait}", "Mean", labels, series, notes) if len(labels) > 1 else None


def _have_two(*sides: Floats) -> bool:
    return all(np.isfinite(side).sum() > 1 for side in sides)


def _answers(panel: Panel, tables: Tables) -> Iterator[Exhibit]:
    """Bars for the items on which the agents are furthest from the people."""
    columns = [column for column, item in enumerate(panel.items) if has_few_answers(item.options)]
    for column in sorted(columns, key=lambda column: -(tables.items[column].distance or 0))[:MOST_CHARTS]:
        item = panel.items[column]
        agents, people = ([finite(share) or 0.0 for share in side.shares[column][0]] for side in panel.observed)
        data = {"labels": list(item.options), "series": {"People": people, "Agents": agents}, "y": "Share of answers"}
        yield Exhibit(kind="bars", title=f"Answers to {item.key}", data=data, remark=item.text)


def has_few_answers(options: Sequence[str]) -> bool:
    return len(options) <= _MOST_BARS


def _correlations(panel: Panel) -> Iterator[tuple[str, Exhibit]]:
    columns = measures.numeric_columns(panel.items)[:_MOST_IN_A_MATRIX]
    if len(columns) < 2:
        return
    matrix = np.full((len(columns), len(columns)), np.nan)
    above = np.triu_indices(len(columns), 1)
    matrix[above], matrix[above[::-1]] = (measures.correlations(side, columns)[:, 0] for side in panel.observed)
    if np.isfinite(matrix).any():
        keys = [panel.items[column].key for column in columns]
        values = [list(map(finite, row)) for row in matrix]
        data = {"rows": keys, "columns": keys, "values": values, "x_label": "Item", "y": "Item"}
        remark = "The agents' are where the row comes before the column. The people's are their mirror image."
        yield "correlations", Exhibit(kind="matrix", title="Correlations between items", data=data, remark=remark)


def tables_of(tables: Tables) -> dict[str, Exhibit]:
    """The tables as a reader sees them, by the name of each one's CSV file. Empty columns are left out."""
    found = {
        "items": ("Items", map(_item_cells, tables.items)),
        "groups": ("Groups", map(_item_cells, tables.groups)),
        "effects": (
            "Effects",
            (
                {
                    "Effect": f"{row.item}, {row.contrast}",
                    "People": _span(row.people, row.people_low, row.people_high),
                    "Agents": _span(row.agent, row.agent_low, row.agent_high),
                    "Difference": _span(row.difference, row.difference_low, row.difference_high),
                    "Verdict": row.verdict,
                }
                for row in tables.effects
            ),
        ),
        "scales": (
            "Scales",
            (
                {
                    "Scale": row.scale,
                    "People's alpha": _number(row.people_alpha),
                    "Agents' alpha": _number(row.agent_alpha),
                    "People's SD": _number(row.people_sd),
                    "Agents' SD": _number(row.agent_sd),
                    "Error in correlations": _number(row.correlation_error),
                    "Verdict": row.verdict,
                }
                for row in tables.scales
            ),
        ),
        "estimates": (
            "Corrected estimates",
            (
                {
                    "Estimate": row.item,
                    "People alone": _span(row.people, row.people_low, row.people_high),
                    "Corrected": _span(row.corrected, row.corrected_low, row.corrected_high),
                    "Agents alone": _number(row.uncorrected),
                    "People": str(row.n),
                    "Agents": str(row.n_agents),
                    "Agents were worth": "" if row.agents_worth is None else f"{row.agents_worth} people",
                }
                for row in tables.estimates
            ),
        ),
        "overall": (
            "Over all items",
            (
                {
                    "Figure": row.name,
                    "Agents": _span(row.value, row.low, row.high),
                    "Shuffled answers": _number(row.shuffled),
                    "Other people": _number(row.human),
                    "Meaning": row.remark,
                }
                for row in tables.overall
            ),
        ),
    }
    return {name: _table(title, rows) for name, (title, cells) in found.items() if (rows := list(cells))}


def findings_table(tables: Tables) -> list[Exhibit]:
    rows = [{"Finding": one.text, "Size in standard deviations": f"{one.size:.2f}"} for one in tables.findings]
    return [_table("Findings, with the largest first", rows)] if rows else []


def _table(title: str, rows: Sequence[dict[str, str]]) -> Exhibit:
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    return Exhibit(
        kind="table", title=title, data={"columns": columns, "rows": [[*map(row.get, columns)] for row in rows]}
    )


def _item_cells(row: ItemRow) -> dict[str, str]:
    def moments(mean: float | None, spread: float | None) -> str:
        return "" if mean is None else f"{mean:.3f} (SD {spread:.3f})"

    return {
        "Item": f"{row.item}, {row.group}" if row.group else row.item,
        "n": str(row.n),
        "People": moments(row.people_mean, row.people_sd),
        "Agents": moments(row.agent_mean, row.agent_sd),
        "Distance": _span(row.distance, row.distance_low, row.distance_high),
        "Similar": row.similar or "",
        "Accuracy": _span(row.accuracy, row.accuracy_low, row.accuracy_high),
        "One answer for all": _number(row.baseline),
        "Correlation": _span(row.correlation, row.correlation_low, row.correlation_high),
        "Tetrachoric": _number(row.tetrachoric),
    }


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _span(value: float | None, low: float | None, high: float | None) -> str:
    return _number(value) if low is None or high is None else f"{value:.3f} ({low:.3f} to {high:.3f})"
