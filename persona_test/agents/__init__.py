"""What is tested: the built-in agents, and the wrapper that lets every check talk to a user's own."""

from persona_test.agents._agent import Agent, Conversation
from persona_test.agents._cast import Cast
from persona_test.agents._endpoint import ChatEndpoint
from persona_test.agents._prompts import AgentPrompts
from persona_test.agents._role_player import agent_factory

__all__ = ["Agent", "AgentPrompts", "Cast", "ChatEndpoint", "Conversation", "agent_factory"]
