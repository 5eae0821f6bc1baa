"""What a run's record is turned into. Nothing here reads anything but records and baselines."""

from persona_test.reports._csv import write_cases_csv
from persona_test.reports._failure import case_text, failure_text, junit_properties, transcript_text
from persona_test.reports._markdown import markdown_summary
from persona_test.reports._progress import Progress
from persona_test.reports._publishing import publish, write_report
from persona_test.reports._terminal import aligned, calls_line, result_line, summary_lines
from persona_test.reports._wording import label_of, printable

__all__ = [
    "Progress",
    "aligned",
    "calls_line",
    "case_text",
    "failure_text",
    "junit_properties",
    "label_of",
    "markdown_summary",
    "printable",
    "publish",
    "result_line",
    "summary_lines",
    "transcript_text",
    "write_cases_csv",
    "write_report",
]
