"""Joins `persona-test hunt` to a check's fixtures, and adds the cases that earlier hunts saved."""

import contextvars
import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from persona_test.core.errors import FatalModelError, InputError
from persona_test.runs import Body, Case, Check, Job, is_miss, run_case

if TYPE_CHECKING:
    from persona_test.conversations.hunting import Script, Trial

# Named here too, so that a run without the file imports nothing for it.
_FILE_NAME = "hunted.json"


def with_hunted_cases(cases: list[Case], check_name: str, folder: Path) -> list[Case]:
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


def hunt(check: Check, body: Body, cases: Sequence[Case], folder: Path, options: str) -> str:
    """What came of it, in words."""
    from persona_test.conversations import hunting

    own = [case for case in cases if not case.repeat and not case.script]

    def run(place: int, script: "Script", repeat: int) -> "Trial":
        job = Job(dataclasses.replace(own[place], script=script, repeat=repeat))
        alone = dataclasses.replace(body, call_shuffled=None, references={})
        result, raised, _ = contextvars.copy_context().run(run_case, alone, job)
        if isinstance(raised, FatalModelError | KeyboardInterrupt):
            raise raised
        broke_at = min((broken.turn for broken in result.broken_turns), default=None)
        own_script = job.context.state.own_script if job.context else None
        return hunting.Trial(result.score is not None and is_miss(check, result), own_script, broke_at)

    search = hunting.Hunt(run, len(own), seed=body.seed, **json.loads(options))
    if isinstance(found := search.search(), str):
        return found
    case = own[found.case]
    path = hunting.save_hunted(folder, hunting.Hunted(check.name, case.persona_id, case.id, found.script))
    return "\n".join(
        [
            f"Broke it for {case.persona_name} in {len(found.script)} turns, down from {found.found_in}:",
            *(f"  {number}. {line}" for number, line in enumerate(found.script, 1)),
            f"It failed again in {found.failed_again} of {found.retrials} tries. The hunt took {search.spent} calls.",
            f"Saved in {os.path.relpath(path)}: the check now fails while this conversation does.",
        ]
    )
