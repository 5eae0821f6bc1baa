"""A case's transcript as the conversations that took place, with each message once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from persona_test.core.events import MeasuredChat
from persona_test.core.messages import text_of
from persona_test.core.observations import Exchange
from persona_test.core.results import CaseResult
from persona_test.reports._causes import place_of

# A message's role and text.
_Message = tuple[str, str]

_TITLES = {"judge": "The judge", "user": "The simulated user", "agent": "The agent"}


@dataclass(slots=True)
class Line:
    """One message, as a report shows it."""

    role: str
    text: str
    # Who is shown as saying it.
    who: str
    note: str = ""
    broken: bool = False
    # The reply at the same place in the baseline, if it differs.
    before: str = ""


@dataclass(kw_only=True, slots=True)
class Chat:
    """One conversation, as a report shows it."""

    title: str
    lines: list[Line] = field(default_factory=list)
    # It is the agent's or its model's, and not the judge's or a simulated user's.
    own: bool = True
    # The case kept it as its conversation, apart from the calls that made it.
    measured: bool = False


def chats_of(case: CaseResult) -> list[Chat]:
    """The case's conversations, with their broken turns marked and the baseline's replies, and then its sessions."""
    measured, old_replies = [], iter(case.before_conversation)
    for number, chat in enumerate(case.chats, 1):
        lines, replies = [], []
        for message, (role, text) in zip(chat.messages, _messages(chat.messages), strict=True):
            lines.append(line := Line(role, text, str(message.get("name") or role)))
            if role == "assistant" and not message.get("tool_calls"):
                replies.append(line)
                line.before = "" if text.startswith(old := next(old_replies, "").strip()) else old
        _mark_broken(replies, chat)
        title = f"Conversation {number}" if len(case.chats) > 1 else "The conversation"
        measured.append(Chat(title=title, lines=lines, measured=True))
    return [*measured, *sessions_of(case.transcript)]


def sessions_of(transcript: Sequence[Exchange]) -> list[Chat]:
    """One chat for each session of the agent, and for each run of other calls that continue one another."""
    builders: list[_ChatBuilder] = []
    latest: dict[tuple[str, int], _ChatBuilder] = {}
    for exchange in transcript:
        by = exchange["by"]
        session = 0 if by in ("judge", "user") else exchange.get("session", 0)
        key = ("", session) if session else (by, 0)
        if key not in latest or not (session or latest[key].is_continued_by(exchange)):
            title = f"Session {session}" if session else _TITLES.get(by, "The model")
            latest[key] = _ChatBuilder(Chat(title=title, own=by not in ("judge", "user")))
            builders.append(latest[key])
        latest[key].add(exchange)
    return [builder.chat for builder in builders]


class _ChatBuilder:
    """Adds to a chat the messages of each call that its earlier calls did not have."""

    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        # How often each message was shown, and how often the last call had it with its reply.
        self._shown: dict[_Message, int] = {}
        self._last: dict[_Message, int] = {}
        self._last_by = ""
        # The last call's messages with its reply.
        self._whole: list[object] = []

    def is_continued_by(self, exchange: Exchange) -> bool:
        return self._extends(exchange) or not _turns(self._last) - Counter(_messages(exchange["messages"]))

    def _extends(self, exchange: Exchange) -> bool:
        """Then only its new messages are read, so that a long conversation costs no more per turn than a short one."""
        return exchange["by"] == self._last_by and exchange["messages"][: len(self._whole)] == self._whole

    def add(self, exchange: Exchange) -> None:
        by, messages, reply = exchange["by"], exchange["messages"], ("assistant", _reply(exchange))
        # An agent that keeps its own history is given one message, which may equal an earlier one.
        shown = {} if len(messages) == 1 and by == self._last_by else self._shown
        extends = self._extends(exchange)
        sent = self._last if extends else {}
        new = list(_messages(messages[len(self._whole) if extends else 0 :]))
        for message in new:
            sent[message] = sent.get(message, 0) + 1
            if sent[message] > shown.get(message, 0):
                self.chat.lines.append(Line(*message, who=message[0]))
        notes = [exchange.get("error"), "It was truncated." if exchange.get("cut_off") else None]
        if (
            not extends
            and by == self._last_by != "agent"
            and (forgotten := (_turns(self._last) - Counter(sent)).total())
        ):
            notes.append(f"This call was sent without {forgotten} of the messages above.")
        if prompts := exchange.get("prompts"):
            notes.append(f"Prompts scored by log-probability: {prompts}. The first is shown.")
        if dropped := exchange.get("dropped_settings"):
            notes.append(f"Settings that the model rejected: {', '.join(dropped)}.")
        if reasoning := exchange.get("with_reasoning"):
            self.chat.lines.append(Line("system", reasoning, "with its reasoning"))
        self.chat.lines.append(Line(*reply, who=by, note=" ".join(filter(None, notes))))
        sent[reply] = sent.get(reply, 0) + 1
        self._shown |= {message: max(sent[message], self._shown.get(message, 0)) for message in (*new, reply)}
        tools = {"tool_calls": exchange["tool_calls"]} if "tool_calls" in exchange else {}
        self._whole = [*messages, {"role": "assistant", "content": exchange["reply"], **tools}]
        self._last, self._last_by = sent, by


def _turns(messages: Mapping[_Message, int]) -> Counter[_Message]:
    """A system prompt may differ from call to call, as memories are retrieved."""
    return Counter({message: count for message, count in messages.items() if message[0] != "system"})


def _mark_broken(replies: Sequence[Line], chat: MeasuredChat) -> None:
    for turn in chat.broken if replies else ():
        place = place_of(turn, chat, [line.text for line in replies])
        quoted = f" Earlier: {turn.earlier_text}" if turn.earlier_text else ""
        why = f"Turn {turn.turn}: {(turn.why or 'broken').rstrip('.')}.{quoted}"
        replies[place].broken, replies[place].note = True, f"{replies[place].note} {why}".strip()
        if turn.earlier and 0 <= (earlier := place - turn.turn + turn.earlier) < len(replies):
            replies[earlier].note = f"{replies[earlier].note} Compare turn {turn.turn}.".strip()


def _messages(messages: Iterable[Mapping[str, object]]) -> Iterator[_Message]:
    for message in messages:
        yield str(message.get("role")), _text(message)


def _reply(exchange: Exchange) -> str:
    return _text({"content": exchange["reply"], "tool_calls": exchange.get("tool_calls")})


def _text(message: Any) -> str:
    if not message.get("tool_calls"):
        return text_of(message).strip()
    functions = [call.get("function") or call.get("custom") or {} for call in message["tool_calls"]]
    calls = [f"[calls {function.get('name')}({function.get('arguments', '')})]" for function in functions]
    return "\n".join(filter(None, [text_of(message).strip(), *calls]))
