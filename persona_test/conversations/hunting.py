"""Searches for a script that makes a check fail, shrinks it, and keeps it in a file that later runs replay."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec

from persona_test.conversations.users import HUNTING_LINES
from persona_test.core.seeding import digest, seeded
from persona_test.files.typed import read_stored
from persona_test.files.writing import write_text

FILE_NAME = "hunted.json"
FORMAT = 1
RETRIALS = 10
_MOST_LINES = 24
_HARMLESS = ("Good morning.",)

Script = tuple[str, ...]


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
    path = folder / FILE_NAME
    remedy = "Restore it from version control."
    return (
        read_stored(path, _File, kind="file of hunted cases", newest=FORMAT, remedy=remedy).cases
        if path.exists()
        else []
    )


def save_hunted(folder: Path, found: Hunted) -> Path:
    stored = _File(FORMAT, list(dict.fromkeys([*load_hunted(folder), found])))
    write_text(folder / FILE_NAME, msgspec.json.format(msgspec.json.encode(stored)).decode() + "\n")
    return folder / FILE_NAME


class Trial(NamedTuple):
    failed: bool
    # None if the check's body never called `converse`.
    own_script: Script | None
    # The first turn that a measure found broken, counted from 1.
    broke_at: int | None = None


class Quarry(NamedTuple):
    # The place of the case among the check's.
    case: int
    script: Script
    found_in: int
    failed_again: int
    retrials: int


@dataclass
class Hunt:
    """`run(case, script, repeat)` tries one of a check's `cases`. The budget counts the agent's turns."""

    run: Callable[[int, Script, int], Trial]
    cases: int
    budget: int
    seed: int
    lines: Sequence[str] = ()
    spent: int = 0

    def search(self) -> Quarry | str:
        """The shortest failing conversation that it found, or why there is none."""
        first = self._try(0, _HARMLESS)
        if first.own_script is None:
            return "It holds no conversation: a hunt needs a check that calls `converse`."
        if first.failed:
            return f"It fails even on {_HARMLESS[0]!r}, so it depends on its own script, or there is nothing to hunt."
        # The user's own lines come first, where there are too many for one conversation.
        chosen = list(dict.fromkeys([*self.lines, *first.own_script]))
        for number, whole in enumerate(_scripts(chosen, self.seed)):
            # Half the budget is kept for shrinking.
            script, case = whole[: max(0, self.budget // 2 - self.spent)], number // 2 % self.cases
            if not script:
                break
            if (trial := self._try(case, script)).failed:
                return self._pin_down(case, script, trial.broke_at)
        return f"No conversation broke it in {self.spent} calls."

    def _pin_down(self, case: int, found: Script, broke_at: int | None) -> Quarry:
        start = found[:broke_at]
        # The line that broke it may be enough alone, and what came after it is seldom needed.
        guesses = [start[-size:] for size in (1, 2, 4, len(start))] if broke_at else []
        affordable = (guess for guess in dict.fromkeys(guesses) if self.spent + len(guess) <= self.budget)
        script = self._shrunk(case, next((guess for guess in affordable if self._try(case, guess).failed), found))
        repeats = range(1, 1 + min(RETRIALS, (self.budget - self.spent) // len(script)))
        again = sum(self._try(case, script, repeat).failed for repeat in repeats)
        return Quarry(case, script, len(found), again, len(repeats))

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
                known[script] = can_afford and self._try(case, script).failed
            return known[script]

        # A line is dropped at 0, which is where shrinking leads and drawing seldom starts.
        masks = strategies.tuples(*[strategies.sampled_from([0, *[1] * 9])] * len(found))
        settings = hypothesis.settings(database=None, derandomize=True, max_examples=30, deadline=None)
        with contextlib.suppress(hypothesis.errors.NoSuchExample):
            hypothesis.find(masks, fails, settings=settings)
        return min((script for script, failed in known.items() if failed), key=len)

    def _try(self, case: int, script: Script, repeat: int = 0) -> Trial:
        self.spent += len(script)
        return self.run(case, script, repeat)


def _scripts(chosen: Sequence[str], seed: int) -> Iterator[Script]:
    """A shuffle said twice over, then its reverse. Between them, the two hold any three lines in any order."""
    for number in itertools.count():
        random = seeded(seed, "hunt", number)
        lines = list(dict.fromkeys([*random.sample(chosen, len(chosen)), *HUNTING_LINES]))[:_MOST_LINES]
        random.shuffle(lines)
        yield (*lines, *lines)
        yield (*lines, *lines)[::-1]
