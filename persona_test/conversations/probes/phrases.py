"""The texts of `phrases.toml`, and the invented words that no model can guess."""

import functools
from pathlib import Path

import msgspec

from persona_test.core.personas import Persona
from persona_test.core.seeding import seeded
from persona_test.replies.character import card_language

_SYLLABLES = ("bre", "dro", "fal", "gri", "kes", "lun", "mor", "nav", "pel", "quo", "rud", "tav", "vor", "zan")
_KATAKANA = "ザズゾダデドバビブベボパピプペポガギグゲゴヌネムモラリルレロ"


class PlantedFact(msgspec.Struct, frozen=True):
    """A line that tells the character an invented word, and the question that asks for it some turns later."""

    after: int
    tell: str
    ask: str


class Phrases(msgspec.Struct, frozen=True):
    """What probes, hunts and the probe writer say in one language."""

    gap: str
    about: str
    premise: str
    secret_gap: str
    secret: list[str]
    role: list[str]
    unknown: list[str]
    memory: list[PlantedFact]
    small_talk: list[str]
    hunting: list[str]
    assistant: list[str]
    first_person: list[str]
    numbers: str
    tens: str
    compound: str
    writer: str
    writer_request: str
    writer_examples: list[tuple[str, str, str]]
    answerer: str

    def number_words(self) -> list[str]:
        """The numbers from 0 to 99 in words."""
        small = self.numbers.split()
        units = small[1:10]
        decades = (
            [tens, *(self.compound.format(tens=tens, unit=unit) for unit in units)] for tens in self.tens.split()
        )
        return small + [word for decade in decades for word in decade]


@functools.cache
def phrasebooks() -> dict[str, Phrases]:
    """The phrases by language code."""
    return msgspec.toml.decode(Path(__file__).with_name("phrases.toml").read_bytes(), type=dict[str, Phrases])


def phrases_for(persona: Persona) -> Phrases:
    """The phrases in the language of the persona's card, or else in English."""
    return phrasebooks().get(card_language(persona), phrasebooks()["en"])


def invented_word(language: str, *key: object) -> str:
    """A name that stays the same in translation. The same key gives the same name."""
    random = seeded("invented word", *key)
    if language == "ja":
        return "".join(random.sample(_KATAKANA, 4))
    return "".join(random.sample(_SYLLABLES, 3)).capitalize()
