"""Build a suite from public records, a table of positions, or documents."""

from __future__ import annotations

import argparse
import datetime
import re
from collections import Counter
from pathlib import Path

from persona_test.core import commands
from persona_test.core.errors import InputError, PersonaTestError
from persona_test.core.personas import KINDS
from persona_test.fidelity.importers import review_sheet
from persona_test.fidelity.importers.congress import build_congress
from persona_test.fidelity.importers.documents import read_people
from persona_test.fidelity.importers.legiscan import build_legiscan
from persona_test.fidelity.importers.legislature import BuiltSuite
from persona_test.fidelity.importers.positions import build_positions
from persona_test.fidelity.importers.writer import SuiteWriter
from persona_test.fidelity.importers.writer_prompts import WriterPrompts, read_prompts
from persona_test.files.problems import listed
from persona_test.files.values import parse_date
from persona_test.models import open_pool
from persona_test.models.options import DEFAULT_MODEL, add_model_options
from persona_test.suites import Suite, check_destination, load_suite, save_suite

TASK = commands.BUILD
VOTEVIEW_URL = "https://voteview.com/static/data/out"
# What `build documents` makes each kind of question from.
_SOURCES = {
    "knowledge": "a biography that answers the writer's questions",
    "refusal": "the biographies of two or more people",
    "ideology": "a table of positions, given with --positions",
    "opinion": "statements, from the cutoff on if there is one",
    "debate": "speeches or transcripts of debates, from the cutoff on if there is one",
    "decision": "a table named votes or statements that report a vote, from the cutoff on if there is one",
}


def configure(parser: argparse.ArgumentParser) -> None:
    sources = parser.add_subparsers(required=True, metavar="SOURCE")

    congress = sources.add_parser("congress", help="Voteview's votes, with biographies, press releases and speeches")
    congress.add_argument("folder", type=Path, metavar="DIR", help="holds voteview/ and, if you have them, the others")
    congress.add_argument("--congress", type=int, required=True, metavar="N", help="such as 118")
    congress.add_argument("--chamber", type=str.lower, choices=("senate", "house"), default="senate")
    _add_vote_options(congress)
    congress.add_argument(
        "--shell-bill", action="append", default=[], metavar="BILL", help="a bill whose title misleads (repeatable)"
    )
    congress.add_argument("--download", action="store_true", help="first fetch Voteview's files into DIR/voteview")
    congress.add_argument("--voteview-url", default=VOTEVIEW_URL, metavar="URL", help="default: %(default)s")
    congress.add_argument("--seed", type=int, default=0, help="for the choice of wrong options")
    congress.set_defaults(build=_congress)

    legiscan = sources.add_parser("legiscan", help="LegiScan's CSV export of one session")
    legiscan.add_argument("folder", type=Path, metavar="DIR", help="the unpacked export")
    _add_vote_options(legiscan)
    legiscan.set_defaults(build=_legiscan)

    positions = sources.add_parser("positions", help="a table of yes-or-no positions on issues")
    positions.add_argument("table", type=Path, metavar="TABLE")
    positions.add_argument("--suite", type=Path, metavar="DIR", help="add the questions to a copy of this suite")
    positions.add_argument("--out", type=Path, required=True, metavar="SUITE", help="the folder to write")
    positions.set_defaults(build=_positions)

    description = (
        "Have a model write a suite from people's biographies, statements, speeches and votes, for you to review."
    )
    documents = sources.add_parser("documents", help=description, description=description)
    _add_document_options(documents)
    documents.set_defaults(build=_documents)


def run(options: argparse.Namespace) -> int:
    return options.build(options)


def _add_vote_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cutoff", required=True, metavar="DATE", help="memory before this day, questions from it on")
    parser.add_argument("--out", type=Path, required=True, metavar="SUITE", help="the folder to write")
    parser.add_argument("--positions", type=Path, metavar="TABLE", help="add ideology questions from these positions")
    parser.add_argument("--all-votes", action="store_true", help="also ask roll calls that the data does not describe")


def _congress(options: argparse.Namespace) -> int:
    cutoff = _checked_cutoff(options)
    if not 1 <= options.congress <= 999:
        raise InputError(f"--congress {options.congress}: give the number of a Congress, such as 118, not a year.")
    if options.download:
        from persona_test.fidelity.importers.download import download_voteview

        folder = options.folder / "voteview"
        for path in download_voteview(folder, options.chamber, options.congress, url=options.voteview_url):
            print(f"Fetched {path}")
    built = build_congress(
        options.folder,
        congress=options.congress,
        chamber=options.chamber,
        cutoff=cutoff,
        all_votes=options.all_votes,
        shell_bills={re.sub(r"[. ]", "", bill).upper() for bill in options.shell_bill},
        seed=options.seed,
    )
    return _save(_with_positions(built, options.positions, cutoff), options.out)


