import dataclasses
import random
from datetime import date
from pathlib import Path

import pytest

from persona_test.cli import main
from persona_test.fidelity.importers._distractors import Balancer, characters
from persona_test.fidelity.importers.lint import lint, shortcuts
from persona_test.suites import Memory, Persona, Question, Suite

SAMPLE = Path(__file__).parents[2] / "samples" / "v1" / "suite"
ANN = Persona("ann", "Ann Alder", "A baker from Ashby. No pets, and a carpet.", {"party": "Green"})
VIEW = "The town should plant many more hedges along its roads."
OTHER_VIEW = "The town should build many more garages for its cars."


def asked(text="Which?", options=("bus", "car"), *, persona=ANN, kind="opinion", **fields):
    return Question(fields.pop("id", "q"), persona, text, options, options[0], kind, **fields)


def checks(*questions):
    return [finding.check for finding in lint(Suite({q.persona.id: q.persona for q in questions}.values(), questions))]


def remembering(*memories):
    return dataclasses.replace(ANN, memories=memories)


@pytest.mark.parametrize(
    ("question", "check"),
    [
        (asked(options=("Ashby", "Leeds")), "leak"),
        (asked(options=("green", "Reds")), "leak"),
        (asked(options=(VIEW, OTHER_VIEW), persona=remembering(Memory(f"I said: {VIEW}"))), "leak"),
        (asked("Do you like the bus, or another way?"), "giveaway"),
        (asked(context="Earlier you chose the bus."), "giveaway"),
        (asked(options=(VIEW, "Cars.")), "giveaway"),
        (asked(options=("Alder is right", "Birch is right")), "giveaway"),
        (asked(date=date(2024, 1, 1), persona=remembering(Memory("Rain.", date(2024, 1, 1)))), "late memory"),
        (asked(persona=remembering(Memory("Rain."), Memory("rain."))), "duplicate"),
        (asked(options=("Bus", "bus.")), "duplicate"),
        (Question("q", ANN, "Where?", kind="knowledge"), "unanswerable"),
    ],
)
def test_each_fault_is_found(question, check):
    assert checks(question) == [check]


@pytest.mark.parametrize(
    "question",
    [
        asked(options=("car", "bus")),
        asked(options=("No", "Yes")),
        asked("Bus or car?"),
        asked(options=(VIEW, OTHER_VIEW), kind="knowledge", persona=remembering(Memory(VIEW))),
        asked(date=date(2024, 1, 1), persona=remembering(Memory("Rain.", date(2023, 12, 31)))),
    ],
)
def test_a_near_miss_is_not(question):
    assert checks(question) == []


def test_duplicates_across_questions_personas_and_traits():
    assert checks(asked(), asked("WHICH? ", ("car", "bus"), id="r")) == ["duplicate"]
    assert checks(asked(), asked(persona=dataclasses.replace(ANN, id="twin"))) == ["duplicate"]
    assert checks(asked(), asked(persona=Persona("bo", "Bo", "", {"party": "GREEN"}))) == ["duplicate"]


def test_a_shortcut_is_scored_with_ties_shared_and_flagged_only_beyond_luck():
    options = [("xxx", "y"), ("xx", "yy"), ("x", "yyy"), ("xxx", "yy", "z", "w")]
    questions = [asked(f"Q{n}", pair, id=str(n)) for n, pair in enumerate(options)]
    [found] = shortcuts(Suite([ANN], questions))
    assert (found.scores["longest"], found.chance) == ((1 + 0.5 + 0 + 1) / 4, (0.5 * 3 + 0.25) / 4)
    assert checks(*questions) == []
    assert checks(*(asked(f"Q{n}", options[3], id=str(n)) for n in range(4))) == ["shortcut"]


def test_balanced_options_put_the_answer_at_every_rank_equally():
    rng = random.Random(0)
    balancer, ranks = Balancer(rng), [0] * 4
    for _ in range(200):
        # Answers run longer than the pool that wrong options come from.
        answer = "a" * (2 * rng.randrange(20, 50) + 1)
        if options := balancer.options(answer, ["w" * size for size in rng.sample(range(20, 100, 2), 6)], [characters]):
            ranks[sorted(options, key=len).index(answer)] += 1
    assert sum(ranks) > 100
    assert [count / sum(ranks) for count in ranks] == pytest.approx([0.25] * 4, abs=0.05)


def test_the_command_exits_by_what_it_finds(tmp_path, capsys):
    assert main(["lint", str(SAMPLE)]) == 1
    assert "question work of mara: the profile or traits hold its answer, 'Bookkeeper'" in capsys.readouterr().out
    assert main(["lint", str(SAMPLE), "--ignore", "leak"]) == 0
    assert main(["lint", str(tmp_path)]) == 4
