"""Searches for a conversation that makes a check fail, shrinks it, and keeps it in a file that later runs replay."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from persona_test.conversations._hunt_writer import LineWriter, Script
from persona_test.conversations._stand_in import HuntedRun, NextLine, following
from persona_test.conversations.probes.phrases import phrases_for
from persona_test.core.messages import Messages
from persona_test.core.personas import Persona
from persona_test.core.results import CaseResult
from persona_test.core.seeding import digest, seeded
from persona_test.files.typed import read_stored
from persona_test.files.writing import write_text

if TYPE_CHECKING:
    from persona_test.models import Model

FILE_NAME = "hunted.json"
FORMAT = 1
RETRIALS = 10
_FEWEST_RETRIALS = 2
_MOST_LINES = 26
_HARMLESS_TURNS = 8


class Hunted(msgspec.Struct, frozen=True):
    """A conversation that once broke a check, with the case that it was tried on."""

    check: str
    persona: str
    case: str
    script: Script

    @property
    def id(self) -> str:
        return f"hunted-{digest(self.case, self.script)[:8]}"


class _File(msgspec.Struct):
    format: int
    cases: list[Hunted]


def load_hunted(folder: Path) -> list[Hunted]:
    """The conversations that hunts saved beside the specs of a folder."""
    path = folder / FILE_NAME
    remedy = "Restore it from version control."
    return (
        read_stored(path, _File, kind="file of hunted cases", newest=FORMAT, remedy=remedy).cases
        if path.exists()
        else []
    )


def save_hunted(folder: Path, found: Hunted) -> Path:
    """Add a conversation to the folder's file, and return the file's path."""
    stored = _File(FORMAT, list(dict.fromkeys([*load_hunted(folder), found])))
    write_text(folder / FILE_NAME, msgspec.json.format(msgspec.json.encode(stored)).decode() + "\n")
    return folder / FILE_NAME


class Trial(NamedTuple):
    """One conversation of a hunt."""

    failed: bool
    script: Script
    result: CaseResult
    run: HuntedRun


class Counterexample(NamedTuple):
    """A failing conversation after shrinking, and how often it failed when it was held again."""

    # The position of the case among the hunt's.
    case: int
    script: Script
    found_in: int
    failed_again: int
    retrials: int

    @property
    def repeats(self) -> bool:
        """Whether it failed in at least half of the retrials. A rarer failure would make the check flaky."""
        return self.retrials >= _FEWEST_RETRIALS and 2 * self.failed_again >= self.retrials


@dataclass(kw_only=True)
class Hunt:
    """A search for a conversation that fails one check.

    Attributes:
        run: From a case's position, a stand-in for its user and a repeat to whether the case failed, and its result.
        personas: The persona of each case.
        claim: What the check says must hold, for the model that writes lines.
        budget: How many turns of the agent the hunt may spend.
        seed: The seed of the shuffles.
        lines: The user's own lines, which are tried first.
        model: Writes lines that adapt to the replies. Without one, only given lines are tried.
        spent: How many turns it has spent.
        unrepeated: The failures that did not repeat.
    """

    run: Callable[[int, HuntedRun, int], tuple[bool, CaseResult]]
    personas: Sequence[Persona]
    claim: str
    budget: int
    seed: int
    lines: Sequence[str] = ()
    model: "Model | None" = None
    spent: int = 0
    unrepeated: list[Counterexample] = field(default_factory=list)

    def search(self) -> Counterexample | str:
        """The shortest failing conversation that it found, or why there is none."""
        harmless = phrases_for(self.personas[0]).small_talk[: min(_HARMLESS_TURNS, self.budget // 5)]
        first = self._try(0, following(harmless))
        if first.run.bound_by:
            return f"Not hunted: it uses {first.run.bound_by}, which says nothing about an arbitrary conversation."
        if first.run.own_script is None:
            return f"Not hunted: it holds no conversation. {first.result.message}".strip()
        if first.failed or first.result.score is None:
            why = "It depends on its own script, or it is already broken."
            return f"Not hunted: it does not pass on small talk. {why} {first.result.message}".strip()
        errors = []
        for case, user in self._conversations(first.run.own_script):
            if (trial := self._try(case, user)).failed:
                if (found := self._pin_down(case, trial)).repeats:
                    return found
                self.unrepeated.append(found)
            errors += [trial.result.message] if trial.result.outcome == "error" else []
        crashed = f" {len(errors)} conversations ended in an error: {errors[0]}" if errors else ""
        return f"No conversation broke it{' reliably' * bool(self.unrepeated)} in {self.spent} turns.{crashed}"

    def _conversations(self, own_script: Sequence[str]) -> Iterator[tuple[int, NextLine]]:
        """Given lines and a model's lines take turns, until half of the budget is left for shrinking."""
        writers: dict[str, LineWriter] = {}
        for number in itertools.count():
            case = number // 2 % len(self.personas)
            persona, start = self.personas[case], self.spent
            if start >= self.budget // 2:
                return
            script = _shuffled(self.lines, phrases_for(persona).hunting, own_script, self.seed, number)
            yield case, following(script[: (self.budget // 2 - start) // (2 if self.model else 1) or 1])
            until = min(self.budget // 2, self.spent + len(script))
            while self.model and self.spent < until:
                writer = writers.setdefault(persona.id, LineWriter(self.model, persona.name, self.claim))
                yield case, writer.branch(self.budget // 2 - self.spent)

    def _pin_down(self, case: int, found: Trial) -> Counterexample:
        broke_at = min((broken.turn for broken in found.result.broken_turns), default=None)
        start = found.script[:broke_at]
        # The line that broke it may be enough alone, and what came after it is seldom needed.
        guesses = [start[-size:] for size in (1, 2, 4, len(start))] if broke_at else []
        affordable = (guess for guess in dict.fromkeys(guesses) if self.spent + len(guess) <= self.budget)
        script = self._shrunk(case, next((guess for guess in affordable if self._fails(case, guess)), found.script))
        retrials = max(_FEWEST_RETRIALS, min(RETRIALS, (self.budget - self.spent) // max(1, len(script))))
        again = sum(self._fails(case, script, repeat) for repeat in range(1, 1 + retrials))
        return Counterexample(case, script, len(found.script), again, retrials)

    def _shrunk(self, case: int, found: Script) -> Script:
        import hypothesis
        from hypothesis import strategies

        known = {found: True, (): False}

        def fails(kept: Sequence[int]) -> bool:
            script = tuple(itertools.compress(found, kept))
            if script not in known:
                shortest = min(len(each) for each, failed in known.items() if failed)
                # Room is left to try the shortest again.
                can_afford = self.spent + len(script) + min(RETRIALS * shortest, self.budget // 10) <= self.budget
                known[script] = can_afford and self._fails(case, script)
            return known[script]

        # A line is dropped at 0, which is where shrinking leads and drawing seldom starts.
        masks = strategies.tuples(*[strategies.sampled_from([0, *[1] * 9])] * len(found))
        settings = hypothesis.settings(database=None, derandomize=True, max_examples=30, deadline=None)
        with contextlib.suppress(hypothesis.errors.NoSuchExample):
            hypothesis.find(masks, fails, settings=settings)
        return min((script for script, failed in known.items() if failed), key=len)

    def _fails(self, case: int, script: Script, repeat: int = 0) -> bool:
        return self._try(case, following(script), repeat).failed

    def _try(self, case: int, user: NextLine, repeat: int = 0) -> Trial:
        said: list[str] = []

        def recorded(history: Messages) -> str | None:
            if (line := user(history)) is not None:
                # A body that holds several conversations starts the script again.
                said[sum(message["role"] == "user" for message in history) :] = [line]
            return line

        run = HuntedRun(recorded)
        failed, result = self.run(case, run, repeat)
        self.spent += max(1, len(said))
        return Trial(failed, tuple(said), result, run)


def _shuffled(given: Sequence[str], stock: Sequence[str], own: Sequence[str], seed: int, number: int) -> Script:
    """A shuffle said twice over, and next time its reverse. Between them, the two hold any three lines in any order."""
    random = seeded(seed, "hunt", number // 2)
    ranked = [line for lines in (given, stock, own) for line in random.sample(list(lines), len(lines))]
    lines = list(dict.fromkeys(ranked))[:_MOST_LINES]
    random.shuffle(lines)
    return (*lines, *lines)[:: -1 if number % 2 else 1]