def _legiscan(options: argparse.Namespace) -> int:
    cutoff = _checked_cutoff(options)
    built = build_legiscan(options.folder, cutoff=cutoff, all_votes=options.all_votes)
    return _save(_with_positions(built, options.positions, cutoff), options.out)


def _positions(options: argparse.Namespace) -> int:
    check_destination(options.out)
    return _save(build_positions(options.table, suite=options.suite and load_suite(options.suite)), options.out)


def _checked_cutoff(options: argparse.Namespace) -> datetime.date:
    check_destination(options.out)
    try:
        return parse_date(options.cutoff)
    except InputError as error:
        raise InputError(f"--cutoff: {error}") from None


def _with_positions(built: BuiltSuite, table: Path | None, cutoff: datetime.date) -> BuiltSuite:
    if table is None:
        return built
    joined = build_positions(table, suite=built.suite, date=cutoff)
    return BuiltSuite(suite=joined.suite, notes=[*built.notes, *joined.notes])


def _save(built: BuiltSuite, folder: Path) -> int:
    suite = built.suite
    if not suite.questions():
        raise InputError("no question could be built. Left out: " + "; ".join(built.notes))
    save_suite(folder, suite)
    counts = Counter(question.kind for question in suite.questions())
    memories = sum(len(persona.memories) for persona in suite.personas)
    print(f"Wrote {folder}: {len(suite.personas):,} personas, {memories:,} memories, {counts.total():,} questions")
    for kind in KINDS:
        if counts[kind]:
            print(f"  {kind:<10}{counts[kind]:>8,}")
    if built.notes:
        print("Left out:", *built.notes, sep="\n  ")
    print(f"Check it with: persona-test lint {folder}")
    return 0


def _add_document_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a folder per person, with biography.txt and other documents")
    add("--out", type=Path, required=True, metavar="SUITE", help="the suite's folder")
    add("--model", default=DEFAULT_MODEL, help="the writer (default: %(default)s)")
    add("--questions", type=int, default=3, metavar="N", help="of each kind, per person (default: %(default)s)")
    add("--cutoff", metavar="DATE", help="earlier statements and votes become memories, and the rest questions")
    add("--positions", type=Path, metavar="TABLE", help="add ideology questions from these positions")
    add("--prompts", type=Path, metavar="FILE", help="YAML or JSON templates that replace the writer's prompts")
    add_model_options(parser)


def _documents(options: argparse.Namespace) -> int:
    if options.questions < 1:
        raise InputError(f"--questions must be at least 1, not {options.questions}.")
    cutoff = parse_date(options.cutoff) if options.cutoff else None
    prompts = read_prompts(options.prompts) if options.prompts else WriterPrompts()
    people, skipped = read_people(options.folder)
    check_destination(options.out)
    sheet = options.out / review_sheet.NAME
    review = review_sheet.read_review(sheet)
    with open_pool(options) as pool:
        writer = SuiteWriter(
            model=pool.model(options.model, role="writer"),
            prompts=prompts,
            count=options.questions,
            cutoff=cutoff,
            seed=options.seed,
            concurrency=options.concurrency,
        )
        personas, drafts = writer.write(people)
    review_sheet.write_review(sheet, personas, drafts, review)
    questions = review_sheet.kept(drafts, review)
    if blank := [persona.name for persona in personas if not persona.profile]:
        raise PersonaTestError(f"The model wrote no profile for {listed(blank)}. Try a larger --model.")
    if not questions:
        raise PersonaTestError(f"No question is usable; {sheet} says why. Try a larger --model.")
    source = f"Written by {writer.model.name} from the documents in {options.folder.resolve().name}"
    suite = Suite(personas, questions, source=source, model_written=True)
    if options.positions:
        suite = build_positions(options.positions, suite=suite, date=cutoff).suite
    save_suite(options.out, suite)

    counts = Counter(question.kind for question in suite.questions())
    kinds = ", ".join(f"{counts[kind]} {kind}" for kind in _SOURCES)
    print(f"{options.out}: {len(personas)} personas and {counts.total()} questions ({kinds}).")
    for kind, needed in _SOURCES.items():
        if not counts[kind]:
            print(f"The {kind} check will be skipped. It needs {needed}.")
    if skipped:
        print(f"These files are of no known kind, and were not read: {listed([str(path) for path in skipped])}.")
    print(f"{len(drafts) - len(questions)} drafts were left out.")
    print(f"To review, write yes or no under keep in {sheet}, and run this again.")
    return 0
