"""The files that a finished run leaves for people to read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from persona_test.files.writing import write_text
from persona_test.reports._markdown import markdown_summary
from persona_test.runs import Record, RecordWriter, Summary, load_record, refuse_other_record_file


def publish(writer: RecordWriter, summary: Summary, *, html: bool = True) -> None:
    """Write summary.json and, with `html`, summary.md, the CI job's summary and report.html."""
    writer.write_summary(summary)
    if not html:
        return
    markdown = markdown_summary(Record(writer.folder, summary))
    write_text(writer.folder / "summary.md", markdown)
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(step_summary).open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"{markdown}\n")
    write_report(writer.folder)


def write_report(folder: str | Path, *, history: Sequence[str | Path] = ()) -> Path:
    """Build report.html from a run's record.

    Args:
        folder: The record's folder. The page is written there.
        history: Earlier records and baselines, oldest first, over which each check is plotted.

    Returns:
        The path of the page.

    Raises:
        InputError: If a record or a baseline is missing or damaged, or another file has the name report.html.
    """
    from persona_test.reports._history import load_history
    from persona_test.reports._html import page_of

    record = load_record(folder)
    path = record.folder / "report.html"
    refuse_other_record_file(path)
    write_text(path, page_of(record, load_history([Path(each) for each in history], record.summary)))
    return path
