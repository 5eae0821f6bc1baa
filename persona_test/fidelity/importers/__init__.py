"""Builders that turn public records and documents into suites, and the linter for suites."""
