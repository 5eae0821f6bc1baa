"""Models behind HTTP: OpenAI-compatible servers, and litellm's providers."""

from persona_test.models.remote._adapting import RemoteBackend
from persona_test.models.remote._batches import BatchApi
from persona_test.models.remote._litellm import LiteLLMBackend
from persona_test.models.remote._server import ServerBackend

__all__ = ["BatchApi", "LiteLLMBackend", "RemoteBackend", "ServerBackend"]
