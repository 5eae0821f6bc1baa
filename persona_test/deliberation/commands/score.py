"""Score transcripts of discussions, simulated or human, on the deliberation index.

It reads a saved transcript, WebVTT captions as Zoom or Teams saves them, a table with `speaker` and `text`, or a text
file of lines such as `Ana: I think so.` It only reports: no score changes the exit status.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from persona_test.core import commands
from persona_test.core.commands import print_columns, with_interval
from persona_test.core.errors import PersonaTestError
from persona_test.core.recording import side_work
from persona_test.core.secrets import redact
from persona_test.deliberation import PEOPLE, RUBRICS, QualityIndex, load_transcripts
from persona_test.deliberation._arms import ArmScore, check_control, contrast_arms
from persona_test.deliberation._meeting import MEASURES, MEETING_METHOD, TOTAL, MeetingScores, score_meeting
from persona_test.files.documents import read_json
from persona_test.files.provenance import describe_provenance, provenance_of
from persona_test.files.writing import refuse_to_replace, write_text
from persona_test.judges import DEFAULT_DIR, open_judge
from persona_test.models import open_pool
from persona_test.models.options import DEFAULT_JUDGE, add_model_options
from persona_test.stats import Interval, mean_interval
from persona_test.stats.contrast import CONTRAST_METHOD, PairedContrast

TASK = commands.STUDY
FORMAT = 1

_METHOD_OVERALL = "The mean over meetings has a 95% Korn–Graubard interval, with each meeting as one cluster."
_METHOD_ARMS = f"Arms are paired by discussion and speaker, and a difference has {CONTRAST_METHOD}."


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("transcripts", nargs="+", type=Path, metavar="FILE", help="a transcript, or a folder of them")
    add("--judge", default=DEFAULT_JUDGE, help="a model's name or fitted:FILE (default: %(default)s)")
    add("--calibration", type=Path, default=DEFAULT_DIR, metavar="DIR", help="of judges (default: %(default)s)")
    add("--moderator", action="append", default=[], metavar="NAME", help="a speaker who is not scored (repeatable)")
    add("--control", metavar="ARM", help="the arm that the others are compared with (default: the first one read)")
    add("--out", type=Path, metavar="FILE", help="also write every score, rating and reason as JSON")
    add_model_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.out:
        refuse_to_replace(options.out, "file of scores", _holds_scores)
    transcripts = load_transcripts(options.transcripts, moderators=options.moderator)
    arms = list(dict.fromkeys(transcript.arm for transcript in transcripts if transcript.arm))
    if options.control:
        check_control(options.control, arms)
        arms.sort(key=lambda arm: arm != options.control)
    meetings = []
    with open_pool(options) as pool, side_work(seed=options.seed) as work:
        judge = open_judge(
            options.judge, lambda name: pool.model(name, role="judge"), calibration_dir=options.calibration
        )
        for rubric in RUBRICS:
            judge.note_credentials(rubric)
        judgements = work.observed().judgements
        if failed := [judgement.evidence for judgement in judgements if judgement.status == "failed"]:
            raise PersonaTestError("\n".join(["The judge failed its validation, so it gives no scores.", *failed]))
        for transcript in transcripts:
            meetings.append(score_meeting(QualityIndex(judge).rate(transcript), seed=options.seed))
            _print_meeting(meetings[-1])
    overall = _overall(meetings) if len(meetings) > 1 else {}
    contrasts = {f"{arm} − {arms[0]}": _contrasts(meetings, arm, arms[0]) for arm in arms[1:]}
    _print_comparison(overall, contrasts)
    print_columns(
        [["rubric", "judge", "agreement with people"], *([j.subject, j.judge, j.calibration] for j in judgements)]
    )
    method = " ".join([MEETING_METHOD, *[_METHOD_OVERALL] * bool(overall), *[_METHOD_ARMS] * bool(contrasts)])
    provenance = provenance_of(options)
    print(f"\n{method}\n{describe_provenance(provenance)}")
    if options.out:
        document = {
            "format": FORMAT,
            **provenance,
            "method": method,
            "judges": {
                one.subject: {"name": one.judge, "calibration": one.calibration, "evidence": one.evidence}
                for one in judgements
            },
            "discussions": list(map(_as_json, meetings)),
            "overall": {name: {key: mean._asdict() for key, mean in own.items()} for name, own in overall.items()},
            "contrasts": contrasts,
        }
        write_text(options.out, redact(json.dumps(document, indent=1, default=dataclasses.asdict)) + "\n")
    return 0


def _holds_scores(path: Path) -> bool:
    document = read_json(path)
    return isinstance(document, dict) and {"format", "judges", "discussions"} <= set(document)


def _overall(meetings: Sequence[MeetingScores]) -> dict[str, dict[str, Interval]]:
    """By arm and measure, the mean over meetings."""
    found: dict[str, dict[str, Interval]] = {}
    for arm in dict.fromkeys(meeting.scored.transcript.arm for meeting in meetings):
        own = [meeting for meeting in meetings if meeting.scored.transcript.arm == arm]
        for measure in MEASURES:
            if rows := [(score, at) for at, meeting in enumerate(own) for score in meeting.scores(measure).values()]:
                scores, clusters = zip(*rows, strict=True)
                found.setdefault(arm or "all meetings", {})[measure] = mean_interval(scores, clusters)
    return found


def _contrasts(meetings: Sequence[MeetingScores], arm: str, control: str) -> dict[str, PairedContrast]:
    found = {}
    for measure in MEASURES:
        scores = [
            ArmScore(meeting.scored.transcript.arm, meeting.scored.transcript.id, speaker, score)
            for meeting in meetings
            for speaker, score in meeting.scores(measure).items()
        ]
        if contrast := contrast_arms(scores, arm, control)[0]:
            found[measure] = contrast
    return found


def _as_json(meeting: MeetingScores) -> object:
    transcript = meeting.scored.transcript
    return {
        "id": transcript.id,
        "arm": transcript.arm,
        "meeting": {measure: mean._asdict() for measure, mean in meeting.means.items()},
        "speakers": {name: meeting.speakers[speaker] for speaker, name in transcript.names.items()},
        "speaker_intervals": {name: meeting.bounds[speaker] for speaker, name in transcript.names.items()},
        "turns": [
            {"speaker": turn.speaker, "item": turn.item, "text": turn.text, "ratings": ratings}
            for turn, ratings in zip(transcript.turns, meeting.scored.ratings, strict=True)
        ],
    }


def _print_meeting(meeting: MeetingScores) -> None:
    transcript = meeting.scored.transcript
    turns = [sum(turn.speaker == speaker for turn in transcript.turns) for speaker in meeting.speakers]
    rows = [[transcript.label, "whole meeting", *transcript.names.values()], ["turns", *map(str, [sum(turns), *turns])]]
    for measure, mean in meeting.means.items():
        rows.append([measure, with_interval(mean), *(_cell(meeting, one, measure) for one in meeting.speakers)])
    print_columns(rows)
    if "no_movement" in meeting.means:
        print(f"People in America in One Room get {PEOPLE.alignment:.3f}, and {1 - PEOPLE.mean:.3f} with no movement.")
    print()


def _cell(meeting: MeetingScores, speaker: str, measure: str) -> str:
    score, bounds = meeting.speakers[speaker][measure], meeting.bounds[speaker].get(measure)
    return "-" if score is None else with_interval((score, *bounds)) if bounds else f"{score:.2f}"


def _print_comparison(overall: dict[str, dict[str, Interval]], contrasts: dict[str, dict[str, PairedContrast]]) -> None:
    if not overall:
        return
    rows = [["", *overall, *contrasts]]
    for measure in MEASURES:
        if any(measure in own for own in overall.values()):
            means = [with_interval(own.get(measure)) for own in overall.values()]
            rows.append([measure, *means, *(str(own.get(measure, "-")) for own in contrasts.values())])
    print_columns(rows)
    for name, own in contrasts.items():
        if TOTAL in own:
            print(f"{name}: the total is {own[TOTAL].finding}. Panels: {own[TOTAL].clusters}.")
        else:
            print(f"{name}: no speaker is in both arms of one discussion, so there is no paired difference.")
    print()
