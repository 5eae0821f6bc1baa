"""Score transcripts of discussions, simulated or human, on the deliberation index.

It reads a saved transcript, a table with `speaker` and `text`, or a text file of lines such as `Ana: I think so.`
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Mapping
from pathlib import Path

from persona_test.core import commands
from persona_test.core.columns import print_columns
from persona_test.core.errors import PersonaTestError
from persona_test.core.recording import side_work
from persona_test.deliberation import PEOPLE, RUBRICS, QualityIndex, ScoredTranscript, load_transcripts
from persona_test.files.documents import read_json
from persona_test.files.writing import refuse_to_replace, write_text
from persona_test.judges import DEFAULT_DIR, open_judge
from persona_test.models import open_pool
from persona_test.models.options import DEFAULT_JUDGE, add_model_options

TASK = commands.STUDY
FORMAT = 1


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("transcripts", nargs="+", type=Path, metavar="FILE", help="a transcript, or a folder of saved ones")
    add("--judge", default=DEFAULT_JUDGE, help="a model's string or fitted:FILE (default: %(default)s)")
    add("--calibration", type=Path, default=DEFAULT_DIR, metavar="DIR", help="(default: %(default)s)")
    add("--out", type=Path, metavar="FILE", help="also write every rating and its reason as JSON")
    add_model_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.out:
        refuse_to_replace(options.out, "file of scores", _holds_scores)
    transcripts = [transcript for path in options.transcripts for transcript in load_transcripts(path)]
    results = []
    with open_pool(options) as pool, side_work(seed=options.seed) as work:
        judge = open_judge(
            options.judge, lambda name: pool.model(name, role="judge"), calibration_dir=options.calibration
        )
        for rubric in RUBRICS:
            judge.note_credentials(rubric)
        if failed := [trust.evidence for rubric in RUBRICS if (trust := judge.trust(rubric)).level == "failed"]:
            raise PersonaTestError("\n".join(["The judge failed its controls, so it gives no scores.", *failed]))
        for transcript in transcripts:
            scored = QualityIndex(judge).rate(transcript)
            speakers = _by_speaker(scored)
            _print(transcript.id, speakers)
            results.append({"id": transcript.id, "speakers": speakers, "turns": _turns(scored)})
    judges = {
        each.subject: {"name": each.judge, "calibration": each.calibration} for each in work.observed().judgements
    }
    print_columns(
        [
            ["rubric", "judge", "agreement with people"],
            *([name, said["name"], said["calibration"]] for name, said in judges.items()),
        ]
    )
    if options.out:
        write_text(
            options.out, json.dumps({"format": FORMAT, "judges": judges, "discussions": results}, indent=1) + "\n"
        )
    return 0


def _holds_scores(path: Path) -> bool:
    document = read_json(path)
    return isinstance(document, dict) and set(document) == {"format", "judges", "discussions"}


def _by_speaker(scored: ScoredTranscript) -> dict[str, dict[str, float | None]]:
    return {
        name: {rubric.name: scored.score(speaker, rubric.name) for rubric in RUBRICS}
        | {"hk_alignment": scored.alignment(speaker), "no_movement": scored.alignment(speaker, without_movement=True)}
        for speaker, name in scored.transcript.names.items()
    }


def _turns(scored: ScoredTranscript) -> list[object]:
    return [
        {"speaker": turn.speaker, "item": turn.item, "text": turn.text}
        | {"ratings": {name: vars(rating) for name, rating in ratings.items()}}
        for turn, ratings in zip(scored.transcript.turns, scored.ratings, strict=True)
    ]


def _print(title: str, speakers: Mapping[str, Mapping[str, float | None]]) -> None:
    rows = [[title, *speakers]]
    for name in next(iter(speakers.values())):
        scores = [own[name] for own in speakers.values()]
        if any(score is not None for score in scores):
            rows.append([name, *("-" if score is None else f"{score:.2f}" for score in scores)])
    print_columns(rows)
    if rows[-1][0] == "no_movement":
        print(f"People in America in One Room get {PEOPLE.alignment:.3f}, and {1 - PEOPLE.mean:.3f} with no movement.")
    print()
