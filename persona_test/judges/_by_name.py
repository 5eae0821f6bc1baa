"""From the string of `--persona-judge` to a judge."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from persona_test.judges._inference import InferenceJudge
from persona_test.judges._judge import Judge
from persona_test.judges._stored import DEFAULT_DIR
from persona_test.models.options import DEFAULT_JUDGE

if TYPE_CHECKING:
    from persona_test.models import Model

FITTED = "fitted:"


def open_judge(
    name: str, open_model: Callable[[str], Model], *, calibration_dir: str | Path | None = DEFAULT_DIR
) -> Judge:
    """`name` is a model's string, or `fitted:FILE`, or `fitted:FILE+MODEL`.

    A fitted judge leaves the rubrics that it was not fitted to, and all picks and ranks, to MODEL or the default.
    """
    if name.startswith("nli:"):
        return InferenceJudge(open_model(name), calibration_dir=calibration_dir)
    if not name.startswith(FITTED):
        return Judge(open_model(name), calibration_dir=calibration_dir)

    from persona_test.judges._fitted import FittedJudge

    file, other = name.removeprefix(FITTED), ""
    if not Path(file).is_file():
        stem, plus, other = file.partition(".json+")
        file = f"{stem}.json" if plus else file
    rest = open_judge(other or DEFAULT_JUDGE, open_model, calibration_dir=calibration_dir)
    return FittedJudge(Path(file), rest.model, rest)
