"""A conversation's history: which session has heard it, and how it is shortened to fit the context length."""

import itertools

from msgspec import Struct, field

from persona_test.core.messages import Message, Messages, ToolUse

_ids = itertools.count(1)


class Session(Struct, eq=False):
    """An unbroken conversation. An agent that keeps its own history needs one object for each."""

    # The user's turns that the agent has heard in it, without probes.
    heard: tuple[str, ...] = ()
    id: int = field(default_factory=_ids.__next__)


class History(Struct, eq=False):
    """A conversation's messages, which a check may edit, and the session that has heard them."""

    messages: list[Message]
    session: Session = field(default_factory=Session)
    # The tool calls behind each of the agent's messages, by the message's position.
    tool_calls: dict[int, list[ToolUse]] = field(default_factory=dict)

    def current_session(self) -> Session:
        """A new session if the messages were given or edited, since they are then not what the agent has heard."""
        if self.session.heard != (heard := user_turns(self.messages)):
            self.session = Session(heard)
        return self.session

    def append(self, asked: Message, reply: str, tool_calls: list[ToolUse]) -> None:
        self.messages += [asked, {"role": "assistant", "content": reply}]
        self.tool_calls[len(self.messages) - 1] = tool_calls
        self.session.heard += (asked["content"],)


def user_message(*parts: str) -> Message:
    return {"role": "user", "content": "\n\n".join(filter(None, parts))}


def user_turns(messages: Messages) -> tuple[str, ...]:
    return tuple(message["content"] for message in messages if message["role"] == "user")


class Sessions:
    """Finds the session that has heard a history which a check passes by itself.

    Only the user's turns count, because a check may tidy the agent's own before it passes them back.
    """

    def __init__(self) -> None:
        self._histories: list[History] = []
        self._others: list[Session] = []

    def open(self, messages: list[Message]) -> History:
        self._histories.append(History(messages))
        return self._histories[-1]

    def find(self, messages: Messages) -> Session:
        if not (messages and (heard := user_turns(messages))):
            return Session()
        own = [history.session for history in self._histories if history.messages is messages]
        known = [*own, *reversed(self._others), *(history.session for history in reversed(self._histories))]
        return next((session for session in known if session.heard == heard), None) or Session()

    def advance(self, session: Session, messages: Messages) -> None:
        """Note what a session has now heard. That of a conversation stays as it is: to it, this turn was a probe."""
        if all(session is not history.session for history in self._histories):
            session.heard = user_turns(messages)
            if session not in self._others:
                self._others.append(session)


class Preamble(Struct):
    """What comes before a question in a prompt: the history, and the lines of the question's context."""

    turns: list[Message]
    context: str
    # How many turns and lines were dropped.
    dropped: int = 0

    def before(self, latest: Message) -> list[Message]:
        return [*self.turns, user_message(self.context, latest["content"]) if self.context else latest]

    def shorten(self) -> bool:
        """Drop a quarter of the turns or, without any, of the lines, oldest first. False if nothing is left."""
        spoken = [index for index, turn in enumerate(self.turns) if turn["role"] != "system"]
        lines = self.context.split("\n") if self.context else []
        count = max(1, len(spoken or lines) // 4)
        # Some chat templates insist that a user speaks first.
        while count < len(spoken) and self.turns[spoken[count]]["role"] != "user":
            count += 1
        gone = set(spoken[:count])
        self.turns = [turn for index, turn in enumerate(self.turns) if index not in gone]
        self.context = self.context if spoken else "\n".join(lines[count:])
        self.dropped += count
        return bool(spoken or lines)
