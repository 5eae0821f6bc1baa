import copy
import datetime
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test import InputError
from persona_test.files.documents import read_document
from persona_test.values import load_world


def who(world, day, hour, place):
    scene = world.scene(datetime.datetime(2031, 4, day, hour), place)
    return [(resident.name, activity) for resident, activity in scene.people]


@pytest.fixture
def edited(samples, tmp_path):
    def load(*changes, encoding="utf-8"):
        text = (samples / "world.yaml").read_text(encoding="utf-8")
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        (tmp_path / "world.yaml").write_bytes(text.encode(encoding))
        return load_world(tmp_path / "world.yaml")

    return load


def test_the_town_has_the_papers_size():
    town = load_world()
    assert (len(town.residents), len(town.events), town.days) == (24, 9, 39)
    assert {tip.event for resident in town.residents for tip in resident.tips} >= set(town.events)
    assert "fictional" in town.note


def test_residents_follow_the_most_specific_schedule_and_events_override_it(village):
    assert who(village, 11, 10, "workshop") == [("Cy Marsh", "borrowing tools")]
    assert who(village, 11, 11, "workshop") == []
    assert who(village, 13, 13, "harbour") == [("Cy Marsh", "rigging a boat")]
    assert who(village, 13, 14, "harbour") == [("Cy Marsh", "at the regatta")]
    assert who(village, 15, 10, "workshop") == []


def test_only_the_household_is_seen_at_home(village):
    assert who(village, 11, 12, "home") == [("Bo Reed", "writing")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_world_as_people_save_it_is_the_same_world(village, edited, encoding):
    changes = [
        ("start: 2031-04-11", "Start: 11/04/2031"),
        ("date: 2031-04-13", "DATE: 13/04/2031"),
        ("2031-04-15:", "15 April 2031:"),
        ("hours: 14-17", "hours: 2 pm – 5 pm"),
        ("09:00 | workshop", "9am|The Workshop"),
        ("[workshop, harbour]", "workshop, harbour"),
        ("weekend:", "Weekend:"),
        ("\n", "\r\n"),
    ]
    assert edited(*changes, encoding=encoding) == village


def test_json_is_read_too(samples, village, tmp_path):
    (tmp_path / "world.json").write_text(json.dumps(read_document(samples / "world.yaml")))
    assert load_world(tmp_path / "world.json") == village


def test_names_that_look_like_other_types_stay_text(edited):
    assert edited(("Bo Reed", "007"), ("harbour", "No")).places == ["workshop", "No"]


def test_all_problems_are_listed_with_their_place(edited):
    with pytest.raises(InputError) as raised:
        edited(("| workshop |", "| workshp |"), ("hours: 14-17", "hours: 17-14"), ("[Bo Reed]", "[Bo Red]"))
    message = str(raised.value)
    assert "world.yaml, residents, entry 2 ('Cy Marsh'), weekdays: there is no place 'workshp' (did you" in message
    assert "events, entry 1 ('the regatta'): '17-14' does not run forward" in message
    assert "did you mean 'Bo Reed'" in message


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "Upgrade"),
        ("household", "housefold", "protagonist: .*did you mean 'household'"),
        ("2031-04-11", "11/04/2031", "ambiguous"),
        ("date: 2031-04-13", "date: 2031-05-13", "outside the world's days"),
        ("hours: 10-12", "hours: 12-13", "cannot meet the protagonist"),
        ("name: Bo Reed", "name: cy marsh", "there twice"),
        ("11:00 | home", "09:00 | home", "given twice"),
        ("11:00 | home", "11:30 | home", "not a full hour"),
        ("days: 10", "days: 1e9", "whole number"),
        ("      daily:\n        - 07:00 | home | writing\n", "", "persona-test schedules"),
    ],
)
def test_a_bad_world_is_refused(edited, old, new, message):
    with pytest.raises(InputError, match=message):
        edited((old, new))


JUNK = st.recursive(
    st.text(max_size=8) | st.sampled_from(["9999-12-31", "0001-01-01", "home", "24", "0-0", "24:00 | home | x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "daily", "1"]), inner),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(data=st.data(), junk=JUNK)
def test_junk_anywhere_gives_a_world_or_a_message(samples, tmp_path_factory, data, junk):
    document = node = copy.deepcopy(read_document(samples / "world.yaml"))
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if isinstance(node[key], str) or data.draw(st.integers(0, 3)) == 3:
            break
        node = node[key]
    node[key] = junk
    path = tmp_path_factory.getbasetemp() / "world.json"
    path.write_text(json.dumps(document))
    try:
        assert load_world(path).days >= 1
    except InputError as error:
        assert "world.json" in str(error)
