"""Reads a folder of people's own documents: a biography each, what they said, and how they voted."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from persona_test.core.errors import InputError
from persona_test.fidelity.importers._statements import sentences
from persona_test.fidelity.importers.positions import read_position
from persona_test.files.problems import Problems, listed, quoted, suggestion
from persona_test.files.speaker_turns import SpeakerTurn, read_speaker_turns
from persona_test.files.tables import Table, find_table, read_table
from persona_test.files.text import fold, read_text
from persona_test.files.values import parse_dates

_TEXT_SUFFIXES = (".txt", ".md")
_LAYOUT = "Give each person a folder with biography.txt, or a file such as 'Ada Lovelace.txt'."
_DEBATES = "debates"
_MATTER_COLUMNS = ("motion", "text", "matter", "description", "title", "question", "subject", "issue", "bill")
_PERSON_COLUMNS = ("person", "name", "persona")
_TITLES = frozenset(
    """cllr chair councillor councilor councilmember deputy dr governor hon lady lord mayor minister miss mp mr mrs ms
    president prof rep representative sen senator sir the""".split()  # noqa: SIM905
)
_CONTEXT_TURNS, _CONTEXT_WORDS = 3, 60


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A paragraph or a turn of a person's own words."""

    text: str
    date: datetime.date | None = None
    is_speech: bool = False
    # The turns of others that it answers.
    context: str = ""


class Motion(NamedTuple):
    """What was voted on."""

    date: datetime.date | None
    matter: str


@dataclass(kw_only=True, eq=False)
class Person:
    id: str
    name: str
    biography: str
    party: str = ""
    statements: list[Passage] = field(default_factory=list)
    # True is a yea.
    votes: dict[Motion, bool] = field(default_factory=dict)


def read_people(folder: Path) -> tuple[list[Person], list[Path]]:
    """The people, and the files that were skipped."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. {_LAYOUT}")
    people: dict[str, Person] = {}
    skipped: list[Path] = []
    votes, debates = find_table(folder, "votes"), []
    with Problems() as problems:
        for path in sorted(folder.iterdir()):
            if path.name.startswith(".") or path.stem.lower() == "readme" or path == votes:
                continue
            if path.is_dir() and path.name.lower() == _DEBATES:
                debates = _files_under(path)
            elif not path.is_dir() and not _is_text(path):
                skipped.append(path)
            else:
                with problems.catch():
                    person = _person(path, skipped, problems)
                    if people.setdefault(person.id, person) is not person:
                        problems.add(path, f"another person also has the id {person.id!r}. Rename one.")
        problems.raise_if_any()
        if not people:
            raise InputError(f"{folder}: there is nobody in it. {_LAYOUT}")
        for path in debates:
            with problems.catch():
                if _is_text(path) or _is_captions(path):
                    _add_shared_debate(path, list(people.values()))
                else:
                    skipped.append(path)
        if votes:
            with problems.catch():
                _add_votes(votes, list(people.values()), problems, shared=True)
    for person in people.values():
        person.statements = list(dict.fromkeys(person.statements))
    return list(people.values()), skipped


def _person(path: Path, skipped: list[Path], problems: Problems) -> Person:
    name = " ".join((path.name if path.is_dir() else path.stem).replace("_", " ").split())
    files = _files_under(path) if path.is_dir() else []
    biographies = [file for file in files if _is_text(file) and file.stem.lower() == "biography"]
    if path.is_dir() and len(biographies) != 1:
        raise InputError(f"{path}: it needs one biography.txt or biography.md, and has {len(biographies)}.")
    source = biographies[0] if biographies else path
    if not (biography := read_text(source).strip()):
        raise InputError(f"{source}: the biography is empty.")
    person = Person(id=re.sub(r"[\s/]+", "-", name.casefold()), name=name, biography=biography)
    if not path.is_dir():
        return person
    statements = find_table(path, "statements")
    speeches, votes = (find_table(path, stem) for stem in ("speeches", "votes"))
    for table in filter(None, (statements, speeches)):
        person.statements += _from_table(table, problems, is_speech=table == speeches)
    if votes:
        _add_votes(votes, [person], problems, shared=False)
    for file in files:
        if file in (source, statements, speeches, votes):
            continue
        if _is_text(file) or _is_captions(file):
            with problems.catch():
                person.statements += _from_text(file, file.relative_to(path).as_posix().lower(), name)
        else:
            skipped.append(file)
    return person


def _from_table(path: Path, problems: Problems, *, is_speech: bool) -> list[Passage]:
    rows = read_table(path, required=("text",), problems=problems).rows
    return [
        Passage(text=" ".join(row["text"].split()), date=date, is_speech=is_speech or bool(context), context=context)
        for row, date in zip(rows, parse_dates(rows, "date", problems), strict=True)
        for context in [row.get("context", "")]
        if row["text"]
    ]


def _from_text(path: Path, relative_name: str, name: str) -> list[Passage]:
    """The person's turns if the file is a transcript, and otherwise its paragraphs."""
    text = read_text(path)
    labels = re.findall(r"^([^:\n]{1,60}(?:\d:\d\d[^:\n]{0,60})*):", text, re.M)
    if _is_captions(path) or any(_is_name_of(label, name) for label in labels):
        turns = read_speaker_turns(path, skip_preamble=True)
        own = {turn.speaker for turn in turns if _is_name_of(turn.speaker, name)}
        if own and (_is_captions(path) or any(turn.speaker not in own for turn in turns)):
            return list(_own_turns(turns, own, _date_of(path)))
        if _is_captions(path):
            raise InputError(f"{path}: {name} does not speak in it. Write the name as the person's folder has it.")
    if "vote" in relative_name:
        # Each item of a list, and each line that starts after a full stop, is a vote of its own.
        text = re.sub(r"(?m)^(?:[-*•]|\d+[.)]) +|(?<=\.)\n", "\n\n", text)
    is_speech = bool(re.search("speech|debate", relative_name))
    return [Passage(text=paragraph, date=_date_of(path), is_speech=is_speech) for paragraph in paragraphs(text)]


