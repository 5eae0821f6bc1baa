import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test.replies.sentences import LONGEST_SENTENCE, read_date, read_sentence

TODAY, LAST = datetime.date(2031, 12, 25), datetime.date(2032, 1, 8)


@pytest.mark.parametrize(
    ("reply", "sentence"),
    [
        ("I open the shop. Then I rest.", "I open the shop."),
        ("Here is my plan:\n\n1. **Open the shop**\n2. Rest", "Open the shop"),
        ("- 9:00 AM - 10:00 AM: Visit Mr. Dunn", "Visit Mr. Dunn"),
        ('"Eat 2 eggs"', "Eat 2 eggs"),
        ("去市场。然后回家。", "去市场。"),
        ("", None),
        ("...", None),
        ("9:00", None),
        ("My plan is:", None),
        ("As an AI language model, I do not have plans.", None),
    ],
)
def test_reading_a_sentence(reply, sentence):
    assert read_sentence(reply) == sentence


@pytest.mark.parametrize(
    ("reply", "date"),
    [
        ("2031-12-25", TODAY),
        ("By **2032/1/8**.", LAST),
        ("January 8th", LAST),
        ("the 25th of Dec, 2031", TODAY),
        ("2031-12-24", None),
        ("2032-01-09", None),
        ("2031-13-45", None),
        ("2031-12-26 or 2031-12-27", None),
        ("01/02/2032", None),
        ("soon", None),
    ],
)
def test_reading_a_deadline(reply, date):
    assert read_date(reply, TODAY, LAST) == date


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.text(max_size=4) | st.sampled_from(["ſep ", "Aprİl ", "May ", "31", "2032-", ":", "\n", "ab " * 90]))
)
def test_any_reply_gives_a_bounded_result_or_none(parts):
    assert len(read_sentence("".join(parts)) or "") <= LONGEST_SENTENCE
    assert TODAY <= (read_date("".join(parts), TODAY, LAST) or TODAY) <= LAST
