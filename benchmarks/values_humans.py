"""Derives the figures in persona_test/values/checks/_humans.py: python benchmarks/values_humans.py DATA_FOLDER"""

import itertools
import sys
from pathlib import Path

import numpy as np

from persona_test.files.tables import read_table
from persona_test.values import SCHWARTZ_VALUES, load_questionnaire
from persona_test.values.checks._routine import overlap, typicality

# The simulation has one kind for escorting, errands and fuel, and one for all travel.
MERGED = {"t_a01": "t_a05", "t_a06": "t_a05", "t_a08": "t_a11"}


def priorities(folder):
    norms = load_questionnaire(folder / "items.tsv", folder / "answers.csv").norms
    order = [norms.values.index(value.name) for value in SCHWARTZ_VALUES]
    print(f"PVQ-21, {norms.people} people: mean, then covariances")
    for at in order:
        print(
            f"  {norms.values[at]:15}{norms.means[at]:7.3f}  ", *(f"{norms.covariances[at][to]:6.3f}" for to in order)
        )


def diaries(path):
    days = sorted(read_table(path).rows, key=lambda row: (row["individ"], int(row["day"])))
    pairs = [pair for pair in itertools.pairwise(days) if pair[0]["individ"] == pair[1]["individ"]]

    def budget(day, merged):
        minutes = {}
        for key in (key for key in day if key.startswith("t_a")):
            minutes[merged.get(key, key)] = minutes.get(merged.get(key, key), 0) + int(day[key])
        return minutes

    def shared(pairs, merged):
        return [overlap(budget(first, merged), budget(second, merged)) for first, second in pairs]

    values = shared(pairs, {})
    adjacent = [pair for pair in pairs if int(pair[1]["day"]) - int(pair[0]["day"]) == 1]
    print(f"Diaries, {len(pairs)} pairs: mean {np.mean(values):.3f}, SD {np.std(values):.3f}")
    print("  every fifth percentile:", *np.percentile(values, range(0, 101, 5)).round(3))
    print(f"  mean variety score {np.mean([typicality(value) for value in values]):.3f}")
    print(f"  in the simulation's kinds {np.mean(shared(pairs, MERGED)):.3f}")
    print(f"  {len(adjacent)} pairs with no day between {np.mean(shared(adjacent, {})):.3f}")


def needs(path):
    adults = [row for row in read_table(path).rows if int(row["age"]) >= 18]
    inside = np.ones(len(adults), bool)
    for column in ("act_pcare", "act_food"):
        minutes = np.array([int(row[column]) for row in adults])
        low, high = np.percentile(minutes, [5, 95])
        inside &= (low <= minutes) & (minutes <= high)
        print(f"ATUS {column}, {len(adults)} adults: 5% {low:.0f}, mean {minutes.mean():.0f}, 95% {high:.0f}")
    print(f"  inside both ranges {inside.mean():.3f}")


if __name__ == "__main__":
    data = Path(sys.argv[1])
    priorities(data / "gss-pvq21")
    diaries(data / "timeuse" / "apollo.csv")
    needs(data / "timeuse" / "atus2014.csv")
