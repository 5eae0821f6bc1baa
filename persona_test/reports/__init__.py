"""Turns the record of a run into a terminal summary, Markdown, a page and a table."""

from persona_test.reports._causes import Failures
from persona_test.reports._csv import write_cases_csv
from persona_test.reports._failure import case_text, failure_text, junit_properties, transcript_text
from persona_test.reports._markdown import markdown_summary
from persona_test.reports._progress import Progress
from persona_test.reports._publishing import publish, write_report
from persona_test.reports._terminal import aligned, calls_line, result_line, summary_lines
from persona_test.reports._wording import label_of, printable

__all__ = ["markdown_summary", "write_cases_csv", "write_report"]
