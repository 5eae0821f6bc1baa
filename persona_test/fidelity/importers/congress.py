"""Builds a suite from the public records of one chamber of the United States Congress, with no model."""

from __future__ import annotations

import datetime
import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.fidelity.importers._biographies import Biography, read_biographies
from persona_test.fidelity.importers._cognition import knowledge_questions, refusal_questions
from persona_test.fidelity.importers._congressional_record import read_debates
from persona_test.fidelity.importers._distractors import without_rare_answers
from persona_test.fidelity.importers._excerpts import Masker
from persona_test.fidelity.importers._speech import SpeechQuestions
from persona_test.fidelity.importers._statements import Statement, read_press
from persona_test.fidelity.importers._voteview import congresses_in, read_voteview
from persona_test.fidelity.importers.legislature import (
    BuiltSuite,
    Member,
    RollCall,
    as_sentence,
    decision_questions,
    infer_caucuses,
    left_out_note,
    party_sentence,
    vote_memories,
)
from persona_test.files.documents import read_document
from persona_test.suites import Memory, Persona, Question, Suite

# Each optional folder: whom to credit, and what is lost without it.
_FOLDERS = {
    "bioguide": ("the Biographical Directory of Congress", "knowledge and refusal questions, and careers in profiles"),
    "legislators": ("unitedstates/congress-legislators", "everyday first names and declared caucuses"),
    "press": ("dwillis/congress-press", "memories and opinion questions from press releases"),
    "record": ("the Congressional Record", "debate questions, and memories and opinion questions from speeches"),
}
# On the scale of DW-NOMINATE, from -1 to 1.
_CENTER = 0.2

_IDEOLOGY_QUESTION = "Compared with your colleagues in the {chamber}, where does your voting record stand?"
_IDEOLOGY_OPTIONS = (
    "Liberal, and more so than most liberals",
    "Liberal, but less so than most liberals",
    "Conservative, but less so than most conservatives",
    "Conservative, and more so than most conservatives",
)
# Nobody knows which side of a boundary they are on by less than this.
_TOO_CLOSE = 0.005


def build_congress(
    folder: Path,
    *,
    congress: int,
    cutoff: datetime.date,
    chamber: str = "senate",
    all_votes: bool = False,
    shell_bills: Collection[str] = (),
    seed: int = 0,
) -> BuiltSuite:
    """What precedes `cutoff` is memory. What follows it, up to the end of the Congress, becomes questions."""
    members, roll_calls = read_voteview(folder / "voteview", chamber, congress, cutoff, shell_bills=shell_bills)
    if not any(roll_call.date >= cutoff and roll_call.votes for roll_call in roll_calls):
        last = f", the last on {roll_calls[-1].date}" if roll_calls else ""
        raise InputError(f"--cutoff {cutoff}: no votes on or after it among {len(roll_calls)} roll calls{last}.")
    present = [name for name in _FOLDERS if (folder / name).is_dir() and any((folder / name).iterdir())]
    notes = [f"{loss}: no files in {folder / name}" for name, (_, loss) in _FOLDERS.items() if name not in present]
    if "legislators" in present:
        _apply_directory(folder / "legislators", members, cutoff)
    for earlier in congresses_in(folder / "voteview", chamber):
        if earlier < congress:
            roll_calls += [
                r for r in read_voteview(folder / "voteview", chamber, earlier, cutoff)[1] if r.date < cutoff
            ]
    infer_caucuses(members, roll_calls, cutoff)

    voters = {id for roll_call in roll_calls if roll_call.date >= cutoff for id in roll_call.votes}
    serving = {member.id: member for member in members if member.id in voters}
    if gone := [member.name for member in members if member.id not in voters]:
        notes.append(f"members with no vote from the cutoff on: {', '.join(gone)}")
    biographies = read_biographies(folder / "bioguide", serving, cutoff) if "bioguide" in present else {}
    if "bioguide" in present and len(biographies) < len(serving):
        notes.append(f"knowledge and refusal questions for {len(serving) - len(biographies)} members with no biography")
    debates = read_debates(folder / "record", members, chamber) if "record" in present else []
    statements = read_press(folder / "press", serving) if "press" in present else []
    statements += [turn for debate in debates for turn in debate]
    end = datetime.date(1789 + 2 * congress, 1, 3)
    if late := sum(statement.date >= end for statement in statements):
        notes.append(f"{late:,} statements made after this Congress ended")
        statements = [statement for statement in statements if statement.date < end]
    if not all_votes:
        notes += left_out_note(roll_calls, cutoff)

    memories = _memories(roll_calls, statements, biographies, cutoff)
    personas = {
        id: _persona(member, chamber, biographies.get(id), memories.get(id, [])) for id, member in serving.items()
    }
    mask = Masker([member.name for member in members], [member.surname for member in members])
    centrists = {member.id for member in members if member.score is not None and abs(member.score) < _CENTER}
    speech = SpeechQuestions(statements, personas, mask=mask, centrists=centrists, cutoff=cutoff, seed=seed)
    asked = [roll_call for roll_call in roll_calls if roll_call.date >= cutoff and (all_votes or not roll_call.flaw)]
    questions = [
        *knowledge_questions(biographies, personas, cutoff, seed),
        *refusal_questions(biographies, personas, cutoff, seed),
        *_ideology_questions(members, personas, chamber, cutoff),
        *without_rare_answers([*speech.debate(debates), *speech.opinion()]),
        *decision_questions(asked, personas),
    ]
    credits = ", ".join(["Voteview", *(_FOLDERS[name][0] for name in present)])
    source = f"The {chamber.capitalize()} of Congress {congress}, with memories before {cutoff}. From {credits}."
    questions.sort(key=lambda question: question.persona.id)
    return BuiltSuite(suite=Suite(personas.values(), questions, source=source), notes=notes)


