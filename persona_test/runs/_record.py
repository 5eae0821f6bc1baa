"""The one reader of a run's record, in every format that was released. docs/records.md describes its files."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_type_hints

import msgspec

from persona_test.core.encoding import from_json
from persona_test.core.errors import InputError, require
from persona_test.core.events import Judgement, MeasuredChat
from persona_test.core.observations import Exchange
from persona_test.core.results import CaseResult, StopReason
from persona_test.files.documents import read_json
from persona_test.files.typed import convert
from persona_test.files.versions import check_format
from persona_test.runs._record_writer import first_text, with_reply
from persona_test.runs._schema import FORMAT, CheckFields, Json, RollupFields, Summary, SummaryHead

_AGAIN = "Run the specs again."
# Up to format 2, these fields of a case were among its notes.
_FORMER_NOTES = (
    *("choice", "probabilities", "memories", "thoughts", "dropped_memories", "dropped_turns"),
    *("left_open", "hunted", "output"),
)


@dataclass(frozen=True)
class Record:
    """The record of a run.

    Attributes:
        folder: Where it is.
        summary: The content of summary.json, in today's format.
    """

    folder: Path
    summary: Summary

    def cases(self) -> Iterator[Json]:
        """Read cases.jsonl one line at a time.

        Yields:
            Each case as a dict: `check`, `dimension` and every field of `CaseResult`, with all messages written out.

        Raises:
            InputError: If the file is missing or damaged.
        """
        return (whole_line(line, case) for line, case in self._read(transcripts=True))

    def results(
        self, *, transcripts: bool = True, only: Container[int] | None = None
    ) -> Iterator[tuple[str, CaseResult]]:
        """Read the same lines as objects.

        Args:
            transcripts: Whether to keep each case's transcript.
            only: The positions of the cases to read, from 0. By default all are read.

        Yields:
            The id of each case's check, and the case.

        Raises:
            InputError: If the file is missing or damaged.
        """
        return ((line["check"], case) for line, case in self._read(transcripts=transcripts, only=only))

    def to_dataframe(self) -> Any:
        """Make a pandas DataFrame with a row for each case, without transcripts.

        Returns:
            The DataFrame. Each note has a column, such as `notes.mood`.

        Raises:
            InputError: If the file is missing or damaged, or the `pandas` extra is not installed.
        """
        rows = [whole_line(line, case) for line, case in self._read(transcripts=False)]
        table = require("pandas", extra="pandas").json_normalize(rows, max_level=2)
        return table.drop(columns="transcript", errors="ignore")

    def _read(self, *, transcripts: bool, only: Container[int] | None = None) -> Iterator[tuple[Json, CaseResult]]:
        name = str(path := self.folder / "cases.jsonl")
        if not path.is_file():
            raise InputError(f"{path} is missing. Copy the whole folder of a record.")
        with path.open("rb") as lines:
            for number, text in enumerate(lines, 1):
                if only is not None and number - 1 not in only:
                    continue
                try:
                    line = from_json(text)
                    yield line, read_case(line, f"{name}, line {number}", transcript=transcripts)
                except (ValueError, LookupError, TypeError, RecursionError):
                    # A killed run can leave half a last line.
                    if text.endswith(b"\n") or self.summary["complete"]:
                        raise InputError(f"{path}, line {number}: not a case in JSON. {_AGAIN}") from None


def load_record(folder: str | os.PathLike[str]) -> Record:
    """Open the record that a run left.

    Args:
        folder: The run's `--persona-out` folder, or its summary.json.

    Returns:
        The record.

    Raises:
        InputError: If there is none, it is damaged, or a later version of persona-test wrote it.
    """
    folder = Path(folder).parent if Path(folder).name == "summary.json" else Path(folder)
    path = folder / "summary.json"
    if not path.is_file():
        raise InputError(f"There is no run record at {path}. Give the --persona-out folder of a run.")
    return Record(folder, read_summary(read_json(path), path))


def read_summary(document: Any, place: object) -> Summary:
    """The content of a summary.json, in today's format."""
    found = document.get("format") if isinstance(document, dict) else None
    version = check_format(found, place, kind="run record", newest=FORMAT)
    entries = convert(document.get("dimensions"), list[Json], f"{place}, dimensions", remedy=_AGAIN)
    if version == 1:
        entries = list(map(_entry_from_format_1, entries))
        added = {"accepted": [], "saved": [], "left_open": 0, "pinned_baseline": None, "accepted_baseline": None}
        document = added | {"fault_applied": True, "faults": {}} | document
    if version <= 2:
        entries = list(map(_entry_from_format_2, entries))
        document = {"version": "0.1.0", "run_id": ""} | document | {"dimensions": entries}
    convert(document, SummaryHead, place, remedy=_AGAIN)
    for entry in entries:
        shape = RollupFields if entry.get("rollup") else CheckFields
        convert(entry, shape, f"{place}, {entry.get('name')}", remedy=_AGAIN)
    return cast(Summary, document)


