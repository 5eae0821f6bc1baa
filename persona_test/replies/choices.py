"""Reads which option a reply chose, where that is unmistakable, and asks again where it is not.

A clause chooses an option only if each of its other words is known to be harmless. So a negation, a joke or another
language cannot be overlooked: it leaves the reply unparsed.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence

from persona_test.core.errors import ModelError
from persona_test.core.recording import note_unparsed
from persona_test.replies._mentions import Mention, find_mentions
from persona_test.replies._text import plain
from persona_test.replies._words import entries, words
from persona_test.replies.ordering import labels, lettered

ASK_AGAIN = "Which one of these is your choice?\n{options}\nReply with its letter and nothing else."

# Most replies are just this.
_AS_ASKED = re.compile(r"(?i:answer: )?([A-Z])(?:[.)](?: (.+))?)?")
_CAPITALS = re.compile("[A-Z]+")
_ASIDE = re.compile(r"\A\([^()\n]{12,}\)\n")
# An opening letter in brackets or in a list, as in "- (B) It is cheap", means the same as "B. It is cheap".
_OPENING_LABEL = re.compile(r"\A[-#> ]*(?:[(\[]?([A-Z])[)\]][.:]?|([A-Z]):) (?=[A-Z]|it\b)")
_JSON_FIELD = re.compile(r'[{,]\s*"(?:answer|choice)" ?: ?("[^"]*"|\d+)', re.I)
_CLAUSE_END = re.compile(r"[.!?;,\n–—(]| - |$")
_SENTENCE_END = re.compile(r"[.!?\n]|$")
# What may follow the option after a verb: "the bus to work", "yes on this bill", "against the motion".
_COMPLEMENT = re.compile(r" (?:(?:on|to|in|for|every) (?:\w+ ?){1,2}|th(?:e|is) \w+)$", re.I)
_PASSED_OVER = re.compile(r"(?:\bnot|\bover|\bthan|\binstead of) (?:option |the |an? )?$", re.I)
_DISMISSED = re.compile(r" (?:is|are|would be) (?:too|not)\b", re.I)
# A reply with more than these is stuck in a loop.
_MOST_MENTIONS = 200


def settle_choice(
    reply: str, options: Sequence[str], ask_again: Callable[[str, Sequence[str]], str | None], *, cut_off: bool = False
) -> str | None:
    """The option that `reply` chose, or else the one that a second reply chose.

    `ask_again(prompt, letters)` sends the next turn, limited to `letters` if the model allows. It may return None.
    """
    if (choice := read_choice(reply, options, cut_off=cut_off)) is not None:
        return choice
    note_unparsed(reply)
    second = ask_again(ASK_AGAIN.format(options=lettered(options)), labels(len(options)))
    choice = read_choice(second or "", options, cut_off=cut_off)
    if choice is None and cut_off:
        raise ModelError(
            f"The reply reached its token limit before it made a choice: {reply[-80:]!r}. Raise the limit with "
            "--persona-setting max_tokens=N."
        )
    return choice


def read_choice(text: str, options: Sequence[str], *, cut_off: bool = False) -> str | None:
    """The option that `text` unmistakably chose among `options`, which were shown as A, B, C and so on.

    A truncated reply (`cut_off`) may have been on its way to another option, so its choice must come first.
    """
    return _read_choice(text, tuple(options), cut_off)


# The personas of a survey give the same few replies.
@functools.lru_cache(maxsize=1024)
def _read_choice(text: str, options: tuple[str, ...], cut_off: bool) -> str | None:
    by_label = dict(zip(labels(len(options)), options, strict=True))
    if text in options and text not in by_label and not cut_off:
        return text
    if (asked := _AS_ASKED.fullmatch(text)) and asked[1] in by_label:
        is_an_option_too = any(len(each) < 4 and asked[1] in _CAPITALS.findall(each.upper()) for each in options)
        if asked[2] == by_label[asked[1]] or not (asked[2] or is_an_option_too):
            return by_label[asked[1]]
    text = _OPENING_LABEL.sub(r"\1\2. ", _ASIDE.sub("", plain(text)))
    if len(fields := _JSON_FIELD.findall(text)) == 1 and text.startswith("{") and text.endswith("}"):
        text = f"Answer: {fields[0]}"
    if points := [int(found[0]) for option in options if (found := re.match(r"\d{1,9}\b", option))]:
        text = re.sub(rf"(?<=\w)(?: ?/ ?| out of ){max(points)}\b(?![.,]\d)", "", text)
    mentions = find_mentions(text, options)
    if len(mentions) > _MOST_MENTIONS:
        return None
    reading = _Reading(text, mentions)
    chosen = reading.choice()
    if chosen is None or _may_be_a_longer_option(text, chosen, options):
        return None
    if cut_off and not reading.is_finished(chosen):
        return None
    return chosen.option


def _languages() -> Iterator[tuple[re.Pattern[str], re.Pattern[str]]]:
    """For each language, a word that states a choice, and a run of words and marks that change nothing about one."""
    for code in (name[:2] for name in entries() if name.endswith("_states")):
        yield words(f"@{code}_states"), words(rf"""(?>[\s"'()\[\]{{}}#>=:•–—-]|@{code}_states|@{code}_harmless)*""")


class _Reading:
    def __init__(self, text: str, mentions: Sequence[Mention]) -> None:
        self.mentions = mentions
        # The options' own words and full stops are no part of the reply's grammar.
        for each in mentions:
            text = text[: each.start] + "\0" * (each.end - each.start) + text[each.end :]
        self.text = text

    def choice(self) -> Mention | None:
        stated = [each for each in self.mentions if self._is_stated(each)]
        if not stated:
            return None
        first, last = stated[0], stated[-1]
        if len({each.option for each in stated}) > 1:
            # Only a declared answer that ends the reply overrules what was said before it, and not without a word.
            between = self.text[stated[-2].end : last.start]
            is_final = self._is_declared(last) and not re.search(r"\w|\0", self.text[last.end :])
            revises = words("@retracts").search(between) or re.search("(?i)final|sorry|actually", between)
            echoes = len({each.option for each in stated[:-1] if not self._is_declared(each)}) > 1
            return last if is_final and (revises or echoes) else None
        return next((each for each in (first, last) if not self._is_undone(each)), None)

    def is_finished(self, found: Mention) -> bool:
        opens = self._is_declared(found) or not re.search(r"[.!?\n]", self.text[: found.start])
        return opens and (found.by_letter or found.end < len(self.text)) and not self.text.endswith(("\n\0", " \0"))

    def _before(self, found: Mention, boundary: re.Pattern[str]) -> str:
        # A colon, a dash or a bracket may stand between a label and its answer, and so may one line break.
        lead = re.sub(
            r"(?i)(:|answer|choice)(?:\n| [-–—] )$", r"\1 ", self.text[max(0, found.start - 200) : found.start]
        )
        return boundary.split(lead.removesuffix("("))[-2]

    def _after(self, start: int, boundary: re.Pattern[str]) -> tuple[str, str]:
        """The text up to the next boundary, and that boundary."""
        end = boundary.search(self.text, start)
        assert end is not None
        return self.text[start : end.start()], end[0]

    def _is_declared(self, found: Mention) -> bool:
        return bool(words("@declares").search(self._before(found, _CLAUSE_END)))

    def _is_stated(self, found: Mention) -> bool:
        before, sentence = self._before(found, _CLAUSE_END), self._before(found, _SENTENCE_END)
        after, mark = self._after(found.end, _CLAUSE_END)
        after, *reason = words("@reason").split(after)
        if mark == "?" or after.startswith(":") or words("@hedges").search(sentence):
            return False
        rivals = re.fullmatch(r"(.*) (?:over|(?:rather )?than|instead of) (?:the |an? )?\0+ ?", after)
        after = rivals[1] if rivals else after
        for states, harmless in _languages():
            rest = _COMPLEMENT.sub("", after.rstrip()) if states.search(before) else after
            if not (harmless.fullmatch(before) and harmless.fullmatch(rest)) or words("@hedges").search(after):
                continue
            if states.search(f"{before} {rest}"):
                return True
            # With no verb, it opens the reply or has a line to itself, and answers no question of the reply's own.
            earlier = self.text[: found.start - len(sentence)]
            alone = earlier.endswith("\n") and not earlier.endswith(("?\n", ":\n"))
            if harmless.fullmatch(sentence.replace(",", " ")) and (alone or not re.search(r"\w|\0", earlier)):
                return bool(reason) or self._stands_without_a_verb(found, found.end + len(after) + len(mark), mark)
        return False

    def _stands_without_a_verb(self, found: Mention, start: int, mark: str) -> bool:
        """As in "B, of course" and "B. I like to read on the way", and not in "B, never" or in "B. Keinesfalls"."""
        clause = self._after(start + len(re.split(r"\w|\0", self.text[start:])[0]), _CLAUSE_END)[0]
        if words("@reason").match(clause) or any(harmless.fullmatch(clause) for _, harmless in _languages()):
            return True
        if (found.by_letter and found.by_text and mark != ",") or re.fullmatch(r"not (?:the )?\0+|\0+", clause):
            return True
        is_known = any(harmless.fullmatch(word) for _, harmless in _languages() for word in clause.split()[:2])
        is_itself_negative = words("@negates").match(found.option or "")
        return is_known and len(clause.split()) > 2 and bool(is_itself_negative or not words("@negates").search(clause))

    def _is_undone(self, chosen: Mention) -> bool:
        """Whether what follows a stated choice hedges it, takes it back or may choose something else."""
        is_firm = self._is_declared(chosen) or (chosen.by_letter and chosen.by_text)
        rest = self.text[chosen.end :]
        nearby = words("@reason").split(_SENTENCE_END.split(rest.lstrip(".!\n "))[0])[0]
        if words("@retracts").search(rest) or (
            not is_firm and (words("@hedges").search(nearby) or words("@contrasts").search(rest))
        ):
            return True
        for other in self.mentions:
            if other.start < chosen.end or other.option == chosen.option:
                continue
            before, sentence = self._before(other, _CLAUSE_END), self._before(other, _SENTENCE_END)
            goes_on = not other.by_letter and re.match(r" \w", self.text[other.end : other.end + 2])
            is_everyday = words("@everyday").fullmatch(other.option or "")
            explains = words("@reason").search(before) or _DISMISSED.match(self.text, other.end)
            if not (_PASSED_OVER.search(before) or explains or (goes_on and (is_firm or is_everyday))):
                return True
            if words("@contrasts").search(sentence + self._after(other.end, _SENTENCE_END)[0]):
                return True
        return False


def _may_be_a_longer_option(text: str, found: Mention, options: Sequence[str]) -> bool:
    """As in "Yes, definitely", where "Definitely yes" is an option too."""
    own = set(re.findall(r"\w+", (found.option or "").lower()))
    near = set(re.findall(r"\w+", text[max(0, found.start - 40) : found.end + 40].lower()))
    return not found.by_letter and any(own < set(re.findall(r"\w+", option.lower())) <= near for option in options)
