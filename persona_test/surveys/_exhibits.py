"""Charts and tables of an agent's answers beside the people's."""

from collections.abc import Iterator

import numpy as np

from persona_test.core.results import Exhibit
from persona_test.surveys import _measures as measures
from persona_test.surveys._figures import number
from persona_test.surveys._panel import Panel, points_of

_MOST_CHARTS = 8


def distributions(panel: Panel) -> Iterator[Exhibit]:
    """Bars for the items on which the agent is furthest from the people."""
    ours, theirs = panel.observed
    columns = sorted(range(len(panel.items)), key=lambda column: -measures.item_distance(ours, theirs, column)[0])
    for column in columns[:_MOST_CHARTS]:
        item = panel.items[column]
        series = {
            name: [number(share) or 0.0 for share in side.shares[column][0]]
            for name, side in (("Agent", ours), ("People", theirs))
        }
        data = {"labels": list(item.options), "series": series, "y": "Share of answers"}
        yield Exhibit(kind="bars", title=f"Answers to {item.key}", data=data, remark=item.text)


def exhibits_of(panel: Panel) -> list[Exhibit]:
    return [*distributions(panel), *_widest_gaps(panel), *_correlations(panel), *_items(panel)]


def _widest_gaps(panel: Panel) -> Iterator[Exhibit]:
    ours, theirs = panel.observed
    for trait, (names, groups) in list(panel.groups.items())[:_MOST_CHARTS]:
        found = [measures.departures(theirs, groups, column) for column in range(len(panel.items))]
        column = int(np.argmax([(sizes * gaps**2).sum() for gaps, sizes in found]))
        item, points = panel.items[column], points_of(panel.items[column])
        label = f"Mean, from {item.options[0]} (0) to {item.options[-1]} (1)"
        if points is None:
            commonest = int(theirs.shares[column][0].argmax())
            points, label = np.eye(len(item.options))[commonest], f"Share for {item.options[commonest]}"
        totals = [side.shares_by(groups, column)[0] for side in (ours, theirs)]
        agent, human = (total @ points / total.sum(axis=1) for total in totals)
        shown = [group for group in np.argsort(human, kind="stable") if np.isfinite(agent[group])]
        if len(shown) > 1:
            series = {"Agent": list(map(number, agent[shown])), "People": list(map(number, human[shown]))}
            yield Exhibit(
                kind="bars",
                title=f"{item.key} by {trait}",
                data={"labels": [names[group] for group in shown], "series": series, "y": label},
                remark="The item on which these groups of people differ most." if len(panel.items) > 1 else "",
            )


def _correlations(panel: Panel) -> Iterator[Exhibit]:
    columns = measures.numeric_columns(panel.items)
    if len(columns) < 2:
        return
    matrix = np.full((len(columns), len(columns)), np.nan)
    above = np.triu_indices(len(columns), 1)
    matrix[above], matrix[above[::-1]] = (measures.correlations(side, columns)[:, 0] for side in panel.observed)
    if np.isfinite(matrix).any():
        keys = [panel.items[column].key for column in columns]
        values = [list(map(number, row)) for row in matrix]
        yield Exhibit(
            kind="matrix",
            title="Correlations between items",
            data={"rows": keys, "columns": keys, "values": values, "x_label": "Item", "y": "Item"},
            remark="The agent's are where the row comes before the column; the people's are their mirror image.",
        )


def _items(panel: Panel) -> Iterator[Exhibit]:
    if len(panel.items) < 2:
        return
    ours, theirs = panel.observed
    rows = []
    for column, item in enumerate(panel.items):
        asked = panel.human[:, column] >= 0
        right = asked & (panel.agent[:, column] == panel.human[:, column])
        values = (
            panel.weights @ right / (panel.weights @ asked),
            measures.item_distance(ours, theirs, column),
            measures.average(measures.item_distance(*panel.halves, column)[:, None]),
            np.sqrt(measures.item_variance(ours, column) / measures.item_variance(theirs, column)),
        )
        rows.append([item.key, int(asked.sum()), *(number(value[0]) for value in values)])
    columns = ["Item", "Answers", "Accuracy", "Distance", "Distance among people", "Spread ratio"]
    yield Exhibit(kind="table", title="Items", data={"columns": columns, "rows": rows})
