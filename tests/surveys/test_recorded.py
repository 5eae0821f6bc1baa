from pathlib import Path
from xml.etree import ElementTree

import pytest

from persona_test.cli import main
from persona_test.files.tables import read_table

COMMAND = ["survey", "people.csv", "agents.csv", "--id", "id", "--out", "out"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people = [f"{n},p{n}@example.org,{'ab'[n % 2]},{n % 5 + n % 2},{('<b>', '=A1', 'x_y')[n % 3]}" for n in range(120)]
    agents = [f"{n}.0;p{n}@example.org;{n % 5 + 3 * (n % 2)},0;<B>" for n in reversed(range(1, 121))]
    Path("people.csv").write_text("\n".join(["id,email,arm,trust,<i>pick", *people]))
    Path("agents.csv").write_text("\n".join(["ID;Email;Trust;<i>pick", *agents]))


def test_it_writes_tables_and_charts_in_which_text_stays_text(capsys):
    assert main([*COMMAND, "--condition", "arm", "--groups", "arm"]) == 0
    trust, pick = read_table("out/items.csv").rows
    assert (trust["n"], float(trust["exact"]), float(pick["accuracy"])) == pytest.approx(("119", 59 / 119, 39 / 119))
    effect = read_table("out/effects.csv").rows[0]
    assert (effect["contrast"], effect["verdict"]) == ("b - a", "exaggerated")
    assert float(effect["difference"]) == pytest.approx(2)
    printed = capsys.readouterr().out
    assert "1 people with no agent" in printed and "trust, where arm = b: " in printed
    written = {path.name: path.read_text(encoding="utf-8") for path in Path("out").iterdir()}
    assert "example.org" not in str(written)
    assert "<i>" not in written["report.html"] and "x\\_y" in written["tables.tex"]
    assert "<i>pick: <b>, b - a" in ElementTree.fromstring(written["effects.svg"]).itertext()


def test_it_replaces_only_what_it_wrote(capsys):
    assert main([*COMMAND, "--condition", "arm"]) == main(COMMAND) == 0
    assert not Path("out/effects.csv").exists()
    Path("out/method.txt").write_text("Edited.")
    assert (main(COMMAND), Path("out/method.txt").read_text()) == (4, "Edited.")
    assert "method.txt" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        ("id,trust\n1,2\n1,3", "row 3: it has the same id as row 2"),
        ("id,trust\nx,2", "No id of agents.csv"),
        ("id,trust\n1,Agree\n2,Agree", "codes and the other labels"),
        ("id,other\n1,2", "share no column"),
    ],
)
def test_what_cannot_be_joined_is_refused(capsys, agents, message):
    Path("agents.csv").write_text(agents)
    assert (main(COMMAND), Path("out").exists()) == (4, False)
    assert message in capsys.readouterr().err
