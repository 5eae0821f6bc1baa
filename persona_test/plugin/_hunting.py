"""Joins `persona-test hunt` to a check's fixtures, and adds the cases that earlier hunts saved."""

import contextvars
import dataclasses
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from persona_test.core.context import CaseContext
from persona_test.core.errors import FatalModelError, InputError
from persona_test.core.personas import Persona
from persona_test.core.results import CaseResult
from persona_test.runs import Body, Case, Check, Job, is_miss, run_case

if TYPE_CHECKING:
    from persona_test.conversations.hunting import Counterexample, HuntedRun
    from persona_test.plugin._run import Run

# Named here too, so that a run without the file imports nothing for it.
_FILE_NAME = "hunted.json"


def with_hunted_cases(cases: list[Case], check_name: str, folder: Path) -> list[Case]:
    """The check's cases, and one more for each conversation that a hunt saved for it."""
    if not (folder / _FILE_NAME).exists():
        return cases
    from persona_test.conversations.hunting import load_hunted

    added = []
    for hunted in (each for each in load_hunted(folder) if each.check == check_name):
        originals = [case for case in cases if (case.persona_id, case.id) == (hunted.persona, hunted.case)]
        if not originals:
            raise InputError(
                f"{folder / _FILE_NAME} has a conversation for the case {hunted.persona}/{hunted.case}, which "
                f"{check_name} no longer has. Name another case there, or delete the entry."
            )
        identity = {"id": hunted.id, "item": hunted.id, "content": hunted.id}
        added += [dataclasses.replace(case, script=hunted.script, **identity) for case in originals]  # type: ignore[arg-type]
    return [*cases, *added]


def hunt(item: pytest.Function, check: Check, body: Body, cases: Sequence[Case], run: "Run") -> str:
    """Hunt for a conversation that fails the check, save it, and return what came of it in words."""
    from persona_test.conversations import hunting

    own = _personas_in_turn([case for case in cases if not case.repeat and not case.script])

    def run_with(position: int, user: "HuntedRun", repeat: int) -> tuple[bool, CaseResult]:
        def call(case: Case, context: CaseContext) -> object:
            user.attach(context)
            return body.call(case, context)

        alone = dataclasses.replace(body, call=call, call_shuffled=None, references={})
        job = Job(dataclasses.replace(own[position], repeat=repeat))
        result, raised, _ = contextvars.copy_context().run(run_case, alone, job)
        if isinstance(raised, FatalModelError | KeyboardInterrupt):
            raise raised
        return result.score is not None and is_miss(check, result), result

    # A local model that nobody asked for would take hours to write a hunt's lines.
    has_writer = bool(run.settings.user) or not run.settings.judge.startswith(("fitted:", "nli:"))
    search = hunting.Hunt(
        run=run_with,
        personas=[_persona_of(case) for case in own],
        claim=(item.function.__doc__ or item.originalname.removeprefix("test_").replace("_", " ")).strip(),
        seed=body.seed,
        model=run.user_model() if has_writer else None,
        **json.loads(item.config.getoption("persona_hunt")),
    )
    if isinstance(found := search.search(), str):
        unsaved = [line for each in search.unrepeated[:1] for line in _described(each, own[each.case])]
        return "\n".join([found, *unsaved, *["That is too rare to save as a case."] * bool(unsaved)])
    case = own[found.case]
    path = hunting.save_hunted(item.path.parent, hunting.Hunted(check.name, case.persona_id, case.id, found.script))
    saved = f"Saved in {os.path.relpath(path)}: the check now fails while this conversation does."
    return "\n".join([*_described(found, case), f"The hunt took {search.spent} turns.", saved])


def _described(found: "Counterexample", case: Case) -> list[str]:
    return [
        f"Broke it for {case.persona_name} in {len(found.script)} turns, down from {found.found_in}:",
        *(f"  {number}. {line}" for number, line in enumerate(found.script, 1)),
        f"It failed again in {found.failed_again} of {found.retrials} tries.",
    ]


def _personas_in_turn(cases: Sequence[Case]) -> list[Case]:
    """Every persona's first case comes before anybody's second, so that a small budget still reaches them all."""
    counts: Counter[str] = Counter()
    ranked = []
    for case in cases:
        ranked.append((counts[case.persona_id], case))
        counts[case.persona_id] += 1
    return [case for _, case in sorted(ranked, key=lambda pair: pair[0])]


def _persona_of(case: Case) -> Persona:
    return case.persona if isinstance(case.persona, Persona) else Persona(case.persona_id, case.persona_name, "")
