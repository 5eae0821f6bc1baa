"""Have a model write a suite from people's biographies and statements, with a sheet for review."""

from __future__ import annotations

import argparse
from collections import Counter
from pathlib import Path

from persona_test.core.errors import InputError, PersonaTestError
from persona_test.fidelity.importers import written_review
from persona_test.fidelity.importers.written import Writer
from persona_test.fidelity.importers.written_prompts import WriterPrompts, read_prompts
from persona_test.fidelity.importers.written_sources import read_people
from persona_test.files.problems import listed
from persona_test.files.values import parse_date
from persona_test.models import open_pool
from persona_test.models.options import DEFAULT_MODEL, add_model_options
from persona_test.suites import Suite, check_destination, save_suite


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a folder per person, with biography.txt and any statements")
    add("--out", type=Path, required=True, metavar="SUITE", help="the suite's folder")
    add("--model", default=DEFAULT_MODEL, help="the writer (default: %(default)s)")
    add("--questions", type=int, default=3, metavar="N", help="of each kind, per person (default: %(default)s)")
    add("--cutoff", metavar="DATE", help="earlier statements become memories, and the rest opinion questions")
    add("--prompts", type=Path, metavar="FILE", help="YAML or JSON templates that replace the writer's prompts")
    add_model_options(parser)


def run(options: argparse.Namespace) -> int:
    if options.questions < 1:
        raise InputError(f"--questions must be at least 1, not {options.questions}.")
    cutoff = parse_date(options.cutoff) if options.cutoff else None
    prompts = read_prompts(options.prompts) if options.prompts else WriterPrompts()
    people, unread = read_people(options.folder)
    check_destination(options.out)
    sheet = options.out / written_review.NAME
    review = written_review.read_review(sheet)
    with open_pool(options) as pool:
        writer = Writer(
            model=pool.model(options.model),
            prompts=prompts,
            count=options.questions,
            cutoff=cutoff,
            seed=options.seed,
            concurrency=options.concurrency,
        )
        personas, drafts = writer.write(people)
    written_review.write_review(sheet, personas, drafts, review)
    questions = written_review.kept(drafts, review)
    if blank := [persona.name for persona in personas if not persona.profile]:
        raise PersonaTestError(f"The model wrote no profile for {listed(blank)}. Try a larger --model.")
    if not questions:
        raise PersonaTestError(f"No question is usable; {sheet} says why. Try a larger --model.")
    source = f"Written by {writer.model.name} from the documents in {options.folder.resolve().name}"
    save_suite(options.out, Suite(personas, questions, source=source, model_written=True))

    counts = Counter(question.kind for question in questions)
    kinds = ", ".join(f"{counts[kind]} {kind}" for kind in ("knowledge", "refusal", "opinion"))
    print(f"{options.out}: {len(personas)} personas and {len(questions)} model-written questions ({kinds}).")
    if len(people) == 1:
        print("Refusal questions need a second person's biography.")
    if unread:
        print(f"Not read, as neither .txt, .md nor a table of statements: {listed([str(path) for path in unread])}.")
    print(f"{len(drafts) - len(questions)} drafts were left out.")
    print(f"To review, write yes or no under keep in {sheet}, and run this again.")
    return 0
