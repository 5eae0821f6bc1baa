import re
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import pytest

from persona_test.cli import main
from persona_test.files.tables import read_table
from tests.reports.conftest import browser  # noqa: F401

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
    assert "<i>pick: <b>, b - a" in "".join(ElementTree.fromstring(written["effects.svg"]).itertext())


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


def test_repeated_options_add_up():
    Path("people.csv").write_text("a,b,y\n" + "".join(f"{n % 2},{'xyz'[n % 3]},{n % 2 + n % 5}\n" for n in range(120)))
    options = ["--condition=a", "--condition=b", "--control=z", "--control=a=1", "--out=out"]
    assert main(["survey", "people.csv", "people.csv", *options]) == 0
    rows = read_table("out/effects.csv").rows
    assert [(row["factor"], row["contrast"]) for row in rows] == [("a", "0 - 1"), ("b", "x - z"), ("b", "y - z")]
    assert float(rows[0]["people"]) == pytest.approx(-1)


def test_the_report_states_the_version_settings_and_seed_and_links_every_file():
    assert main([*COMMAND, "--condition=arm", "--groups=arm", "--seed=7", "--missing=-9"]) == 0
    page, method = (Path("out", name).read_text(encoding="utf-8") for name in ("report.html", "method.txt"))
    stated = version("persona-test"), "seed 7", "missing -9", "Student's", "Fisher's", "Korn and Graubard's", "Welch's"
    assert [part for part in stated if part not in method] == []
    files = {path.name for path in Path("out").iterdir()} - {"report.html", "written.json"}
    assert set(re.findall(r'href="([^"]+)"', page)) == files >= {"groups.svg", "groups.csv", "effects.svg"}
    assert "ship" not in page


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--scale=s=trust,trsut", "trsut"),
        ("--scale=s=trust", "two or more items"),
        ("--scale=s=trust,<i>pick", "no known order"),
        ("--weight=arm", "people.csv, row 3, arm"),
        ("--control=c", "not among the conditions"),
        ("--cluster=household", "no column named 'household'"),
        ("--keep=arm=c", "leaves nobody"),
    ],
)
def test_a_bad_option_is_named(capsys, option, message):
    assert (main([*COMMAND, "--condition=arm", option]), Path("out").exists()) == (4, False)
    assert message in capsys.readouterr().err


def test_on_a_dark_phone_charts_are_legible_and_rows_keep_their_names(browser):  # noqa: F811
    assert main([*COMMAND, "--condition=arm", "--groups=arm"]) == 0
    page = browser.new_page(viewport={"width": 375, "height": 700}, color_scheme="dark")
    page.goto(Path("out/report.html").resolve().as_uri())
    sizes = page.eval_on_selector_all("svg text", "all => all.map(text => 13 * text.getScreenCTM().a)")
    colours = page.eval_on_selector_all("svg", "all => all.map(svg => getComputedStyle(svg).backgroundColor)")
    assert min(sizes) >= 12 and set(colours) == {"rgb(18, 18, 18)"}
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    table = page.get_by_role("region", name="Items", exact=True)
    assert table.evaluate("table => { table.scrollLeft = 500; return table.scrollLeft }") == 500
    assert table.get_by_role("rowheader", name="trust").bounding_box()["x"] >= 0
