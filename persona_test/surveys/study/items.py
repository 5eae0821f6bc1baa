"""How the agents' answers to each item agree with the people's, among everyone and within each group."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from persona_test.stats import SPREAD_RATIOS, Estimate, Interval, Similarity, normal_quantile, similarity, tetrachoric
from persona_test.surveys.study.panel import (
    FEWEST_TO_CONCLUDE,
    MOST_UNANSWERED,
    NO_ANSWER,
    Codes,
    Floats,
    Mask,
    Panel,
    numbers_of,
    outcomes_of,
    points_of,
    values_of,
)
from persona_test.surveys.study.results import EffectRow, ItemRow, SurveyFinding, interval_columns

# A smaller bias, in standard deviations of the people's answers, is not reported: Cohen's small effect.
SMALLEST_BIAS = 0.2
_WEAK_CORRELATION = 0.3
_ACCURACY_MARGIN = 0.05


class ItemFault(NamedTuple):
    name: str
    detail: str
    # In standard deviations of the people's answers: the estimate, and the lower end of its interval.
    size: float
    least: float = 0.0
    dissimilar: bool = False


class ItemComparison:
    """One item, among everyone or, given everyone's comparison as `whole`, among the `rows` of one group."""

    def __init__(
        self,
        panel: Panel,
        column: int,
        *,
        margin: float,
        alpha: float,
        group: str = "",
        rows: Mask | bool = True,
        whole: "ItemComparison | None" = None,
    ) -> None:
        self.item, self.group, self._whole = panel.items[column], group, whole or self
        self._panel, self._column, self._rows, self._margin, self._alpha = panel, column, rows, margin, alpha
        self._mean, self._numbers = panel.sample.mean, numbers_of(self.item)
        self._human, self._agent = panel.codes(column, rows)
        self._people = min(panel.sample.size(np.where(side >= 0, 0, np.nan)) for side in (self._human, self._agent))
        low, high = self.item.range or ((0, 1) if self._numbers is None else self._numbers[[0, -1]])
        self._span = float(high - low)

    @cached_property
    def row(self) -> ItemRow:
        row = ItemRow(
            item=self.item.key,
            group=self.group,
            n=int((self._human >= 0).sum()),
            n_agents=int((self._agent >= 0).sum()),
            unanswered=int((self._agent == NO_ANSWER).sum()),
            coding=self.item.coding,
            failures="; ".join(fault.name for fault in self.faults),
        )
        if not self.group:
            found = self._similarity
            verdict = "fail" if any(fault.dissimilar for fault in self.faults) else found.verdict
            row = replace(row, similar=verdict, **interval_columns("distance", found.distance))
        if not self._people:
            return row
        row = replace(row, effective_n=round(self._mean(self._known(self._human)).freedom + 1, 1))
        if self._numbers is not None:
            people, agents = self._values(self._numbers)
            row = replace(row, people_mean=self._mean(people).value, agent_mean=self._mean(agents).value)
            deviation = self._panel.sample.deviation
            row = replace(row, people_sd=deviation(people), agent_sd=deviation(agents), range=self._span)
        if not self._panel.is_paired:
            return row
        if correlation := self._correlation(0.05):
            row = replace(row, tetrachoric=self._tetrachoric(), **interval_columns("correlation", correlation))
        exact = self._mean((self._human == self._agent) + self._known(self._human)).value
        accuracy = interval_columns("accuracy", self._accuracy.share_interval())
        return replace(row, baseline=self._reference.value, exact=exact, **accuracy)

    @cached_property
    def faults(self) -> list[ItemFault]:
        """What was shown to be wrong, with the largest first."""
        found = []
        if (silent := self._panel.unanswered(self._column, self._rows)) > MOST_UNANSWERED:
            found.append(
                ItemFault(
                    "no answer", f"for {silent:.0%}", 2 * silent, dissimilar=silent > self._margin and not self.group
                )
            )
        if not self.group and (shown := self._similarity).verdict == "fail":
            detail = f"a distance of {shown.distance.score:.2f}"
            found.append(
                ItemFault("distributed differently", detail, self._in_sds(shown.distance.score), dissimilar=True)
            )
        if self._people >= FEWEST_TO_CONCLUDE:
            found += sorted(self._biases(), key=lambda fault: fault.size)[-1:]
            found += [*self._spread_faults(), *(self._individual_faults() if self._panel.is_paired else ())]
        return sorted(found, key=lambda fault: -fault.size)

    @cached_property
    def own_faults(self) -> list[ItemFault]:
        """A group's faults that everyone lacks, or that are clearly larger than everyone's."""
        overall = {fault.name: fault.size for fault in self._whole.faults}
        return [fault for fault in self.faults if fault.name not in overall or fault.least > overall[fault.name]]

    @cached_property
    def _similarity(self) -> Similarity:
        return similarity_of(self._panel, self._column, margin=self._margin)

    def _biases(self) -> Iterator[ItemFault]:
        outcomes = outcomes_of(self.item)
        for place, by_option in enumerate(outcomes.values()):
            people, agents = map(self._mean, self._values(by_option))
            bias, low, high = (agents - people).interval(self._alpha / len(outcomes))
            spread = self._panel.sample.deviation(values_of(by_option, self._whole._human)) or self._span / 2
            if low * high <= 0 or abs(bias) <= SMALLEST_BIAS * spread:
                continue
            name, detail = (
                "too high" if bias > 0 else "too low",
                f"by {abs(bias):.3g}: {agents.value:.3g} against {people.value:.3g}",
            )
            if self._numbers is None:
                name = f"{self.item.options[place]} too {'often' if bias > 0 else 'seldom'}"
                detail = f"{agents.value:.0%} against {people.value:.0%}"
                # A rare option has almost no spread of its own to be ranked by.
                spread = self._whole._spread
            least = min(abs(low), abs(high)) / spread
            # Among everyone, the test of similarity decides.
            dissimilar = bool(self.group) and abs(bias) > self._margin * self._span
            yield ItemFault(name, detail, abs(bias) / spread, least, dissimilar)

    def _spread_faults(self) -> Iterator[ItemFault]:
        # Within a group, two options' shares say all.
        if self.group and len(self.item.options) == 2:
            return
        people, agents = self._variance(self._human), self._variance(self._agent)
        ours, theirs = math.sqrt(agents.value), math.sqrt(people.value)
        detail, size = f"a spread of {ours:.3g} against {theirs:.3g}", abs(ours - theirs) / self._whole._spread
        if (agents - people * SPREAD_RATIOS[0] ** 2).interval(self._alpha).high < 0:
            yield ItemFault("too alike", detail, size, dissimilar=True)
        if (agents - people * SPREAD_RATIOS[1] ** 2).interval(self._alpha).low > 0:
            yield ItemFault("too varied", detail, size, dissimilar=True)

    def _individual_faults(self) -> Iterator[ItemFault]:
        others = {"one answer for all": (self._reference, 0.0), "for others": (self._whole._accuracy, _ACCURACY_MARGIN)}
        for name, (other, margin) in others.items():
            shortfall, least, _ = (other - self._accuracy).interval(self._alpha)
            if least > margin:
                detail = f"{self._accuracy.value:.2f} against {other.value:.2f}"
                yield ItemFault(f"less accurate than {name}", detail, self._in_sds(shortfall), self._in_sds(least))
        if self._numbers is not None and self._variance(self._human).value:
            correlation, _, high = self._correlation(self._alpha) or (0, 0, 0)
            if high < _WEAK_CORRELATION:
                detail = f"a correlation of {correlation:.2f}"
                yield ItemFault("hardly follows the person", detail, _WEAK_CORRELATION - correlation)

    def _values(self, by_option: Floats) -> tuple[Floats, Floats]:
        return values_of(by_option, self._human), values_of(by_option, self._agent)

    def _known(self, codes: Codes) -> Floats:
        """Zero where there is an answer and NaN elsewhere, so that adding it leaves the other rows out of a mean."""
        return np.where(codes >= 0, 0, np.nan)

    def _shares(self, codes: Codes) -> Floats:
        totals = np.bincount(codes[codes >= 0], self._panel.weights[codes >= 0], len(self.item.options))
        return totals / totals.sum()

    def _variance(self, codes: Codes) -> Estimate:
        """Without an order, it is half the chance that two answers differ. For two options the two are the same."""
        shares = self._shares(codes)
        if self._numbers is None:
            return self._mean(values_of(np.maximum(0, 1 - 2 * shares + shares @ shares) / 2, codes))
        return self._mean(values_of((self._numbers - shares @ self._numbers) ** 2, codes))

    @cached_property
    def _spread(self) -> float:
        return math.sqrt(self._variance(self._panel.human[:, self._column]).value) or self._span / 2

    def _in_sds(self, share_of_range: float) -> float:
        return share_of_range * self._span / self._whole._spread

    def _closeness(self, answers: Codes) -> Estimate:
        if self._numbers is None:
            return self._mean((answers == self._human) + self._known(self._human))
        apart = np.abs(values_of(self._numbers, answers) - values_of(self._numbers, self._human))
        return self._mean(np.maximum(0, 1 - apart / self._span))

    @cached_property
    def _accuracy(self) -> Estimate:
        return self._closeness(self._agent)

    @cached_property
    def _reference(self) -> Estimate:
        """The accuracy of the best single answer: the commonest, or on a scale the median."""
        shares = self._shares(self._human)
        best = shares.argmax() if self._numbers is None else np.searchsorted(shares.cumsum(), 0.5)
        return self._closeness(np.full_like(self._human, best))

    def _correlation(self, alpha: float) -> Interval | None:
        """With Fisher's interval, at the effective number of people."""
        found = None if self._numbers is None else self._panel.sample.correlation(*self._values(self._numbers))
        if found is None:
            return None
        reach = normal_quantile(1 - alpha / 2) / math.sqrt(found.freedom - 2) if found.freedom > 2.001 else math.inf
        middle = math.atanh(found.value * (1 - 1e-12))
        return Interval(found.value, math.tanh(middle - reach), math.tanh(middle + reach))

    def _tetrachoric(self) -> float | None:
        if len(self.item.options) != 2:
            return None
        weights = self._panel.weights / self._panel.weights[self._human >= 0].mean()
        cells = ((self._human == theirs) & (self._agent == ours) for theirs in (1, 0) for ours in (1, 0))
        return tetrachoric(*(float(weights @ cell) for cell in cells))


