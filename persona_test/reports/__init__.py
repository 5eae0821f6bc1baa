"""What a run's record is turned into. Nothing here reads anything but the record."""

from persona_test.reports._csv import write_cases_csv
from persona_test.reports._failure import (
    failure_text,
    junit_properties,
    transcript_text,
)
from persona_test.reports._html import write_report
from persona_test.reports._markdown import markdown_summary
from persona_test.reports._progress import Progress
from persona_test.reports._publishing import publish
from persona_test.reports._reading import reading
from persona_test.reports._terminal import (
    aligned,
    calls_line,
    label_of,
    printable,
    result_line,
    summary_lines,
)

__all__ = [
    "Progress",
    "aligned",
    "calls_line",
    "failure_text",
    "junit_properties",
    "label_of",
    "markdown_summary",
    "printable",
    "publish",
    "reading",
    "result_line",
    "summary_lines",
    "transcript_text",
    "write_cases_csv",
    "write_report",
]