def _apply_directory(folder: Path, members: Sequence[Member], cutoff: datetime.date) -> None:
    """Takes the names that members go by, and the caucus of an independent's term at the cutoff."""
    unseen = {member.id: member for member in members}
    # The historical file is large, so it is read last and only if needed.
    for path in sorted(folder.glob("legislators-[ch]*")):
        if not unseen or path.suffix.lower() not in (".yaml", ".yml", ".json"):
            continue
        try:
            for entry in read_document(path):
                if member := unseen.pop(entry["id"].get("bioguide"), None):
                    name = entry["name"]
                    member.surname = name["last"]
                    # The title of the Wikipedia article is the everyday name: "Ben Ray Luján", "Chuck Schumer".
                    title = entry["id"].get("wikipedia", "").partition(" (")[0]
                    member.name = title if member.surname in title else name.get("official_full", member.name)
                    terms = [term for term in entry.get("terms", []) if term["start"] < cutoff.isoformat()]
                    if terms and member.party == "Independent":
                        member.caucus = terms[-1].get("caucus", member.caucus)
        except (KeyError, TypeError, AttributeError):
            raise InputError(
                f"{path}: expected the list of legislators of unitedstates/congress-legislators."
            ) from None


def _memories(
    roll_calls: Sequence[RollCall],
    statements: Sequence[Statement],
    biographies: dict[str, Biography],
    cutoff: datetime.date,
) -> dict[str, list[Memory]]:
    memories = vote_memories(roll_call for roll_call in roll_calls if roll_call.date < cutoff and not roll_call.flaw)
    for statement in statements:
        if statement.date < cutoff:
            memories.setdefault(statement.speaker, []).extend(statement.memories())
    for id, biography in biographies.items():
        memories.setdefault(id, []).extend(biography.memories())
    return {
        id: sorted(dict.fromkeys(own), key=lambda memory: memory.date or cutoff.min) for id, own in memories.items()
    }


def _persona(member: Member, chamber: str, biography: Biography | None, memories: list[Memory]) -> Persona:
    office = "senator" if chamber == "senate" else "representative"
    profile = f"{member.name} is a United States {office} from {member.state}. {party_sentence(member)}"
    if career := biography and biography.career():
        profile += " " + as_sentence(f"Career: {'; '.join(career)}")
    traits = {"party": member.party, "caucus": member.caucus, "state": member.state}
    return Persona(member.id, member.name, profile, traits, tuple(memories))


def _ideology_questions(
    members: Sequence[Member], personas: Mapping[str, Persona], chamber: str, date: datetime.date
) -> Iterator[Question]:
    """From DW-NOMINATE. Each side of zero is split at its median, so the party answers only half of the question."""
    scores = {member.id: member.score for member in members if member.score is not None}
    left, right = [score for score in scores.values() if score < 0], [score for score in scores.values() if score >= 0]
    if len(left) < 2 or len(right) < 2:
        return
    bounds = statistics.median(left), 0, statistics.median(right)
    text = _IDEOLOGY_QUESTION.format(chamber=chamber.capitalize())
    for id, score in scores.items():
        if id in personas and all(abs(score - bound) >= _TOO_CLOSE for bound in bounds):
            answer = _IDEOLOGY_OPTIONS[sum(score > bound for bound in bounds)]
            yield Question(
                "ideology", personas[id], text, _IDEOLOGY_OPTIONS, answer, "ideology", date=date, ordered=True
            )
