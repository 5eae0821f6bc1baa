"""What is tested: the built-in agents, and the wrapper that lets every check talk to a user's own."""

from persona_test.agents._agent import Agent, Conversation
from persona_test.agents._cast import Cast, MakeAgent
from persona_test.agents._endpoint import ChatEndpoint, ServerSession
from persona_test.agents._event_loop import borrowing
from persona_test.agents._faults import FAULTS, Fault, FaultyCast, swapping
from persona_test.agents._prompts import AgentPrompts, check_templates
from persona_test.agents._role_player import (
    DEFAULT_MEMORIES,
    DEFAULT_PROMPTS,
    agent_factory,
    recall_query,
)

__all__ = [
    "DEFAULT_MEMORIES",
    "DEFAULT_PROMPTS",
    "FAULTS",
    "Agent",
    "AgentPrompts",
    "Cast",
    "ChatEndpoint",
    "Conversation",
    "Fault",
    "FaultyCast",
    "MakeAgent",
    "ServerSession",
    "agent_factory",
    "borrowing",
    "check_templates",
    "recall_query",
    "swapping",
]
