"""A judge against the coders of Europolis, on the groups that the default judge was not chosen on.

Run: python -m benchmarks.judge_people EUROPOLIS_FOLDER [JUDGE [CALIBRATION_FOLDER]]
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from persona_test.deliberation import load_europolis
from persona_test.judges import calibrate, open_judge, save_calibration
from persona_test.models import open_model
from persona_test.models.options import DEFAULT_JUDGE


def main(folder, name=DEFAULT_JUDGE, store_in=None):
    table = load_europolis(folder)
    held_out = sorted(set(table.groups))[1::2]
    table = table.rows([row for row, group in enumerate(table.groups) if group in held_out])
    table = replace(table, name="Europolis, in groups kept apart")
    judge = open_judge(name, lambda name: open_model(name, cache="off"), calibration_dir=None)
    judge.rate_all("This loads the judge.", table.rubrics)
    start = time.perf_counter()
    found = calibrate(judge, table)
    print(f"{len(table.texts)} turns, {(time.perf_counter() - start) / len(table.texts):.2f} s each")
    if store_in:
        save_calibration(judge.name, found, Path(store_in))
    rows = {name: (one.auc[0], one.word_count_auc[0], one.equal_length_auc) for name, one in found.items()}
    print(f"{'rubric':<18} AUC    words  at equal length")
    for label, row in (*rows.items(), ("mean", map(fmean, zip(*rows.values(), strict=True)))):
        print(f"{label:<18}", *(f"{figure:.3f} " for figure in row))
    for rubric in table.rubrics:
        values = [judge.rate(text, rubric).value for text in table.texts]
        print(f"{rubric.name}: mean {fmean(values):.1f}, and {fmean(value >= 7 for value in values):.0%} reach 7")


if __name__ == "__main__":
    main(*sys.argv[1:])
