"""What the two remote routes share: adapting a request that a server rejects, and noticing a prompt that it cut."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace

from persona_test.core.errors import FatalModelError, PromptTooLong
from persona_test.core.messages import Messages, text_of
from persona_test.models._backend import Backend, Reply, Request
from persona_test.models._throttle import number_from_environment
from persona_test.models.remote._batches import BatchApi
from persona_test.models.remote._protocol import NO_SYSTEM_ROLE, OutOfRoom, Rejected

# No window is smaller. A lower count is a server that counts badly, or not at all.
_SMALLEST_WINDOW = 250
_ALIASES = {"response_format": "response_format|json_schema|structured outputs?"}


class RemoteBackend(Backend):
    def __init__(self, name: str, *, tag: str) -> None:
        self.name = name
        # A version tag is the user's word that the weights are the same.
        self.may_change = not tag
        self.timeout = number_from_environment("PERSONA_CALL_TIMEOUT", 120) or None
        # What this model turned out to need, so that it is found out once.
        self._refused: frozenset[str] = frozenset()
        self._limit_name = "max_tokens"
        self._takes_system_role = True

    @abstractmethod
    def send(self, messages: Messages, settings: Mapping[str, object]) -> Reply: ...

    @abstractmethod
    def diagnose(self) -> tuple[bool, str]:
        """Whether it can be used, and why. It is free of charge."""

    @abstractmethod
    def batch_api(self) -> BatchApi | None: ...

    def revision(self, *, fetch: bool) -> str | None:
        """A server does not tell. The cache keeps a mark of its own for each change that it noticed."""
        return None

    def generate(self, request: Request) -> Reply:
        wanted = with_seed(request)
        droppable = (request.defaults - {"max_tokens"}) | (wanted.keys() - request.settings.keys())
        while True:
            dropped = self._refused & droppable & wanted.keys()
            settings = {
                self._limit_name if name == "max_tokens" else name: value
                for name, value in wanted.items()
                if name not in dropped
            }
            messages = request.messages if self._takes_system_role else _without_system_role(request.messages)
            try:
                reply = self.send(messages, settings)
            except OutOfRoom:
                return Reply(text="", cut_off=True, output_tokens=request.limit, cost=self.highest_cost(request))
            except Rejected as error:
                self._adapt(error, messages, settings, droppable)
            else:
                self._check_whole_prompt_was_read(messages, reply)
                return replace(reply, dropped_settings=tuple(sorted(dropped))) if dropped else reply

    def _adapt(
        self, error: Rejected, messages: Messages, settings: Mapping[str, object], droppable: frozenset[str]
    ) -> None:
        """Change what later requests send, or raise."""
        spellings = {name: _ALIASES.get(name, re.escape(name)) for name in settings}
        named = {name for name, words in spellings.items() if re.search(rf"\b(?:{words})\b", error.detail, re.I)}
        if "max_tokens" in named and "max_completion_tokens" in error.detail:
            self._limit_name = "max_completion_tokens"
        elif NO_SYSTEM_ROLE.search(error.detail) and any(message["role"] == "system" for message in messages):
            self._takes_system_role = False
        elif refused := (named or {"response_format"} & settings.keys()) & droppable:
            self._refused |= refused
        elif named:
            raise FatalModelError(f"{error} Change or remove the setting {' and '.join(sorted(named))}.")
        else:
            raise error

    def _check_whole_prompt_was_read(self, messages: Messages, reply: Reply) -> None:
        """Ollama cuts a prompt to its window and answers as usual. No tokenizer makes fewer tokens than words."""
        if reply.input_tokens < _SMALLEST_WINDOW:
            return
        text = " ".join(map(text_of, messages))
        # The second count is for scripts without spaces.
        fewest = max(len(text.split()), (len(text.encode(errors="replace")) - len(text)) // 8, len(text) // 12)
        if reply.input_tokens < 0.9 * fewest:
            raise PromptTooLong(
                f"{self.name} read only {reply.input_tokens:,} tokens of a prompt that has at least {fewest:,}, so it "
                "cut the prompt to its context window. Raise the window (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )


def with_seed(request: Request) -> dict[str, object]:
    """The request's settings, with its seed if it samples."""
    is_sampled = request.settings.get("temperature", 1) > 0
    return (
        {**request.settings, "seed": request.settings.get("seed", request.seed)} if is_sampled else {**request.settings}
    )


def _without_system_role(messages: Messages) -> Messages:
    preamble = [text_of(message) for message in messages if message["role"] == "system"]
    turns = [message for message in messages if message["role"] != "system"]
    if not preamble:
        return turns
    if turns and turns[0]["role"] == "user" and isinstance(turns[0]["content"], str):
        preamble.append(turns.pop(0)["content"])
    return [{"role": "user", "content": "\n\n".join(preamble)}, *turns]
