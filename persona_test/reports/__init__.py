"""What a run's record is turned into. Nothing here reads anything but the record."""

from persona_test.reports._csv import write_cases_csv
from persona_test.reports._html import write_report
from persona_test.reports._markdown import markdown_summary

__all__ = ["markdown_summary", "write_cases_csv", "write_report"]
