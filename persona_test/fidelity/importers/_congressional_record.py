"""Speeches in the Congressional Record's plain text, as the Government Publishing Office prints it."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.fidelity.importers._statements import Statement
from persona_test.fidelity.importers.legislature import Member, unaccented
from persona_test.files.problems import Problems
from persona_test.files.tables import SUFFIXES, read_table
from persona_test.files.text import read_text
from persona_test.files.values import parse_date, parse_dates

_SECTION = re.compile(r"^\[Pages? ([A-Z])\d[^\n]*\]\s*\nFrom the Congressional Record Online[^\n]*", re.M)
_PAGE_BREAK = re.compile(r"\n*\[\[Page [^\]\n]*\]\]\n*")
_PRINTED_DATE = re.compile(r"Congressional Record,? Volume \d+, \w+ \d+ \((\w+, \w+ \d+, \d{4})\)")
_SPEAKER = re.compile(
    r"(?:Mr|Mrs|Ms|Miss)\.? ((?:Mc|Mac|De|La)?[A-Z][A-Z'-]+(?: [A-Z][A-Z'-]+)*)(?: of ([A-Z][\w ]+?))?\. "
)
_ADDRESS = re.compile(r"(?:(?:Now|So|Well|And), )?(?:Mr\.|Madam) (?:President|Speaker|Chair(?:man)?), (\w)")
# The chair, the clerk and the Record's own narration all end a turn.
_NARRATION = re.compile(
    r"The (?:PRESID|ACTING|VICE|SPEAKER|CHAIR|CHIEF)|There being no objection"
    r"|The [a-z ]*clerk |The (?:yeas and nays|result)"
    r"|The (?:bill|resolution|motion|amendment|nomination|preamble|question)s? (?:\([^)]*\) )?(?:was|were) [a-z]+ed\b"
    r"|Thereupon|S\. ?\d+\. A |By (?:Mr|Mrs|Ms)\. "
)


def read_debates(folder: Path, members: Sequence[Member], chamber: str) -> list[list[Statement]]:
    """The turns of each section, in order. A turn by somebody who is not among `members` is left out."""
    dates = _listed_dates(folder)
    by_surname: dict[str, list[Member]] = {}
    for member in members:
        by_surname.setdefault(unaccented(member.surname).upper(), []).append(member)
    debates = []
    with Problems() as problems:
        for path in sorted(folder.glob("*.txt")):
            with problems.catch():
                text = read_text(path)
                date = dates.get(path.name) or _printed_date(path, text)
                parts = _SECTION.split(text)
                sections = [
                    body for page, body in zip(parts[1::2], parts[2::2], strict=True) if page == chamber[0].upper()
                ]
                debates += _debates(
                    sections if len(parts) > 1 else parts,
                    date,
                    path.stem.removeprefix("congressional_record_"),
                    by_surname,
                )
    return debates


def _listed_dates(folder: Path) -> dict[str, datetime.date | None]:
    dates: dict[str, datetime.date | None] = {}
    with Problems() as problems:
        for path in sorted(folder.glob("issue_dates*")):
            if path.suffix.lower() in SUFFIXES:
                rows = read_table(path, required=("file", "date")).rows
                dates.update(zip([row["file"] for row in rows], parse_dates(rows, "date", problems), strict=True))
    return dates


def _printed_date(path: Path, text: str) -> datetime.date:
    if match := re.search(r"(\d{4}-\d\d-\d\d)", path.name) or _PRINTED_DATE.search(text):
        return parse_date(match[1])
    raise InputError(f"{path}: its day is unknown. List it in issue_dates.csv, with the columns file and date.")


def _debates(
    sections: list[str], date: datetime.date, issue: str, members: Mapping[str, list[Member]]
) -> list[list[Statement]]:
    debates: list[list[Statement]] = []
    count = 0
    for section in sections:
        debates.append([])
        title, speaker, turn = "", None, None
        for is_heading, text in _blocks(section):
            if is_heading:
                title, turn = text, None
                continue
            if named := _SPEAKER.match(text):
                speaker, turn, text = _find(members, named[1], named[2]), None, text[named.end() :]
            # Under a new heading the same member goes on only by addressing the chair again.
            elif _NARRATION.match(text) or (turn is None and not _ADDRESS.match(text)):
                speaker = turn = None
            if speaker and not text.startswith("("):
                if turn is None:
                    count += 1
                    id = f"floor-{issue}-{count}"
                    turn = Statement(id=id, speaker=speaker, date=date, source="floor", title=title, paragraphs=[])
                    debates[-1].append(turn)
                address = _ADDRESS.match(text)
                turn.paragraphs.append(address[1].upper() + text[address.end() :] if address else text)
    return [debate for debate in debates if debate]


def _blocks(section: str) -> Iterator[tuple[bool, str]]:
    """Headings and spoken paragraphs. Two spaces start a paragraph; inserted documents are indented by five or more."""
    blocks: list[tuple[str, list[str]]] = []
    after_gap = True
    for line in _PAGE_BREAK.sub("\n", section).split("\n"):
        text, indent = line.strip(), len(line) - len(line.lstrip(" "))
        if text:
            is_centered = indent >= 3 and abs(2 * indent + len(text) - 72) <= 3 and re.search("[A-Za-z]{3}", text)
            last = blocks[-1][0] if blocks else "other"
            if not after_gap and (indent == 0 or (is_centered and last == "heading")):
                blocks[-1][1].append(text)
            else:
                kind = "heading" if is_centered and after_gap and not text.endswith((".", ",")) else "other"
                blocks.append(("speech" if indent == 2 else kind, [text]))
        after_gap = not text
    for kind, lines in blocks:
        if kind != "other":
            text = "".join(line if line.endswith("-") else line + " " for line in lines).strip()
            yield kind == "heading", text.replace("``", '"').replace("''", '"').replace("--", "—")


def _find(members: Mapping[str, list[Member]], surname: str, state: str | None) -> str | None:
    found = [member.id for member in members.get(surname.upper(), []) if state in (None, member.state)]
    return found[0] if len(found) == 1 else None