def read_case(line: Json, place: str, *, transcript: bool) -> CaseResult:
    """A parsed line of cases.jsonl as a result. No gate needs the transcript."""
    if not isinstance(line["check"], str):
        raise TypeError
    fields = _case_from_format_2(line) if line["format"] <= 2 else line
    case = convert({**fields, "transcript": []}, CaseResult, place, remedy=_AGAIN)
    if (prompts := case.sent.system_prompts) and not prompts[0]:
        prompts = sys.intern(first_text(line["transcript"])), *prompts[1:]
        case.sent = msgspec.structs.replace(case.sent, system_prompts=prompts)
    if transcript or line["format"] == 1:
        case.transcript = _written_out(line["transcript"])
    if line["format"] == 1:
        case.summarize()
    return case


def whole_line(line: Json, case: CaseResult) -> Json:
    """A case's line with every field."""
    fields = msgspec.to_builtins(msgspec.structs.asdict(case))
    # Through JSON, so that a tuple is a list, as in the file. A transcript is left out, since its turns share messages.
    plain = json.loads(json.dumps(fields | {"transcript": None})) | {"transcript": fields["transcript"]}
    return {name: line[name] for name in ("format", "check", "dimension")} | plain


def _written_out(stored: Sequence[Any]) -> list[Exchange]:
    transcript: list[Exchange] = []
    for exchange in stored:
        messages = []
        for part in exchange["messages"]:
            messages += with_reply(transcript[part[0]])[part[1] : part[2]] if isinstance(part, list) else [part]
        transcript.append(exchange | {"messages": messages})
    return transcript


def _case_from_format_2(line: Json) -> Json:
    """A note moves to its field only if it has that field's type. Any other is the user's own."""
    notes, fields = dict(line["notes"]), dict(line)
    for name in notes.keys() & _FORMER_NOTES:
        with contextlib.suppress(msgspec.ValidationError):
            field = "unparsed" if name == "left_open" else name
            fields[field] = msgspec.convert(notes[name], _field_types()[field])
            del notes[name]
    with contextlib.suppress(msgspec.ValidationError, LookupError, TypeError, AttributeError):
        judgements = [_judgement_from_format_2(subject, notes) for subject in notes["judge"]]
        fields["judgements"] = msgspec.convert(judgements, tuple[Judgement, ...])
        notes = {name: value for name, value in notes.items() if name not in ("judge", "rubrics", "ratings")}
    with contextlib.suppress(msgspec.ValidationError, LookupError):
        chat = {"messages": notes["chat"], "levels": notes.get("by_turn", []), "broken": notes.get("broken_turns", [])}
        fields["chats"] = [msgspec.convert(chat, MeasuredChat)]
        notes = {name: value for name, value in notes.items() if name not in ("chat", "by_turn", "broken_turns")}
    return fields | {"notes": notes}


@functools.cache
def _field_types() -> Json:
    return get_type_hints(CaseResult)


def _judgement_from_format_2(subject: str, notes: Json) -> Json:
    noted = notes["judge"][subject]
    return {
        "judge": noted["name"],
        "subject": subject,
        "calibration": noted["calibration"],
        "status": noted.get("trust", "untested"),
        "evidence": noted.get("evidence", ""),
        "scale": notes.get("rubrics", {}).get(subject),
        "ratings": [rating for rating in notes.get("ratings", ()) if rating["rubric"] == subject],
    }


def _entry_from_format_2(entry: Json) -> Json:
    if entry.get("rollup"):
        return entry
    # These formats gave the reason for a stop only in words.
    stopped = next(
        (str(reason) for reason in entry.get("reasons") or () if str(reason).startswith("Stopped after")), ""
    )
    stop = {"stop_reason": StopReason.CRASH if stopped else None, "stop_message": stopped}
    return {**stop, "vital_signs": None, "extra_scores": [], "changes": None, **entry}


def _entry_from_format_1(entry: Any) -> Json:
    if entry.get("rollup"):
        return {"left_out": [], **entry}
    judged = any(str(remark).startswith("Judge ") for remark in entry.get("remarks") or ())
    limits = {"max_failures": None, "each_at_least": None, "simulation": False}
    return {
        "trust": "untested" if judged else "exact",
        "trust_evidence": "The record is from before judges were validated." if judged else "No model scores it.",
        **{"each_at_least": None, "failures": None, "under": [], "pinned": None},
        **{"accepted": "", "bypassed_model": False},
        **entry,
        "release": entry.get("release") and {"broken": [], **entry["release"]},
        "definition": limits | (entry.get("definition") or {}),
    }
