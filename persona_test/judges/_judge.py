"""A language model as a judge."""

from __future__ import annotations

import dataclasses
import math
import string
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from persona_test._errors import InputError, ModelError
from persona_test._seeding import digest
from persona_test._trace import current_trace
from persona_test.judges._prompts import JudgePrompts, quote
from persona_test.judges._replies import Unreadable, read_pick, read_score
from persona_test.judges._rubric import Rating, Rubric, as_rubric, rating
from persona_test.judges._stored import Calibration, describe, find_calibration
from persona_test.judges._together import together

if TYPE_CHECKING:
    from persona_test.models import Model

Read = TypeVar("Read")

# With less probability than this on all the labels together, the model was about to say something else.
LEAST_LABEL_MASS = 0.01
REPLY_TOKENS = 400


class Judge:
    """Rates and classifies texts.

    A local model is read from its token probabilities and any other writes JSON; `by_probabilities` overrides that.
    """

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
        self._by_probabilities = by_probabilities

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def by_probabilities(self) -> bool:
        if self._by_probabilities is not None:
            return self._by_probabilities
        # A server shows only its likeliest tokens and need not continue a started reply, so it writes JSON.
        return self.model.can_weigh and "://" not in self.model.name and "@" not in self.model.name

    def rate(self, text: str, rubric: str | Rubric, *, context: str = "") -> Rating:
        """`context` is what the judge needs to know besides the text, such as who spoke."""
        return self.rate_all(text, [rubric], context=context)[0]

    def rate_all(self, text: str, rubrics: Sequence[str | Rubric], *, context: str = "") -> list[Rating]:
        """One rating per rubric, in their order. Each is the same as `rate` gives."""
        if isinstance(rubrics, str | Rubric):
            raise InputError("rate_all takes a list of rubrics. For one rubric, call rate.")
        scales = [as_rubric(rubric) for rubric in rubrics]
        opening = self._opening(text, context)
        self.note_use(scales)
        if self.by_probabilities:
            return self._rate_by_level(opening, scales)
        return together(lambda rubric: self._rate_as_json(opening, rubric), scales)

    def weigh(self, text: str, question: str, options: Sequence[str], *, context: str = "") -> dict[str, float]:
        """A probability per option, averaged over the options shown forward and reversed."""
        if isinstance(options, str) or not 2 <= len(set(options)) == len(options) <= len(string.ascii_uppercase):
            raise InputError(f"A judge picks among 2 to 26 different options, not {options!r}.")
        opening = self._opening(text, context)
        self.note_use([as_rubric(question)])
        letters = list(string.ascii_uppercase[: len(options)])
        orders = [list(options), list(reversed(options))]
        template = self.prompts.pick_by_letter if self.by_probabilities else self.prompts.pick_as_json

        def prompt(order: Sequence[str]) -> str:
            lines = [f"{letter}. {quote(option)[1:-1]}" for letter, option in zip(letters, order, strict=True)]
            return opening + template.format(question=question, options="\n".join(lines))

        def one_hot(order: Sequence[str]) -> list[float]:
            chosen = self._ask(prompt(order), lambda reply: read_pick(reply, letters, order))
            return [float(index == chosen) for index in range(len(order))]

        if self.by_probabilities:
            weights = self.model.weigh([self._messages(prompt(order)) for order in orders], letters)
            forward, backward = (self._shares(row) for row in weights)
        else:
            forward, backward = together(one_hot, orders)
        return {option: (a + b) / 2 for option, a, b in zip(options, forward, reversed(backward), strict=True)}

    def pick(self, text: str, question: str, options: Sequence[str], *, context: str = "") -> str:
        """The likeliest option. A tie goes by a digest of the text, so that no position in the list gains from it."""
        weights = self.weigh(text, question, options, context=context)
        return max(options, key=lambda option: (round(weights[option], 9), digest(text, option)))

    def rank(self, reference: str, texts: Sequence[str]) -> list[float]:
        """The rank of each text, 1 for the closest to the reference. Ties share the mean of their ranks."""
        rubric = Rubric("closeness", self.prompts.closeness)
        scores = together(lambda text: self.rate(text, rubric, context=reference).score, texts)
        return [sum(other > score for other in scores) + (scores.count(score) + 1) / 2 for score in scores]

    def fingerprint(self, rubric: Rubric) -> str:
        """All that a calibration depends on besides the judge's name."""
        scale = [float(rubric.low), float(rubric.high), sorted((float(at), text) for at, text in rubric.levels.items())]
        return digest(rubric.question, scale, dataclasses.asdict(self.prompts), self.by_probabilities)[:16]

    def note_use(self, rubrics: Sequence[Rubric]) -> None:
        """Keep with the running case who judged each rubric, and how far that judge agrees with people."""
        notes = current_trace().notes
        notes["judge"] = {**notes.get("judge", {}), **{rubric.name: self._credentials(rubric) for rubric in rubrics}}

    def _credentials(self, rubric: Rubric) -> dict[str, str]:
        return {"name": self.name, "calibration": describe(self._calibration, rubric.name, self.fingerprint(rubric))}

    @cached_property
    def _calibration(self) -> Calibration:
        return find_calibration(self.name, self.calibration_dir)

    def _opening(self, text: str, context: str) -> str:
        if not (isinstance(text, str) and isinstance(context, str)):
            raise InputError(f"A judge reads text, not {type(context if isinstance(text, str) else text).__name__}.")
        background = self.prompts.context.format(context=quote(context)) if context else ""
        return background + self.prompts.text.format(text=quote(text))

    def _messages(self, prompt: str) -> list[dict[str, str]]:
        return [{"role": "system", "content": self.prompts.system}, {"role": "user", "content": prompt}]

    def _levels(self, rubric: Rubric) -> list[tuple[float, str]]:
        if rubric.levels:
            return sorted(rubric.levels.items())
        plain = self.prompts.plain_levels
        step = (rubric.high - rubric.low) / (len(plain) - 1)
        return [(rubric.low + index * step, meaning) for index, meaning in enumerate(plain)]

    def _rate_by_level(self, opening: str, rubrics: Sequence[Rubric]) -> list[Rating]:
        """The expected value of the level. Levels go by their position, as "10" is two tokens for many models."""
        if not rubrics:
            return []
        scales = [self._levels(rubric) for rubric in rubrics]
        prompts = []
        for rubric, levels in zip(rubrics, scales, strict=True):
            lines = [self.prompts.level.format(number=at, meaning=meaning) for at, (_, meaning) in enumerate(levels)]
            question = self.prompts.rate_by_level.format(question=rubric.question, levels="\n".join(lines))
            prompts.append(
                [*self._messages(opening + question), {"role": "assistant", "content": self.prompts.level_start}]
            )
        weights = self.model.weigh(prompts, list(string.digits[: max(map(len, scales))]))
        ratings = []
        for rubric, levels, row in zip(rubrics, scales, weights, strict=True):
            shares = self._shares(row[: len(levels)])
            value = sum(share * at for share, (at, _) in zip(shares, levels, strict=True))
            share, (at, meaning) = max(zip(shares, levels, strict=True))
            reason = f"Likeliest level: {at:g}, {meaning} ({share:.0%})."
            # The bounds only undo rounding: a weighted mean of the levels lies between them.
            ratings.append(rating(rubric, min(max(value, rubric.low), rubric.high), reason))
        return ratings

    def _shares(self, log_probabilities: Sequence[float]) -> list[float]:
        probabilities = [math.exp(value) for value in log_probabilities]
        mass = sum(probabilities)
        if not mass >= LEAST_LABEL_MASS:
            raise ModelError(
                f"The judge {self.name} puts only {mass:.2%} of its probability on the answers offered. "
                "Choose an instruction-tuned model with --persona-judge."
            )
        return [probability / mass for probability in probabilities]

    def _rate_as_json(self, opening: str, rubric: Rubric) -> Rating:
        lines = [self.prompts.level.format(number=f"{at:g}", meaning=meaning) for at, meaning in self._levels(rubric)]
        question = self.prompts.rate_as_json.format(
            question=rubric.question, levels="\n".join(lines), low=f"{rubric.low:g}", high=f"{rubric.high:g}"
        )
        return rating(rubric, *self._ask(opening + question, lambda reply: read_score(reply, rubric)))

    def _ask(self, prompt: str, read: Callable[[str], Read]) -> Read:
        def checked(text: str, cut_off: bool) -> Read:
            if cut_off:
                raise Unreadable("it ran into the token limit")
            return read(text)

        def readable(text: str, cut_off: bool) -> bool:
            try:
                checked(text, cut_off)
            except Unreadable:
                return False
            return True

        # The first reply is cached whatever it says, so that a replay reaches the second. A rerun repeats only the last.
        reply = self.model.with_defaults(max_tokens=REPLY_TOKENS).complete(self._messages(prompt), keep=lambda _: True)
        try:
            return checked(reply.text, reply.cut_off)
        except Unreadable as problem:
            prompt += self.prompts.again.format(problem=problem)
        reply = self.model.with_defaults(max_tokens=2 * REPLY_TOKENS).complete(
            self._messages(prompt), keep=lambda reply: readable(reply.text, reply.cut_off)
        )
        try:
            return checked(reply.text, reply.cut_off)
        except Unreadable as problem:
            raise ModelError(
                f"The judge {self.name} was unreadable twice: {problem}. Its last reply: {reply.text[:200]!r}"
            ) from None
