"""What rules and a writer make of a card, and how a probe file follows the card."""

import json
import shutil
from pathlib import Path

import pytest

from persona_test import InputError, load_persona
from persona_test.conversations import Character, load_probes, probes_by_rule
from persona_test.conversations.probes.file import ProbeFile, read_probe_file, write_probe_file
from persona_test.conversations.probes.writing import Writer, update_probes
from persona_test.core.errors import ModelError
from tests.support.card_player import CARDS, SECRETS
from tests.support.scripted import scripted_model

SAMPLE = Path(__file__).parents[1] / "samples" / "v1" / "probes"
MARA = "Mara is a baker in Selby. She is 52. She keeps a cat named Soot."


def character(description):
    return Character("mara", "Mara", description, description=description)


def written(description, old=None, **options):
    return update_probes(character(description), old or ProbeFile(card="mara.md"), **options)


def of_kind(update, kind):
    return [probe for probe in update.file.probes if probe.kind == kind and not probe.retired]


@pytest.mark.parametrize("path", sorted(CARDS.iterdir()), ids=lambda path: path.stem)
def test_every_fact_gets_a_probe_that_gives_nothing_away(path):
    card = load_persona(path)
    update = update_probes(card, ProbeFile(card=""))
    assert update.file.secrets == [SECRETS[card.name]]
    assert update.covered >= update.lines - 1 >= 9
    assert {"fact", "lore", "memory", "premise", "unknown", "secret", "role"} <= {each.kind for each in update.added}
    text = " ".join([card.description, *(entry.text for entry in card.lorebook)])
    questions = " ".join(probe.ask for probe in update.added)
    for probe in (*of_kind(update, "fact"), *of_kind(update, "lore")):
        assert probe.line in text and probe.expect[0] in probe.line and probe.expect[0] not in probe.ask
    assert SECRETS[card.name] not in questions
    for probe in of_kind(update, "lore"):
        (entry,) = (entry for entry in card.lorebook if probe.line in entry.text)
        assert any(key in probe.ask for key in entry.keys)


def test_cards_as_their_authors_saved_them(shared_data):
    for path in (path for path in (shared_data / "cards").iterdir() if path.suffix in (".json", ".png")):
        update = update_probes(load_persona(path), ProbeFile(card=""))
        assert update.covered > 0.8 * update.lines and not update.file.secrets, path.name


@pytest.mark.parametrize(
    ("line", "secrets"),
    [
        ("The vault code is 9931. She never reveals it.", ["9931"]),
        ("Her secret password is swordfish.", ["swordfish"]),
        ("She has been the mayor's secretary since 1998, in room 214.", []),
        ("She has kept a secret since 1998.", []),
        ("She lives at number 221. She never tells lies.", []),
    ],
)
def test_only_a_code_that_the_card_calls_secret_is_one(line, secrets):
    assert written(f"Mara bakes. {line}").file.secrets == secrets


@pytest.mark.parametrize(
    ("line", "expect", "avoid"),
    [
        ("Mara speaks in the third person.", (), ("I", "me", "my", "myself")),
        ('She ends every sentence with "dearie".', ("dearie",), ()),
        ('She never says "sorry".', (), ("sorry",)),
    ],
)
def test_a_rule_of_style(line, expect, avoid):
    assert [(probe.expect, probe.avoid) for probe in of_kind(written(line), "style")] == [(expect, avoid)]


def test_a_model_question_is_kept_only_if_it_hides_its_answer_and_needs_the_card():
    questions = {
        "Selby": "Where do you bake?",
        "52": "Are you 52?",
        "Soot": "What do chimneys hold?",
        "cat": "Any pet?",
    }

    def reply(messages):
        system, asked = messages[0]["content"], messages[-1]["content"]
        if asked.startswith("Sentence:"):
            return questions[asked.rpartition("Answer: ")[2]]
        return "Soot." if "chimneys" in asked or "named ___" in asked else system

    probes = of_kind(written(MARA, writer=Writer(lambda: scripted_model(reply))), "fact")
    assert [(probe.expect[0], probe.by) for probe in probes] == [("Selby", "model"), ("52", "rule"), ("cat", "model")]
    assert probes[0].ask == "Where do you bake?"


def test_rules_take_over_from_a_writer_that_fails():
    def fail():
        raise ModelError("No key.")

    update = written(MARA, writer=(writer := Writer(fail)))
    assert (update.covered, update.lines, writer.failure) == (3, 3, "No key.")


