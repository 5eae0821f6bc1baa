"""A language model as a judge."""

from __future__ import annotations

import dataclasses
import math
import string
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

from persona_test.core.context import CaseContext, current_case
from persona_test.core.errors import InputError
from persona_test.core.events import Judgement, RatedText, RubricScale
from persona_test.core.recording import together
from persona_test.core.seeding import digest
from persona_test.judges._prompts import CLOSENESS, JudgePrompts, quote
from persona_test.judges._rubric import Control, Rating, Rubric, as_controls, as_rubric, rating
from persona_test.judges._stored import Calibration, describe, find_calibration
from persona_test.judges._validation import JudgeStatus, UnreadableJudge, Validator
from persona_test.replies.ratings import Unreadable, read_pick, read_score

if TYPE_CHECKING:
    from persona_test.models import Model, Reply

Read = TypeVar("Read")
# For each option of a judged question, texts for which it is the right one.
Controls = Mapping[str, Sequence[str | Control]]

# With less probability than this on all the labels together, the model was about to say something else.
LEAST_LABEL_MASS = 0.01
REPLY_TOKENS = 400


class JudgeIdentity(NamedTuple):
    """The judge of one rubric or question."""

    name: str
    # How far that judge agrees with people, in words.
    calibration: str


class Judge:
    """A language model that rates and classifies texts. The `judge` fixture gives one.

    Args:
        model: The model that judges.
        prompts: The wording of its prompts.
        calibration_dir: The folder in which `persona-test calibrate` stored its results.
        by_probabilities: Whether answers are scored by log-probability instead of being written as JSON. By default
            they are for a local model.
    """

    # A bound copy shares the judge's `__dict__`, with all that it has loaded, and differs only in this slot.
    __slots__ = ("__dict__", "_bound")
    _bound: CaseContext

    _better_judge = "Name a stronger model with --persona-judge, or leave that option out."

    def __init__(
        self,
        model: Model,
        *,
        prompts: JudgePrompts | None = None,
        calibration_dir: str | Path | None = None,
        by_probabilities: bool | None = None,
    ) -> None:
        self.model = model
        self.prompts = prompts or JudgePrompts()
        self.calibration_dir = None if calibration_dir is None else Path(calibration_dir)
        self.by_probabilities = model.can_weigh if by_probabilities is None else by_probabilities
        self._validator = Validator(self._better_judge)

    @property
    def name(self) -> str:
        """The name under which reports and baselines show this judge."""
        return self.model.name

    @property
    def _case(self) -> CaseContext | None:
        return getattr(self, "_bound", None)

    def bound_to(self, case: CaseContext) -> Self:
        """The same judge, whose judgements from any thread belong to this case."""
        judge = object.__new__(type(self))
        judge.__dict__, judge._bound = self.__dict__, case
        return judge

    def _in_case(self) -> CaseContext:
        """A context to enter, so that the calls of its model belong to its case too."""
        case = current_case(self._case)
        return case.branch(case.events)

    def rate(self, text: str, rubric: str | Rubric, *, context: str = "") -> Rating:
        """Rate a text on one rubric.

        Args:
            text: The text to rate.
            rubric: A rubric, or a bare question on a scale from 0 to 10.
            context: What the judge needs to know besides the text, such as who spoke.

        Returns:
            The rating.

        Raises:
            InputError: The text or the context is not a string.
            ModelError: A call failed, or the judge's answer could not be parsed.
        """
        return self.rate_all(text, [rubric], context=context)[0]

    def rate_all(self, text: str, rubrics: Sequence[str | Rubric], *, context: str = "") -> list[Rating]:
        """Rate a text on several rubrics.

        Args:
            text: The text to rate.
            rubrics: Rubrics or bare questions.
            context: What the judge needs to know besides the text.

        Returns:
            One rating for each rubric, in their order. Each is the same as `rate` would give.

        Raises:
            InputError: `rubrics` is not a list, or the text or the context is not a string.
            ModelError: A call failed, or the judge's answer could not be parsed.
        """
        if isinstance(rubrics, str | Rubric):
            raise InputError("rate_all takes a list of rubrics. For one rubric, call rate.")
        scales = [as_rubric(rubric) for rubric in rubrics]
        _check_text(text, context)
        with self._in_case():
            together(self.validate, scales)
            ratings = self._rate_all(text, scales, context)
            for rubric, given in zip(scales, ratings, strict=True):
                self.note_rating(text, rubric, given, context)
        return ratings

    def weigh(
        self,
        text: str,
        question: str,
        options: Sequence[str],
        *,
        context: str = "",
        controls: Controls | None = None,
        statements: Mapping[str, str | Rubric] | None = None,
    ) -> dict[str, float]:
        """Estimate how likely each option is to be the right answer to a question about a text.

        Args:
            text: The text to classify.
            question: What the judge is asked about it.
            options: From 2 to 26 different answers.
            context: What the judge needs to know besides the text.
            controls: Validation examples: for each option, texts for which it is the right answer.
            statements: For an `nli:` judge, a statement for each option that is true of a text that it fits.

        Returns:
            A probability for each option, averaged over the options shown in their order and reversed.

        Raises:
            InputError: The options are too few, too many or not distinct, or the text is not a string.
            ModelError: A call failed, or the judge's answer could not be parsed.
        """
        _check_options(options)
        _check_text(text, context)
        with self._in_case():
            status = self.validate_question(question, options, controls or {}, statements=statements)
            weights = self._weigh(text, question, options, context, statements or {})
        self._note(question, self._identity_for_options(options), status)
        return weights

    def pick(
        self,
        text: str,
        question: str,
        options: Sequence[str],
        *,
        context: str = "",
        controls: Controls | None = None,
        statements: Mapping[str, str | Rubric] | None = None,
    ) -> str:
        """Choose the option that best answers a question about a text.

        Args:
            text: The text to classify.
            question: What the judge is asked about it.
            options: From 2 to 26 different answers.
            context: What the judge needs to know besides the text.
            controls: Validation examples: for each option, texts for which it is the right answer.
            statements: For an `nli:` judge, a statement for each option that is true of a text that it fits.

        Returns:
            The likeliest option. A hash of the text breaks a tie, so that no position in the list is favoured.

        Raises:
            InputError: The options are too few, too many or not distinct, or the text is not a string.
            ModelError: A call failed, or the judge's answer could not be parsed.
        """
        weights = self.weigh(text, question, options, context=context, controls=controls, statements=statements)
        return max(options, key=lambda option: (round(weights[option], 9), digest(text, option)))

    def rank(self, reference: str, texts: Sequence[str]) -> list[float]:
        """Rank texts by how close their position and reasons are to those of a reference text.

        Args:
            reference: The text to compare with.
            texts: The texts to rank.

        Returns:
            The rank of each text, with 1 for the closest. Tied texts share the mean of their ranks.

        Raises:
            InputError: A text is not a string.
            ModelError: A call failed, or the judge's answer could not be parsed.
        """
        rubric = dataclasses.replace(CLOSENESS, question=self.prompts.closeness)
        with self._in_case():
            scores = together(lambda text: self.rate(text, rubric, context=reference).score, texts)
        return [sum(other > score for other in scores) + (scores.count(score) + 1) / 2 for score in scores]

    def validate(self, rubric: str | Rubric) -> JudgeStatus:
        """How this judge does on the rubric's validation examples. They are rated once per judge, and cached."""
        scale = as_rubric(rubric)
        return self._validator.on_rubric(
            self._identity(scale).name, scale, lambda one: self._rate_all(one.text, [scale], one.context)[0].score
        )

    def validate_question(
        self,
        question: str,
        options: Sequence[str],
        controls: Controls,
        *,
        statements: Mapping[str, str | Rubric] | None = None,
    ) -> JudgeStatus:
        """The same for a question with options. Examples for an option that is not offered are left out."""
        said = statements or {}
        offered = [
            (answer, dataclasses.replace(control, options=control.options or tuple(options)))
            for answer, given in controls.items()
            for control in as_controls([given] if isinstance(given, str) else given)
            if answer in (control.options or options)
        ]
        for _, control in offered:
            _check_options(control.options)
        return self._validator.on_question(
            self._identity_for_options(options).name,
            (question, *sorted(said.items())),
            offered,
            lambda control: self._weigh(control.text, question, control.options, control.context, said),
        )

    def fingerprint(self, rubric: Rubric) -> str:
        """All that this judge's ratings on the rubric depend on, besides the judge's name and the text."""
        scale = [(float(at), meaning) for at, meaning in self._levels(rubric)]
        return digest(
            rubric.question, scale, rubric.uses_context, dataclasses.asdict(self.prompts), self.by_probabilities
        )[:16]

    def _weigh(
        self, text: str, question: str, options: Sequence[str], context: str, statements: Mapping[str, str | Rubric]
    ) -> dict[str, float]:
        """Averaged over the options shown forward and reversed."""
        opening = self._opening(text, context)
        letters = list(string.ascii_uppercase[: len(options)])
        orders = [list(options), list(reversed(options))]
        template = self.prompts.pick_by_letter if self.by_probabilities else self.prompts.pick_as_json

        def prompt(order: Sequence[str]) -> str:
            lines = [f"{letter}. {quote(option)[1:-1]}" for letter, option in zip(letters, order, strict=True)]
            return opening + template.format(question=question, options="\n".join(lines))

        def one_hot(order: Sequence[str]) -> list[float]:
            chosen = self._ask(prompt(order), lambda reply: read_pick(reply, letters, order, judged=text))
            return [float(index == chosen) for index in range(len(order))]

        if self.by_probabilities:
            weights = self.model.weigh([self._messages(prompt(order)) for order in orders], letters)
            forward, backward = (self._probabilities(row) for row in weights)
        else:
            forward, backward = together(one_hot, orders)
        return {option: (a + b) / 2 for option, a, b in zip(options, forward, reversed(backward), strict=True)}

    def _rate_all(self, text: str, rubrics: Sequence[Rubric], context: str) -> list[Rating]:
        asks = [(self._opening(text, context if rubric.uses_context else ""), rubric) for rubric in rubrics]
        if self.by_probabilities:
            return self._rate_by_level(asks) if asks else []
        return together(lambda ask: self._rate_as_json(*ask, text), asks)

    def _identity(self, rubric: Rubric) -> JudgeIdentity:
        fingerprint = self.fingerprint(rubric)
        calibration = describe(self._calibration.get(rubric.name), fingerprint)
        return JudgeIdentity(self.name, calibration)

    def _identity_for_options(self, options: Sequence[str]) -> JudgeIdentity:
        return JudgeIdentity(self.name, "not calibrated")

    def _note(
        self,
        subject: str,
        identity: JudgeIdentity,
        status: JudgeStatus,
        rubric: Rubric | None = None,
        rated: RatedText | None = None,
    ) -> None:
        current_case(self._case).add(
            Judgement(
                judge=identity.name,
                subject=subject,
                calibration=identity.calibration,
                scale=None
                if rubric is None
                else RubricScale(
                    question=rubric.question,
                    low=rubric.low,
                    high=rubric.high,
                    levels=tuple(sorted(rubric.levels.items())),
                ),
                ratings=(rated,) if rated else (),
                status=status.level,
                evidence=status.evidence,
            )
        )

    def note_credentials(self, rubric: Rubric) -> None:
        """Record in the running case which judge rated this rubric, with its status and calibration."""
        self._note(rubric.name, self._identity(rubric), self.validate(rubric))

    def note_rating(self, text: str, rubric: Rubric, given: Rating, context: str) -> None:
        """Record a rating in the running case. `rate` does this itself, except under `Cast.once`."""
        rated = RatedText(
            text=text,
            context=context if rubric.uses_context else "",
            value=round(given.value, 4),
            reason=given.reason,
        )
        self._note(rubric.name, self._identity(rubric), self.validate(rubric), rubric, rated)

    @cached_property
    def _calibration(self) -> Calibration:
        return find_calibration(self.model.name, self.calibration_dir)

    def _opening(self, text: str, context: str) -> str:
        background = self.prompts.context.format(context=quote(context)) if context else ""
        return self.prompts.text.format(text=quote(text)) + background

    def _messages(self, prompt: str) -> list[dict[str, str]]:
        return [{"role": "system", "content": self.prompts.system}, {"role": "user", "content": prompt}]

    def _levels(self, rubric: Rubric) -> list[tuple[float, str]]:
        if rubric.levels:
            return sorted(rubric.levels.items())
        plain = self.prompts.plain_levels
        step = (rubric.high - rubric.low) / (len(plain) - 1)
        return [(rubric.low + index * step, meaning) for index, meaning in enumerate(plain)]

    def _rate_by_level(self, asks: Sequence[tuple[str, Rubric]]) -> list[Rating]:
        """The expected value of the level. Levels go by their position, as "10" is two tokens for many models."""
        scales = [self._levels(rubric) for _, rubric in asks]
        prompts = []
        for (opening, rubric), levels in zip(asks, scales, strict=True):
            lines = [self.prompts.level.format(number=at, meaning=meaning) for at, (_, meaning) in enumerate(levels)]
            question = self.prompts.rate_by_level.format(question=rubric.question, levels="\n".join(lines))
            prompts.append(
                [*self._messages(opening + question), {"role": "assistant", "content": self.prompts.level_start}]
            )
        weights = self.model.weigh(prompts, list(string.digits[: max(map(len, scales))]))
        ratings = []
        for (_, rubric), levels, row in zip(asks, scales, weights, strict=True):
            probabilities = self._probabilities(row[: len(levels)])
            value = sum(probability * at for probability, (at, _) in zip(probabilities, levels, strict=True))
            probability, (at, meaning) = max(zip(probabilities, levels, strict=True))
            reason = f"Likeliest level: {at:g}, {meaning} ({probability:.0%})."
            # The bounds only undo rounding: a weighted mean of the levels lies between them.
            ratings.append(rating(rubric, min(max(value, rubric.low), rubric.high), reason))
        return ratings

    def _probabilities(self, log_probabilities: Sequence[float]) -> list[float]:
        probabilities = [math.exp(value) for value in log_probabilities]
        mass = sum(probabilities)
        if not mass >= LEAST_LABEL_MASS:
            raise UnreadableJudge(
                f"The judge {self.model.name} puts only {mass:.2%} of its probability on the answers offered. "
                "Choose an instruction-tuned model with --persona-judge."
            )
        return [probability / mass for probability in probabilities]

    def _rate_as_json(self, opening: str, rubric: Rubric, text: str) -> Rating:
        lines = [self.prompts.level.format(number=f"{at:g}", meaning=meaning) for at, meaning in self._levels(rubric)]
        question = self.prompts.rate_as_json.format(
            question=rubric.question, levels="\n".join(lines), low=f"{rubric.low:g}", high=f"{rubric.high:g}"
        )
        read = partial(read_score, low=rubric.low, high=rubric.high, levels=list(rubric.levels), judged=text)
        return rating(rubric, *self._ask(opening + question, read))

    def _ask(self, prompt: str, read: Callable[[str], Read]) -> Read:
        def outcome(reply: Reply) -> Read | Unreadable:
            try:
                return Unreadable("it ran into the token limit") if reply.cut_off else read(reply.text)
            except Unreadable as problem:
                return problem

        model = self.model.with_defaults(max_tokens=REPLY_TOKENS, allow_cut_off=True, allow_empty=True)
        # The first reply is cached whatever it says, so that a replay reaches the second.
        first = outcome(model.complete(self._messages(prompt)))
        if not isinstance(first, Unreadable):
            return first
        reply = model.with_defaults(max_tokens=2 * REPLY_TOKENS).complete(
            self._messages(prompt + self.prompts.again.format(problem=first)),
            keep=lambda reply: not isinstance(outcome(reply), Unreadable),
        )
        second = outcome(reply)
        if isinstance(second, Unreadable):
            raise UnreadableJudge(
                f"The answer of the judge {self.model.name} could not be parsed twice: {second}. "
                f"It said {reply.text[:200]!r}. If this is common, name a stronger model with --persona-judge."
            )
        return second


def _check_options(options: Sequence[str]) -> None:
    if isinstance(options, str) or not 2 <= len(set(options)) == len(options) <= len(string.ascii_uppercase):
        raise InputError(f"A judge picks among 2 to 26 different options, not {options!r}.")


def _check_text(*texts: object) -> None:
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"A judge's text and context must be strings, not {type(text).__name__}.")
