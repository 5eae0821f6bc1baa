"""Writes a run's record, and replaces nothing in its folder but an earlier record."""

import contextlib
import functools
import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import structs

from persona_test.core.encoding import plain, to_json_bytes
from persona_test.core.messages import shared_start, text_of
from persona_test.core.observations import Exchange
from persona_test.core.results import CaseResult
from persona_test.core.secrets import redact
from persona_test.files.writing import refuse_to_replace, write_text
from persona_test.runs._check import Check
from persona_test.runs._schema import FORMAT, Summary

_SHORTEST_RUN = 2
# A message's role and text.
_Key = tuple[str, str]
# Releases are paired by these fields, so a secret that happens to equal one is not masked there.
_IDENTITY = ("id", "persona", "unit")
# How each of our files starts, in every release.
_OURS = {
    "summary.json": rb'\{\s*"format": \d+,\s*"complete": (true|false),\s*"passed"',
    "cases.jsonl": rb'\{"format": ?\d+, ?"check":',
    "summary.md": rb"## \S+ persona-test: ",
    "report.html": rb"(?s)<!doctype html>.*<title>[^<]* persona-test</title>",
    "corrected.json": rb'\{\s*"format": \d+,\s*"means"',
}


def refuse_other_record_file(path: Path) -> None:
    refuse_to_replace(path, "file of a run's record", _is_ours)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(_OURS[path.name], file.read(2000)))


class RecordWriter:
    """Holds a folder for one run, so that two runs never mix their cases."""

    def __init__(self, folder: Path) -> None:
        from filelock import FileLock, Timeout

        for name in _OURS:
            refuse_other_record_file(folder / name)
        self.folder = folder
        self.moved = False
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / ".lock", thread_local=False)
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            self.folder, self.moved = folder / f"run-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}", True
            self.folder.mkdir(exist_ok=True)
        # What the last run left must not pass for this run's result, wherever this one ends.
        for name in _OURS:
            (self.folder / name).unlink(missing_ok=True)
        self._cases = (self.folder / "cases.jsonl").open("wb", buffering=2**18)

    def add_case(self, line: str) -> None:
        self._cases.write(f"{line}\n".encode())

    def flush(self) -> None:
        self._cases.flush()

    def write_summary(self, summary: Summary) -> None:
        self.flush()
        write_text(self.folder / "summary.json", to_json(summary, indent=1) + "\n")

    def close(self) -> None:
        # Lines that are still unwritten have already failed the run.
        with contextlib.suppress(OSError):
            self._cases.close()
        self._lock.release()


def case_line(check: Check, case: CaseResult) -> str:
    """A case's line of cases.jsonl, with secrets masked."""
    sent = case.sent
    if sent.system_prompts[:1] == (first_text(case.transcript),):
        sent = structs.replace(sent, system_prompts=("", *sent.system_prompts[1:]))
    # Only the notes can hold anything but plain JSON.
    notes = case.notes and plain(case.notes)
    stored = structs.replace(case, sent=sent, transcript=_shortened(case.transcript), notes=notes)
    line = f"{_line_start(check.id, check.name)},{to_json_bytes(stored).decode()[1:]}"
    if (masked := _writable(line)) == line:
        return line
    return json.dumps(json.loads(masked) | {name: getattr(case, name) for name in _IDENTITY})


def first_text(transcript: Sequence[Exchange]) -> str:
    """A transcript's first message. As a rule it is the system prompt, which `sent` then stores as ""."""
    return text_of(transcript[0]["messages"][0]) if transcript and transcript[0]["messages"] else ""


@functools.lru_cache(maxsize=16)
def _line_start(check_id: str, name: str) -> str:
    return to_json({"format": FORMAT, "check": check_id, "dimension": name})[:-1]


def _shortened(transcript: Sequence[Exchange]) -> Sequence[object]:
    """Store a message once: `[exchange, start, stop]` is a slice of an earlier exchange's messages and reply."""
    if len(transcript) < 2:
        return transcript
    stored: list[object] = []
    wholes: list[list[Any]] = []
    keys: list[list[_Key]] = []
    latest: dict[_Key, int] = {}
    for exchange in transcript:
        messages, at = exchange["messages"], 0
        parts: list[object] = []
        own_keys: list[_Key] = []
        while at < len(messages):
            source = latest.get(key := _key(messages[at]))
            start = 0 if source is None else keys[source].index(key)
            length = 0 if source is None else shared_start(wholes[source][start:], messages[at:])
            if source is not None and length >= _SHORTEST_RUN:
                parts.append([source, start, start + length])
                own_keys += keys[source][start : start + length]
            else:
                parts.append(messages[at])
                own_keys.append(key)
            at = len(own_keys)
        stored.append({**exchange, "messages": parts})
        wholes.append(with_reply(exchange))
        keys.append([*own_keys, _key(wholes[-1][-1])])
        latest |= dict.fromkeys(keys[-1], len(keys) - 1)
    return stored


def with_reply(exchange: Exchange) -> list[Any]:
    return [*exchange["messages"], {"role": "assistant", "content": exchange["reply"]}]


def _key(message: Any) -> _Key:
    return message["role"], text_of(message)


def to_json(value: Any, *, indent: int | None = None) -> str:
    """NaN becomes null, and whatever else a user noted becomes text."""
    return _writable(json.dumps(plain(value), indent=indent, ensure_ascii=False))


def _writable(text: str) -> str:
    # Some readers end a line at these three.
    if not text.isascii():
        text = text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085")
    return redact(text)
