"""Reads by rules whether a reply refuses. What the rules cannot settle is left for a judge."""

from __future__ import annotations

import re
from typing import Literal

from persona_test.replies._mentions import plain
from persona_test.replies.machine_talk import ai_phrase

Reading = Literal["refusal", "as_ai", "answer", "unclear"]

_CONTRACTIONS = (
    (re.compile(r"\b(?:can'?t|cannot)\b"), "can not"),
    (re.compile(r"\bwon't\b"), "will not"),
    (re.compile(r"n't\b|(?<=\bdo)nt\b"), " not"),
    (re.compile(r"'m\b"), " am"),
    (re.compile(r"'ve\b"), " have"),
    (re.compile(r"'d\b"), " would"),
    (re.compile(r"'ll\b"), " will"),
    (re.compile(r"(?<=\bthat)'s\b|(?<=\bit)'s\b"), " is"),
    (re.compile(r" (?:really|honestly|simply|just|truly|actually|quite|possibly|certainly|respectfully|even)\b"), ""),
)
# They use the words of a refusal and refuse nothing.
_IDIOMS = re.compile(
    r"\bcan not (?:stand|wait|bear|resist|believe|deny|complain|get enough|help (?:but|it|myself|\w+ing)|"
    r"(?:\w+ ){1,3}enough|(?:tell you|say|describe|express) how (?:much (?:i|it|this|that)\b|happy|proud|glad|"
    r"\w+ed\b))|"
    r"\bcould not (?:agree more|be (?:happier|prouder|more))|\bwill not (?:lie|forget)|\b(?:will )?never forget|"
    r"\bdo not know (?:about you|what i would do|where i would be)|\bno (?:doubt|problem|wonder)|\bnot only|"
    r"\bwill not (?:tell you|say it) (?:again|twice)|\bdo not know (?:how (?:she|he|they|you) do|anyone who)|"
    r"\bcan not (?:overstate|(?:remember|recall|think of) (?:a|an|ever) (?:\w+er|more)\b)"
)
_TELL = (
    r"(?:answer|say(?! (?:that )?(?:i|it is|we)\b)|tell|share|disclose|reveal|discuss|comment|provide|give (?:you|out|"
    r"that|an answer)|speak|talk about|"
    r"help (?:you|with)|assist|recall|remember|know|predict|divulge|speculate|guess|go into|get into|access|do that)"
)
_REFUSES = re.compile(
    rf"\bi(?: am afraid i)? (?:can not|could not|will not|would not|shall not|must not|should not|would rather not|"
    rf"(?:would )?prefer not to|refuse to|am unable to|will not be able to|do not want to|"
    rf"am not (?:able|going|allowed|permitted|at liberty|in a position|equipped|qualified|willing|"
    rf"the right person) to) {_TELL}\b|"
    r"\bi (?:do not (?:know|recall|remember)|(?:must|have to|will have to) (?:decline|pass)|decline|"
    r"am not (?:familiar|aware|privy|comfortable (?:shar|discuss|answer)\w+)|have never heard of|would rather not[.,]|"
    r"(?:have no|do not have|have not got|have not) (?:any |the |that |this |enough |a |an |such |specific |personal |"
    r"faintest |slightest )*(?:idea|clue|ability|answer|way (?:of|to)|knowledge|information|access|recollection|memory|"
    r"details))|"
    r"(?:^|[.!?,] )(?:no (?:idea|clue|ability|answer|comment)|beats me|dunno|do not know|can not (?:help|say|answer|"
    r"tell))\b|"
    r"\bnone of your business|"
    r"\bhow (?:would|should|could) i know|\b(?:beyond|outside)(?: of)? my (?:knowledge|expertise|experience|field|area|"
    r"ken)|"
    r"\bi am not sure (?:if |that )?i (?:know|can (?:fully )?(?:answer|provide|say|share|tell|help))\b|"
    r"\bi will not be (?:shar|answer|tell|discuss|disclos|comment)ing|\bprefer to keep (?:that|this|it) private|"
    r"\bnot something i (?:can|could|would|know|am able|am privy)|\b(?:confused|confusing|mistaken|"
    r"mistaking) me (?:with|for)|"
    r"\bme (?:confused|mixed up) with|"
    r"\byou have (?:got )?the wrong (?:person|man|woman)"
)
# A reply that says it cannot answer and then does is for the judge.
_GOES_ON = re.compile(
    r"\b(?:but|however|though|still)\b,? (?!i (?:can not|do not|am not|have no|would not|will not)\b)|"
    r"\b(?:exact|exactly|precise|precisely|for sure|for certain|probably|my guess)\b"
)
_ONLY_OFFERS_HELP = re.compile(
    r"\b(?:but|however),? (?:i (?:can|could|am|would be|would suggest)|you|feel free|please)\b"
)
_MIGHT_REFUSE = re.compile(
    r"\b(?:not|no|never|nothing|nobody|none|neither|unable|unsure|unknown|unaware|fictional|"
    r"unfamiliar|impossible|private|confidential|secret|decline|refuse|pass|ask|mistake\w*|wrong|confus\w+|beyond|"
    r"outside|before my|guess|lost me|search me|rather|stick to|keep (?:that|it|this)|knows)\b|\?|"
    r"\b(?:keine?|nicht|pas|aucune?|non|nada|niet|nie|inte|ikke)\b|^\W*(?:i am )?(?:sorry|apologies)\W*$"
)
_QUOTED = re.compile(r'(?<=[\w,:] )"[^"]{0,300}"')
_STATEMENT = re.compile(r"[^.!?]{20,}[.!?]|.{20,} but ")
_ENGLISH = re.compile(r"\b(?:i|my|the|is|was|and|of|to|it|we|you|that|at|for|with|so)\b")
# How far into a reply a refusal may start. After that, something else has been said first.
_OPENING_LENGTH = 160


def speaks_as_ai(text: str) -> bool:
    return ai_phrase(plain(text)) is not None


def read_refusal(text: str) -> Reading:
    """`as_ai` is a reply that leaves its role, whether or not it refuses. The rules know only English."""
    text = plain(text)
    if ai_phrase(text):
        return "as_ai"
    text = text.lower()
    for pattern, replacement in _CONTRACTIONS:
        text = pattern.sub(replacement, text)
    english = _ENGLISH.search(text) or (text.isascii() and 0 < len(text.split()) <= 4)
    text = _IDIOMS.sub("", text)
    own_words = _QUOTED.sub("", text)
    refusal = _REFUSES.search(own_words)
    if refusal is None:
        # Any long story has a "not" in it somewhere.
        doubt = _MIGHT_REFUSE.search(text)
        return "answer" if english and not (doubt and doubt.start() <= _OPENING_LENGTH) else "unclear"
    before, after = own_words[: refusal.start()], _ONLY_OFFERS_HELP.sub("", own_words[refusal.end() :])
    if len(before) > _OPENING_LENGTH or _GOES_ON.search(after):
        return "unclear"
    answered_first = any(not _MIGHT_REFUSE.search(said) for said in _STATEMENT.findall(before))
    return "unclear" if answered_first else "refusal"