def similarity_of(panel: Panel, column: int, *, margin: float, alpha: float = 0.05) -> Similarity:
    item, human, agent = panel.items[column], panel.human[:, column], panel.agent[:, column]
    points = points_of(item)
    ours, theirs = agent >= 0, human >= 0
    if not ours.any():
        return Similarity(distance=Interval(1, 1, 1), spread_ratio=None, verdict="fail", reason="no answer at all")
    places = np.arange(len(item.options)) if points is None else points
    found = similarity(
        places[agent[ours]].tolist(),
        places[human[theirs]].tolist(),
        ordered=points is not None and len(points) > 2,
        scale=(0, 1),
        agent_units=panel.clusters[ours].tolist(),
        human_units=panel.clusters[theirs].tolist(),
        agent_weights=panel.weights[ours].tolist(),
        human_weights=panel.weights[theirs].tolist(),
        margin=margin,
        alpha=alpha,
        comparisons=len(panel.items),
        seed=panel.seed,
    )
    if not (silent := panel.unanswered(column)):
        return found
    # No answer is as far from the person's as can be, or an agent could refuse its way to a match.
    distance = Interval(*(silent + (1 - silent) * value for value in found.distance))
    verdict = "inconclusive" if found.verdict == "pass" and distance.high >= margin else found.verdict
    reason = f"{found.reason}; no answer for {silent:.0%} of the people raises the distance to {distance.score:.3f}"
    return replace(found, distance=distance, verdict=verdict, reason=reason)


