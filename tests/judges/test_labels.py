import json
import shutil
from pathlib import Path

import pytest

from persona_test.cli import main
from persona_test.files.tables import read_table
from persona_test.files.writing import write_csv
from tests.support.server import ScriptedServer

SAMPLE = Path(__file__).parents[1] / "samples" / "v1" / "label-sheet.csv"
SPEC = """
from persona_test import Persona, Question, dimension

questions = [Question("q", Persona(f"p{n}", "Ana", "A baker."), f"=text {n}") for n in range(60)]

@dimension("voice.warmth", question=questions, graded=True)
def test_is_warm(judge, question):
    return judge.rate(question.text, "How warm?").score
"""


def true_warmth(text):
    return int(text.strip('"').split()[-1]) % 7


@pytest.fixture
def run(pytester):
    """Its judge gives 3 points too many. The true mean is 0.29."""
    pytester.makepyfile(SPEC)
    with ScriptedServer(lambda messages: str(3 + true_warmth(messages[-1]["content"].splitlines()[0]))) as server:
        result = pytester.runpytest("-pno:asyncio", "--persona-judge", server.model, "--persona-out", "run")
    result.assert_outcomes(passed=1)


def fill(label):
    table = read_table("sheet.csv")
    write_csv("sheet.csv", table.columns, [{**row, "how_warm?": label(row["text"])} for row in table.rows])


def test_a_few_labels_correct_a_biased_judge(run, capsys):
    assert main(["labels", "export", "run", "sheet.csv", "--size", "20"]) == 0
    rows = read_table("sheet.csv").rows
    assert len(rows) == 20
    assert all(row["text"].startswith("=text") and row["how_warm?"] == "" for row in rows)
    assert '"=text' not in Path("sheet.csv").read_text(encoding="utf-8")
    assert "How warm?" in Path("sheet.guide.txt").read_text()
    assert main(["labels", "import", "run", "sheet.csv"]) == 4

    fill(true_warmth)
    assert main(["labels", "import", "run", "sheet.csv"]) == 0
    (mean,) = json.loads(Path("run/corrected.json").read_text())["means"]
    assert (mean["judged"], mean["labelled"]) == (60, 20)
    assert (mean["judge_mean"], mean["score"]) == pytest.approx((0.59, 0.29))
    assert mean["low"] < 0.29 < mean["high"] < 0.59

    labelled = Path("sheet.csv").read_bytes()
    assert main(["labels", "export", "run", "sheet.csv"]) == 4
    assert Path("sheet.csv").read_bytes() == labelled


def test_a_sheet_of_format_1_opens_and_a_wrong_one_is_refused(run, capsys):
    shutil.copy(SAMPLE, "sheet.csv")
    assert main(["labels", "import", "run", "sheet.csv"]) == 0
    assert "1 cells are still empty" in capsys.readouterr().out
    header, first, second, *_ = SAMPLE.read_text(encoding="utf-8-sig").splitlines()
    for lines, expected in (
        ([first, first, second.replace('"t', '"x', 1)], ["twice", "no text"]),
        ([first.replace('"1"', '"2"', 1)], ["Upgrade"]),
        ([first.rpartition(",")[0] + ",85"], ["row 2", "from 0 to 10"]),
    ):
        Path("sheet.csv").write_text("\n".join([header, *lines]))
        assert main(["labels", "import", "run", "sheet.csv"]) == 4
        message = capsys.readouterr().err
        assert all(part in message for part in expected), message