def _add_shared_debate(path: Path, people: Sequence[Person]) -> None:
    turns = read_speaker_turns(path, skip_preamble=True)
    speakers = {turn.speaker: _people_called(turn.speaker, people) for turn in turns}
    if not any(speakers.values()):
        raise InputError(
            f"{path}: nobody with a biography speaks in it. Start each turn with a name, as in `{people[0].name}: ...`."
        )
    for label, named in speakers.items():
        if len(named) > 1:
            raise InputError(f"{path}: {quoted(label)} could be {listed(one.name for one in named)}. Use full names.")
    for person in people:
        labels = {label for label, named in speakers.items() if person in named}
        person.statements += _own_turns(turns, labels, _date_of(path))


def _own_turns(turns: Sequence[SpeakerTurn], labels: set[str], date: datetime.date | None) -> Iterator[Passage]:
    """The person's earlier turns are no part of a context, since they would show which side to pick."""
    others: list[str] = []
    for turn in turns:
        if turn.speaker in labels and turn.text:
            yield Passage(text=turn.text, date=date, is_speech=True, context="\n".join(others[-_CONTEXT_TURNS:]))
        elif turn.speaker and turn.text:
            others.append(f"{turn.speaker}: {opening_of(turn.text, _CONTEXT_WORDS)}")


def _add_votes(path: Path, people: Sequence[Person], problems: Problems, *, shared: bool) -> None:
    table = read_table(path, required=("vote",), problems=problems)
    matter = _column(table, _MATTER_COLUMNS, "says what was voted on")
    voter = _column(table, _PERSON_COLUMNS, "names the voter") if shared else ""
    names = {row.get(voter, ""): row.place for row in reversed(table.rows)}
    voters = {name: _people_called(name, people) if shared else people for name in names}
    for row, date in zip(table.rows, parse_dates(table.rows, "date", problems), strict=True):
        named, position = voters[row.get(voter, "")], read_position(row["vote"])
        if not named or position == "":
            continue
        if len(named) > 1:
            problems.add(row.place, f"{quoted(row[voter])} could be {listed(one.name for one in named)}.")
        elif position is None:
            problems.add(row.place, f"the vote {quoted(row['vote'])} is not yea, nay, abstain or absent.")
        elif not row[matter]:
            problems.add(row.place, f"{matter} is empty. Say what was voted on.")
        else:
            person, is_yea = named[0], position == "Yes"
            if person.votes.setdefault(Motion(date, " ".join(row[matter].split())), is_yea) != is_yea:
                problems.add(row.place, f"{person.name} has both a yea and a nay on this. Add dates, or reword one.")
            person.party = person.party or row.get("party", "")
    # A table may cover a whole chamber. Only a name that is nearly right, or a table that matches nobody, is a mistake.
    for name in (name for name, named in voters.items() if not named):
        hint = suggestion(name, [person.name for person in people if not person.votes])
        if hint or not any(voters.values()):
            problems.add(names[name], f"{quoted(name)} has no biography{hint}. Write the name as the folder has it.")


def _column(table: Table, names: Sequence[str], purpose: str) -> str:
    if found := next((name for name in names if name in table.columns), None):
        return found
    raise InputError(f"{table.path}: no column {purpose}. Add one named {names[0]}.")


def _people_called(label: str, people: Sequence[Person]) -> list[Person]:
    exact = [person for person in people if _name_words(label) == _name_words(person.name)]
    return exact or [person for person in people if _is_name_of(label, person.name)]


def _is_name_of(label: str, name: str) -> bool:
    """`Ada Reed`, `Reed`, `Cllr. REED` and `Ada B. Reed` are Ada Reed, and `Tom Reed` is not."""
    given, known = _name_words(label), _name_words(name)
    return bool(given and known) and (given <= known or (known <= given and len(given) <= len(known) + 1))


def _name_words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", fold(re.sub(r"\(.*?\)", "", text)))) - _TITLES


def _date_of(path: Path) -> datetime.date | None:
    """From a file name such as 2024-03-01-speech.txt."""
    dated = re.match(r"\d{4}-\d\d-\d\d", path.name)
    try:
        return datetime.date.fromisoformat(dated[0]) if dated else None
    except ValueError:
        raise InputError(f"{path}: the name starts with a date that does not exist. Write YYYY-MM-DD.") from None


def opening_of(text: str, words: int) -> str:
    """The first whole sentences that fit in so many words. A longer first sentence is truncated."""
    kept: list[str] = []
    for sentence in sentences(text):
        if kept and len(" ".join([*kept, sentence]).split()) > words:
            break
        kept.append(sentence)
    return " ".join(" ".join(kept).split()[:words])


def paragraphs(text: str) -> list[str]:
    """Without Markdown's headings."""
    blocks = re.split(r"\n\s*\n", re.sub(r"(?m)^#{1,6} .*$", "", text))
    return [" ".join(block.split()) for block in blocks if block.strip()]


def _files_under(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("*") if file.is_file() and not file.name.startswith("."))


def _is_text(path: Path) -> bool:
    return path.suffix.lower() in _TEXT_SUFFIXES


def _is_captions(path: Path) -> bool:
    return path.suffix.lower() == ".vtt"
