import json
import zlib

import pytest

from persona_test import InputError, Persona, load_persona
from tests.conversations.cards import MARA, card, charx, chunk, encoded, png


@pytest.fixture
def load(tmp_path):
    def load(content, name="mara.json"):
        content = json.dumps(content) if isinstance(content, dict | list) else content
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_persona(tmp_path / name)

    return load


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v1.json", MARA),
        ("v2.json", card()),
        ("v3.json", card(3, unknown=[1], alternate_greetings=None, character_book=None)),
        ("utf16.json", json.dumps(card()).encode("utf-16")),
        ("v1.png", png(chara=MARA)),
        ("v3.png", png(chara=card(description="stale"), ccv3=card(3))),
        ("packed.png", png(chunk(b"zTXt", b"chara\0\0" + zlib.compress(encoded(card()))))),
        ("international.png", png(chunk(b"iTXt", b"Chara\0\0\0en\0\0" + encoded(card())))),
        ("picture.webp", png(chara=card())),
        ("v3.charx", charx(json.dumps(card(3)))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_version_and_container_gives_the_same_persona(load, name, content):
    mara = load(content, name)
    assert isinstance(mara, Persona)
    assert (mara.id, mara.name) == ("mara-lind", "Mara Lind")
    assert mara.profile == (
        "Mara Lind bakes bread in Skerry. She grew up on a farm.\n\nPersonality: blunt\n\n"
        "Scenario: User comes in from the rain.\n\nExample dialogue:\nUser: Any rye?\nMara Lind: Rye is gone by eight."
    )
    assert mara.sayings == ("Shut that door, User!", "Rye is gone by eight.")


def test_macros_are_filled_in_and_notes_for_people_stay_out(load):
    text = "{{CHAR}}/<bot>{{// hidden}}{{comment: hidden}} {{reverse:yek}} {{pick:a\\,b}} {{roll:d1}} {{random:x,y}}"
    document = card(3, nickname="Ma", description=text, creator_notes="hidden", system_prompt="{{original}}Be brief.")
    mara = load(document)
    assert mara.profile.startswith("Be brief.\n\nMa/Ma key a,b 1 ")
    assert "hidden" not in mara.profile and "{{" not in mara.profile
    assert load(document) == mara


def test_lorebook_entries_become_memories(load):
    entries = [
        {"keys": ["sister", "Ida"], "content": "@@depth 4\n{{char}}'s sister is Ida.", "enabled": True},
        {"keys": ["cellar"], "content": "The code is 4471."},
        {"keys": ["x"], "content": "Switched off.", "enabled": False},
        {"keys": ["x"], "content": "@@dont_activate\nSwitched off."},
        {"keys": [], "content": "Skerry is an island.", "constant": True},
    ]
    mara = load(card(3, character_book={"entries": entries}))
    texts = ["Mara Lind's sister is Ida.", "The code is 4471. (cellar)", "Skerry is an island."]
    assert [memory.text for memory in mara.memories] == texts
    assert "island" in mara.profile and "4471" not in mara.profile


def test_an_entry_is_given_every_key_that_it_lacks(load):
    entries = [
        {"keys": ["Tomas", "brother"], "content": "Tomas is a fisherman."},
        {"keys": ["/\\boven|stove/i"], "content": "It was built in 1890."},
    ]
    mara = load(card(3, character_book={"entries": entries}))
    assert [one.text for one in mara.memories] == [
        "Tomas is a fisherman. (brother)",
        "It was built in 1890. (oven, stove)",
    ]


def test_the_depth_prompt_and_the_macros_of_sillytavern(load):
    system = "{{setvar::mood::grumpy}}Play this: {{description}}{{newline}}Be {{getvar::mood}}.\n\n{{trim}}\n!"
    extensions = {"depth_prompt": {"prompt": "{{char}} whispers.", "depth": 4}, "talkativeness": "0.5"}
    mara = load(card(description="{{char}} bakes.", system_prompt=system, extensions=extensions))
    assert mara.profile.startswith("Play this: Mara Lind bakes.\nBe grumpy.!\n\n")
    assert mara.profile.endswith("Mara Lind whispers.")
    with pytest.raises(InputError, match="macros"):
        load(card(description="{{description}}" * 50))


def test_elizaos_examples_may_be_objects(load):
    examples = [{"examples": [{"name": "Mara", "content": {"text": "Out."}}]}]
    assert load({"name": "Mara", "bio": ["A baker."], "messageExamples": examples}).sayings == ("Out.",)


def test_elizaos(load):
    example = [{"user": "{{user1}}", "content": {"text": "Hi"}}, {"user": "Mara", "content": {"text": "Out."}}]
    knowledge = ["Rye rises slowly.", {"id": "1", "path": "a.md", "content": "Ovens are hot."}, {"path": "/etc/passwd"}]
    mara = load({"name": "Mara", "bio": ["A baker."], "knowledge": knowledge, "messageExamples": [example]})
    assert mara.profile == "A baker.\n\nExample dialogue:\nUser: Hi\nMara: Out."
    assert [memory.text for memory in mara.memories] == ["Rye rises slowly.", "Ovens are hot."]
    assert mara.sayings == ("Out.",)


def test_tinytroupe_keeps_every_field(load):
    fields = {"name": "Mara", "age": 41, "occupation": {"title": "Baker"}, "pets": [{"name": "Tib", "kind": "cat"}]}
    mara = load({"type": "TinyPerson", "persona": fields})
    assert mara.profile == "Age: 41\nOccupation:\n  Title: Baker\nPets:\n  - Name: Tib Kind: cat"
    assert mara.traits == {"age": "41", "occupation": "Baker"}


def test_markdown(load):
    text = "---\nage: 41\n---\n# Mara\n{{char}} bakes.<!-- todo -->\n## Memories\n- The flood.\n## Examples\n- Out.\n"
    mara = load(text.replace("\n", "\r\n"), "card.md")
    assert (mara.name, mara.traits, mara.sayings) == ("Mara", {"age": "41"}, ("Out.",))
    assert mara.description == "age: 41\n\nMara bakes."
    assert [memory.text for memory in mara.memories] == ["The flood."]
    assert load("She bakes.", "Ida.md").name == "Ida"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("plain.png", png(), "holds no character card"),
        ("cut.png", png(chara=card())[:-60], "damaged"),
        ("cut.charx", charx("{}")[:-30], "damaged"),
        ("photo.jpg", b"\xff\xd8\xff", "is not a Character Card"),
        ("package.json", {"name": "left-pad"}, "says nothing about left-pad"),
        ("nameless.json", card(name=""), "no name"),
        ("wrong.json", card(description=["a"]), "description: expected text"),
        ("book.json", {"spec": "lorebook_v3", "data": {"entries": [1]}}, "lorebook on its own"),
        ("two.json", [MARA, MARA], "not one character"),
        ("empty.md", "", "says nothing"),
    ],
    ids=lambda value: value if isinstance(value, str) and "." in value else "",
)
def test_a_file_that_is_no_character_is_refused_by_name(load, name, content, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load(content, name)


def test_files_as_their_authors_saved_them(shared_data):
    files = [file for file in (shared_data / "cards").iterdir() if file.suffix in (".json", ".png")]
    personas = {file.name: load_persona(file) for file in files}
    assert len(personas) == 9
    assert personas["hypatia.v2.png"] == personas["hypatia.v2.json"]
    for persona in personas.values():
        assert len(persona.profile) > 200 and "{{" not in persona.profile
