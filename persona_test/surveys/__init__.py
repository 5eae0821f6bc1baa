"""Agents against the real people who answered a survey."""

from persona_test.surveys._analyses import AgainstPeople, SimilarToPeople
from persona_test.surveys._anes import anes_1996
from persona_test.surveys._responses import respond
from persona_test.surveys._survey import Survey

__all__ = ["AgainstPeople", "SimilarToPeople", "Survey", "anes_1996", "respond"]
