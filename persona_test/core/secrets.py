"""Keeps keys, passwords and personal data out of what is printed or stored. What a check sees is never masked."""

import json
import os
import re
from functools import lru_cache
from urllib.parse import quote

HIDDEN = "[hidden]"
_SEAL = "[hidden by persona-test: "

# Such as OPENAI_API_KEY and OPENAI_API_KEY_PROD, but not SSH_KEY_PATH.
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S?(?![a-z])(?!.*_(PATH|FILE|DIR|URL|NAME)$)", re.IGNORECASE)
_SECRET_WORD = r"key|token|secret|password|passwd|auth|authorization|credentials?|sig|signature"
_SECRET_FIELD = re.compile(rf"(?:{_SECRET_WORD})$", re.IGNORECASE)
# The two places in a URL that can hold a secret, each under a character that it needs, which is found much faster.
_URL_SECRETS = {
    "@": re.compile(r"""://(?:[^\s/:@]*:(?P<secret>[^\s/]+)|(?P<token>[^\s/:@,'"\\]+))(?=@)"""),
    "=": re.compile(rf"""[?&][\w.-]*(?i:{_SECRET_WORD})=(?P<secret>[^\s&#,'"\\]+)"""),
}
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

_given: frozenset[str] = frozenset()


def redact(text: str) -> str:
    """The text without any known secret or a URL's credentials, and valid as UTF-8. Call it on all that is written."""
    if not text.isascii():
        text = text.encode(errors="backslashreplace").decode()
    for secret in known_secrets():
        text = text.replace(secret, HIDDEN)
    start = text.find("://")
    for mark, pattern in _URL_SECRETS.items() if start >= 0 else ():
        if text.find(mark, start) > 0:
            text = pattern.sub(lambda match: match[0].removesuffix(_secret_in(match)) + HIDDEN, text)
    return text


def _secret_in(match: re.Match[str]) -> str:
    return match["secret"] or match["token"]


def keep_secret(*values: str) -> None:
    """Mask these from now on, as if the environment held them."""
    global _given
    _given = _given.union(values)


def names_a_secret(field: str) -> bool:
    return bool(_SECRET_FIELD.search(field))


def secrets_in_urls(text: str) -> list[str]:
    patterns = _URL_SECRETS.values() if "://" in text else ()
    return [_secret_in(match) for pattern in patterns for match in pattern.finditer(text)]


def known_secrets() -> dict[str, str]:
    """Each spelling of each secret, longest first, with a label that gives nothing of it away."""
    # Decoding the whole environment takes longer than a cached call, so its raw values say whether it changed.
    return _known(tuple(getattr(os.environ, "_data", os.environ).values()), _given)


def sealed(text: str) -> str:
    """For the cache: each secret gives way to its label, from which `unsealed` brings it back."""
    for secret, label in known_secrets().items():
        text = text.replace(secret, f"{_SEAL}{label}]")
    return text


def unsealed(text: str) -> str | None:
    """None if the text held a secret that is not known here."""
    if _SEAL not in text:
        return text
    for secret, label in known_secrets().items():
        text = text.replace(f"{_SEAL}{label}]", secret)
    return None if _SEAL in text else text


@lru_cache(maxsize=1)
def _known(_environment: tuple[object, ...], given: frozenset[str]) -> dict[str, str]:
    named = [(f"option {number}", value) for number, value in enumerate(sorted(given))]
    named += [(name, value.strip()) for name, value in sorted(os.environ.items()) if _SECRET_VARIABLE.search(name)]
    labels: dict[str, str] = {}
    for name, value in named:
        if _could_be_secret(value):
            labels.setdefault(value, name)
            labels.setdefault(json.dumps(value)[1:-1], f"{name} as JSON")
            labels.setdefault(quote(value, safe="", errors="replace"), f"{name} in a URL")
    return {spelling: labels[spelling] for spelling in sorted(labels, key=len, reverse=True)}


def _could_be_secret(value: str) -> bool:
    """Stand-ins such as "EMPTY" or "anything" are words, and hiding them would change what a model said.

    Hiding a plain number could change a score.
    """
    return len(value) >= (20 if value.isdigit() else 16 if value.isalpha() else 7)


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
