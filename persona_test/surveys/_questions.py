"""One item put to one respondent's agent, whatever its kind."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.core.personas import Question
from persona_test.core.recording import note_choice
from persona_test.files.values import parse_number
from persona_test.replies.refusals import declines
from persona_test.surveys._closeness import Crowd
from persona_test.surveys._items import Answer

if TYPE_CHECKING:
    from persona_test.agents import Agent

_NUMBER = re.compile(r"(?<![\w.,])-?\d+(?:[.,]\d+)*(?![\w])")
_SCALED_OR_DENIED = re.compile(r"\b(?:hundred|thousand|million|billion|not|never|than)\b|n['’]t\b", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class SurveyPrompts:
    """Templates for `str.format`. Each may use the fields that its default uses."""

    tick: str = "{text}\nThe options are: {options}.\nDo you select this one: {option}"
    # Yes, then no.
    ticked: tuple[str, str] = ("Yes", "No")
    rank: str = "{text}\nWhich of these do you put in place {place}?"
    number: str = "{text}\nReply with one number."
    slider: str = "{text}\nReply with one number from {low:g} to {high:g}."
    number_again: str = "Give only the number, in digits."
    earlier: str = 'Earlier you were asked "{text}", and said: {answer}'


@dataclass(frozen=True, kw_only=True)
class SurveyQuestion(Question):
    """Only a single choice has `options`, and so works with `agent.choose`. `put_to` works for all kinds."""

    key: str
    positions: tuple[float, ...] | None = None
    weight: float = 1.0
    # The same person's answer on another day.
    retest: str | None = None
    # The traits by which the survey compares groups.
    groups: Mapping[str, str] = field(default_factory=dict, hash=False)
    # The person's answer, in the form that `put_to` gives.
    recorded: Answer = ""
    crowd: Crowd = field(compare=False, repr=False)
    prompts: SurveyPrompts = field(default_factory=SurveyPrompts, compare=False, repr=False)
    # In an experiment: the person's condition, and for a version of a question, the shared name and what counts as 1.
    condition: str | None = None
    outcome: str = ""
    counted: str | None = None

    def put_to(self, agent: "Agent") -> Answer | None:
        """An option, a tuple of options, a number or a text. None if the agent gave no answer."""
        kind = self.crowd.item.kind
        if kind == "choice":
            return agent.choose(self)
        answer = {"several": self._ticks, "rank": self._ranking, "number": self._number, "text": self._text}[kind](
            agent
        )
        note_choice(list(answer) if isinstance(answer, tuple) else answer)
        return answer

    def closeness(self, answer: Answer | None) -> float:
        """From 0 to 1, to the person's answer."""
        return self.crowd.closeness(answer, self.recorded)

    @property
    def typical(self) -> Answer | None:
        """The best answer that knows nothing of the person."""
        return self.crowd.typical(self.persona.id)

    def _part(self, name: object, text: str, options: tuple[str, ...] = ()) -> Question:
        return Question(f"{self.id}-{name}", self.persona, text, options, kind=self.kind, context=self.context)

    def _ticks(self, agent: "Agent") -> tuple[str, ...] | None:
        """Each box is a choice of its own, which any model can answer unmistakably."""
        options, (yes, _), ticked = self.crowd.item.options, self.prompts.ticked, []
        for place, option in enumerate(options):
            text = self.prompts.tick.format(text=self.text, options="; ".join(options), option=option)
            if (said := agent.choose(self._part(place, text, self.prompts.ticked))) is None:
                return None
            ticked += [option] * (said == yes)
        return tuple(ticked)

    def _ranking(self, agent: "Agent") -> tuple[str, ...] | None:
        ranked: list[str] = []
        left = list(self.crowd.item.options)
        while len(left) > 1:
            text = self.prompts.rank.format(text=self.text, place=len(ranked) + 1)
            if (best := agent.choose(self._part(len(ranked), text, tuple(left)))) is None:
                return None
            ranked.append(left.pop(left.index(best)))
        return (*ranked, *left)

    def _number(self, agent: "Agent") -> float | None:
        ends = self.crowd.item.range
        low, high = ends or (-float("inf"), float("inf"))
        text = (self.prompts.slider if ends else self.prompts.number).format(text=self.text, low=low, high=high)
        talk, asked = agent.conversation(), self._part("number", text)
        for question in (asked, replace(asked, text=self.prompts.number_again, context="")):
            number = _lone_number(talk.ask(question), top=high)
            if number is not None and low <= number <= high:
                return number
        return None

    def _text(self, agent: "Agent") -> str | None:
        return agent.conversation().ask(self._part("text", self.text)).strip() or None


def _lone_number(reply: str, *, top: float) -> float | None:
    """Only where it is unmistakable: one number, which nothing around it scales or denies."""
    reply = re.sub(rf"\s*(?:/|out of)\s*{re.escape(f'{top:g}')}\b", "", reply)
    found = set(_NUMBER.findall(reply))
    if len(found) != 1 or _SCALED_OR_DENIED.search(reply) or declines(reply):
        return None
    try:
        return parse_number(found.pop(), decimal="." if "$" in reply else None)
    except InputError:
        return None


TYPICAL = {"typical answer": lambda question: question.closeness(question.typical)}
