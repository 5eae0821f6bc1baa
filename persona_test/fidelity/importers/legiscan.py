"""Builds a suite from LegiScan's CSV export of one session, of Congress or of a state legislature."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.fidelity.importers._motions import read_description
from persona_test.fidelity.importers.legislature import (
    BuiltSuite,
    Member,
    RollCall,
    as_sentence,
    decision_questions,
    infer_caucuses,
    left_out_note,
    mark_repeats,
    party_sentence,
    vote_memories,
)
from persona_test.files.problems import Problems, quoted
from persona_test.files.tables import Row, Table, find_table, read_table
from persona_test.files.text import fold
from persona_test.files.values import parse_dates
from persona_test.suites import Persona, Suite

_COLUMNS = {
    "people": ("people_id", "name", "party"),
    "bills": ("bill_id", "title"),
    "rollcalls": ("roll_call_id", "bill_id", "date", "description"),
    "votes": ("roll_call_id", "people_id"),
}
_PARTIES = {"D": "Democrat", "R": "Republican", "I": "Independent", "G": "Green", "L": "Libertarian", "N": "", "": ""}
_ROLES = {"sen": "senator", "rep": "representative"}
_VOTES = {"1": True, "yea": True, "2": False, "nay": False}
_VOTES_NOT_CAST = {"3", "4", "nv", "not voting", "absent"}


def build_legiscan(folder: Path, *, cutoff: datetime.date, all_votes: bool = False) -> BuiltSuite:
    tables = _read_tables(folder)
    with Problems() as problems:
        people = {_id(row["people_id"]): row for row in tables["people"].rows}
        roll_calls = _roll_calls(tables["rollcalls"], tables["bills"], problems)
        problems.raise_if_any()
        _add_votes(tables["votes"], roll_calls, people, problems)
    ordered = mark_repeats(roll_calls.values())
    asked = [roll_call for roll_call in ordered if roll_call.date >= cutoff and (all_votes or not roll_call.flaw)]
    voters = {id for roll_call in asked for id in roll_call.votes}
    if not voters:
        last = f", the last on {ordered[-1].date}" if ordered else ""
        raise InputError(f"--cutoff {cutoff}: no usable votes on or after it among {len(ordered)} roll calls{last}.")
    members = [_member(id, row) for id, row in people.items()]
    infer_caucuses(members, ordered, cutoff)
    memories = vote_memories(roll_call for roll_call in ordered if roll_call.date < cutoff and not roll_call.flaw)
    personas = {
        member.id: Persona(
            member.id,
            member.name,
            _profile(member, people[member.id]),
            {"party": member.party, "caucus": member.caucus} if member.party else {},
            tuple(dict.fromkeys(memories.get(member.id, ()))),
        )
        for member in members
        if member.id in voters
    }
    notes = [] if all_votes else left_out_note(ordered, cutoff)
    if len(personas) < len(members):
        notes.append(f"{len(members) - len(personas)} people or committees with no vote from the cutoff on")
    source = f"Roll calls from LegiScan, with memories before {cutoff}."
    return BuiltSuite(suite=Suite(personas.values(), decision_questions(asked, personas), source=source), notes=notes)


def _read_tables(folder: Path) -> dict[str, Table]:
    # The archive unpacks to STATE/SESSION/csv/.
    found = sorted({path.parent for path in folder.rglob("*") if path.stem.lower() == "rollcalls" and path.is_file()})
    if len(found) != 1:
        what = f"{len(found)} sessions. Name the folder of one" if found else "no rollcalls.csv. Unpack the CSV export"
        raise InputError(f"{folder}: found {what}.")
    tables = {}
    with Problems() as problems:
        for name, columns in _COLUMNS.items():
            with problems.catch():
                tables[name] = read_table(find_table(found[0], name) or found[0] / f"{name}.csv", required=columns)
    return tables


def _id(text: str) -> str:
    """A spreadsheet or pandas can turn 1234 into 1234.0."""
    return text.removesuffix(".0")


def _member(id: str, row: Row) -> Member:
    party = _PARTIES.get(row["party"].upper(), row["party"])
    surname = row.get("last_name") or row["name"]
    return Member(id=id, name=row["name"], surname=surname, state="", party=party, caucus=party)


def _profile(member: Member, row: Row) -> str:
    role = _ROLES.get(fold(row.get("role", "")), "legislator")
    district = f" for district {row['district']}" if row.get("district") else ""
    return f"{member.name} is a {role}{district}. {party_sentence(member) if member.party else ''}".strip()


def _roll_calls(table: Table, bills: Table, problems: Problems) -> dict[str, RollCall]:
    subjects = {_id(row["bill_id"]): _subject(row) for row in bills.rows}
    roll_calls = {}
    for row, date in zip(table.rows, parse_dates(table.rows, "date", problems), strict=True):
        id, subject = _id(row["roll_call_id"]), subjects.get(_id(row["bill_id"]))
        if subject is None:
            problems.add(row.place, f"bill {quoted(row['bill_id'])} is not in {bills.path.name}.")
        elif id in roll_calls or not row["date"]:
            problems.add(row.place, f"roll call {quoted(id)} {'appears twice' if row['date'] else 'has no date'}.")
        elif date:
            matter, flaw = read_description(row["description"])
            flaw = flaw if subject else "with no description"
            roll_calls[id] = RollCall(id=f"vote-{id}", date=date, matter=as_sentence(f"{matter}: {subject}"), flaw=flaw)
    return roll_calls


def _subject(bill: Row) -> str:
    title, description = bill["title"], bill.get("description", "")
    if not title or description.startswith(title.rstrip(".")):
        return description
    return f"{as_sentence(title)} {description}".strip()


def _add_votes(table: Table, roll_calls: Mapping[str, RollCall], people: Mapping[str, Row], problems: Problems) -> None:
    column = next((name for name in ("vote_desc", "vote_text", "vote") if name in table.columns), None)
    if column is None:
        raise InputError(f"{table.path}: no column named 'vote' or 'vote_desc'.")
    for row in table.rows:
        vote, person, roll_call = (
            _id(fold(row[column])),
            _id(row["people_id"]),
            roll_calls.get(_id(row["roll_call_id"])),
        )
        if vote in _VOTES_NOT_CAST:
            continue
        if vote not in _VOTES:
            problems.add(row.place, f"the vote {quoted(row[column])} is not Yea, Nay, NV or Absent, nor 1 to 4.")
        elif roll_call is None or person not in people:
            missing = f"person {quoted(person)}" if roll_call else f"roll call {quoted(row['roll_call_id'])}"
            problems.add(row.place, f"{missing} is not in its own file. Use files from the same export.")
        elif roll_call.votes.setdefault(person, _VOTES[vote]) != _VOTES[vote]:
            problems.add(row.place, f"person {quoted(person)} has both a yea and a nay on this roll call.")
