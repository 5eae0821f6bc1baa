"""Turns a rubric's question into the statement that an inference model can weigh. It knows English only."""

import re

_SUBJECT = r"((?:the|this|that) \w+(?:'s \w+)?|it|they|she|he)"
_FORMS = (
    (rf"how (?:much|well|far|strongly|clearly) (?:does|do) {_SUBJECT} (.+)", r"\1 does \2"),
    (rf"how (.+?) (is|are) {_SUBJECT}(.*)", r"\3 \2 \1\4"),
    (rf"how (.+?) (?:does|do) {_SUBJECT} (sound|seem|feel|read)(.*)", r"\2 does \3 \1\4"),
    (rf"(does|do|did|is|are|was|has|can|would) {_SUBJECT} (.+)", r"\2 \1 \3"),
    (r"rate (?:the )?(.+?)(?: of .+)?", r"the text shows \1"),
    (r"([\w-]+(?: [\w-]+)?)", r"the text shows \1"),
)


def statement_for(question: str) -> str:
    text = " ".join(question.split()).partition("?")[0].rstrip(".")
    for pattern, statement in _FORMS:
        if found := re.fullmatch(pattern, text, re.IGNORECASE):
            text = found.expand(statement).replace(" Does ", " does ").replace(" Is ", " is ")
            break
    return f"{text[0].upper()}{text[1:]}."