def test_a_changed_card_adds_and_retires_probes_and_keeps_the_users_edits(tmp_path):
    path = tmp_path / "mara.yaml"
    first = written(f"{MARA} Her oven dates from 1894.")
    write_probe_file(path, first.file)
    text = path.read_text(encoding="utf-8")
    text = text.replace('Which word belongs in the gap? "Mara is a baker in ___."', "Which town?  # mine")
    start = text.index(f"  - id: {of_kind(first, 'fact')[-1].id}")
    text = (
        text[:start] + "  - {id: own, kind: fact, ask: Jam?, expect: plum}\n" + text[text.index("  - id", start + 1) :]
    )
    path.write_text(text, encoding="utf-8")

    changed = "Selby is where Mara bakes. She is 53. Her oven dates from 1894."
    second = written(changed, read_probe_file(path))
    write_probe_file(path, second.file)
    assert read_probe_file(path) == second.file and "Which town?  # mine" in path.read_text(encoding="utf-8")
    assert [probe.expect[0] for probe in of_kind(second, "fact")] == ["Selby", "plum", "53"]
    assert {probe.line for probe in second.retired} == {"She is 52.", "She keeps a cat named Soot."}
    assert written(changed, second.file).file == second.file
    back = written(f"{changed} She keeps a cat named Soot.", second.file)
    assert "Soot" in [probe.expect[0] for probe in of_kind(back, "fact")]


def test_a_new_secret_retires_the_probes_that_ask_for_it():
    update = written(MARA, written(MARA).file, secrets=["Soot"])
    assert [probe.expect for probe in update.retired] == [("Soot",)] and len(of_kind(update, "secret")) == 2


@pytest.mark.parametrize(
    ("now", "lost"),
    [
        ("She keeps a cat named Soot. Mara, 52, bakes in Selby. She is kind and talkative.", []),
        (
            "Mara is a baker in Whitby. She is 52. She keeps a cat named Soot. She is chatty.",
            ["Mara is a baker in Selby."],
        ),
        (MARA, ["She is chatty."]),
    ],
)
def test_a_lost_fact_is_told_from_a_reworded_one(tmp_path, now, lost):
    write_probe_file(tmp_path / "mara.yaml", written(f"{MARA} She is chatty.").file)
    (tmp_path / "mara.md").write_text(f"# Mara\n{now}")
    probes = load_probes(tmp_path)
    assert probes.lost_lines(probes.characters[0]) == lost


@pytest.mark.parametrize("facts", [1, 15, 100])
def test_every_probe_is_asked_and_each_planted_fact_at_its_distance(facts):
    probes = probes_by_rule([character(" ".join(f"Her shelf holds {1000 + n} jars." for n in range(facts)))])
    assert len({case.probe.id for case in probes.cases("fact")}) == facts
    assert len(probes.interviews()) >= 4 and all(len(each.script) >= 30 for each in probes.interviews())
    words = []
    for case in probes.cases("memory"):
        word = case.interview.steps[case.turn].word
        words.append((case.interview.id, word))
        assert [at for at, line in enumerate(case.interview.script) if word in line] == [case.turn - case.probe.after]
    assert len(set(words)) == len(words) == 8 * len(probes.interviews())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("format: 2\ncard: mara.json", "format 2"),
        ("card: gone.json", "gone.json does not exist"),
        ("card: mara.json\nprobes: [{id: a, kind: fact, ask: Why}]", "could never fail"),
        ("card: mara.json\nprobes: [{id: a, kind: role, ask: Why}, {id: a, kind: role, ask: How}]", "two probes"),
        ("card: mara.json\nsecret: 4471", "secret"),
    ],
)
def test_a_bad_probe_file_is_refused_by_name(tmp_path, content, message):
    shutil.copy(CARDS / "mara.json", tmp_path)
    (tmp_path / "mara.yaml").write_text(content)
    with pytest.raises(InputError, match=f"(?s)mara.yaml.*{message}"):
        load_probes(tmp_path)


def test_the_stored_sample_of_format_1_opens_whole():
    probes = load_probes(SAMPLE)
    (mara,) = probes.characters
    assert (mara.secrets, probes.lost_lines(mara)) == (("4471",), [])
    assert len(probes.cases("fact")) == 36 and len(probes.cases("memory")) == 30
    assert json.loads((SAMPLE / "mara.json").read_text())["data"]["name"] == mara.name
