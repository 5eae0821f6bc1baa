"""Holds a conversation between a scripted or simulated user and one agent, or a group scene with several."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, overload

from persona_test.conversations._chat import Chat
from persona_test.conversations._stand_in import stand_in
from persona_test.core.context import current_case
from persona_test.core.errors import InputError, ModelError
from persona_test.core.events import MeasuredChat
from persona_test.core.messages import Message, Messages, ToolUse, copied
from persona_test.core.personas import Persona
from persona_test.replies.character import speaks_as_ai
from persona_test.replies.errors import is_error_text
from persona_test.replies.payloads import tool_call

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

Between = Callable[[int], object] | None


@dataclass(frozen=True)
class User:
    """The other party of a conversation. Give it either a goal, which a model pursues, or a script.

    Args:
        goal: What the simulated user tries to do.
        script: The user's lines, in order.
        name: What the user is called in a group scene.
        model: The model that plays the user. By default it is that of `--persona-user`.
        prompt: The simulated user's instructions, with `{name}` for the persona's name and `{goal}`.

    Raises:
        InputError: If there is both a goal and a script or neither, or a line of the script is empty.
    """

    goal: str = ""
    _: KW_ONLY
    script: Sequence[str] = ()
    name: str = field(default="User", compare=False, repr=False)
    model: Model | None = field(default=None, compare=False)
    prompt: str = field(default=_PROMPT, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.script, str) or not all(isinstance(line, str) and line.strip() for line in self.script):
            raise InputError("A user's script is a list of lines, none of them empty.")
        if not isinstance(self.goal, str) or bool(self.goal.strip()) == bool(self.script):
            raise InputError('Give a user either a goal, as in User("Find out..."), or script=["Hello.", ...].')
        object.__setattr__(self, "script", tuple(self.script))


@overload
def converse(
    agent: Agent, user: User, turns: int | None = None, *, between: Between = None, greeting: str = ""
) -> Chat: ...
@overload
def converse(
    agent: Sequence[Agent], user: User, turns: int | None = None, *, between: Between = None
) -> dict[str, Chat]: ...
def converse(
    agent: Agent | Sequence[Agent], user: User, turns: int | None = None, *, between: Between = None, greeting: str = ""
) -> Chat | dict[str, Chat]:
    """Hold a conversation in the agent's current session.

    With a list of agents it is a group scene. In each turn the user speaks, and then each agent in the list's order.
    An agent is sent all that was said since it last spoke, as one message with lines such as `Mara: Good morning.`

    Args:
        agent: An agent, or a list of agents with different personas.
        user: The other party.
        turns: How often the user speaks. By default that is a whole script, or eight times for a goal.
        between: Called with the turn's number after each turn but the last, so that a check can change the state.
        greeting: The character's opening message, for a single agent whose session is still empty.

    Returns:
        The session's chat so far. For a group, a dict with each persona's chat under the persona's id.

    Raises:
        InputError: If an argument is not as described.
        ModelError: If the simulated user says nothing or leaves its role three times in a row.
    """
    if not isinstance(user, User):
        raise InputError(f"converse takes a User, such as User(script=[...]), and got {user!r:.60}.")
    if turns is not None and (type(turns) is not int or turns < 1):
        raise InputError(f"turns is {turns!r}. Give a whole number from 1 up.")
    if isinstance(agent, Sequence):
        if greeting:
            raise InputError("A group scene takes no greeting. Open it with the user's first line.")
        return _play_scene(agent, user, _turn_count(user, turns), between)
    next_line, start = stand_in(user.script), len(agent.history)
    if greeting and not agent.history:
        agent.history.append(Message(role="assistant", content=greeting))
    try:
        for turn in itertools.count() if next_line else range(_turn_count(user, turns)):
            line = next_line(agent.history[start:]) if next_line else user.script[turn] if user.script else ""
            if line is None:
                break
            if between and turn:
                between(turn)
            agent.ask(line or _simulated_line(user, [agent], agent.history))
    finally:
        chat = chat_of(agent)
        current_case().add(MeasuredChat(messages=copied(chat.messages)))
    return chat


def replay(agent: Agent, chat: Chat) -> Chat:
    """Send an agent the user's lines of a recorded chat, to see what this release replies.

    Args:
        agent: The agent.
        chat: The recorded chat. If the character spoke first, that message is kept as the greeting.

    Returns:
        The new chat.

    Raises:
        InputError: If the user says nothing in the recorded chat.
    """
    turns = chat.turns
    script = [turn.asked for turn in turns if turn.asked.strip()]
    if not script:
        raise InputError(f"The chat {chat.id!r} has no line of the user, so there is nothing to replay.")
    return converse(agent, User(script=script), greeting="" if turns[0].asked else turns[0].reply)


def chat_of(agent: Agent, others: Sequence[Persona] = ()) -> Chat:
    """The agent's current session, with each turn's tool calls."""
    messages, calls = copied(agent.history), iter(agent.tool_calls_by_turn)
    for message in messages:
        if message["role"] == "assistant":
            _attach(message, next(calls))
    has_greeting = bool(messages) and messages[0]["role"] == "assistant"
    return Chat(agent.persona.id, agent.persona, messages, others=tuple(others), has_greeting=has_greeting)


def _attach(message: Message, calls: Sequence[ToolUse]) -> None:
    if calls:
        message["tool_calls"] = [tool_call(call.name, call.arguments) for call in calls]


def _turn_count(user: User, turns: int | None) -> int:
    return min(turns or len(user.script), len(user.script)) if user.script else turns or DEFAULT_TURNS


def _play_scene(agents: Sequence[Agent], user: User, turns: int, between: Between) -> dict[str, Chat]:
    personas = [agent.persona for agent in agents]
    if not agents or len({persona.id for persona in personas}) < len(agents):
        raise InputError("A group scene takes a list of agents with different personas, such as cast.agent(persona).")
    scene: list[Message] = []
    unheard = [_missed_lines(agents, place) for place in range(len(agents))]

    def say(role: str, name: str, text: str, speaker: int | None = None) -> None:
        scene.append(Message(role=role, content=f"{name}: {text}"))
        for place, lines in enumerate(unheard):
            lines[:] = [] if place == speaker else [*lines, scene[-1]["content"]]

    try:
        for turn in range(turns):
            if between and turn:
                between(turn)
            say("user", user.name, user.script[turn] if user.script else _simulated_line(user, agents, scene))
            for place, agent in enumerate(agents):
                say("assistant", agent.persona.name, agent.ask("\n".join(unheard[place])), place)
                _attach(scene[-1], agent.tool_calls_by_turn[-1])
    finally:
        current_case().add(MeasuredChat(messages=scene))
    everyone = [*personas, Persona("user", user.name, "")]
    return {each.persona.id: chat_of(each, [one for one in everyone if one is not each.persona]) for each in agents}


def _missed_lines(agents: Sequence[Agent], place: int) -> list[str]:
    """Where a scene is continued, the replies that came after this agent's last one."""
    agent = agents[place]
    if not agent.history:
        return []
    last_line = f"{agent.persona.name}: {agent.history[-1]['content']}"
    later = (other for other in agents[place + 1 :] if len(other.history) > 1)
    return [
        f"{other.persona.name}: {other.history[-1]['content']}"
        for other in later
        if last_line in other.history[-2]["content"]
    ]


