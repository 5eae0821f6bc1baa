"""Transcripts on disk: our JSON, a table of turns, or plain text."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.core.secrets import redact
from persona_test.deliberation._text_transcripts import read_spoken
from persona_test.deliberation._transcript import Transcript, Turn
from persona_test.files.documents import read_json
from persona_test.files.problems import Problems
from persona_test.files.tables import read_table
from persona_test.files.text import fold
from persona_test.files.typed import convert
from persona_test.files.versions import check_format
from persona_test.files.writing import refuse_to_replace, write_text

FORMAT = 1
_MODERATOR = re.compile(r"(?:the |co-?)?(?:moderator|facilitator|chair(?:man|woman|person)?)(?: ?\d+)?")
_NAME_AND_ROLE = re.compile(r"(.+?) ?\(([^()]+)\)")

_Opinions = dict[str, dict[str, Annotated[float, msgspec.Meta(ge=0, le=1)] | None]]


class _SpeakerFields(msgspec.Struct):
    id: Annotated[str, msgspec.Meta(min_length=1)] | int
    name: str | None = None
    profile: str | None = None


class _TurnFields(msgspec.Struct):
    speaker: str | int | None
    text: str
    item: str | int | None = None
    round: int = 1
    opinions: _Opinions | None = None


class _TranscriptFile(msgspec.Struct, kw_only=True):
    id: str | int | None = None
    title: str | None = None
    shortened_prompts: int | None = None
    speakers: list[_SpeakerFields]
    opening: _Opinions | None = None
    turns: list[_TurnFields]


def save_transcript(path: str | Path, transcript: Transcript) -> None:
    refuse_to_replace(path, "transcript", lambda file: {"format", "shortened_prompts"} <= _keys(read_json(file)))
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
    """Read discussions that were saved by a run or recorded elsewhere.

    Args:
        source: A JSON transcript, a table, a text file, or a folder of JSON transcripts.

    Returns:
        The discussions.

    Raises:
        InputError: If a file cannot be read, or holds nothing that can be scored.
    """
    path = Path(source)
    if path.is_dir():
        found = [transcript for file in sorted(path.rglob("*.json")) for transcript in load_transcripts(file)]
    elif path.suffix.lower() in (".txt", ".md"):
        found = _from_text(path)
    elif path.suffix.lower() == ".json" and "format" in _keys(document := read_json(path)):
        check_format(document["format"], path, kind="transcript", newest=FORMAT)
        found = [_from_file(convert(document, _TranscriptFile, path), path)]
    else:
        found = _from_table(path)
    if not found:
        raise InputError(f"{path} holds no discussion.")
    for transcript in found:
        if not any(turn.speaker for turn in transcript.turns) and not transcript.opening:
            raise InputError(f"{path}: no one but a moderator speaks in {transcript.id!r}, so nothing can be scored.")
    return found


def _keys(document: object) -> set[str]:
    return set(document) if isinstance(document, dict) else set()


def _from_file(file: _TranscriptFile, path: Path) -> Transcript:
    speakers = [Persona(str(one.id), one.name or str(one.id), one.profile or "") for one in file.speakers]
    ids, items = {speaker.id for speaker in speakers}, _Spellings()
    turns = [
        Turn(
            speaker=None if turn.speaker is None else str(turn.speaker),
            text=turn.text,
            item=items.first(str(turn.item or "")),
            round=turn.round,
            opinions=turn.opinions,
        )
        for turn in file.turns
    ]
    with Problems() as problems:
        if len(ids) < len(speakers):
            problems.add(path, "each speaker needs an `id` of their own.")
        named: dict[str, list[str | None]] = {"opening": [*(file.opening or {})]}
        named |= {f"turn {at}": [turn.speaker, *(turn.opinions or {})] for at, turn in enumerate(turns, 1)}
        for place, names in named.items():
            for name in sorted({name for name in names if name is not None} - ids):
                problems.add(
                    f"{path}, {place}", f"{name!r} is not among the speakers' ids. For a moderator, write null."
                )
    return Transcript(
        id=str(file.id or path.stem),
        title=file.title or "",
        speakers=speakers,
        opening=file.opening,
        turns=turns,
        shortened_prompts=file.shortened_prompts or 0,
    )


def _from_table(path: Path) -> list[Transcript]:
    discussions: dict[str, list[Mapping[str, str]]] = {}
    names = _Spellings()
    with Problems() as problems:
        for row in read_table(path, required=("speaker", "text"), problems=problems).rows:
            if not row.get("speaker"):
                problems.add(row.place, "the speaker is missing.")
            labelled = _NAME_AND_ROLE.fullmatch(row.get("speaker", ""))
            moderates = labelled and (_moderates(labelled[1]) or _moderates(labelled[2]))
            cells = {**row, "speaker": labelled[1], "role": "moderator"} if labelled and moderates else row
            discussions.setdefault(names.first(row.get("discussion") or path.stem), []).append(cells)
    return [_from_rows(name, rows) for name, rows in discussions.items()]


def _from_text(path: Path) -> list[Transcript]:
    rows = [
        {"speaker": turn.speaker, "role": turn.role, "item": turn.item, "text": " ".join(filter(None, turn.lines))}
        for turn in read_spoken(path)
    ]
    return [_from_rows(path.stem, rows)] if rows else []


def _from_rows(name: str, rows: Sequence[Mapping[str, str]]) -> Transcript:
    # A role is often given only the first time that somebody speaks.
    moderators = {_key(row["speaker"]) for row in rows if _moderates(row["speaker"]) or _moderates(row.get("role", ""))}
    profiles: dict[str, str] = {}
    speakers, items = _Spellings(), _Spellings()
    turns = []
    for row in rows:
        role = row.get("role", "")
        moderates = _moderates(role) or _moderates(row["speaker"]) if role else _key(row["speaker"]) in moderators
        speaker = None if moderates else speakers.first(row["speaker"])
        if speaker:
            profiles[speaker] = profiles.get(speaker) or row.get("profile") or ""
        turns.append(Turn(speaker=speaker, text=row.get("text", ""), item=items.first(row.get("item", ""))))
    return Transcript(id=name, speakers=[Persona(one, one, profile) for one, profile in profiles.items()], turns=turns)


def _moderates(name_or_role: str) -> bool:
    return any(_MODERATOR.fullmatch(_key(part)) for part in name_or_role.split(","))


class _Spellings(dict[str, str]):
    """`Ann`, `ANN` and `Ann.` are one name, spelled as it first was."""

    def first(self, name: str) -> str:
        return self.setdefault(_key(name), name.strip())


def _key(name: str) -> str:
    return fold(name).removesuffix(".")
