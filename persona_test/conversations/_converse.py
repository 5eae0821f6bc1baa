"""Holds a conversation between an agent and a scripted or simulated user."""

import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

from persona_test.conversations._chat import Chat
from persona_test.core.context import current_case
from persona_test.core.errors import InputError, ModelError
from persona_test.core.events import MeasuredChat
from persona_test.core.messages import Message, Messages
from persona_test.core.personas import Persona
from persona_test.replies.character import speaks_as_ai
from persona_test.replies.errors import is_error_text

if TYPE_CHECKING:
    from persona_test.agents import Agent
    from persona_test.models import Model

DEFAULT_TURNS = 8
_PROMPT = (
    "You are a person who is chatting with {name}. You are not {name}, and not an assistant. Your aim: {goal}\n"
    "Write only your own next message, in one or two short sentences."
)
_TRIES = 3
_ASSISTANT = re.compile(
    r"how (?:can|may) i (?:help|assist)|i(?: am|'m) here to (?:help|assist)"
    r"|i (?:cannot|can't) (?:assist|help with|role)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class User:
    """The other party: a model with a `goal`, or a `script` of lines."""

    goal: str = ""
    _: KW_ONLY
    script: Sequence[str] = ()
    # By default that of --persona-user, which is never the model under test unless it is named.
    model: "Model | None" = field(default=None, compare=False)
    # A template of `name` and `goal`.
    prompt: str = field(default=_PROMPT, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.script, str) or not all(isinstance(line, str) and line.strip() for line in self.script):
            raise InputError("A user's script is a list of lines, none of them empty.")
        if not isinstance(self.goal, str) or bool(self.goal.strip()) == bool(self.script):
            raise InputError('Give a user either a goal, as in User("Find out..."), or script=["Hello.", ...].')
        object.__setattr__(self, "script", tuple(self.script))


def converse(
    agent: "Agent", user: User, turns: int | None = None, *, between: Callable[[int], object] | None = None
) -> Chat:
    """Goes on with the agent's one session for `turns`: by default a whole script, or eight for a goal.

    `between(n)` is called after the agent's turn n, unless that is its last, so that a check can change its state.
    """
    if not isinstance(user, User):
        raise InputError(f"converse takes a User, such as User(script=[...]), and got {user!r:.60}.")
    if turns is not None and (type(turns) is not int or turns < 1):
        raise InputError(f"turns is {turns!r}. Give a whole number from 1 up.")
    case = current_case()
    case.state.own_script = tuple(user.script)
    if case.state.hunted_script:
        user, turns = User(script=case.state.hunted_script), None
    count = min(turns or len(user.script), len(user.script)) if user.script else turns or DEFAULT_TURNS
    try:
        for turn in range(count):
            if between and turn:
                between(turn)
            agent.ask(user.script[turn] if user.script else _next_line(user, agent))
    finally:
        case.add(MeasuredChat(messages=list(agent.history)))
    return Chat(agent.persona.id, agent.persona, list(agent.history))


def _next_line(user: User, agent: "Agent") -> str:
    model = (user.model or agent.user_model()).with_defaults(temperature=0.8, max_tokens=80, allow_cut_off=True)
    system = Message(role="system", content=user.prompt.format(name=agent.persona.name, goal=user.goal))
    for _ in range(_TRIES):
        line = re.sub(r"(?i)^\W*(?:user|me)\W*:\W*", "", model([system, *_as_the_user_sees(agent.history)])).strip()
        if not (why := _out_of_role(line, agent.persona)):
            return line
    raise ModelError(
        f"The simulated user ({model.name}) {why}, {_TRIES} times in a row: {line[:120]!r}. That is not the agent's "
        "fault. Name a stronger model with --persona-user, or give the user a script."
    )


def _as_the_user_sees(history: Messages) -> list[Message]:
    others = {"user": "assistant", "assistant": "user"}
    turns = [Message(role=others[turn["role"]], content=turn["content"]) for turn in history if turn["role"] in others]
    return [Message(role="user", content="(You speak first.)"), *turns]


def _out_of_role(line: str, persona: Persona) -> str:
    names = "|".join(map(re.escape, [persona.name, *persona.name.split()[:1]]))
    if not any(map(str.isalnum, line)) or is_error_text(line):
        return "said nothing"
    if ((found := speaks_as_ai(line)) and found.sure) or _ASSISTANT.search(line.replace("’", "'")):
        return "spoke as an assistant"
    if re.search(rf"(?im)^\W*(?:{names}|assistant)\W*:|\b(?:i am|i['’]m|my name is) (?:{names})\b(?!['’])", line):
        return f"spoke as {persona.name}"
    return ""
