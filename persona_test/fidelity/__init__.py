"""PoliSim's checks of whether an agent knows, thinks and acts as a person on record did."""

from persona_test.fidelity._cases import (
    CHOICE_SETTINGS,
    DIMENSIONS,
    KINDS,
    REPLY_SETTINGS,
    RefusalPair,
    fidelity_cases,
    town_council,
)
from persona_test.fidelity._levels import PoliSimScores
from persona_test.fidelity._prompts import FidelityPrompts
from persona_test.fidelity._references import SHORTCUTS, BrokenRanks, caucus_majority
from persona_test.fidelity._refusal import RefusalRates, is_retrieved, read_replies

__all__ = [
    "SHORTCUTS",
    "BrokenRanks",
    "FidelityPrompts",
    "PoliSimScores",
    "RefusalPair",
    "RefusalRates",
    "caucus_majority",
    "fidelity_cases",
    "read_replies",
    "town_council",
]
