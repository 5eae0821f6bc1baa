"""Running checks, gating them, and the record and baseline that a run leaves."""

from persona_test.runs._record import Record, load_record

__all__ = ["Record", "load_record"]
