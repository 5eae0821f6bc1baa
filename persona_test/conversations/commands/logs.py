"""Check recorded chats for breaks of character, leaked secrets and repetition.

It needs no spec and no model. It writes report.html and chats.csv, with the worst chats first.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from persona_test.core import commands
from persona_test.core.errors import InputError

if TYPE_CHECKING:
    from persona_test.conversations.commands._review import Review

TASK = commands.STUDY
_BYTES_FOR_TWO_JOBS = 2_000_000
_QUIET_SECONDS = 2
_SECONDS_BETWEEN_LINES = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", nargs="+", type=Path, metavar="FILE", help="a chat log, or a folder of them")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for report.html and chats.csv")
    add("--persona", action="append", default=[], type=Path, metavar="CARD", help="a character's card; can be repeated")
    add("--secret", action="append", default=[], metavar="TEXT", help="a text that no reply may hold; can be repeated")
    add("--max-flagged", type=float, metavar="FRACTION", help="exit with 1 if more of the chats than this are flagged")
    add("--jobs", type=int, metavar="N", help="the number of processes that check chats (default: 2 for a large log)")
    add("--save", action="append", default=[], metavar="ID", help="save this chat as a case to replay; can be repeated")
    add(
        "--save-in",
        type=Path,
        default=Path("persona_specs"),
        metavar="DIR",
        help="the folder for the saved chats and the spec that replays them (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> int:
    from persona_test.conversations import load_persona
    from persona_test.conversations.commands import _report
    from persona_test.conversations.commands._review import Review, with_faults
    from persona_test.conversations.commands._saving import save_cases
    from persona_test.conversations.importers.logs import Log, log_files

    if options.max_flagged is not None and not 0 <= options.max_flagged <= 1:
        raise InputError(f"--max-flagged is {options.max_flagged}. Give a fraction from 0 to 1, such as 0.05.")
    if options.jobs is not None and options.jobs < 1:
        raise InputError(f"--jobs is {options.jobs}. Give a whole number from 1 up.")
    _report.check_folder(options.out)
    personas = [load_persona(card) for card in options.persona]
    size = sum(file.stat().st_size for file in log_files(options.logs) if file.is_file())
    reading = _progress_bar("Reading", total=size, unit="B")
    with reading, Log(options.logs, personas, reading.update) as log, Review(options.save) as review:
        reading.close()
        jobs = options.jobs or (2 if size > _BYTES_FOR_TWO_JOBS else 1)
        checked = with_faults(log.chats(), options.secret, jobs)
        for chat, faults in _progress_bar("Checking", iterable=checked, total=log.chat_count, unit=" chats"):
            review.add(chat, faults)
        _report.write(review, log, options.out)
        print(_report.summary(review, log, options.out))
    if options.save:
        print(save_cases(review.chats_to_save(), options.save_in, options.persona, options.secret))
    return _exit_status(review, log.problem_count, options.max_flagged)


def _progress_bar(title: str, **options: Any) -> Any:
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LINES
    return tqdm(desc=title, unit_scale=True, delay=_QUIET_SECONDS, mininterval=interval, **options)


def _exit_status(review: Review, unread: int, max_flagged: float | None) -> int:
    """A record that could not be read counts as flagged, so that a damaged log does not pass."""
    rate = (review.total.flagged + unread) / (review.total.chats + unread)
    if max_flagged is None or rate <= max_flagged:
        return 0
    print(f"Failed: {rate:.1%} of the chats are flagged or unreadable, and --max-flagged allows {max_flagged:.1%}.")
    return 1
