"""How well the pick behind goal_alignment agrees with ValueEval's labellers.

python benchmarks/values_judge.py VALUEEVAL_FOLDER JUDGE [TEXTS]

`persona-test calibrate` has a judge rate each value by itself. This asks the check's own question, one value out of
ten, of validation premises.
"""

import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean

from persona_test.core.recording import together
from persona_test.judges import open_judge
from persona_test.models import open_model
from persona_test.stats import auc, case_interval
from persona_test.values import SCHWARTZ_VALUES, ValuePrompts
from persona_test.values._valueeval import load_valueeval
from persona_test.values.checks import ask_judge


def main(folder, name, size):
    table = load_valueeval(Path(folder), "validation").sample(size, seed=0)
    with ExitStack() as stack:
        judge = open_judge(name, lambda name: stack.enter_context(open_model(name)), calibration_dir=None)
        weights = together(lambda text: ask_judge(judge.weigh, text, SCHWARTZ_VALUES, ValuePrompts()), table.texts)
    picks = [max(row, key=row.get) for row in weights]
    hits = case_interval([table.labels[pick][at] for at, pick in enumerate(picks)])
    rates = {name: fmean(labels) for name, labels in table.labels.items()}
    areas = [auc([row[name] for row in weights], labels) for name, labels in table.labels.items()]
    print(
        f"{len(picks)} premises; macro AUC {fmean(a.score for a in areas if a):.3f} over {sum(map(bool, areas))} values"
    )
    print(f"The pick is among people's labels: {hits.score:.2f} [{hits.low:.2f}, {hits.high:.2f}]")
    print(f"The same picks, shuffled: {fmean(rates[pick] for pick in picks):.2f}")
    print("Picks:", ", ".join(f"{name} {picks.count(name)}" for name in rates))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 10_000)