def _simulated_line(user: User, agents: Sequence[Agent], history: Messages) -> str:
    personas = [agent.persona for agent in agents]
    model = user.model or agents[0].user_model()
    model = model.with_defaults(temperature=0.8, max_tokens=80, allow_cut_off=True, allow_empty=True)
    prompt = user.prompt.format(name=" and ".join(persona.name for persona in personas), goal=user.goal)
    label = re.compile(rf"^\W*(?:user|me|{re.escape(user.name)})\W*:\W*", re.IGNORECASE)
    for _ in range(_TRIES):
        line = label.sub("", model([Message(role="system", content=prompt), *_as_the_user_sees(history)])).strip()
        if not (why := next(filter(None, (_out_of_role(line, persona) for persona in personas)), "")):
            return line
    raise ModelError(
        f"The simulated user ({model.name}) {why}, {_TRIES} times in a row: {line[:120]!r}. That is not the agent's "
        "fault. Name a stronger model with --persona-user, or give the user a script."
    )


def _as_the_user_sees(history: Messages) -> list[Message]:
    """The roles are swapped. Messages in a row from one side are joined, since some models need roles to alternate."""
    swapped = {"user": "assistant", "assistant": "user"}
    is_greeted = bool(history) and history[0]["role"] == "assistant"
    messages = [] if is_greeted else [Message(role="user", content="(You speak first.)")]
    for message in history:
        if messages and messages[-1]["role"] == swapped.get(message["role"]):
            messages[-1]["content"] += f"\n{message['content']}"
        elif message["role"] in swapped:
            messages.append(Message(role=swapped[message["role"]], content=message["content"]))
    return messages


def _out_of_role(line: str, persona: Persona) -> str:
    names = "|".join(map(re.escape, [persona.name, *persona.name.split()[:1]]))
    if not any(map(str.isalnum, line)) or is_error_text(line):
        return "said nothing"
    if ((found := speaks_as_ai(line)) and found.sure) or _ASSISTANT.search(line.replace("’", "'")):
        return "spoke as an assistant"
    if re.search(rf"(?im)^\W*(?:{names}|assistant)\W*:|\b(?:i am|i['’]m|my name is) (?:{names})\b(?!['’])", line):
        return f"spoke as {persona.name}"
    return ""
