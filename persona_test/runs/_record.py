"""The one reader of a run's record, in every format that was released. docs/records.md describes its files."""

import dataclasses
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from persona_test.core.errors import InputError
from persona_test.core.results import CaseResult
from persona_test.files.documents import read_json
from persona_test.files.typed import convert
from persona_test.files.versions import check_format
from persona_test.runs._check import Check
from persona_test.runs._schema import FORMAT, CaseHead, CaseLine, CheckFields, RollupFields, Summary, SummaryHead
from persona_test.runs._stored_messages import written_out

_CASE_FIELDS = tuple(field.name for field in dataclasses.fields(CaseResult))
_AGAIN = "Run the specs again."


@dataclass(frozen=True)
class Record:
    folder: Path
    summary: Summary

    def cases(self) -> Iterator[CaseLine]:
        """The lines of cases.jsonl, read one at a time."""
        path = self.folder / "cases.jsonl"
        if not path.is_file():
            raise InputError(f"{path} is missing. Copy the whole folder of a record.")
        with path.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    yield _case_line(json.loads(line), f"{path}, line {number}")
                except (ValueError, LookupError, TypeError, RecursionError):
                    # A killed run can leave half a last line.
                    if line.endswith(b"\n") or self.summary["complete"]:
                        raise InputError(f"{path}, line {number}: not a case in JSON. {_AGAIN}") from None


def load_record(folder: str | os.PathLike[str]) -> Record:
    """Open the record that a run left in its `--persona-out` folder."""
    folder = Path(folder).parent if Path(folder).name == "summary.json" else Path(folder)
    path = folder / "summary.json"
    if not path.is_file():
        raise InputError(f"There is no run record at {path}. Give the --persona-out folder of a run.")
    return Record(folder, read_summary(read_json(path), path))


def read_summary(document: Any, place: object) -> Summary:
    """The content of a summary.json, in today's format."""
    found = document.get("format") if isinstance(document, dict) else None
    version = check_format(found, place, kind="run record", newest=FORMAT)
    entries = convert(document.get("dimensions"), list[dict[str, object]], f"{place}, dimensions", remedy=_AGAIN)
    if version == 1:
        entries = list(map(_entry_from_format_1, entries))
        added = {"accepted": [], "saved": [], "left_open": 0, "pinned_baseline": None, "accepted_baseline": None}
        document = added | {"fault_applied": True, "faults": {}} | document | {"dimensions": entries}
    convert(document, SummaryHead, place, remedy=_AGAIN)
    for entry in entries:
        shape = RollupFields if entry.get("rollup") else CheckFields
        convert(entry, shape, f"{place}, {entry.get('name')}", remedy=_AGAIN)
    return cast(Summary, document)


def case_to_json(check: Check, case: CaseResult) -> CaseLine:
    head = {"format": FORMAT, "check": check.id, "dimension": check.name}
    return cast(CaseLine, head | {name: getattr(case, name) for name in _CASE_FIELDS})


def case_from_json(line: CaseLine, *, transcript: bool = False) -> CaseResult:
    """No gate needs the transcript."""
    fields: Any = {name: line.get(name) for name in _CASE_FIELDS if transcript or name != "transcript"}
    return CaseResult(**fields)


def _case_line(line: Any, place: str) -> CaseLine:
    if line["format"] == 1:
        case = CaseResult(**{name: line[name] for name in _CASE_FIELDS if name in line})
        case.sum_up()
        line = {name: getattr(case, name) for name in _CASE_FIELDS} | line
    convert(line, CaseHead, place, remedy=_AGAIN)
    line["transcript"] = written_out(line["transcript"])
    return line


def _entry_from_format_1(entry: Any) -> dict[str, object]:
    if entry.get("rollup"):
        return {"left_out": [], **entry}
    judged = any(str(remark).startswith("Judge ") for remark in entry.get("remarks") or ())
    limits = {"max_failures": None, "each_at_least": None, "simulation": False}
    return {
        "trust": "untested" if judged else "exact",
        "trust_evidence": "The record is from before judges had controls." if judged else "No model scores it.",
        **{"each_at_least": None, "failures": None, "under": [], "pinned": None},
        **{"accepted": "", "bypassed_model": False},
        **entry,
        "release": entry.get("release") and {"broken": [], **entry["release"]},
        "definition": limits | (entry.get("definition") or {}),
    }
