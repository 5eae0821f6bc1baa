"""Notices other weights behind an old name, by putting a few cached calls again."""

import threading
from collections.abc import Callable
from difflib import SequenceMatcher
from typing import Literal

from persona_test.models._backend import Reply, Request
from persona_test.replies.reasoning import final_answer

Finding = Literal["same", "odd", "changed"]
_FIRST_PROBES = 3
# Later hits that are probed too, for a change that shows in only some replies.
_LATER_PROBES = (16, 64, 256, 1024, 4096)
# By chance a sampled reply is the odd one of three at most once in three times.
_ODD_IN_A_ROW = 5
_COMPARED_WORDS = 200


class Freshness:
    """One model's cached replies in one run. The first hits wait until the probes have settled it."""

    def __init__(self, generate: Callable[[Request], Reply]) -> None:
        self._generate = generate
        self._turn = threading.Condition()
        self._hits = self._probing = self._same = self._odd = 0
        self.changed = False
        # A reply was used that the model, as it is now, did not give.
        self.used_unproven = False

    def holds(self, request: Request, cached: Reply) -> bool:
        """Whether this run may use the cached reply."""
        with self._turn:
            self._turn.wait_for(self._may_go_on)
            self._hits += 1
            if self.changed or (self._is_settled() and self._hits not in _LATER_PROBES):
                self.used_unproven |= not self.changed
                return not self.changed
            self._probing += 1
        finding: Finding | None = None
        try:
            finding = self._probe(request, cached)
        finally:
            with self._turn:
                self._probing -= 1
                self._same += finding == "same"
                self._odd = 0 if finding == "same" else self._odd + (finding == "odd")
                self.changed |= finding == "changed" or self._odd >= _ODD_IN_A_ROW
                self.used_unproven |= finding == "odd" and not self.changed
                self._turn.notify_all()
        return not self.changed

    def _is_settled(self) -> bool:
        return self._same >= _FIRST_PROBES and not self._odd

    def _may_go_on(self) -> bool:
        is_enough_under_way = self._probing and self._probing + self._same >= _FIRST_PROBES
        return self.changed or self._is_settled() or not is_enough_under_way

    def _probe(self, request: Request, cached: Reply) -> Finding:
        first = self._generate(request)
        if cached.served_by and first.served_by and cached.served_by != first.served_by:
            return "changed"
        old, new = _words(cached), _words(first)
        if old == new:
            return "same"
        again = _words(self._generate(request))
        is_greedy = request.settings.get("temperature", 1) == 0 and "temperature" not in first.dropped_settings
        # Even at temperature 0, providers waver now and then.
        if is_greedy and new == again == _words(self._generate(request)):
            return "changed"
        return "odd" if _likeness(new, again) > max(_likeness(old, new), _likeness(old, again)) else "same"


def _words(reply: Reply) -> list[str]:
    calls = (f"{call['function']['name']} {call['function']['arguments']}" for call in reply.tool_calls)
    return " ".join([final_answer(reply.text) or "", *calls]).split()


def _likeness(first: list[str], second: list[str]) -> float:
    return SequenceMatcher(None, first[:_COMPARED_WORDS], second[:_COMPARED_WORDS], autojunk=False).ratio()
