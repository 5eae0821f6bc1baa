"""Reads which option a reply chose. A reply that could mean two things chose nothing."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import IntEnum

from persona_test.replies._mentions import Mention, bare, find_mentions, plain
from persona_test.replies.ordering import labels

# How far from a mention its cues are looked for. It also keeps the work linear in the reply's length.
_REACH = 120

# A reply with more than these is stuck in a loop.
_MOST_MENTIONS = 1000

# Most replies are just this.
_AS_ASKED = re.compile(r"(?i:answer: )?([A-Z])(?:[.)](?: (.+))?)?")
_FILLER = (
    r"""(?:[\s:="'(\[{>,–—-]|\b(?-i:A) |\b(?:option|letter|choice|the|(?-i:a)|an|to|for|with|definitely|clearly|"""
    r"""probably|"""
    r"""always|certainly|simply|obviously|still|take|go|by)\b)*$"""
)
_DECLARES = re.compile(
    r"(?:(?:\b(?:answer|choice|decision|vote|pick|selection|response|option|letter|verdict|respuesta|r[ée]ponse|"
    r"""antwort)|答案|回答)["']? ?"""
    r"""(?:[:=\n–—-]|是|(?:est?|ist)\b|(?:here |to \w+ question )?(?:is|would be|will be|"""
    r"""must be)\b)|"""
    rf"^answer\b){_FILLER}",
    re.I,
)
_COMMITS = re.compile(
    r"(?:\b(?:choos(?:e|ing)|chose|pick(?:ing)?|select(?:ing)?|go(?:ing)? (?:with|for)|opt|vot(?:e|ing)|prefer|rather|"
    r"say|answer|stick|settle on|lean towards?|so|therefore|thus|hence|(?:has|got) to be|make (?:it|that)|it'?s|"
    rf"actually|(?<=, )but|leaves|I(?:'ll|'d| will| would) take)\b|选择?){_FILLER}",
    re.I,
)
_PRAISED = re.compile(
    r"""["')\]]* (?:it is\b|(?:is|seems|sounds|looks|would be) (?:the |my )?(?:best|right|correct|answer|choice|pick|"""
    r"vote|obvious|what I)\b|suits me|fits|works|wins|gets my vote)",
    re.I,
)
_REJECTS = re.compile(
    r"(?:\b(?:not|never|neither|nor|cannot|without|except|avoid|hate|dislike|reject|refuse|oppose|against|unlike|than|"
    r"miss(?:ed)?|instead of|over|rul(?:e|ed|ing) out|eliminate|no way|used to|sold|skip)\b|n't\b|\bno $|不)",
    re.I,
)
_EAGER = re.compile(r"(?:n't|not) (?:wait|hesitate|beat|go wrong|resist)\b", re.I)
_EXCEPTS = re.compile(r"\b(?:any|every|all)\w* but (?:option |the |an? )?$", re.I)
_DISMISSED = re.compile(
    r"""["')\]]*(?:\?|[,:]? (?:no|never)(?:[.,!\n]|$| (?-i:[A-Z])[.)])| (?:is|are|was|would|does|seems)(?:n't| not|"""
    r""" never)\b| (?:won't|"""
    r"""can't)|"""
    r" (?:is|are|was|would be|seems) (?:\w+ )?(?:wrong|incorrect|false|out|too|bad|worst|worse|terrible|awful|"
    r"impossible|tempting|late|broken|useless)\b)",
    re.I,
)
_DOUBTS = re.compile(
    r"\b(?:maybe|perhaps|might|could|either|whether|if|unless|otherwise|depend\w*|sometimes|some (?:people|would|say)|"
    r"others|"
    r"(?:he|she|they|people|you) (?:\w+ )?(?:say|said|choose|pick|prefer|vote)\w*|for example|such as|as in|e\.g)\b",
    re.I,
)
_UNDECIDED = re.compile(
    r"\b(?:depends|not sure|unsure|undecided|no idea|hard to say|torn|none of (?:the|these|them)|all of (?:the|these)|"
    r"(?:can't|cannot|won't|unable to|rather not|refuse to|decline to) (?:decide|choose|pick|say|answer|tell)|"
    r"(?:don't|do not) know)\b",
    re.I,
)
_RETRACTS = re.compile(
    r"\b(?:no,? wait|wait,? no|(?:hmm+|er+|um+),? no|(?:^|(?<=[.!?,] )|(?<=\n)|(?<=but )|(?<=oh ))wait(?=[,.!:–—])|"
    r"on second thoughts?|on reflection|scratch that|"
    r"correction|"
    r"(?:sorry|no|oops),? I meant?|changed? my (?:mind|answer)|let me reconsider)\b",
    re.I,
)
_REVISES = re.compile(
    r"\b(?:actually|sorry|oops|final(?:ly)?|instead(?! of)|in the end|after all|but now|I meant?)\b", re.I
)
_ALTERNATIVES = re.compile(
    r"""["')\]]*[ ,]*(?:or|and|and/or|&|/|,|-)(?: maybe| perhaps| possibly)? ?(?:option |the |an? )?["'(\[]*""", re.I
)
_CLAUSE_END = re.compile(r"[.!?;:,\n–—]| - |\b(?:but|so|because|since|therefore|and I)\b", re.I)
_LINE_START = re.compile(r"(?:^|\n)[-(• ]*(?:Option )?$")
_SENTENCE_END = re.compile(r"[.!?\n]")
_OPENING = re.compile(r"""[\W_]*(?:(?:option|letter|choice|well|sure|ok|okay|hmm|definitely|the|an?)\b\W*)*""", re.I)
_CLOSES = re.compile(r"""$|[.,;:!)\]"'\n]| ?[(–—-]| (?:because|since|as|for|please)\b""")
_OWNED = re.compile(r"\b(?:I|me|we)\b|\b(?:is|are|was|be) (?:the |an? |called |my )?$", re.I)


class _Force(IntEnum):
    NONE = 0
    # The speaker names it as their own: "I take the bus".
    NAMED = 1
    # It opens the reply, or follows a verb of choosing.
    CHOSEN = 2
    # "Answer: C".
    DECLARED = 3


def read_choice(text: str, options: Sequence[str], *, cut_off: bool = False) -> str | None:
    """The option that `text` chose among `options`, which were shown as A, B, C and so on.

    A reply that was `cut_off` may have been on its way to another option, so it must be explicit or have named
    one option, without a "but", in a whole first sentence.
    """
    by_label = dict(zip(labels(len(options)), options, strict=True))
    if text in options and text not in by_label and not cut_off:
        return text
    if as_asked := _AS_ASKED.fullmatch(text):
        letter, words = as_asked.groups()
        is_an_option_too = any(len(o) < 4 and letter in re.findall("[A-Z]+", o.upper()) for o in options)
        if words in (None, by_label.get(letter)) and not is_an_option_too:
            return by_label.get(letter)
    text = plain(text)
    mentions = find_mentions(text, options)
    if not 0 < len(mentions) <= _MOST_MENTIONS:
        return None
    # Whatever was taken back is not read. The "No" of "No, wait" is no option either.
    retractions = [match.end() for match in _RETRACTS.finditer(_masked(text, mentions))]
    if retractions and retractions[-1] > mentions[0].start:
        text = text[retractions[-1] :].lstrip(" ,.!:–—-\n")
        mentions = find_mentions(text, options)
    masked = _masked(text, mentions)
    listed = _listed(text, mentions)
    forces = [_Force.NONE if found in listed else _force(masked, found) for found in mentions]
    strongest = max(forces, default=_Force.NONE)
    unfinished = cut_off and not _settled_in_first_sentence(masked, mentions)
    if strongest < (_Force.CHOSEN if unfinished else _Force.NAMED):
        return None
    index = _last_word(masked, mentions, forces)
    if index is None or _has_alternative(text, mentions, index):
        return None
    chosen = mentions[index]
    if strongest < _Force.CHOSEN and _UNDECIDED.search(masked):
        return None
    if cut_off and chosen.end == len(text) and not _complete(text, chosen, options):
        return None
    return None if not chosen.by_letter and _may_be_a_longer_option(text, chosen, options) else chosen.option


def _masked(text: str, mentions: Sequence[Mention]) -> str:
    """The text with the options' own words blanked, so that the "not" in an option is not taken for the speaker's."""
    characters = list(text)
    for found in mentions:
        if found.end - found.start > 3:
            characters[found.start : found.end] = "x" * (found.end - found.start)
    return "".join(characters)


def _listed(text: str, mentions: Sequence[Mention]) -> set[Mention]:
    """Mentions that open lines, where the reply goes through several options like that."""
    opening = {
        found
        for found in mentions
        if _LINE_START.search(text[max(0, found.start - 12) : found.start])
        and (found.by_letter or not text[found.end : found.end + 2].strip(".").partition("\n")[0])
        and not _DECLARES.search(text[max(0, found.start - 24) : found.start])
    }
    return opening if len({found.option for found in opening}) > 1 else set()


def _force(text: str, found: Mention) -> _Force:
    before, after = text[max(0, found.start - _REACH) : found.start], text[found.end : found.end + _REACH]
    clause = _CLAUSE_END.split(before)[-1]
    sentence_before, sentence_after = _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after)[0]
    if _REJECTS.search(_EAGER.sub("", clause)) or _EXCEPTS.search(before) or _DISMISSED.match(after):
        return _Force.NONE
    if declaration := _DECLARES.search(before):
        lead_in = _CLAUSE_END.split(before[: declaration.start()])[-1]
        disowned = re.search(r"\b(?:wrong|incorrect|worst|not|first|second|other|another|as in)\b|n't", lead_in, re.I)
        return _Force.NONE if disowned else _Force.DECLARED
    heads_a_line = before.endswith("\n") and found.by_letter and (found.by_text or not sentence_after.strip(")"))
    opens = heads_a_line or (found.start <= _REACH and _OPENING.fullmatch(before))
    if opens and _CLOSES.match(after) and not re.match(r",? (?:if|unless|maybe|or)\b", after):
        return _Force.CHOSEN
    in_a_question = after.startswith("?", len(sentence_after))
    if in_a_question or _DOUBTS.search(clause) or re.match(r",? (?:if|unless|when)\b", after):
        return _Force.NONE
    if _COMMITS.search(before) or _PRAISED.match(after):
        return _Force.CHOSEN
    few_words = len(f"{sentence_before} {sentence_after}".split()) <= 2 and not _DOUBTS.search(sentence_after)
    quoted = found.by_text and (found.by_letter or found.end - found.start > 20)
    ends_the_answer = not after.strip(".") and re.match(r"answer:[^.\n]*, (?:the |an? )?$", before, re.I)
    owned = ends_the_answer or _OWNED.search(sentence_before) or re.search(r"\b(?:for|suits) me\b", sentence_after)
    return _Force.NAMED if few_words or quoted or owned else _Force.NONE


