"""Deliberation: simulated discussions, and the LLM-Deliberation Quality Index."""

from persona_test.deliberation._arms import ArmContrast
from persona_test.deliberation._discussion import Discussion, Rules, Seat, plan_discussions, seats_in
from persona_test.deliberation._europolis import load_europolis
from persona_test.deliberation._index import QualityIndex
from persona_test.deliberation._opinion_change import OpinionChange
from persona_test.deliberation._opinion_model import PEOPLE, hk_step
from persona_test.deliberation._prompts import DeliberationPrompts
from persona_test.deliberation._scenario import SCENARIOS, Scenario, load_scenario
from persona_test.deliberation._scores import ScoredTranscript
from persona_test.deliberation._simulation import simulate, take_part
from persona_test.deliberation._transcript import Transcript, Turn
from persona_test.deliberation._transcript_files import load_transcripts
from persona_test.deliberation._turn_analyses import Drift, LikePeople, ScoredTurns
from persona_test.deliberation._turn_taking import Floor, at_random, by_request, in_order, summing_up
from persona_test.deliberation.rubrics import RUBRICS

__all__ = [
    "RUBRICS",
    "SCENARIOS",
    "ArmContrast",
    "DeliberationPrompts",
    "Discussion",
    "Drift",
    "Floor",
    "LikePeople",
    "OpinionChange",
    "QualityIndex",
    "Rules",
    "Scenario",
    "ScoredTurns",
    "Seat",
    "Transcript",
    "Turn",
    "at_random",
    "by_request",
    "hk_step",
    "in_order",
    "load_scenario",
    "load_transcripts",
    "plan_discussions",
    "seats_in",
    "simulate",
    "summing_up",
    "take_part",
]
