"""Models behind HTTP: OpenAI-compatible servers, and litellm's providers."""

from persona_test.models.remote._base import RemoteBackend, url_below
from persona_test.models.remote._litellm import LiteLLMBackend, http_response_in, import_litellm
from persona_test.models.remote._responses import BadRequest, NotFound, error_in, read_response
from persona_test.models.remote._server import ServerBackend
