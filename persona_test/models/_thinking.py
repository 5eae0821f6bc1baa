"""Learns how many tokens a model thinks before it answers. The room is in no cache key, so a replay needs none."""

import dataclasses

from persona_test.models._backend import Reply, Request
from persona_test.replies.reasoning import final_answer

_ROOMS = (0, 4096, 16384)
_LEAST_ROOM = 512


class ThinkingRoom:
    def __init__(self) -> None:
        self.tokens = 0

    def grows_after(self, reply: Reply, room: int, *, shows_all_tokens: bool) -> bool:
        """Whether the reply, which had so much room, was cut off by its thinking, and more is to be had."""
        if not reply.cut_off or reply.tool_calls or room == _ROOMS[-1]:
            return False
        answer = final_answer(reply.text)
        is_unfinished = answer is None or (not answer and not shows_all_tokens)
        has_thought = reply.reasoned or answer != reply.text.strip()
        if not (is_unfinished or (has_thought and not room)):
            return False
        self.tokens = max(self.tokens, _ROOMS[_ROOMS.index(room) + 1])
        return True


def with_room(request: Request, room: int) -> Request:
    settings = {**request.settings, "max_tokens": request.limit + room}
    return dataclasses.replace(request, settings=settings) if room else request


def less_room(room: int) -> int:
    return room // 2 if room > _LEAST_ROOM else 0
