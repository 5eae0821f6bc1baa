"""Transcripts on disk: our JSON, a table of turns, plain text or WebVTT captions."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec

from persona_test.core.errors import InputError
from persona_test.core.personas import Persona
from persona_test.core.secrets import redact
from persona_test.deliberation._transcript import Transcript, Turn
from persona_test.files.documents import read_json
from persona_test.files.problems import Problems, listed
from persona_test.files.provenance import Provenance
from persona_test.files.speaker_turns import read_speaker_turns
from persona_test.files.tables import SUFFIXES, read_table
from persona_test.files.text import fold
from persona_test.files.typed import convert
from persona_test.files.versions import check_format
from persona_test.files.writing import refuse_to_replace, write_text

FORMAT = 1
_TEXT_SUFFIXES = (".txt", ".md", ".vtt")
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


class _ProvenanceFields(msgspec.Struct):
    version: str
    seed: int
    settings: dict[str, str]


class _TranscriptFile(msgspec.Struct, kw_only=True):
    id: str | int | None = None
    arm: str | None = None
    title: str | None = None
    provenance: _ProvenanceFields | None = None
    shortened_prompts: int | None = None
    speakers: list[_SpeakerFields]
    opening: _Opinions | None = None
    turns: list[_TurnFields]


def save_transcript(path: str | Path, transcript: Transcript) -> None:
    refuse_to_replace(path, "transcript", lambda file: {"format", "shortened_prompts"} <= _keys(read_json(file)))
    document = {
        "format": FORMAT,
        "id": transcript.id,
        "arm": transcript.arm,
        "title": transcript.title,
        "provenance": transcript.provenance,
        "shortened_prompts": transcript.shortened_prompts,
        "speakers": [{"id": one.id, "name": one.name, "profile": one.profile} for one in transcript.speakers],
        "opening": transcript.opening,
        "turns": [vars(turn) for turn in transcript.turns],
    }
    write_text(path, redact(json.dumps(document, indent=1, ensure_ascii=False)) + "\n")


def load_transcripts(source: str | Path | Iterable[str | Path], *, moderators: Iterable[str] = ()) -> list[Transcript]:
    """Read discussions that were saved by a run or recorded elsewhere.

    Args:
        source: A JSON transcript, WebVTT captions, a table, a text file, a folder, or a list of these. In a folder
            the JSON and WebVTT files are read or, if there are none, the tables and text files.
        moderators: The names of speakers who are not scored. One whose name or role is moderator, facilitator or
            chair needs no mention.

    Returns:
        The discussions.

    Raises:
        InputError: If a file cannot be read or holds nothing that can be scored, or no speaker has a moderator's name.
    """
    paths = [Path(source)] if isinstance(source, str | os.PathLike) else list(map(Path, source))
    found = [(file, transcript) for path in paths for file in _files_in(path) for transcript in _read(file)]
    named = {_key(name): name for name in ([moderators] if isinstance(moderators, str) else moderators)}
    speakers = {_key(one.name): one.name for _, transcript in found for one in transcript.speakers}
    if unknown := [name for key, name in named.items() if key not in speakers and not _moderates(name)]:
        raise InputError(f"No speaker is called {listed(unknown)}. The speakers are {listed(speakers.values())}.")
    transcripts = []
    for file, transcript in found:
        transcripts.append(scored := _as_moderators(transcript, named.keys()))
        if not any(turn.speaker for turn in scored.turns) and not scored.opening:
            raise InputError(f"{file}: no one but a moderator speaks in {scored.id!r}, so nothing can be scored.")
    return transcripts


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.rglob("*") if file.is_file() and not file.name.startswith("."))
    # Zoom saves a meeting's chat as text beside its transcript, and a run's folder may hold notes.
    for suffixes in ((".json", ".vtt"), (*_TEXT_SUFFIXES, *SUFFIXES)):
        if found := [file for file in files if file.suffix.lower() in suffixes and file.stem.lower() != "readme"]:
            return found
    raise InputError(f"{path} holds no discussion.")


def _read(path: Path) -> list[Transcript]:
    if path.suffix.lower() in _TEXT_SUFFIXES:
        found = _from_text(path)
    elif path.suffix.lower() == ".json" and "format" in _keys(document := read_json(path)):
        check_format(document["format"], path, kind="transcript", newest=FORMAT)
        found = [_from_file(convert(document, _TranscriptFile, path), path)]
    else:
        found = _from_table(path)
    if not found:
        raise InputError(f"{path} holds no discussion.")
    return found


def _as_moderators(transcript: Transcript, keys: Collection[str]) -> Transcript:
    ids = {speaker.id for speaker in transcript.speakers if _key(speaker.name) in keys}
    return replace(
        transcript,
        speakers=[speaker for speaker in transcript.speakers if speaker.id not in ids],
        turns=[replace(turn, speaker=None) if turn.speaker in ids else turn for turn in transcript.turns],
    )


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
    made = file.provenance
    return Transcript(
        id=str(file.id or path.stem),
        title=file.title or "",
        speakers=speakers,
        opening=file.opening,
        turns=turns,
        shortened_prompts=file.shortened_prompts or 0,
        arm=file.arm or "",
        provenance=Provenance(version=made.version, seed=made.seed, settings=made.settings) if made else None,
    )


def _from_table(path: Path) -> list[Transcript]:
    discussions: dict[tuple[str, str], list[Mapping[str, str]]] = {}
    names, arms = _Spellings(), _Spellings()
    with Problems() as problems:
        for row in read_table(path, required=("speaker", "text"), problems=problems).rows:
            if not row.get("speaker"):
                problems.add(row.place, "the speaker is missing.")
            key = names.first(row.get("discussion") or path.stem), arms.first(row.get("arm", ""))
            discussions.setdefault(key, []).append(row)
    return [_from_rows(name, rows, arm) for (name, arm), rows in discussions.items()]


def _from_text(path: Path) -> list[Transcript]:
    # Words that no name comes before are scored for nobody, like a moderator's.
    rows = [
        {"speaker": turn.speaker or "moderator", "role": turn.role, "item": turn.item, "text": turn.text}
        for turn in read_speaker_turns(path)
    ]
    return [_from_rows(path.stem, rows)] if rows else []


def _with_role(row: Mapping[str, str]) -> Mapping[str, str]:
    """`Ann (moderator)` is Ann, in the role of moderator."""
    labelled = _NAME_AND_ROLE.fullmatch(row.get("speaker", ""))
    if labelled and (_moderates(labelled[1]) or _moderates(labelled[2])):
        return {**row, "speaker": labelled[1], "role": "moderator"}
    return row


def _from_rows(name: str, rows: Sequence[Mapping[str, str]], arm: str = "") -> Transcript:
    rows = list(map(_with_role, rows))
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
    people = [Persona(one, one, profile) for one, profile in profiles.items()]
    return Transcript(id=name, speakers=people, turns=turns, arm=arm)


def _moderates(name_or_role: str) -> bool:
    return any(_MODERATOR.fullmatch(_key(part)) for part in name_or_role.split(","))


class _Spellings(dict[str, str]):
    """`Ann`, `ANN` and `Ann.` are one name, spelled as it first was."""

    def first(self, name: str) -> str:
        return self.setdefault(_key(name), name.strip())


def _key(name: str) -> str:
    return fold(name).removesuffix(".")
