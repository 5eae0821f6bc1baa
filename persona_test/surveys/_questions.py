"""One item put to one respondent's agent, whatever its kind."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from persona_test.core.errors import InputError
from persona_test.core.personas import Question
from persona_test.core.recording import note_choice, side_work
from persona_test.files.values import parse_number
from persona_test.replies.refusals import declines
from persona_test.surveys._closeness import Crowd
from persona_test.surveys._items import Answer, spoken

if TYPE_CHECKING:
    from persona_test.agents import Agent

_NUMBER = re.compile(r"(?<![\w.,])-?\d+(?:[.,]\d+)*(?![\w])")
_NEXT_WORD = re.compile(r"[ *_-]*([^\W\d_]+)")
_SCALED_OR_DENIED = re.compile(
    r"\b(?:(?:hundred|thousand|million|billion|trillion|dozen|lakh|crore)s?|grand|half|quarters?|twice|double|minus"
    r"|negative|not|never|than)\b|n['’]t\b",
    re.IGNORECASE,
)
# Any other word after a number might scale it, as in "2 mil", unless the question itself uses that word.
_KEEPS_THE_NUMBER = re.compile(
    r"(?:dollar|euro|pound|buck|usd|eur|gbp|percent|point|year|month|week|day|hour|minute|time|mile|kid)s?|people"
    r"|children|an?|per|each|for|on|in|at|is|it|i|and|because|since|as|but|so|would|seems|sounds|feels|total|overall",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class SurveyPrompts:
    """The wording of survey questions, as templates for `str.format`. Each may use the fields that its default uses.

    Attributes:
        tick: Asks about one box of a question with several answers.
        ticked: The two options for that, with the one that ticks the box first.
        rank: Asks for the next place of a ranking.
        number: Asks for a number.
        slider: Asks for a number between two ends.
        number_again: Follows a reply whose number could not be read.
        earlier: Shows one earlier answer.
    """

    tick: str = "{text}\nThe options are: {options}.\nDo you select this one: {option}"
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
    # The person's answer, in the form that `put_to` gives. None if they gave none.
    recorded: Answer | None = None
    peer_weights: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)
    # The questions that the agent answers first, and whose answers it then sees.
    follows: "tuple[SurveyQuestion, ...]" = field(default=(), compare=False, repr=False)
    crowd: Crowd = field(compare=False, repr=False)
    prompts: SurveyPrompts = field(default_factory=SurveyPrompts, compare=False, repr=False)
    # In an experiment: the person's condition, and for a version of a question, the shared name and what counts as 1.
    condition: str | None = None
    outcome: str = ""
    counted: str | None = None

    def put_to(self, agent: "Agent") -> Answer | None:
        """Ask the agent this question, whatever its kind, after any that it follows.

        Args:
            agent: The agent of this question's persona.

        Returns:
            An option, a tuple of options, a number or a text. None if the agent gave no answer.
        """
        said: list[str] = []
        for earlier in self.follows:
            # No answer to an earlier question is that question's failure, and not this one's.
            with side_work() as work:
                answer = earlier._after(said)._ask(agent)
            work.show()
            if answer is not None:
                said.append(self.prompts.earlier.format(text=earlier.text, answer=spoken(answer)))
        return self._after(said)._ask(agent)

    def _after(self, said: list[str]) -> "SurveyQuestion":
        return replace(self, context="\n\n".join(filter(None, [self.context, *said]))) if said else self

    def _ask(self, agent: "Agent") -> Answer | None:
        kind = self.crowd.item.kind
        if kind == "choice":
            return agent.choose(self)
        answer = {"several": self._ticks, "rank": self._ranking, "number": self._number, "text": self._text}[kind](
            agent
        )
        note_choice(list(answer) if isinstance(answer, tuple) else answer)
        return answer

    def closeness(self, answer: Answer | None) -> float:
        """Score an answer by how close it is to the person's.

        Args:
            answer: What `put_to` returned.

        Returns:
            A score from 0 to 1, which is 0 for no answer.

        Raises:
            InputError: The person did not answer this question.
        """
        if self.recorded is None:
            raise InputError(
                f"Respondent {self.persona.id} did not answer {self.key}, so no answer is close to theirs. "
                "Use `assert question.put_to(agent) is not None`."
            )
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
            number = _lone_number(talk.ask(question), self.text, top=high)
            if number is not None and low <= number <= high:
                return number
        return None

    def _text(self, agent: "Agent") -> str | None:
        return agent.conversation().ask(self._part("text", self.text)).strip() or None


def _lone_number(reply: str, asked: str, *, top: float) -> float | None:
    """Only where it is unmistakable: one number, which nothing around it scales or denies."""
    reply = re.sub(rf"\s*(?:/|out of)\s*{re.escape(f'{top:g}')}\b", "", reply)
    found = set(_NUMBER.findall(reply))
    if len(found) != 1 or _SCALED_OR_DENIED.search(reply) or declines(reply):
        return None
    following = (_NEXT_WORD.match(reply, number.end()) for number in _NUMBER.finditer(reply))
    known = set(re.findall(r"\w+", asked.casefold()))
    if any(word and word[1].casefold() not in known and not _KEEPS_THE_NUMBER.fullmatch(word[1]) for word in following):
        return None
    try:
        return parse_number(found.pop(), decimal="." if "$" in reply else None)
    except InputError:
        return None


TYPICAL = {"typical answer": lambda question: question.closeness(question.typical)}
