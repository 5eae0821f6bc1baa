"""Entries of the Biographical Directory of Congress: clauses between semicolons, in order of time."""

from __future__ import annotations

import datetime
import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from persona_test.fidelity.importers.legislature import as_sentence
from persona_test.files.documents import read_document
from persona_test.files.problems import Problems
from persona_test.suites import Memory

_YEAR = re.compile(r"\b(?:1[789]|20)\d\d\b")
_TERM_END = re.compile(r",? (?:for|to) (?:the|a) (?:\w+ ){0,2}term (?:\w+ \w+ \d+, \d{4},? and )?ending \w+ \d+, \d{4}")
_NUMBERED_CONGRESS = re.compile(r"Hundred|Congresses|th Congress")
_ELECTION = re.compile(r"elect|candidate|nominee|appointed|oath|term |sworn|resign|impeach", re.I)
_STUDY = re.compile(
    r"\b(?:graduat|attended|studied|pursued)|\b(?:[ABJM]|LL|Ph|Ed)\. ?[A-Z][a-z]{0,3}\.|\bLLM\b|degree|diploma,"
)
_NAME = r"(?:(?:[A-Z]\.|St\.|[A-Z][\w'’&-]+|of|the|for|and|at) )*"
_SCHOOL = re.compile(
    rf"(?:[A-Z]\. |St\. |[A-Z][\w'’&-]+ )?{_NAME}(?:University|College|School|Institute|Academy|Seminary)"
    r"(?:(?: of| the| and| for| at)* [A-Z][\w'’-]+(?![\w.]))*"
)
_BIRTHPLACE = re.compile(r"\bin ((?:St\. |Ft\. |Mt\. )?[A-Z][^,;()\d]+?),")
_BACHELOR = re.compile(r"(?<![A-Z]\.)\b(?:B\.[A-Z]\.|A\.B\.|S\.B\.)")
_LAW = re.compile(r"\b(?:J\.D\.|LL\.B\.)")
_MASTER = re.compile(r"\b(?:M\.(?:[A-CE-Z][a-z]*\.)+|A\.M\.)")


@dataclass(frozen=True, kw_only=True)
class Biography:
    # Only what was so before the cutoff.
    clauses: list[str]
    # Every clause, to rule out a false premise that came true later.
    text: str

    def facts(self) -> dict[str, str]:
        """What can be asked. A fact with two values in the entry is left out."""
        birth = next((clause for clause in self.clauses if re.match(r"born\b", clause, re.I)), "")
        named = [(clause, schools) for clause in self.clauses if (schools := schools_in(clause))]
        studies = [(clause, schools[0]) for clause, schools in named if len(schools) == 1 and _STUDY.search(clause)]
        senate = (
            re.search(r"\belected [^;]*?to the (?:\S+ ){0,2}Senate in (\d{4})", clause) for clause in self.clauses
        )
        found = {
            "birthplace": _BIRTHPLACE.findall(birth)[:1],
            "birth-year": _YEAR.findall(birth),
            "high-school": [school for clause, school in studies if "High School" in school and "graduat" in clause],
            "college": [school for clause, school in studies if _BACHELOR.search(clause)],
            "masters": [school for clause, school in studies if _MASTER.search(clause)],
            "law-school": [school for clause, school in studies if _LAW.search(clause)],
            "elected": [match[1] for match in senate if match],
        }
        return {name: values[0] for name, values in found.items() if len(set(values)) == 1}

    def career(self) -> list[str]:
        """Work and offices before Congress: the part that goes into a profile, and that no question asks about."""
        return [
            clause
            for clause in self.clauses
            if not re.match(r"born\b", clause, re.I)
            and not any(pattern.search(clause) for pattern in (_STUDY, _ELECTION, _NUMBERED_CONGRESS))
        ]

    def memories(self) -> list[Memory]:
        """A degree is also spelt out, since that is how a question asks for it."""
        degrees = {_BACHELOR: " (bachelor's degree)", _MASTER: " (master's degree)", _LAW: " (law degree)"}
        spelt = (clause + "".join(degrees[each] for each in degrees if each.search(clause)) for clause in self.clauses)
        return [Memory(as_sentence(f"From my life: {clause}")) for clause in spelt]


def schools_in(clause: str) -> list[str]:
    names = (
        re.sub(r"^(?:(?:[A-Z]\.|of|the|The|for|and|at) )+(?=\S+ \S)", "", name) for name in _SCHOOL.findall(clause)
    )
    return [name for name in names if " " in name and name not in ("High School", "Law School", "School of Law")]


def read_biographies(folder: Path, ids: Iterable[str], cutoff: datetime.date) -> dict[str, Biography]:
    paths = {path.stem.upper(): path for path in folder.iterdir() if path.suffix.lower() == ".json"}
    biographies = {}
    with Problems() as problems:
        for id in filter(paths.__contains__, ids):
            with problems.catch():
                entry = read_document(paths[id])
                # The Directory's own site wraps an entry in "data".
                entry = entry.get("data", entry) if isinstance(entry, dict) else None
                if not isinstance(entry, dict) or not isinstance(entry.get("profileText"), str):
                    problems.add(paths[id], "no profileText. Expected an entry of the Biographical Directory.")
                elif entry["profileText"]:
                    biographies[id] = parse_biography(entry["profileText"], cutoff)
    return biographies


def parse_biography(text: str, cutoff: datetime.date) -> Biography:
    text = " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", text)).split())
    # Slips in some entries: a semicolon before the date of birth, and a space inside a degree.
    text = re.sub(r"\b([BJM]\.) (?=[ADS]\.,)", r"\1", re.sub(r"; (?=[A-Z][a-z]+ \d+, \d{4};)", ", ", text))
    clauses, is_late = [], False
    for clause in re.split(r";(?![^()]{0,200}\))", text):
        clause = _TERM_END.sub("", clause).strip()
        clause = re.sub(r"(?<=[\d)])\.$", "", clause)
        years = [int(year) for year in _YEAR.findall(clause)]
        # Entries give years, so the cutoff's own year is late. An undated clause follows its neighbour, and a
        # numbered Congress without a date can be any.
        is_late = max(years) >= cutoff.year if years else is_late
        undatable = _NUMBERED_CONGRESS.search(clause) and not re.search(r"\d{4}\)$", clause)
        heading = re.search(r"(?:^|\), )an? (Senator|Representative|Delegate)\b.* from ", clause, re.I)
        if clause and not is_late and not undatable and not heading and "present" not in re.split(r"\W", clause):
            clauses.append(clause)
    return Biography(clauses=clauses, text=text)
