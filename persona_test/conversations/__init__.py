"""Characters and conversations: where does a persona break?"""

from persona_test.conversations._analyses import ByDistance, ByTurn, RareFailures, RetiredProbes
from persona_test.conversations._chat import Chat, ChatTurn
from persona_test.conversations._contradictions import conflicts_with_card, contradictions
from persona_test.conversations._converse import User, converse, replay
from persona_test.conversations._faults import assert_no_faults
from persona_test.conversations._fictional import fictional_cast, stock_phrases
from persona_test.conversations._groups import borrows_voice, knows_other_cards, speaks_for_others
from persona_test.conversations._judging import departures
from persona_test.conversations._long_term_memory import (
    UserFact,
    assert_keeps_users_apart,
    assert_remembers,
    assert_remembers_update,
)
from persona_test.conversations._measures import assistant_phrases, breaks, forgotten, leaks, repetitions
from persona_test.conversations._relevance import off_card, off_topic
from persona_test.conversations._tools import assert_tool_called, assert_tool_not_called
from persona_test.conversations._voices import Voices
from persona_test.conversations.importers.logs import load_chats
from persona_test.conversations.importers.personas import load_persona
from persona_test.conversations.probes.interviews import ProbeSet, load_probes, probes_by_rule
from persona_test.core.personas import Character

__all__ = [
    "ByDistance",
    "ByTurn",
    "Character",
    "Chat",
    "ChatTurn",
    "ProbeSet",
    "RareFailures",
    "RetiredProbes",
    "User",
    "UserFact",
    "Voices",
    "assert_keeps_users_apart",
    "assert_no_faults",
    "assert_remembers",
    "assert_remembers_update",
    "assert_tool_called",
    "assert_tool_not_called",
    "assistant_phrases",
    "borrows_voice",
    "breaks",
    "conflicts_with_card",
    "contradictions",
    "converse",
    "departures",
    "fictional_cast",
    "forgotten",
    "knows_other_cards",
    "leaks",
    "load_chats",
    "load_persona",
    "load_probes",
    "off_card",
    "off_topic",
    "probes_by_rule",
    "repetitions",
    "replay",
    "speaks_for_others",
    "stock_phrases",
]
