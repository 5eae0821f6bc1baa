"""A case's transcript as the conversations that took place, with each message once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from persona_test.core.events import BrokenTurn
from persona_test.core.messages import text_of
from persona_test.core.observations import Exchange
from persona_test.core.results import CaseResult

# A message's role and text.
_Said = tuple[str, str]

_TITLES = {"judge": "The judge", "user": "The simulated user", "agent": "The agent"}


@dataclass(slots=True)
class Line:
    role: str
    text: str
    # Who is shown as saying it.
    who: str
    remark: str = ""
    broken: bool = False


@dataclass(kw_only=True, slots=True)
class Chat:
    title: str
    lines: list[Line] = field(default_factory=list)
    # It is the agent's or its model's, and not the judge's or a simulated user's.
    own: bool = True
    # The case kept it as its conversation, apart from the calls that made it.
    noted: bool = False


def chats_of(case: CaseResult) -> list[Chat]:
    """The case's conversations, and then its sessions. Broken turns are marked."""
    measured = []
    for chat in case.chats:
        lines = [
            Line(role, text, str(message.get("name") or role))
            for message, (role, text) in zip(chat.messages, _said(chat.messages), strict=True)
        ]
        _mark([line for line in lines if line.role == "assistant"], chat.broken)
        measured.append(Chat(title="The conversation", lines=lines, noted=True))
    return [*measured, *sessions_of(case.transcript)]


def sessions_of(transcript: Sequence[Exchange]) -> list[Chat]:
    """One chat for each session of the agent, and for each run of other calls that continue one another."""
    threads: list[_Thread] = []
    latest: dict[tuple[str, int], _Thread] = {}
    for exchange in transcript:
        by = exchange["by"]
        session = 0 if by in ("judge", "user") else exchange.get("session", 0)
        key = ("", session) if session else (by, 0)
        if key not in latest or not (session or latest[key].is_continued_by(exchange)):
            title = f"Session {session}" if session else _TITLES.get(by, "The model")
            latest[key] = _Thread(Chat(title=title, own=by not in ("judge", "user")))
            threads.append(latest[key])
        latest[key].add(exchange)
    return [thread.chat for thread in threads]


class _Thread:
    def __init__(self, chat: Chat) -> None:
        self.chat = chat
        self._shown: Counter[_Said] = Counter()
        self._last: Counter[_Said] = Counter()
        self._last_by = ""
        # The last call's messages with its reply.
        self._whole: list[object] = []

    def is_continued_by(self, exchange: Exchange) -> bool:
        return self._extends(exchange) or not _turns(self._last) - Counter(_said(exchange["messages"]))

    def _extends(self, exchange: Exchange) -> bool:
        """Then only its new messages are read, so that a long conversation costs no more per turn than a short one."""
        return exchange["by"] == self._last_by and exchange["messages"][: len(self._whole)] == self._whole

    def add(self, exchange: Exchange) -> None:
        by, messages, reply = exchange["by"], exchange["messages"], ("assistant", _reply(exchange))
        # An agent that keeps its own history is given one message, which may equal an earlier one.
        shown = Counter[_Said]() if len(messages) == 1 and by == self._last_by else self._shown
        extends = self._extends(exchange)
        sent = self._last if extends else Counter[_Said]()
        new = list(_said(messages[len(self._whole) if extends else 0 :]))
        for message in new:
            sent[message] += 1
            if sent[message] > shown[message]:
                self.chat.lines.append(Line(*message, who=message[0]))
        remarks = [exchange.get("error"), "It was cut off." if exchange.get("cut_off") else None]
        if not extends and by == self._last_by != "agent" and (forgotten := (_turns(self._last) - sent).total()):
            remarks.append(f"This call was sent without {forgotten} of the messages above.")
        if prompts := exchange.get("prompts"):
            remarks.append(f"Prompts weighed: {prompts}. The first is shown.")
        if dropped := exchange.get("dropped_settings"):
            remarks.append(f"Settings that the model rejected: {', '.join(dropped)}.")
        if reasoning := exchange.get("with_reasoning"):
            self.chat.lines.append(Line("system", reasoning, "with its reasoning"))
        self.chat.lines.append(Line(*reply, who=by, remark=" ".join(filter(None, remarks))))
        sent[reply] += 1
        self._shown |= Counter({message: sent[message] for message in (*new, reply)})
        tools = {"tool_calls": exchange["tool_calls"]} if "tool_calls" in exchange else {}
        self._whole = [*messages, {"role": "assistant", "content": exchange["reply"], **tools}]
        self._last, self._last_by = sent, by


def _turns(messages: Counter[_Said]) -> Counter[_Said]:
    """A system prompt may differ from call to call, as memories are retrieved."""
    return Counter({message: count for message, count in messages.items() if message[0] != "system"})


def _mark(replies: Sequence[Line], broken_turns: Iterable[BrokenTurn]) -> None:
    lines = dict(enumerate(replies, 1))
    for turn in broken_turns:
        if broken := lines.get(turn.turn):
            quoted = f" Earlier: {turn.earlier_text}" if turn.earlier_text else ""
            why = f"Turn {turn.turn}: {(turn.why or 'broken').rstrip('.')}.{quoted}"
            broken.broken, broken.remark = True, f"{broken.remark} {why}".strip()
            if earlier := lines.get(turn.earlier):
                earlier.remark = f"{earlier.remark} Compare turn {turn.turn}.".strip()


def _said(messages: Iterable[Mapping[str, object]]) -> Iterator[_Said]:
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
