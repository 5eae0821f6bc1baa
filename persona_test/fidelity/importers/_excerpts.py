"""Short passages that state a position and make sense alone, with nothing in them that names the speaker."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from persona_test.fidelity.importers._statements import Statement, sentences
from persona_test.fidelity.importers._topics import topic_of
from persona_test.fidelity.importers.legislature import STATE_WORD, STATES, unaccented

_MIN_WORDS, _MAX_WORDS = 22, 64
# A passage states a position if it demands or condemns, and says who or what.
_DEMAND = re.compile(
    r"\b(?:should|must|needs? to|we need|ought|I believe|I urge|I oppose|I support|"
    r"cannot afford|it is time|deserves?)\b",
    re.I,
)
_BLAME = re.compile(
    r"\b(?:wrong|fail(?:ed|ures?|ing)|dangerous|extrem(?:e|is)|radical|reckless|disast|outrageous|unacceptable|refus|"
    r"shameful|attacks? on|assault on|unfair|harmful|cruel|block(?:ed|ing)|open.border|MAGA|far.(?:left|right)|"
    r"hard.right|rightwing|liberal|greed|billionaire|mandates?\b|lawless|illegal aliens|bans?\b|freedom|right to|"
    r"burdensome|wasteful|out of control|skyrocket|crushing|overreach|job.killing|war on|socialis|loophole|fair share|"
    r"wealthiest|giveaway|corrupt|goug|polluter|existential|suppress|bailout|repeal|gut\b|slash|rigged|commonsense)",
    re.I,
)
_ACTOR = re.compile(r"\b(?:Biden|Harris|Obama|Trump|Republicans?|Democrat|[Aa]dministration|Congress\b)")
_CEREMONY = re.compile(r"tribute|remembering|recognizing|honoring|anniversary|celebrat|farewell|retirement of", re.I)
_OPENER = re.compile(r"^(?:And|But|So|Yet|Now,|Well,|You know,|Look,|Second,|Third,|Finally,),? (\w)")
# A first sentence that leans on an earlier one.
_DEPENDENT = re.compile(
    r"(?:And|But|So|Or|Yet|Now|Well|Then|Also|Again|Instead|However|Second|Third|Finally|Meanwhile|Because|Which|Yes|No"
    r"|He|She|They|It(?! is (?:time|past time|clear that|no secret))|Its|His|Her|Their"
    r"|That|This|These|Those|Here|Such|Both|Another|One|Not|Even|Plus|Still"
    r"|Why|First|Two|Three|Maybe|Take|Let me|With|On \w+ \w+, well|Back then|Our experience"
    r"|In (?:fact|addition|other words|short)|As a result|For (?:example|instance)|Of course|On top|At the same)\b"
    r"|(?:\S+ ){0,3}(?:this|that is|these|those|it|they|them|also|other|same)\b"
    r"|(?:(?!Biden|Trump|President|Secretary|Justice)[^.?!])*?\b(?:he|she|him|his|her)\b"
)
_PROCEDURE = re.compile(
    r"unanimous consent|I yield|quorum|I object|right to object|"
    r"\bthank|\b(?:chart|graph|poster)\b|Presiding Officer|(?:Mr\.|Madam) President"
    r"|I rise|the floor|my (?:friend|colleague)\b|\bquote\b"
    r"|\b(?:Mr|Mrs|Ms|Dr)\. |[\[\]<>…\\]|\. \. \.|\b(?:S|H\.R)\. ?\d|https?:",
)
_SELF_REFERENCE = re.compile(
    r"\b[Mm]y (?:home |own )?[Ss]tate\b|\b(?:as|As|am) (?:the |a )?(?:chair|ranking|majority l)"
)
_TITLE = r"(?:Senators?|Sen\.|Leader|Congress(?:wo)?man|Representative|Rep\.|Chair(?:wo)?man|Speaker)"


class Masker:
    """Hides members' names, whether whole, after a title, or as a bare surname, and states, which point to them."""

    def __init__(self, names: Iterable[str], surnames: Iterable[str]) -> None:
        spellings = {form for name in (*names, *surnames) for form in (name, unaccented(name)) if form}
        known = "|".join(map(re.escape, sorted(spellings, key=lambda name: (-len(name), name))))
        self._names = re.compile(rf"\b(?:({_TITLE} )(?:{known}|[A-Z][a-z]+[A-Z]?[a-z]*)|{known})\b")

    def __call__(self, text: str) -> str:
        text = self._names.sub(lambda match: (match[1] or "") + "[name]", text)
        return STATE_WORD.sub(lambda match: "[state]" if match[0] in STATES.values() else "[residents]", text)


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    statement: Statement
    topic: str
    text: str


def excerpts_of(statement: Statement, mask: Masker, *, most: int = 12) -> list[Excerpt]:
    """The clearest first, at most one from a paragraph. A speech may pass through several subjects."""
    if _CEREMONY.search(statement.title):
        return []
    found = []
    for paragraph in statement.paragraphs:
        if (topic := topic_of(paragraph)) is None:
            continue
        parts = sentences(plain_punctuation(paragraph))
        windows = (
            _OPENER.sub(lambda match: match[1].upper(), " ".join(parts[start:stop]))
            for start in range(len(parts))
            for stop in range(start + 1, start + 5)
        )
        scored = [(_clarity(window, topic), window) for window in dict.fromkeys(windows)]
        clarity, text = max(scored, key=lambda pair: pair[0])
        # Many masks make a passage unreadable.
        if clarity and (text := mask(text)).count("[") <= 2:
            found.append((clarity, Excerpt(statement=statement, topic=topic, text=text)))
    return [excerpt for _, excerpt in sorted(found, key=lambda pair: -pair[0])[:most]]


def plain_punctuation(text: str) -> str:
    return text.translate({0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"'})


def _clarity(text: str, topic: str) -> int:
    """Zero for a passage that cannot serve."""
    if not _MIN_WORDS <= len(text.split()) <= _MAX_WORDS or not text[0].isupper() or not text.endswith((".", "!")):
        return 0
    demands, blames = bool(_DEMAND.search(text)), len({cue.lower() for cue in _BLAME.findall(text)})
    clarity = demands + min(blames, 3) + bool(_ACTOR.search(text))
    if clarity < 2 or text.count('"') % 2 or _DEPENDENT.match(text) or _PROCEDURE.search(text):
        return 0
    if _SELF_REFERENCE.search(text) or topic_of(text) != topic:
        return 0
    return clarity
