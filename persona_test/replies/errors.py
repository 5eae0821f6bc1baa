"""Tells a service's error message from a person who talks about an error."""

from __future__ import annotations

import re

from persona_test.replies._text import plain
from persona_test.replies._words import words

_FORMS = r"""(?m:^)[^\w\n"']*@error_form|@error_json|\A\W*@error_alone(?:\W*$|(?<=.{12})[.:!,])"""


def is_error_text(text: str) -> bool:
    """Whether the reply has the form of an error message, or consists of little but the words of one."""
    text = plain(text)
    if words(_FORMS).search(text):
        return True
    failure, machinery = words("@failure").findall(text), words("@machinery").findall(text)
    if not (failure and machinery):
        return False
    other_words, all_words = (len(re.findall(r"\w+", part)) for part in (words("@error_word").sub("", text), text))
    signs = {word.lower() for word in failure + machinery} - {"no", "not"}
    return other_words <= all_words / 8 and (len(signs) > 1 or all_words < 4)
