"""Voteview's three files for one chamber of one Congress. Columns that give a vote away are never read."""

from __future__ import annotations

import datetime
import functools
import re
from collections.abc import Collection
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.fidelity.importers._motions import describe
from persona_test.fidelity.importers.legislature import STATES, Member, RollCall, mark_repeats
from persona_test.files.problems import Problems, quoted
from persona_test.files.tables import Row, find_table, read_table
from persona_test.files.values import parse_dates, parse_number, parse_numbers

PARTS = ("members", "rollcalls", "votes")

_PARTIES = {100: "Democrat", 200: "Republican", 328: "Independent"}
# A score from fewer votes than this is mostly noise.
_SCORED_VOTES = 50


def file_stem(chamber: str, congress: int, part: str) -> str:
    return f"{chamber[0].upper()}{congress:03}_{part}"


def congresses_in(folder: Path, chamber: str) -> list[int]:
    """Those whose three files are all there."""
    stems = {path.stem.lower() for path in folder.iterdir()}
    numbers = {int(match[1]) for stem in stems if (match := re.fullmatch(r"[sh](\d{3})_votes", stem))}
    return sorted(n for n in numbers if all(file_stem(chamber, n, part).lower() in stems for part in PARTS))


def read_voteview(
    folder: Path, chamber: str, congress: int, cutoff: datetime.date, *, shell_bills: Collection[str] = ()
) -> tuple[list[Member], list[RollCall]]:
    paths = {}
    with Problems() as problems:
        for part in PARTS:
            stem = file_stem(chamber, congress, part)
            if path := folder.is_dir() and find_table(folder, stem.lower()):
                paths[part] = path
            else:
                problems.add(folder / f"{stem}.csv", "no such file. Get it from voteview.com, or add --download.")
    with Problems() as problems:
        table = read_table(paths["members"], required=("icpsr", "bioname", "bioguide_id", "party_code", "state_abbrev"))
        # The President has a row, for the positions that he announced.
        rows = [row for row in table.rows if row.get("chamber", chamber).lower() == chamber]
        seats = {}
        for row, score in zip(rows, parse_numbers(rows, "nominate_dim1", problems, missing=["NA"]), strict=True):
            with problems.catch(row.place):
                seats[_whole(row["icpsr"])] = _member(row, score)
        roll_calls = _roll_calls(paths["rollcalls"], congress, shell_bills, problems)
        others = {_whole(row["icpsr"]) for row in table.rows if row.get("chamber", chamber).lower() != chamber}
        problems.raise_if_any()
        dates = _add_votes(paths["votes"], roll_calls, seats, others, problems)
    return _one_seat_each(seats, dates, cutoff), mark_repeats(roll_calls.values())


@functools.lru_cache(maxsize=8192)
def _whole(text: str) -> int:
    """Some copies write every number as a float."""
    if not (number := parse_number(text)).is_integer():
        raise InputError(f"{quoted(text)} is not a whole number.")
    return int(number)


def _member(row: Row, score: float | None) -> Member:
    if not row["bioguide_id"] or not row["bioname"]:
        raise InputError("the bioguide_id or bioname is empty.")
    # As in "CASEY, Robert (Bob), Jr." and "McCONNELL, Addison Mitchell (Mitch)".
    surname, _, given = row["bioname"].partition(",")
    surname = re.sub(r"[^\W\d_a-z]{2,}", lambda match: match[0].capitalize(), surname.strip())
    nickname = re.search(r"\((.+?)\)", given)
    first = nickname[1] if nickname else given.strip().partition(" ")[0].rstrip(",")
    code = _whole(row["party_code"])
    party = _PARTIES.get(code, f"no. {code}")
    votes = row.get("nominate_number_of_votes", "")
    return Member(
        id=row["bioguide_id"],
        name=f"{first} {surname}".strip(),
        surname=surname,
        state=STATES.get(row["state_abbrev"].upper(), row["state_abbrev"]),
        party=party,
        caucus=party,
        score=score if votes in ("", "NA") or _whole(votes) >= _SCORED_VOTES else None,
    )


def _roll_calls(path: Path, congress: int, shell_bills: Collection[str], problems: Problems) -> dict[int, RollCall]:
    rows = read_table(path, required=("rollnumber", "date")).rows
    roll_calls: dict[int, RollCall] = {}
    for row, date in zip(rows, parse_dates(rows, "date", problems), strict=True):
        with problems.catch(row.place):
            number = _whole(row["rollnumber"])
            if number in roll_calls or not row["date"]:
                raise InputError(f"roll call {number} {'appears twice' if row['date'] else 'has no date'}.")
            cells = {name: "" if text == "NA" else text for name, text in row.items()}
            bill = cells.get("bill_number", "")
            if date:
                matter, flaw = describe(
                    congress=congress,
                    date=date,
                    bill=bill,
                    question=cells.get("vote_question", ""),
                    description=cells.get("vote_desc") or cells.get("dtl_desc", ""),
                    shell_bills=shell_bills,
                )
                roll_calls[number] = RollCall(id=f"vote-{congress}-{number}", date=date, matter=matter, flaw=flaw)
    return roll_calls


def _add_votes(
    path: Path, roll_calls: dict[int, RollCall], seats: dict[int, Member], others: set[int], problems: Problems
) -> dict[int, list[datetime.date]]:
    """Returns the days on which each seat voted."""
    dates: dict[int, list[datetime.date]] = {icpsr: [] for icpsr in seats}
    unknown = set()
    for row in read_table(path, required=("rollnumber", "icpsr", "cast_code")).rows:
        try:
            number, icpsr, code = _whole(row["rollnumber"]), _whole(row["icpsr"]), _whole(row["cast_code"])
            if not 0 <= code <= 9:
                raise InputError(f"the cast_code {code} is not from 0 to 9.")
            # 1 to 3 are yeas, 4 to 6 nays, and the rest no vote.
            if icpsr in others or not 1 <= code <= 6:
                continue
            if number not in roll_calls or icpsr not in seats:
                missing = f"roll call {number}" if icpsr in seats else f"member {icpsr}"
                if missing in unknown:
                    continue
                unknown.add(missing)
                raise InputError(f"{missing} is not in its own file. Use three files from the same download.")
            if roll_calls[number].votes.setdefault(seats[icpsr].id, code <= 3) != (code <= 3):
                raise InputError(f"member {icpsr} has both a yea and a nay on roll call {number}.")
            dates[icpsr].append(roll_calls[number].date)
        except InputError as error:
            problems.add(row.place, str(error))
    return dates


def _one_seat_each(
    seats: dict[int, Member], dates: dict[int, list[datetime.date]], cutoff: datetime.date
) -> list[Member]:
    """A member who changes party gets a second icpsr. The party at the cutoff counts: a later one is not yet known."""

    def closeness(icpsr: int) -> tuple[bool, int]:
        before = [date for date in dates[icpsr] if date < cutoff]
        return bool(before), max(before).toordinal() if before else -min(dates[icpsr], default=cutoff.max).toordinal()

    members = {seats[icpsr].id: seats[icpsr] for icpsr in sorted(seats, key=closeness)}
    return sorted(members.values(), key=lambda member: member.id)
