"""Keys must stay what they were in every release, whichever encoder makes them."""

import hashlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test.core.seeding import digest, quick_digest

TEXTS = st.text() | st.text(st.characters(max_codepoint=0x80)) | st.just("\ud800")


def by_json(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


@settings(derandomize=True, database=None, max_examples=300)
@given(st.lists(TEXTS | st.integers() | st.booleans() | st.floats(), max_size=4))
def test_a_digest_is_that_of_the_standard_encoders_text(parts):
    assert digest(*parts) == by_json(*parts)


@settings(derandomize=True, database=None, max_examples=300)
@given(st.lists(st.dictionaries(TEXTS, TEXTS, max_size=3), max_size=3))
def test_a_quick_digest_is_the_same_or_none(messages):
    assert quick_digest("reply", messages) in (by_json("reply", messages), None)


@pytest.mark.parametrize("code", range(0x7F))
def test_every_ascii_character_but_the_last_takes_the_quick_way(code):
    assert quick_digest(chr(code)) == by_json(chr(code))
