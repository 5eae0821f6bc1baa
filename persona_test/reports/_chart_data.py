"""The data behind the page's charts, within limits that keep it quick to open."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TypedDict

from persona_test.reports._packing import script_json
from persona_test.runs import CheckEntry, ExhibitEntry

_CHART_BYTES = 4_000_000
_MOST_PERSONAS = 300


class HeatMap(TypedDict):
    """Scores with a row for each check and a column for each persona."""

    # The ids behind the names in `columns`.
    personas: list[str]
    rows: list[str]
    columns: list[str]
    values: list[list[float | None]]
    total: int


def charts_that_fit(charts: Sequence[ExhibitEntry]) -> list[dict[str, object]]:
    """Past the limit, the largest keep their title and lose their data."""
    kept: list[dict[str, object]] = [dict(chart) for chart in charts]
    room = _CHART_BYTES
    for size, place in sorted((len(script_json(chart)), place) for place, chart in enumerate(kept)):
        room -= size
        if room < 0:
            kept[place]["data"] = None
    return kept


def heat_maps_of(checks: Sequence[CheckEntry], labels: Sequence[str], names: Mapping[str, str]) -> list[HeatMap]:
    """One map for each set of checks that share personas, with the lowest-scoring personas first."""
    groups: list[tuple[list[int], set[str]]] = []
    for number, check in enumerate(checks):
        numbers, people = [number], set(check["personas"])
        for group in [group for group in groups if not people.isdisjoint(group[1])]:
            groups.remove(group)
            numbers, people = group[0] + numbers, group[1] | people
        if people:
            groups.append((sorted(numbers), people))
    maps = []
    for numbers, people in sorted(groups, key=lambda group: group[0]):
        scores = [checks[number]["personas"] for number in numbers]
        own = {person: [row[person] for row in scores if person in row] for person in people}
        # Those in the most checks come first, so that the map has no holes where checks sampled fewer personas.
        order = sorted(people, key=lambda person: (-len(own[person]), fmean(own[person]), person))[:_MOST_PERSONAS]
        maps.append(
            HeatMap(
                personas=order,
                rows=[labels[number] for number in numbers],
                columns=[names.get(person, person) for person in order],
                values=[[round(row[person], 3) if person in row else None for person in order] for row in scores],
                total=len(people),
            )
        )
    return maps
