"""From a panel of answers to a study: its tables, its ranked findings, its charts and its account of the method."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from persona_test.core import VERSION
from persona_test.surveys.study.effects import check_controls, compare_effects
from persona_test.surveys.study.estimates import estimates_of
from persona_test.surveys.study.exhibits import charts_of, has_few_answers
from persona_test.surveys.study.figures import figures_of
from persona_test.surveys.study.items import SMALLEST_BIAS, compare_items, findings_of, item_rows
from persona_test.surveys.study.panel import FEWEST_TO_CONCLUDE, RESAMPLES, Panel
from persona_test.surveys.study.results import ShareRow, StudySettings, SurveyStudy, Tables, finite
from persona_test.surveys.study.scales import MARGIN, compare_scales, correlation_findings

# The chance of any false finding about items, groups, scales and correlations together. Effects have 5% of their own.
_ALPHA = 0.01


# A measure that does not exist, such as a ratio to no spread, is NaN until it becomes None.
@np.errstate(invalid="ignore", divide="ignore")
def analyse(
    everyone: Panel, settings: StudySettings, *, overall: bool = True, options: Sequence[str] = ()
) -> SurveyStudy:
    """`overall` adds the figures over all items, which take the most time. `options` are recorded with the method."""
    check_controls(everyone, settings.controls)
    panel = everyone.compared()
    groups = sum(len(grouping.levels) for grouping in panel.groups.values())
    alpha = _ALPHA / (len(panel.items) * (1 + groups) + len(settings.scales) + 1)
    by_item, by_group = compare_items(panel, margin=settings.distance_margin, alpha=alpha)
    effects, wrong_effects = compare_effects(panel, settings)
    scales, wrong_scales = compare_scales(panel, settings.scales, alpha)
    estimates, doubts = estimates_of(everyone, settings.controls)
    findings = [*findings_of(by_item, by_group), *wrong_effects, *wrong_scales, *correlation_findings(panel, alpha)]
    tables = Tables(
        findings=sorted(findings, key=lambda finding: -finding.size),
        items=list(item_rows(by_item, by_group, effects)),
        groups=[one.row for one in by_group],
        distributions=list(_shares(panel)),
        effects=effects,
        scales=scales,
        estimates=estimates,
        overall=figures_of(panel) if overall and panel.items else [],
    )
    if unanswered := [item.key for item in everyone.items if item not in panel.items]:
        doubts.append(
            f"No person answered {', '.join(unanswered)}, so the agents' answers are neither checked nor corrected. "
            "Ask about 100 of the people, drawn at random."
        )
    margins = f"distance margin {settings.distance_margin:g}", f"effect margin {settings.effect_margin:g}"
    scale_items = (f"scale {name} = {' '.join(items)}" for name, items in settings.scales.items())
    stated = [*options, *(f"control {name}" for name in settings.controls), *scale_items, *margins]
    return SurveyStudy(
        summary=_summary(tables),
        tables=tables,
        charts=charts_of(panel, tables),
        notes=[*everyone.notes, *doubts],
        method=" ".join(_method(panel, tables, stated)),
    )


def _shares(panel: Panel) -> Iterator[ShareRow]:
    ours, theirs = panel.observed
    for item, people, agents in zip(panel.items, theirs.shares, ours.shares, strict=True):
        if has_few_answers(item.options):
            for answer, person, agent in zip(item.options, people[0], agents[0], strict=True):
                yield ShareRow(item=item.key, answer=answer, people=finite(person), agent=finite(agent))


def _summary(tables: Tables) -> str:
    count = len(tables.findings)
    shown = f"The agents were shown to differ from the people in {count} way{'s' * (count > 1)}."
    none = "No difference between the agents and the people was shown, which is no proof that they match."
    verdicts: dict[str, Counter[str | None]] = {
        "items' distributions": Counter(row.similar for row in tables.items),
        "effects": Counter(row.verdict for row in tables.effects),
        "scales": Counter(row.verdict for row in tables.scales),
    }
    matched = [f"{own['pass'] + own['matches']} of {own.total()} {what}" for what, own in verdicts.items() if own]
    if not matched:
        return "Nothing was compared, because no person answered."
    return f"{shown if count else none} A match within the margin was shown for {', '.join(matched)}."


def _method(panel: Panel, tables: Tables, settings: Sequence[str]) -> Iterator[str]:
    others = "those of their own agents" if panel.is_paired else "those of an independent sample of agents"
    weights = "with survey weights" if len(set(panel.weights)) > 1 else "without weights"
    yield (
        f"We compared the answers of {panel.people:,} people with {others}, {weights}, using persona-test "
        f"{VERSION} with the seed {panel.seed} and these settings: {'; '.join(settings)}. "
        "Numeric codes were taken as a scale. Means and their differences have Student's 95% intervals, "
        "from linearised standard errors that are clustered by person, with degrees of freedom from Kish's "
        "effective sample size. The distance between two distributions is Wasserstein's over the scale's range, "
        "or total variation for unordered options. "
        "Each of its two bounds is one-sided at 95%, from 1,000 bootstrap resamples of people. An item is similar if "
        "the upper bound is under the margin and the 90% bootstrap interval of the ratio of standard deviations lies "
        "within 0.8 to 1.25, and dissimilar if either is shown to lie outside, at 5% over all items."
    )
    if panel.is_paired:
        yield (
            "Means, accuracy and correlations use the pairs in which both answered. Accuracy is one less the mean "
            "absolute difference over the scale's range, or for unordered options the share of equal answers. It has "
            "Korn and Graubard's 95% interval, and its reference gives everyone the people's median "
            "or commonest answer. Correlations are Pearson's, with Fisher's 95% intervals, and tetrachoric ones are "
            "added for items with two options."
        )
    yield (
        f"Any other fault of an item, a group, a scale or a correlation is named only where at least "
        f"{FEWEST_TO_CONCLUDE} people support it, with a Bonferroni correction to {_ALPHA:.0%} over those comparisons. "
        f"A bias must also exceed {SMALLEST_BIAS:g} standard deviations, and a difference of correlations {MARGIN:g}."
    )
    if tables.effects:
        yield (
            "An effect is a difference of means between two levels of a factor, with a 95% interval on Welch's "
            "degrees of freedom. Two effects match if the 95% interval of their difference lies within the margin, in "
            "pooled standard deviations of the people's answers, and within half of the people's effect where that is "
            f"significant. They differ if that difference is significant at 5% after a Bonferroni correction for "
            f"{len(tables.effects)} effect{'s' * (len(tables.effects) > 1)}."
        )
    if tables.scales:
        yield (
            f"Scales were compared on complete cases, with {RESAMPLES} bootstrap resamples of people. A scale passes "
            f"if the 90% normal bootstrap intervals put the difference in Cronbach's alpha within {MARGIN:g} and the "
            "ratio of the scores' standard deviations within 0.8 to 1.25, and the upper 95% percentile bound of the "
            f"mean absolute difference between item correlations is under {MARGIN:g}."
        )
    if tables.estimates:
        yield (
            "Corrected estimates use prediction-powered inference (PPI++; Angelopoulos, Duchi and Zrnic 2023), which "
            "assumes that the people who answered are a random sample of those with agents. Means and effects have "
            "Student's 95% intervals, and shares have Korn and Graubard's."
        )
    if tables.overall:
        yield f"The figures over all items have symmetric 95% percentile intervals from {RESAMPLES} such resamples."
