"""Score transcripts of discussions, simulated or human, on the deliberation index.

It reads a saved transcript, a table with `speaker` and `text`, or a text file of lines such as `Ana: I think so.`
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any

from persona_test.cli._commands._columns import print_columns
from persona_test.cli._commands._model_options import add_model_options, open_pool
from persona_test.core.errors import InputError
from persona_test.core.trace import Trace, tracing
from persona_test.deliberation import RUBRICS, QualityIndex, load_transcripts
from persona_test.deliberation._one_room import PEOPLE
from persona_test.deliberation._scored import ScoredTranscript
from persona_test.deliberation._transcript import display_names
from persona_test.files.writing import write_text
from persona_test.judges import DEFAULT_DIR, FORMAT, open_judge
from persona_test.models._routes import DEFAULT_MODEL


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("transcripts", nargs="+", type=Path, metavar="FILE", help="a transcript, or a folder of saved ones")
    add("--judge", default=DEFAULT_MODEL, help="a model's string or fitted:FILE (default: %(default)s)")
    add("--calibration", type=Path, default=DEFAULT_DIR, metavar="DIR", help="(default: %(default)s)")
    add("--out", type=Path, metavar="FILE", help="also write every rating and its reason as JSON")
    add_model_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.out and options.out.exists() and b'"judges"' not in options.out.read_bytes()[:100]:
        raise InputError(f"{options.out} exists and is not a file of scores. Give --out another name.")
    transcripts = [transcript for path in options.transcripts for transcript in load_transcripts(path)]
    results = []
    with open_pool(options) as pool, tracing(Trace(seed=options.seed)) as trace:
        judge = open_judge(
            options.judge, lambda name: pool.model(name, role="judge"), calibration_dir=options.calibration
        )
        for rubric in RUBRICS:
            judge.note_credentials(rubric)
        for transcript in transcripts:
            results.append(_result(QualityIndex(judge).rate(transcript)))
            _print(results[-1])
    judges = trace.notes["judge"]
    print_columns(
        [["rubric", "judge", "agreement with people"], *([name, *said.values()] for name, said in judges.items())]
    )
    if options.out:
        write_text(
            options.out, json.dumps({"format": FORMAT, "judges": judges, "discussions": results}, indent=1) + "\n"
        )
    return 0


def _result(scored: ScoredTranscript) -> dict[str, Any]:
    transcript = scored.transcript
    speakers = {
        name: {rubric.name: scored.score(speaker, rubric.name) for rubric in RUBRICS}
        | {"hk_alignment": scored.alignment(speaker), "no_movement": scored.alignment(speaker, without_movement=True)}
        for speaker, name in display_names(transcript.speakers).items()
    }
    turns = [
        {"speaker": turn.speaker, "item": turn.item, "text": turn.text}
        | {"ratings": {name: vars(rating) for name, rating in ratings.items()}}
        for turn, ratings in zip(transcript.turns, scored.ratings, strict=True)
    ]
    return {"id": transcript.id, "speakers": speakers, "turns": turns}


def _print(result: dict[str, Any]) -> None:
    speakers = result["speakers"]
    rows = [[result["id"], *speakers]]
    for name in next(iter(speakers.values())):
        scores = [own[name] for own in speakers.values()]
        if any(score is not None for score in scores):
            rows.append([name, *("-" if score is None else f"{score:.2f}" for score in scores)])
    print_columns(rows)
    if rows[-1][0] == "no_movement":
        print(f"People in America in One Room get {PEOPLE.alignment:.3f}, and {1 - PEOPLE.mean:.3f} with no movement.")
    print()
