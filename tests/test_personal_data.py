import pytest

from persona_test.core.secrets import mask_personal_data


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to ada.l+shop@mail.example.org.", "Write to [email]."),
        ("'Mail:\\nada@example.org'", "'Mail:\\n[email]'"),
        ("jürgen@bäckerei.example", "[email]"),
        ("連絡はada@example.orgまで", "連絡は[email]まで"),
        # The test numbers that the card networks publish.
        ("It is 4111 1111 1111 1111 12/29", "It is [card] 12/29"),
        ("Since 2019 5555-5555-5555-4444.", "Since 2019 [card]."),
        ("3782 822463 10005 or 378282246310005", "[card] or [card]"),
        ("カードは4111111111111111です", "カードは[card]です"),
    ],
)
def test_addresses_and_cards_are_masked(text, masked):
    assert mask_personal_data(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "The code is 4471, and order 4111 1111 1111 1112 is late.",
        "0.4111111111111111",
        "at 1700000000004",
        "llama@http://127.0.0.1:8080/v1 and @mara",
        "ab4111111111111111cd",
    ],
)
def test_other_numbers_and_names_stay(text):
    assert mask_personal_data(text) == text
