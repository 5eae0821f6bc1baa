from typing import Annotated, Literal

import msgspec
import pytest

from persona_test.core.errors import InputError
from persona_test.files.typed import read_stored, read_written
from persona_test.files.versions import check_format
from persona_test.files.writing import refuse_to_replace


class Stop(msgspec.Struct):
    name: str
    minutes: Annotated[int, msgspec.Meta(ge=1)] = 5
    side: Literal["left", "right"] = "left"


class Route(msgspec.Struct):
    stops: list[Stop]
    tags: list[str] = []
    night: bool = False
    fare: float | None = None


def route(tmp_path, text):
    (tmp_path / "route.yaml").write_text(text)
    return read_written(tmp_path / "route.yaml", Route, kind="route")


def test_a_file_is_read_as_people_write_it(tmp_path):
    text = "Format: 1.0\nStops:\n- {Name: 007, minutes: , side: Right}\ntags: fast\nnight: Yes\nfare: 1,5"
    assert route(tmp_path, text) == Route([Stop("007", 5, "right")], ["fast"], True, 1.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stops: [{name: a, minute: 2}]", r"stops, entry 1: unknown key 'minute' \(did you mean 'minutes'"),
        ("stops: [{name: a}, {minutes: 2}]", "stops, entry 2: 'name' is missing"),
        ("stops: [{name: a, minutes: 0}]", "stops, entry 1, minutes: expected a whole number >= 1"),
        ("stops: [{name: [a]}]", "stops, entry 1, name: expected text, but found a list"),
        ("stops: [{name: a, side: up}]", "side: 'up' is not one of 'left', 'right'"),
        ("- a", "expected named fields, but found a list"),
        ("format: 2\nnew: 1", "route of format 2.*Upgrade"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"route\.yaml.*{message}"):
        route(tmp_path, text)


def test_a_stored_file_is_read_strictly(tmp_path):
    path = tmp_path / "route.json"
    path.write_text('{"format": 1, "stops": [{"name": "a", "minutes": "2"}]}')
    with pytest.raises(InputError, match=r"minutes: expected a whole number, but found text\. Save it again\."):
        read_stored(path, Route, kind="route", newest=1, remedy="Save it again.")


@pytest.mark.parametrize("found", [None, "", 0, True, "one", 1.5, [1]])
def test_a_file_without_a_version_is_of_another_kind(found):
    with pytest.raises(InputError, match="x is not a route"):
        check_format(found, "x", kind="route", newest=2)


def test_only_what_is_absent_empty_or_ours_may_be_replaced(tmp_path):
    path = tmp_path / "out"

    def is_ours(path):
        return path.read_text().startswith("ours")

    refuse_to_replace(path, "route", is_ours)
    for content in (b"", b"ours"):
        path.write_bytes(content)
        refuse_to_replace(path, "route", is_ours)
    for content in (b"my notes", b"\xff\xfe\x00"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="out exists and is not a route"):
            refuse_to_replace(path, "route", is_ours)
