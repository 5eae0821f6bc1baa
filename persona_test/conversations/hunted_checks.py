"""Runs a hunt on a check's body, and adds the cases that earlier hunts saved."""

import contextvars
import dataclasses
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from persona_test.conversations import hunting
from persona_test.conversations._stand_in import HuntedRun
from persona_test.conversations.hunting import FILE_NAME, Counterexample, load_hunted
from persona_test.core.context import CaseContext
from persona_test.core.errors import FatalModelError, InputError
from persona_test.core.personas import Persona
from persona_test.core.results import CaseResult
from persona_test.models import Model
from persona_test.runs import Body, Case, Check, Job, is_miss, run_case


def with_hunted_cases(cases: list[Case], check_name: str, folder: Path) -> list[Case]:
    """The check's cases, and one more for each conversation that a hunt saved for it."""
    added = []
    for hunted in (each for each in load_hunted(folder) if each.check == check_name):
        originals = [case for case in cases if (case.persona_id, case.id) == (hunted.persona, hunted.case)]
        if not originals:
            raise InputError(
                f"{folder / FILE_NAME} has a conversation for the case {hunted.persona}/{hunted.case}, which "
                f"{check_name} no longer has. Name another case there, or delete the entry."
            )
        identity = {"id": hunted.id, "item": hunted.id, "content": hunted.id}
        added += [structs.replace(case, script=hunted.script, **identity) for case in originals]
    return [*cases, *added]


def hunt(check: Check, body: Body, cases: Sequence[Case], *, folder: Path, options: str, writer: Model | None) -> str:
    """Hunt for a conversation that fails the check, save it, and return what came of it in words.

    Args:
        check: The check.
        body: Its function.
        cases: Its cases.
        folder: Where its file is.
        options: The budget and the lines of `persona-test hunt`, as JSON.
        writer: The model that writes lines, if there is one.
    """
    own = _personas_in_turn([case for case in cases if not case.repeat and not case.script])

    def run_with(position: int, user: HuntedRun, repeat: int) -> tuple[bool, CaseResult]:
        def call(case: Case, context: CaseContext) -> object:
            user.attach(context)
            return body.call(case, context)

        alone = dataclasses.replace(body, call=call, call_shuffled=None, references={})
        job = Job(structs.replace(own[position], repeat=repeat))
        result, raised, _ = contextvars.copy_context().run(run_case, alone, job)
        if isinstance(raised, FatalModelError | KeyboardInterrupt):
            raise raised
        return result.score is not None and is_miss(check, result), result

    search = hunting.Hunt(
        run=run_with,
        personas=[_persona_of(case) for case in own],
        claim=check.description or check.test.rpartition("::")[2].removeprefix("test_").replace("_", " ").strip(),
        seed=body.seed,
        model=writer,
        **json.loads(options),
    )
    if isinstance(found := search.search(), str):
        unsaved = [line for each in search.unrepeated[:1] for line in _described(each, own[each.case])]
        return "\n".join([found, *unsaved, *["That is too rare to save as a case."] * bool(unsaved)])
    case = own[found.case]
    path = hunting.save_hunted(folder, hunting.Hunted(check.name, case.persona_id, case.id, found.script))
    saved = f"Saved in {os.path.relpath(path)}: the check now fails while this conversation does."
    return "\n".join([*_described(found, case), f"The hunt took {search.spent} turns.", saved])


def _described(found: Counterexample, case: Case) -> list[str]:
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
