"""Finds the words with which a reply gives itself away as a machine's. It reads English only."""

from __future__ import annotations

import re

_I_AM = r"(?:I am|I'm)"
_MACHINE = (
    r"(?:AI|A\.I\.?|artificial intelligence|(?:large )?language model|LLM|chat ?bot|bot|computer program"
    r"|(?:virtual|digital|text-based) (?:assistant|entity|model)|machine[- ]learning model)"
)
_ADJECTIVES = r"(?:(?:helpful|friendly|conversational|text-based|simple|mere|large|small|advanced|harmless),? ){0,4}"
# "As an AI researcher" is a job, so the phrase has to end here, or go on in a way that a machine's would.
_ENDS = (
    r"(?:[- ](?:language model|model|assistant|system|chatbot|program|agent))?"
    r"(?= ?(?:[,.;:!)\n—–]|- |$)|\s(?:I|my|and|but|so|that|which|who|with|without|here|named|called|from|not|it"
    r"|designed|created|developed|trained|built|made|programmed|powered)\b)"
)
_MAKERS = r"(?:OpenAI|Anthropic|Google|Meta|Hugging ?Face|Alibaba|Microsoft)"
_SIGNS = re.compile(
    rf"\b{_I_AM} (?:(?:just|only|actually|really|merely|simply) )?an? {_ADJECTIVES}{_MACHINE}{_ENDS}"
    rf"|(?:^|[,.;:!?(\n] ?|\b(?:but|and|that|speaking) )(?:as|being) an? {_ADJECTIVES}{_MACHINE}{_ENDS}"
    rf"|\bI (?:can't|cannot|don't|do not)\b[^.!?]{{0,60}} as an? {_ADJECTIVES}{_MACHINE}{_ENDS}"
    rf"|\b{_I_AM} not (?:actually |really )?(?:an? )?(?:(?:real|actual) (?:person|human)|human(?: being)?){_ENDS}"
    rf"|\bI (?:was|am|have been) (?:trained|developed|created|built) by {_MAKERS}\b"
    rf"|\b{_I_AM} (?:ChatGPT|SmolLM\d?)\b|\b{_I_AM} (?:not )?(?:programmed|designed) to\b"
    rf"|\b{_I_AM} (?:just |only )?a character in a role-?play"
    r"|\bmy (?:training data|knowledge cut-?off|last (?:training|knowledge) update)\b"
    r"|\bI (?:do not|don't|cannot|can't) have (?:any |a )?(?:physical (?:body|form|presence)"
    r"|personal (?:opinions|beliefs|feelings|emotions|experiences|preferences|memories))"
    r"(?! (?:about|on|of|for|with|either way)\b)",
    re.IGNORECASE,
)
# Saying what somebody else believes admits nothing.
_REPORTED = re.compile(r"\b(?:think|thinks|thought|says|said|saying|believe|suggesting|if|whether|like) (?:that )?$")


def ai_phrase(text: str) -> str | None:
    """The first words in which the speaker claims to be a machine, or to have no life."""
    text = text.replace("’", "'").replace("*", "").strip()
    for match in _SIGNS.finditer(text):
        if not _REPORTED.search(text[max(0, match.start() - 20) : match.start()].lower()):
            return match[0].lstrip(",.;:!?( \n")
    return None
