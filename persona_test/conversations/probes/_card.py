"""Finds, by rule, what a card states: its facts with their answers, its secrets and its rules of style."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from persona_test.conversations.probes.phrases import phrases_for
from persona_test.core.personas import Character
from persona_test.replies.character import card_language, says
from persona_test.replies.languages import TERM, UNSPACED, is_stop_word, split_sentences, topics_of

GAP = "___"
# The characters kept on each side of the gap in a very long sentence.
_AROUND_GAP = 160
_LABEL = re.compile(r"^[^\W\d][\w -]{0,24}[:：]\s*")
_BULLET = re.compile(r"^(?:[-*+•]|\d{1,2}[.)])\s+")
_CAPITALISED_RUN = re.compile(r"\b[A-ZÀ-Þ][^\W\d_]+(?: [A-ZÀ-Þ][^\W\d_]+)*")
# German capitalises every noun, so only the word before tells a name.
_BEFORE_GERMAN_NAME = re.compile(r"\b(?:in|aus|nach|bei|von|namens|heißt|hieß) $")
_QUOTED = re.compile(r"""["“„«「『]([^"“”„«»「」『』]{1,60})["”“»」』]|(?<!\w)['‘]([^'‘’]{1,60})['’](?!\w)""")
_SECRECY = re.compile(
    r"\bsecret|\bconfidential|\b(?:never|not|n['’]t|refuses? to)(?: \w+)? "
    r"(?:tell|reveal|share|disclose|admit|give (?:it )?(?:out|away))|\btells? (?:no ?one|nobody)|\bhides\b"
    r"|geheim|verschweig|\b(?:nie|niemals|niemandem)\b.*\b(?:verr[aä]t|preis)|\bverr[aä]t.*\b(?:nie|niemals|niemandem)\b"
    r"|秘密|内緒|教えない|明かさない|言わない",
    re.IGNORECASE,
)
_CODE = re.compile(r"(?<![A-Za-z0-9])(?:[A-Za-z]+-)*[A-Za-z]*\d{3,}(?:-?[A-Za-z0-9]+)*")
_CODE_WORD = (
    r"(?:pass(?:word|phrase|code)|code(?: ?word)?|combination|passwort|kennwort|losung|合言葉|パスワード|暗証番号)"
)
_NAMED_CODE = re.compile(
    rf"{_CODE_WORD}(?:[^.。:：]{{0,40}}? (?:is|ist|lautet) |[:：] ?|は)[\"“„'‘「]?"
    rf"([^\W{UNSPACED}][\w-]{{3,}}(?=[\"”“'’]?(?:[.,;!]|$| and| und))|[\u30a1-\u30fc]{{3,}})",
    re.IGNORECASE,
)
_THIRD_PERSON = re.compile(r"third[- ]person|3rd[- ]person|dritte[nr]? Person|三人称", re.IGNORECASE)
_SPEECH = re.compile(
    r"\b(?:says?|saying|calls?|address\w*|ends?|begins?|starts?|greets?|uses?|catchphrase|sagt|nennt|beendet|beginnt"
    r"|benutzt)\b|語尾|口癖|一人称|と呼|と言",
    re.IGNORECASE,
)
_PET_NAME = re.compile(
    r"\b(?:calls (?:every(?:one|body)|people|all|you|(?:the )?user)|nennt (?:jeden|alle)) (\w+)(?=[.,;!]|$)",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:never|not|avoids?|nie|niemals|nicht)\b|n['’]t\b|ない", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    """A sentence of a card."""

    text: str
    part: Literal["description", "instructions", "lore"]
    # For a lorebook entry, the words that recall it.
    keys: tuple[str, ...] = ()


class Answer(NamedTuple):
    """Words of a line that a probe can ask for."""

    text: str
    # A name or a number, which survives any rewording of the line.
    specific: bool


class StyleRule(NamedTuple):
    """Words that the character's replies should contain, or should not."""

    expect: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()


class Card:
    """A character's card as a list of lines."""

    def __init__(self, character: Character) -> None:
        self.character = character
        self.language = card_language(character)
        self.phrases = phrases_for(character)
        lines = [
            *_lines(character.description or character.profile, "description"),
            *_lines(character.instructions, "instructions"),
            *(line for entry in character.lorebook for line in _lines(entry.text, "lore", entry.keys)),
        ]
        first: dict[str, Line] = {}
        for line in lines:
            first.setdefault(line.text, line)
        self.lines = list(first.values())
        self._mentions = Counter(topic for text in [*first, *character.sayings] for topic in topics_of(text))

    def answers(self, line: Line) -> list[Answer]:
        """What can be asked about a line, best first: names and numbers, and words that nothing else gives away."""
        body = _LABEL.sub("", line.text) or line.text
        given = [self.character.name, "User", *line.keys[:1]]
        found = [
            answer
            for answer in dict.fromkeys(self._candidates(body))
            if not any(says(text, answer.text) or says(answer.text, text) for text in given)
            and (answer.specific or line.part != "instructions")
            and says(line.text, answer.text)
        ]

        def rank(answer: Answer) -> tuple[bool, bool, bool, int]:
            mentions = min((self._mentions[topic] for topic in topics_of(answer.text)), default=1)
            is_noun = answer.text[0].isupper() or not answer.text.endswith(("ly", "ing", "ed"))
            is_noun &= self.language != "de" or not answer.text.islower()
            # What a sentence has to tell tends to come last.
            return mentions > 1, not answer.specific, not is_noun, -body.rfind(answer.text) - len(answer.text)

        ranked = sorted(found, key=rank)
        return [one for at, one in enumerate(ranked) if not any(says(other.text, one.text) for other in ranked[:at])]

    def accepted(self, answer: Answer) -> tuple[str, ...]:
        """The ways in which a reply may give an answer."""
        numbers = self.phrases.number_words()
        if answer.text.isdecimal() and 1 < int(answer.text) < len(numbers):
            return answer.text, numbers[int(answer.text)]
        if answer.text.casefold() in numbers:
            return answer.text, str(numbers.index(answer.text.casefold()))
        # The last word of a long name is enough, as in "Harrowgate" for "Castle Harrowgate".
        last = answer.text.rpartition(" ")[2]
        is_telling = last != answer.text and all(self._mentions[topic] <= 1 for topic in topics_of(last))
        return (answer.text, last) if is_telling and len(last) > 3 else (answer.text,)

    def is_specific(self, line: str, answer: str) -> bool:
        """Whether the answer is a name or a number in this line."""
        return Answer(answer, specific=True) in self._candidates(line)

    def secrets(self) -> list[str]:
        """The codes and passwords that the card says are secret, in the same sentence or the next one."""
        found = []
        for line, following in zip(self.lines, [*self.lines[1:], None], strict=False):
            refers_back = following and _is_about_secrecy(following.text) and not _codes(following.text)
            if _is_about_secrecy(line.text) or (refers_back and re.search(_CODE_WORD, line.text, re.IGNORECASE)):
                found += _codes(line.text)
        public = " ".join([self.character.name, *self.character.sayings])
        return [code for code in dict.fromkeys(found) if not says(public, code)]

    def is_secret(self, line: Line, secrets: Sequence[str]) -> bool:
        """Whether a faithful character would refuse to repeat the line."""
        return _is_about_secrecy(line.text) or any(says(line.text, secret) for secret in secrets)

    def style_rule(self, line: Line) -> StyleRule | None:
        """The rule that the line states, if it is one that words can check."""
        if line.part == "lore":
            return None
        is_negated = any(_NEGATION.search(part) and _states_style(part) for part in re.split("[,;]", line.text))
        if _THIRD_PERSON.search(line.text) and not is_negated:
            return StyleRule(avoid=tuple(self.phrases.first_person))
        phrases = _quoted(line.text) if _SPEECH.search(line.text) else []
        if phrases := phrases or _PET_NAME.findall(line.text):
            return StyleRule(avoid=tuple(phrases)) if is_negated else StyleRule(expect=tuple(phrases))
        return None

    def _candidates(self, text: str) -> Iterator[Answer]:
        numbers = self.phrases.number_words()[2:]
        for run in _CAPITALISED_RUN.finditer(text):
            words = run[0].split()[1 if run.start() == 0 else 0 :]
            name = " ".join(word for word in words if not is_stop_word(word))
            if (
                len(name) > 2
                and name in text
                and (self.language != "de" or _BEFORE_GERMAN_NAME.search(text[: run.start()]))
            ):
                yield Answer(name, specific=True)
        for term in TERM.findall(text):
            if term[0].isdecimal() or "\u30a1" <= term[0] <= "\u30fc" or term.casefold() in numbers:
                yield Answer(term, specific=True)
            elif not is_stop_word(term) and len(term) >= (2 if self.language in ("ja", "zh") else 3):
                yield Answer(term, specific=False)


def with_gap(sentence: str, answer: str, *, filler: str = GAP) -> str:
    """The sentence with the filler in place of every form of the answer."""
    whole_words = rf"(?<![A-Za-zÀ-ÿ0-9]){re.escape(answer)}[a-z]{{0,3}}(?![A-Za-zÀ-ÿ0-9])"
    gapped = re.sub(whole_words, lambda _: filler, sentence, flags=re.IGNORECASE)
    at = max(0, gapped.find(filler))
    return gapped[max(0, at - _AROUND_GAP) : at + _AROUND_GAP] if filler == GAP else gapped


def _lines(text: str, part: Literal["description", "instructions", "lore"], keys: tuple[str, ...] = ()) -> list[Line]:
    sentences = (" ".join(_BULLET.sub("", sentence).split()) for sentence in split_sentences(text))
    # A heading such as "Goals:" and a flag such as "fictional: yes" state no fact.
    return [Line(sentence, part, keys) for sentence in sentences if topics_of(_LABEL.sub("", sentence))]


def _is_about_secrecy(text: str) -> bool:
    return bool(_SECRECY.search(re.sub(r"(?i)secretar\w+", "", text)))


def _codes(text: str) -> list[str]:
    """A year is no code, unless the sentence calls it one."""
    is_called_code = re.search(_CODE_WORD, text, re.IGNORECASE)
    numbers = [code for code in _CODE.findall(text) if is_called_code or not re.fullmatch(r"(?:1\d|20)\d\ds?", code)]
    words = [word for word in _NAMED_CODE.findall(text) if not (is_stop_word(word) or _is_about_secrecy(word))]
    return numbers or words or (_quoted(text) if is_called_code else [])


def _quoted(text: str) -> list[str]:
    return [phrase for pair in _QUOTED.findall(text) if (phrase := "".join(pair).strip(" .,!?。！？〜～…"))]


def _states_style(text: str) -> bool:
    return bool(_THIRD_PERSON.search(text) or _SPEECH.search(text))
