"""A random sample of a run's judged texts for people to label, and the means that their labels correct."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.core.seeding import digest
from persona_test.judges._labelled import NOT_ASKED, is_present, read_label
from persona_test.judges._rubric import Rubric
from persona_test.judges._stored import FORMAT
from persona_test.stats import Interval, auc, ppi_mean

_COLUMNS = ("format", "id", "group", "context", "text")


@dataclass(frozen=True, kw_only=True)
class Judged:
    id: str
    unit: str
    text: str
    context: str
    score: float


@dataclass(kw_only=True)
class Population:
    """Every rating that one check made on one rubric."""

    check: str
    dimension: str
    rubric: Rubric
    ratings: list[Judged] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Correction:
    population: Population
    labelled: int
    # Rows of the sheet that asked for a label and have none.
    blank: int
    judge_mean: float
    corrected: Interval
    auc: Interval | None


def populations(cases: Iterable[tuple[str, str, CaseResult]]) -> list[Population]:
    """Group a run's ratings. Each case comes with its check's id and name."""
    found: dict[tuple[str, str], Population] = {}
    for check, dimension, case in cases:
        first_contexts: dict[tuple[str, str], str] = {}
        judgements = case.judgements if case.score is not None else ()
        for judgement, entry in ((each, rating) for each in judgements for rating in each.ratings):
            name, text, context = judgement.subject, entry.text, entry.context
            # Rubrics share a text's row, but one rubric that judged it in two contexts needs two.
            apart = [] if first_contexts.setdefault((name, text), context) == context else [context]
            if (check, name) not in found:
                scale = judgement.scale
                assert scale
                rubric = Rubric(name, scale.question, scale.low, scale.high, dict(scale.levels))
                found[check, name] = Population(check=check, dimension=dimension, rubric=rubric)
            population = found[check, name]
            low, high = population.rubric.low, population.rubric.high
            population.ratings.append(
                Judged(
                    # The letter keeps a spreadsheet from reading an id as a number.
                    id="t" + digest(case.unit, case.id, text, *apart)[:12],
                    unit=case.unit,
                    text=text,
                    context=context,
                    score=min(1.0, max(0.0, (entry.value - low) / (high - low))),
                )
            )
    if not found:
        raise InputError("No check of this run has a judge's rating, so there is nothing to label.")
    return [found[key] for key in sorted(found)]


def export_sheet(path: Path, judged: Sequence[Population], *, size: int, seed: int) -> tuple[int, Path]:
    """Up to `size` texts per rubric of a check, without the judge's scores. Gives the rows and the guide's path."""
    from persona_test.files.writing import write_csv, write_text

    columns = _rubric_columns(judged)

    # One key per text, so that rubrics that judged the same texts sample the same, and any top part of the sheet
    # is a random sample too.
    def random_key(text_id: str) -> str:
        return digest(seed, "label sheet", text_id)

    rows: dict[str, dict[str, str]] = {}
    for population in judged:
        by_id = {rating.id: rating for rating in population.ratings}
        for rating in (by_id[text_id] for text_id in sorted(by_id, key=random_key)[:size]):
            start = {"format": str(FORMAT), "id": rating.id, "group": rating.unit, "context": "", "text": rating.text}
            row = rows.setdefault(rating.id, start | dict.fromkeys(columns.values(), NOT_ASKED))
            row["context"] = row["context"] or rating.context
            row[columns[population.rubric.name]] = ""
    header = [*_COLUMNS, *columns.values()]
    write_csv(path, header, [[rows[text_id][column] for column in header] for text_id in sorted(rows, key=random_key)])
    guide = path.with_suffix(".guide.txt")
    write_text(guide, _guide({columns[population.rubric.name]: population.rubric for population in judged}))
    return len(rows), guide


def correct(path: Path, judged: Sequence[Population], *, seed: int = 0) -> list[Correction]:
    from persona_test.files.problems import Problems
    from persona_test.files.tables import column_name, read_table

    rows = read_table(path, required=("id",)).rows
    columns = {name: column_name(column) for name, column in _rubric_columns(judged).items()}
    rubrics = {population.rubric.name: population.rubric for population in judged}
    known = {rating.id for population in judged for rating in population.ratings}
    problems = Problems()
    labels: dict[str, dict[str, float | None]] = {name: {} for name in rubrics}
    seen = set()
    for row in rows:
        if row.get("format", "").removesuffix(".0") not in ("", str(FORMAT)):
            raise InputError(f"{path} is a sheet of format {row['format']}; this reads {FORMAT}. Upgrade persona-test.")
        if row["id"] not in known:
            problems.add(row.place, f"this run has no text {row['id']!r}. Give the run that the sheet came from.")
        elif row["id"] in seen:
            problems.add(row.place, f"{row['id']} is there twice. Keep one row, with the mean of its labels.")
        seen.add(row["id"])
        for name, rubric in rubrics.items():
            cell = row.get(columns[name], NOT_ASKED)
            try:
                if cell.strip().casefold() != NOT_ASKED:
                    labels[name][row["id"]] = read_label(cell, rubric)
            except ValueError as problem:
                problems.add(row.place, str(problem))
    problems.raise_if_any()
    found = [_correction(population, labels[population.rubric.name], seed) for population in judged]
    if not any(found):
        raise InputError(f"{path} holds no label yet. Fill in its empty cells.")
    return [correction for correction in found if correction]


def _correction(population: Population, labels: Mapping[str, float | None], seed: int) -> Correction | None:
    ratings = population.ratings
    given = [(rating, label) for rating in ratings if (label := labels.get(rating.id)) is not None]
    if not given:
        return None
    scores, units = [rating.score for rating in ratings], [rating.unit for rating in ratings]
    return Correction(
        population=population,
        labelled=len(given),
        blank=sum(rating.id in labels for rating in ratings) - len(given),
        judge_mean=sum(scores) / len(scores),
        corrected=ppi_mean(scores, [labels.get(rating.id) for rating in ratings], units),
        auc=auc(
            [rating.score for rating, _ in given],
            [is_present(label) for _, label in given],
            [rating.unit for rating, _ in given],
            seed=seed,
        ),
    )


def _rubric_columns(judged: Sequence[Population]) -> dict[str, str]:
    """A column for each rubric's name, distinct from all others as a table's reader sees them."""
    from persona_test.files.tables import column_name

    rubrics: dict[str, Rubric] = {}
    columns: dict[str, str] = {}
    for rubric in (population.rubric for population in judged):
        if rubrics.setdefault(rubric.name, rubric) != rubric:
            raise InputError(f"Two different rubrics are named {rubric.name!r}. Choose one check with --check.")
        column = rubric.name
        while rubric.name not in columns and column_name(column) in map(column_name, [*_COLUMNS, *columns.values()]):
            column += " label"
        columns.setdefault(rubric.name, column)
    return columns


def _guide(rubrics: Mapping[str, Rubric]) -> str:
    lines = [f"Fill in the empty cells from the top down, skipping no row. Leave {NOT_ASKED} as it is."]
    for column, rubric in rubrics.items():
        lines += ["", f"{column} ({rubric.low:g} to {rubric.high:g}): {rubric.question}"]
        lines += [f"  {at:g}: {meaning}" for at, meaning in sorted(rubric.levels.items())]
    return "\n".join(lines) + "\n"
