"""What is tested: the built-in agents, and the wrapper that lets every check talk to a user's own."""

from persona_test.agents._agent import Agent, Conversation
from persona_test.agents._built_in import (
    DEFAULT_MEMORIES,
    DEFAULT_PROMPTS,
    AgentPrompts,
    agent_factory,
    check_templates,
    recall_query,
)
from persona_test.agents._cast import Cast, MakeAgent
from persona_test.agents._endpoint import ChatEndpoint, ServerSession
from persona_test.agents._event_loop import running
from persona_test.agents._faults import FAULTS, Fault, FaultyCast, swapping

__all__ = ["Agent", "AgentPrompts", "Cast", "ChatEndpoint", "Conversation", "Fault", "ServerSession", "agent_factory"]
