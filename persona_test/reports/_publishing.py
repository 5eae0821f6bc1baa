"""The files that a finished run leaves for people to read."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from persona_test import reports
from persona_test.files.writing import write_text
from persona_test.runs import RecordWriter, to_json


def publish(writer: RecordWriter, summary: Mapping[str, Any], *, html: bool = True) -> None:
    writer.write_summary(summary)
    if not html:
        return
    markdown = reports.markdown_summary(json.loads(to_json(summary)))
    write_text(writer.folder / "summary.md", markdown)
    if step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(step_summary).open("a", encoding="utf-8") as file:
            file.write(f"{markdown}\n")
    reports.write_report(writer.folder)
