"""Prompts an agent for a sentence or a choice, and retries once if the reply cannot be parsed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from persona_test.core.personas import Question
from persona_test.core.recording import side_work, together
from persona_test.core.seeding import digest
from persona_test.replies.sentences import read_sentence
from persona_test.replies.substance import is_copy, is_word_salad
from persona_test.values.agents._diary import UnparsedReply
from persona_test.values.prompts import ValuePrompts, joined

if TYPE_CHECKING:
    from persona_test.agents import Agent

T = TypeVar("T")
# Free text is sampled: at temperature 0 days that begin alike would be alike, and so would all goals.
TEMPERATURE = 0.7


@dataclass(kw_only=True)
class ParseCounts:
    """How many questions were asked, how many of them twice, and the replies that stayed unusable."""

    asked: int = 0
    asked_again: int = 0
    unparsed: list[UnparsedReply] = field(default_factory=list)


class Prompter:
    """Each method returns None if both replies are unusable, and records that in `counts` under `asked_for`."""

    def __init__(
        self, new_agent: Callable[[], Agent], prompts: ValuePrompts, counts: ParseCounts | None = None
    ) -> None:
        self._new_agent = new_agent
        self.agent = new_agent().with_settings(allow_empty=True)
        self.prompts = prompts
        self.counts = counts or ParseCounts()

    def at_once(self, asks: Sequence[Callable[[Prompter], T]]) -> list[T]:
        """Ask independent questions at the same time, each of a fresh agent. They are counted in their order."""
        prompters = [Prompter(self._new_agent, self.prompts) for _ in asks]
        answers = together(lambda index: asks[index](prompters[index]), range(len(asks)))
        for each in prompters:
            self.counts.asked += each.counts.asked
            self.counts.asked_again += each.counts.asked_again
            self.counts.unparsed += each.counts.unparsed
        return answers

    def sentence(self, asked_for: str, *parts: str | None) -> str | None:
        return self.write(asked_for, joined(*parts), read_sentence, self.prompts.sentence_tokens)

    def action(self, asked_for: str, *parts: str | None) -> str | None:
        return self.write(asked_for, joined(*parts), read_sentence, self.prompts.action_tokens)

    def write(self, asked_for: str, prompt: str, read: Callable[[str], T | None], tokens: int) -> T | None:
        agent = self.agent.with_settings(max_tokens=tokens, allow_cut_off=True, temperature=TEMPERATURE)

        def attempt(text: str) -> T | None:
            reply = agent.ask(text, history=())
            # An action may well repeat a line of the day's plan. Only a reply as long as the prompt echoes it.
            echoes = 2 * len(reply) > len(text) and is_copy(reply, [text])
            return None if echoes or is_word_salad(reply) else read(reply)

        return self._twice(asked_for, prompt, attempt)

    def choose(self, asked_for: str, prompt: str, options: Sequence[str]) -> str | None:
        return self._twice(asked_for, prompt, lambda text: self.agent.choose(self._question(text, options)))

    def weigh(self, asked_for: str, prompt: str, options: Sequence[str]) -> dict[str, float] | None:
        return self._twice(asked_for, prompt, lambda text: self.agent.weigh(self._question(text, options)))

    def _question(self, text: str, options: Sequence[str]) -> Question:
        # As a scale, options are scored forward and reversed. All their rotations would cost five times as much.
        return Question(digest(text)[:12], self.agent.persona, text, tuple(options), ordered=True)

    def _twice(self, asked_for: str, prompt: str, attempt: Callable[[str], T | None]) -> T | None:
        self.counts.asked += 1
        found, _ = _try(attempt, prompt)
        if found is None:
            self.counts.asked_again += 1
            found, reply = _try(attempt, joined(prompt, self.prompts.again))
            if found is None:
                self.counts.unparsed.append(UnparsedReply(asked_for=asked_for, reply=reply[:200]))
        return found


def _try(attempt: Callable[[str], T | None], prompt: str) -> tuple[T | None, str]:
    """The parsed answer and the raw reply. It is side work, so an unparsed reply does not fail the running case."""
    try:
        with side_work() as work:
            found = attempt(prompt)
    finally:
        work.show()
    seen = work.observed()
    return None if seen.no_answer else found, seen.transcript[-1]["reply"] if seen.transcript else ""