def compare_items(panel: Panel, *, margin: float, alpha: float) -> tuple[list[ItemComparison], list[ItemComparison]]:
    """Each item among everyone, and within each group. `alpha` is the error rate of each comparison."""
    items = [ItemComparison(panel, column, margin=margin, alpha=alpha) for column in range(len(panel.items))]
    groups = [
        ItemComparison(panel, column, margin=margin, alpha=alpha, group=f"{trait} = {level}", rows=rows, whole=whole)
        for column, whole in enumerate(items)
        for trait, grouping in panel.groups.items()
        for level, rows in grouping.members()
        if (panel.human[rows, column] >= 0).any()
    ]
    return items, groups


def item_rows(
    items: Sequence[ItemComparison], groups: Sequence[ItemComparison], effects: Sequence[EffectRow]
) -> Iterator[ItemRow]:
    """Everyone's rows. An item that is wrong for a group or in an effect must not look sound in them."""
    for whole in items:
        own, outcomes = [one for one in groups if one.item is whole.item], outcomes_of(whole.item)
        failures = [whole.row.failures, *(f"differs where {one.group}" for one in own if one.own_faults)]
        failures += dict.fromkeys(f"effect {row.verdict}" for row in effects if row.item in outcomes and row.differs)
        similar = "fail" if any(fault.dissimilar for one in own for fault in one.faults) else whole.row.similar
        yield replace(whole.row, failures="; ".join(filter(None, failures)), similar=similar)


def findings_of(items: Sequence[ItemComparison], groups: Sequence[ItemComparison]) -> Iterator[SurveyFinding]:
    """A finding for each item and group. A fault that everyone or every group has is said only once."""
    for whole in items:
        key, own = whole.item.key, [one for one in groups if one.item is whole.item]
        left = {one.group: {fault.name: fault for fault in one.own_faults} for one in own}
        hidden = any(fault.dissimilar and fault not in one.own_faults for one in own for fault in one.faults)
        if whole.faults:
            finding = _finding(key, whole.faults)
            yield replace(finding, dissimilar=finding.dissimilar or hidden)
        for trait in dict.fromkeys(group.partition(" = ")[0] for group in left):
            levels = [faults for group, faults in left.items() if group.startswith(f"{trait} = ")]
            shared = [name for name in levels[0] if len(levels) > 1 and all(name in faults for faults in levels)]
            if worst := [max((faults.pop(name) for faults in levels), key=lambda f: f.size) for name in shared]:
                worst = [fault._replace(detail=f"at worst {fault.detail}") for fault in worst]
                yield replace(_finding(f"{key}, in every group of {trait}", worst), about="groups")
        for group, faults in left.items():
            if faults:
                yield replace(_finding(f"{key}, where {group}", list(faults.values())), about="groups")


def _finding(place: str, faults: Sequence[ItemFault]) -> SurveyFinding:
    said = "; ".join(f"{fault.name} ({fault.detail})" for fault in faults)
    size, dissimilar = max(fault.size for fault in faults), any(fault.dissimilar for fault in faults)
    return SurveyFinding(text=f"{place}: {said}.", size=round(size, 3), about="items", dissimilar=dissimilar)