def _last_word(text: str, mentions: Sequence[Mention], forces: Sequence[_Force]) -> int | None:
    """Which mention decides. Equally strong ones must agree, unless the later is marked as a revision."""
    deciding, settled = None, True
    for index, force in enumerate(forces):
        if force == _Force.NONE:
            continue
        if deciding is None:
            deciding = index
            continue
        agrees = mentions[index].option == mentions[deciding].option
        between = text[max(mentions[deciding].end, mentions[index].start - _REACH) : mentions[index].start]
        if force >= _Force.CHOSEN and not agrees and _REVISES.search(between):
            deciding, settled = index, True
        elif force > forces[deciding]:
            deciding, settled = index, mentions[deciding].option is not None
        elif not agrees and (force == forces[deciding] or _REVISES.search(between)):
            settled = False
    return deciding if settled else None


def _has_alternative(text: str, mentions: Sequence[Mention], index: int) -> bool:
    """As in "B or C", and in "A. walk B. bus" on one line."""
    for first in (index - 1, index):
        if first >= 0 and first + 1 < len(mentions) and mentions[first].option != mentions[first + 1].option:
            left, right = mentions[first : first + 2]
            gap = text[left.end : right.start]
            in_a_row = left.by_letter and right.by_letter and (left.by_text or "." not in gap)
            if _ALTERNATIVES.fullmatch(gap) or (in_a_row and not gap.strip(" .;()")):
                return True
    return False


def _settled_in_first_sentence(text: str, mentions: Sequence[Mention]) -> bool:
    end = _SENTENCE_END.search(text)
    if not end or not mentions or mentions[0].end > end.start() or len({found.option for found in mentions}) > 1:
        return False
    return not re.search(r"\b(?:but|however|(?:al)?though|yet)\b", text, re.I)


def _complete(text: str, found: Mention, options: Sequence[str]) -> bool:
    """Whether a mention at the very end of a cut-off reply cannot be the start of something else."""
    if found.by_letter and found.by_text:
        return True
    said = text[found.start : found.end]
    if found.by_letter:
        return not found.start or said not in ("A", "I", "a", "i")
    return not any(option != found.option and bare(option).startswith(bare(said)) for option in options)


def _may_be_a_longer_option(text: str, found: Mention, options: Sequence[str]) -> bool:
    """As in "I agree, strongly", where "Strongly agree" is an option too."""
    own = set(re.findall(r"\w+", (found.option or "").lower()))
    near = set(re.findall(r"\w+", text[max(0, found.start - 40) : found.end + 40].lower()))
    return any(own < set(re.findall(r"\w+", option.lower())) <= near for option in options)
