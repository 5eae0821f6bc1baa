"""Masks e-mail addresses and payment card numbers, which real chats hold and a CI log must not."""

from __future__ import annotations

import re

# The look-behind keeps the search linear on a long word. An escape such as \n in a quoted text is no part of a name.
_EMAIL = re.compile(r"(?<![\w.%+-])(?:(?<=\\)[nrt])?([\w.%+-]{1,64}@(?:[^\W_][\w-]{0,62}\.){1,8}[^\W\d_]{2,24})")
_UNSPACED_EMAIL = re.compile(r"[\w.%+-]{1,64}@(?:[a-z0-9][\w-]{0,62}\.){1,8}[a-z]{2,24}", re.ASCII | re.IGNORECASE)
# Cards are written in one piece, in fours, or as 4-6-5 and 4-6-4. The digits after a decimal point are no card.
_CARD = re.compile(
    r"(?<![\d_])(?<!\d\.)(?<![a-fA-F](?=\d+[a-fA-F]))"
    r"(?=(\d{13,19}|\d{4}(?P<gap>[ .\xa0–-]{1,3})(?:\d{6}(?P=gap)\d{4,5}|\d{4}(?P=gap)\d{4}(?P=gap)\d{1,4}))(?!\d))"
)
# Every card holds these, and the search for them is many times faster.
_FOUR_DIGITS = re.compile(r"\d\d\d\d")


def mask_personal_data(text: str) -> str:
    """Replace each e-mail address with "[email]", and each number that can be a payment card's with "[card]"."""
    if "@" in text:
        text = _EMAIL.sub(_masked_email, text)
    cards = {match[1] for match in _CARD.finditer(text) if _is_card(match[1])} if _FOUR_DIGITS.search(text) else ()
    for card in sorted(cards, key=len, reverse=True):
        text = text.replace(card, "[card]")
    return text


def _masked_email(match: re.Match[str]) -> str:
    # Japanese and Chinese put no space around an address, so there only its ASCII part is taken.
    if re.search("[\u3040-\u9fff]", match[1]):
        return _UNSPACED_EMAIL.sub("[email]", match[0])
    return match[0].replace(match[1], "[email]")


def _is_card(number: str) -> bool:
    """Card numbers start with 2 to 6, unlike times in milliseconds, and pass the Luhn check."""
    digits = [int(digit) for digit in number if digit.isdecimal()]
    checksum = sum(digits[::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return 2 <= digits[0] <= 6 and checksum % 10 == 0
