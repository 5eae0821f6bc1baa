"""The records of an invented Senate of eight, in the layouts of the real sources."""

import csv
import json
import textwrap

# Bioguide id, Voteview's name, state, party code, score, birthplace, college, office
SENATORS = [
    ("A1", "ALDER, Ann", "ME", 100, -0.60, "Ashby", "Orrin College", "mayor of Ashby"),
    ("B1", "BIRCH, Robert (Bo), Jr.", "OH", 100, -0.50, "Brindle", "Pell University", "governor of Ohio"),
    ("C1", "CORTEZ VALE, Cy", "NV", 100, -0.40, "Corrow", "Quill College", "mayor of Corrow"),
    ("D1", "DUNN, Di", "VT", 328, -0.30, "Dalmer", "Rook University", "governor of Vermont"),
    ("E1", "McELM, Ed", "TX", 200, 0.30, "Eskley", "Sarn College", "mayor of Eskley"),
    ("F1", "FERN, Flo", "UT", 200, 0.40, "Fenwick", "Tarn University", "governor of Utah"),
    ("G1", "GORSE, Gil", "FL", 200, 0.50, "Garrow", "Ulm College", "mayor of Garrow"),
    ("H1", "GORSE, Hal", "SC", 200, 0.60, "Hythe", "Vane University", "governor of South Carolina"),
]
# Date, bill, question, description
ROLL_CALLS = [
    ("2023-03-01", "S1", "On Passage of the Bill", "A bill to plant hedges."),
    ("2024-01-01", "PN7", "On the Nomination", "Pat Quince, of Iowa, to be a Judge"),
    ("2024-02-01", "SRES2", "On the Motion to Table", "A resolution on kites."),
    ("2024-02-02", "S3", "On the Motion", "A bill to paint bridges."),
    ("2024-02-03", "", "On the Motion to Adjourn", ""),
    ("2024-02-04", "HR815", "On Passage of the Bill", "A bill on veterans' travel costs."),
    ("2024-02-05", "HR815", "On the Amendment", "To fund lighthouses."),
    ("2024-02-05", "HR815", "On the Amendment", "To fund lighthouses."),
]
LEFT = (
    "Congress must give every migrant a fair hearing, and the cruel refusal of Republicans to fund judges at the border"
)
RIGHT = (
    "Congress must finish the wall along the border, and the reckless refusal of Democrats to deport those who cheat"
)
ENDINGS = ["shames", "weakens and divides", "has long been a danger to", "costs far too much for"]


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def write_voteview(folder):
    """The first four vote yea and the others nay. A1 turns independent in 2024, and H1 misses roll call 2."""
    header = ["chamber", "icpsr", "bioguide_id", "bioname", "state_abbrev", "party_code", "nominate_dim1"]
    members = [["Senate", f"{n}.0", *senator[:5]] for n, senator in enumerate(SENATORS, 1)]
    members += [["Senate", 91, "A1", "ALDER, Ann", "ME", 328, 0.9], ["President", 99, "", "NOBODY, No", "USA", 100, ""]]
    write_rows(folder / "voteview" / "S118_members.csv", [header, *members])
    header = ["rollnumber", "date", "bill_number", "vote_question", "vote_desc", "vote_result"]
    rows = [[number, *roll_call, "Agreed to"] for number, roll_call in enumerate(ROLL_CALLS, 1)]
    write_rows(folder / "voteview" / "S118_rollcalls.csv", [header, *rows])
    votes = [
        [number, 91 if icpsr == 1 and number > 2 else icpsr, 9 if (number, icpsr) == (2, 8) else 1 if icpsr <= 4 else 6]
        for number in range(1, len(ROLL_CALLS) + 1)
        for icpsr in (*range(1, 9), 99)
    ]
    write_rows(folder / "voteview" / "S118_votes.csv", [["rollnumber", "icpsr", "cast_code"], *votes])


def write_biographies(folder):
    (folder / "bioguide").mkdir()
    for number, (id, _, _, _, _, town, college, office) in enumerate(SENATORS):
        text = (
            f"A Senator from Nowhere; born in {town}, Kent County, May 1, {1950 + 3 * number}; B.A., {college}, 1980;"
            f"&nbsp;{office} 1990-1994; resigned on May 2, 2024; became a lighthouse keeper."
        )
        (folder / "bioguide" / f"{id}.json").write_text(json.dumps({"profileText": text}))


def speech(number):
    return f"{LEFT if number < 4 else RIGHT} {ENDINGS[number % 4]} this whole country of ours."


def write_record(folder):
    def paragraph(text):
        return textwrap.fill(text, 70, initial_indent="  ", drop_whitespace=False).replace("\n ", " \n")

    speakers = ["Ms. ALDER", "Mr. BIRCH", "Ms. CORTEZ VALE", "Ms. DUNN", "Mr. McELM", "Mrs. FERN"]
    speakers += ["Mr. GORSE of Florida", "Mr. GORSE of South Carolina"]
    filler = "I visited the border with Senator Fern and many Texans, and we spoke of asylum there for a long day. " * 2
    lines = [
        "[Page S1]",
        "From the Congressional Record Online [www.gpo.gov]",
        "",
        "The Border".center(71).rstrip(),
        "",
    ]
    for number, speaker in enumerate(speakers):
        lines += [paragraph(f"{speaker}. Madam President, {filler.strip()}")]
        lines += [paragraph(speech(number)).replace(" \n", " \n\n[[Page S2]]\0\n\n", 1)]
        lines += ["", "       An inserted letter about ", "     gooseberries.", ""]
        lines += ["  The PRESIDING OFFICER. The clerk will call the roll.", "  The roll showed a quorum."]
    write_rows(folder / "record" / "issue_dates.csv", [["file", "date"], ["day_1.txt", "2024-03-01"]])
    (folder / "record" / "day_1.txt").write_text("\n".join(lines))


def write_press(folder):
    text = (
        "WASHINGTON - Boilerplate about the office.\n\n"
        "“Hedges shelter birds and save our soil,” said Senator Alder. “I will plant ten thousand of them.”\n\n"
        "“And after that I will plant some more.”\n\n"
        "“Nobody needs any more hedges in this town,” said Mayor Quince.\n\n“They only get in the way of carts.”"
    )
    releases = [("2023-12-31", text), ("2023-12-31", text), ("2024-01-01", text.replace("Hedges", "Ponds"))]
    (folder / "press").mkdir()
    (folder / "press" / "all.jsonl").write_text(
        "\n".join(
            json.dumps({"title": "On hedges", "date": date, "member": {"bioguide_id": "A1"}, "text": text})
            for date, text in releases
        )
    )
