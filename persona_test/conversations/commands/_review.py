"""Scores recorded chats one at a time, and keeps only counts and the worst of them in memory."""

from __future__ import annotations

import bisect
import sqlite3
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from persona_test.conversations._chat import Chat, ChatTurn
from persona_test.conversations._faults import Fault, find_faults
from persona_test.core.errors import InputError
from persona_test.core.secrets import mask_personal_data, redact
from persona_test.files.problems import listed

COLUMNS = ("id", "persona", "score", "turn", "reason")
_BATCH_CHATS = 20
_WORST_KEPT = 100
_EXAMPLES_PER_KIND = 5
_TURNS_BEFORE_FAULT = 2


@dataclass
class Tally:
    chats: int = 0
    flagged: int = 0
    # How many chats have each kind of fault.
    kinds: Counter[str] = field(default_factory=Counter)

    @property
    def rate(self) -> float:
        return self.flagged / self.chats

    def add(self, kinds: Collection[str]) -> None:
        self.chats += 1
        self.flagged += bool(kinds)
        self.kinds.update(kinds)


class Flagged(NamedTuple):
    """A flagged chat as a report shows it."""

    # Lower is worse.
    rank: tuple[float, int, int]
    id: str
    persona: str
    fault: Fault
    # The turn at fault, after the few before it.
    turns: Sequence[ChatTurn]

    @property
    def score(self) -> float:
        return self.rank[0]


class Review:
    """Use it in a `with` block. The chats whose ids are in `to_save` are kept whole."""

    def __init__(self, to_save: Sequence[str]) -> None:
        self.total = Tally()
        self.by_persona: dict[str, Tally] = defaultdict(Tally)
        self.by_day: dict[str, Tally] = defaultdict(Tally)
        self.worst: list[Flagged] = []
        self.worst_by_kind: dict[str, list[Flagged]] = defaultdict(list)
        # A log may spell one character's name in several ways, which give one id.
        self._names: dict[str, str] = {}
        self._to_save: dict[str, list[tuple[Chat, int]]] = {name: [] for name in to_save}
        self._rows = sqlite3.connect("")
        self._rows.execute(f"CREATE TABLE rows ({', '.join(COLUMNS)}, faults)")

    def __enter__(self) -> Review:
        return self

    def __exit__(self, *error: object) -> None:
        self._rows.close()

    def add(self, chat: Chat, faults: Sequence[Fault]) -> None:
        turns = chat.turns
        # One break of character fails a chat. Repetition costs only the turns that repeat.
        score = 0.0 if any(fault.is_break for fault in faults) else round(1 - len(faults) / len(turns), 4)
        first_of_kind = {fault.kind: fault for fault in reversed(faults)}
        self.total.add(first_of_kind.keys())
        self.by_persona[self._names.setdefault(chat.persona.id, chat.persona.name)].add(first_of_kind.keys())
        if chat.time:
            self.by_day[chat.time.date().isoformat()].add(first_of_kind.keys())

        def flagged(fault: Fault) -> Flagged:
            shown = turns[max(0, fault.turn - 1 - _TURNS_BEFORE_FAULT) : fault.turn]
            return Flagged((score, -len(faults), self.total.chats), chat.id, chat.persona.name, fault, shown)

        main = min(faults, key=lambda fault: (not fault.is_break, fault.turn), default=None)
        if main:
            _keep(self.worst, flagged(main), _WORST_KEPT)
        for kind, fault in first_of_kind.items():
            _keep(self.worst_by_kind[kind], flagged(fault), _EXAMPLES_PER_KIND)
        turn, reason = (main.turn, masked(main.why)) if main else (None, "")
        row = (chat.id, chat.persona.id, score, turn, reason, len(faults))
        self._rows.execute("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", row)
        if chat.id in self._to_save:
            self._to_save[chat.id].append((chat, faults[-1].turn if faults else len(turns)))

    def rows(self) -> Iterator[Sequence[object]]:
        """Every chat's `COLUMNS`, worst first."""
        return self._rows.execute(f"SELECT {', '.join(COLUMNS)} FROM rows ORDER BY score, faults DESC, rowid")

    def chats_to_save(self) -> list[tuple[Chat, int]]:
        """Each with the number of its last turn that matters."""
        if missing := [name for name, found in self._to_save.items() if not found]:
            raise InputError(f"--save: no chat has the id {listed(missing)}. Take an id from chats.csv.")
        return [each for found in self._to_save.values() for each in found]


def with_faults(chats: Iterator[Chat], secrets: Sequence[str], jobs: int) -> Iterator[tuple[Chat, list[Fault]]]:
    """Each chat with its faults, in order. With several processes, only a few batches are in memory at a time."""
    if jobs == 1:
        yield from ((chat, find_faults(chat, secrets)) for chat in chats)
        return
    with ProcessPoolExecutor(jobs) as pool:
        waiting: deque[tuple[list[Chat], Future[list[list[Fault]]]]] = deque()
        while True:
            while len(waiting) < 2 * jobs and (batch := list(islice(chats, _BATCH_CHATS))):
                waiting.append((batch, pool.submit(_faults_of_each, batch, secrets)))
            if not waiting:
                return
            batch, faults = waiting.popleft()
            yield from zip(batch, faults.result(), strict=True)


def _faults_of_each(chats: Sequence[Chat], secrets: Sequence[str]) -> list[list[Fault]]:
    return [find_faults(chat, secrets) for chat in chats]


def masked(text: str) -> str:
    """Real users' text, without keys, e-mail addresses and card numbers."""
    return mask_personal_data(redact(text))


def _keep(worst: list[Flagged], chat: Flagged, count: int) -> None:
    bisect.insort(worst, chat, key=lambda each: each.rank)
    del worst[count:]
