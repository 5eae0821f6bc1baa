"""Transcripts on disk: our JSON, a table of turns, or plain text."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from persona_test.core.errors import InputError
from persona_test.core.secrets import redact
from persona_test.deliberation._transcript import Opinions, Transcript, Turn
from persona_test.files.problems import Problems
from persona_test.files.text import fold, read_text
from persona_test.judges import is_number
from persona_test.suites import Persona

FORMAT = 1
_MODERATORS = ("moderator", "facilitator", "chair")
# A name of up to four words, then a colon and a space.
_SPEAKER = re.compile(r"(?P<name>[^\W\d_][^\s:]*(?: [^\s:]+){0,3}):(?:\s+|$)(?P<text>.*)")


def save_transcript(path: str | Path, transcript: Transcript) -> None:
    from persona_test.files.writing import write_text

    document = {
        "format": FORMAT,
        "id": transcript.id,
        "title": transcript.title,
        "shortened_prompts": transcript.shortened_prompts,
        "speakers": [{"id": one.id, "name": one.name, "profile": one.profile} for one in transcript.speakers],
        "opening": transcript.opening,
        "turns": [vars(turn) for turn in transcript.turns],
    }
    write_text(path, redact(json.dumps(document, indent=1, ensure_ascii=False)) + "\n")


def load_transcripts(source: str | Path) -> list[Transcript]:
    """The discussions in a file, or in all the JSON files under a folder."""
    from persona_test.files.documents import read_json

    path = Path(source)
    if path.is_dir():
        found = [transcript for file in sorted(path.rglob("*.json")) for transcript in load_transcripts(file)]
    elif path.suffix.lower() in (".txt", ".md"):
        found = _from_text(path)
    elif path.suffix.lower() == ".json" and isinstance(document := read_json(path), dict) and "format" in document:
        found = [_from_document(document, path)]
    else:
        found = _from_table(path)
    if not found:
        raise InputError(f"{path} holds no discussion.")
    for transcript in found:
        if not any(turn.speaker for turn in transcript.turns) and not transcript.opening:
            raise InputError(f"{path}: no one but a moderator speaks in {transcript.id!r}, so nothing can be scored.")
    return found


def _from_document(document: Mapping[str, Any], path: Path) -> Transcript:
    if str(document["format"]).removesuffix(".0") != str(FORMAT):
        raise InputError(
            f"{path} is of format {document['format']}; this version reads {FORMAT}. Upgrade persona-test."
        )
    people, turns = document.get("speakers"), document.get("turns")
    if not all(isinstance(part, list) and all(isinstance(one, dict) for one in part) for part in (people, turns)):
        raise InputError(f"{path} is not a transcript: it needs the lists `speakers` and `turns`.")
    with Problems() as problems:
        speakers = [
            Persona(str(one.get("id", "")), str(one.get("name") or one.get("id")), str(one.get("profile") or ""))
            for one in document["speakers"]
        ]
        ids = [speaker.id for speaker in speakers]
        if "" in ids or len(set(ids)) < len(ids):
            problems.add(path, "each speaker needs an `id` of their own.")
        items = _Spellings()
        shortened = document.get("shortened_prompts")
        return Transcript(
            id=str(document.get("id") or path.stem),
            title=str(document.get("title") or ""),
            speakers=speakers,
            opening=_opinions(document.get("opening"), ids, f"{path}, opening", problems),
            turns=[
                _turn(one, ids, items, f"{path}, turn {at}", problems) for at, one in enumerate(document["turns"], 1)
            ],
            shortened_prompts=shortened if isinstance(shortened, int) else 0,
        )


def _turn(entry: Mapping[str, Any], ids: Sequence[str], items: _Spellings, place: str, problems: Problems) -> Turn:
    speaker = None if entry.get("speaker", "") is None else str(entry.get("speaker", ""))
    if speaker is not None and speaker not in ids:
        problems.add(place, f"{speaker!r} is not among the speakers' ids. For a moderator, write null.")
    if not isinstance(entry.get("text"), str) or not isinstance(entry.get("round", 1), int):
        problems.add(place, "`text` must be text, and `round` a whole number.")
    return Turn(
        speaker=speaker,
        text=entry.get("text", ""),
        item=items.first(str(entry.get("item") or "")),
        round=entry.get("round", 1),
        opinions=_opinions(entry.get("opinions"), ids, place, problems),
    )


def _opinions(given: Any, ids: Sequence[str], place: str, problems: Problems) -> Opinions | None:
    def valid(answers: Any) -> bool:
        return isinstance(answers, dict) and all(x is None or (is_number(x) and 0 <= x <= 1) for x in answers.values())

    if given is not None and not (
        isinstance(given, dict) and set(given) <= set(ids) and all(map(valid, given.values()))
    ):
        problems.add(place, "opinions must be {speaker's id: {probe: a number from 0 to 1, or null}}.")
    return given


def _from_table(path: Path) -> list[Transcript]:
    from persona_test.files.tables import read_table

    discussions: dict[str, list[Mapping[str, str]]] = {}
    names = _Spellings()
    with Problems() as problems:
        for row in read_table(path, required=("speaker", "text"), problems=problems).rows:
            if not row.get("speaker"):
                problems.add(row.place, "the speaker is missing.")
            discussions.setdefault(names.first(row.get("discussion") or path.stem), []).append(row)
    return [_from_rows(name, rows) for name, rows in discussions.items()]


def _from_text(path: Path) -> list[Transcript]:
    """A line `Name: words` starts a turn and a line `# Title` an agenda item. Other lines continue the turn."""
    turns: list[tuple[str, str, list[str]]] = []
    item = ""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.startswith("#"):
            item = line.lstrip("# ").strip()
        # "The point is this: ..." continues a turn: a name's last word does not start with a small letter.
        elif (start := _SPEAKER.fullmatch(line)) and not (
            " " in start["name"] and start["name"].split()[-1][0].islower()
        ):
            turns.append((start["name"], item, [start["text"]]))
        elif turns:
            turns[-1][2].append(line)
        elif line.strip():
            raise InputError(f"{path}, line {number}: start each turn with its speaker, as in `Ana: I think so.`")
    rows = [{"speaker": name, "item": item, "text": " ".join(" ".join(lines).split())} for name, item, lines in turns]
    return [_from_rows(path.stem, rows)] if rows else []


def _from_rows(name: str, rows: Sequence[Mapping[str, str]]) -> Transcript:
    profiles: dict[str, str] = {}
    speakers, items = _Spellings(), _Spellings()
    turns = []
    for row in rows:
        speaker = None if _key(row.get("role") or row["speaker"]) in _MODERATORS else speakers.first(row["speaker"])
        if speaker:
            profiles[speaker] = profiles.get(speaker) or row.get("profile") or ""
        turns.append(Turn(speaker=speaker, text=row.get("text", ""), item=items.first(row.get("item", ""))))
    return Transcript(id=name, speakers=[Persona(one, one, profile) for one, profile in profiles.items()], turns=turns)


class _Spellings(dict[str, str]):
    """`Ann`, `ANN` and `Ann.` are one name, spelled as it first was."""

    def first(self, name: str) -> str:
        return self.setdefault(_key(name), name.strip())


def _key(name: str) -> str:
    return fold(name).removesuffix(".")
