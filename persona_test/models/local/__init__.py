"""Models that run in this process, by transformers. Importing this package imports neither it nor torch."""

from persona_test.models.local._route import LocalBackend
