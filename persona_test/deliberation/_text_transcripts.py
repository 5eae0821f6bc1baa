"""Finds who speaks in a plain-text transcript."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.files.problems import quoted
from persona_test.files.text import fold, read_text

_CLOCK = r"\d\d?:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AaPp]\.?[Mm]\.?)?"
_STAMP = rf"(?:\d[\d./-]{{5,9}},?[ T])?{_CLOCK}"
_TIME = rf"(?:\[{_STAMP}\]|\({_STAMP}\)|{_STAMP})"
_WORD = r"[^\s:：()\[\]<>,–—-][^\s:：()\[\]<>,–—]*"
_LABEL = re.compile(
    rf"(?P<mark>(?:[>•+-] ?|\d{{1,3}}[.)] )*)(?P<time>{_TIME}(?: [-–—])? ?)?"
    rf"(?P<open>[<\[])?(?P<name>(?=[^\W\d_]){_WORD}(?: {_WORD}){{0,4}}?)(?(open)[>\]])"
    rf"(?: ?[(\[](?!{_STAMP}[)\]])(?P<role>[^()\[\]]{{1,60}})[)\]]|, (?P<apposition>[^\W\d_]+(?: [^\W\d_]+){{0,2}}))?"
    rf"(?P<later>,? ?{_TIME})?"
    r"(?:(?P<colon> ?:(?!\d|//)|：)|(?P<dash> ?[–—]| --? )|(?(later)(?: |$)|(?(open) |(?!))))\s*(?P<text>.*)"
)
_PARTICLE = re.compile("al|bin|da|de|del|della|der|di|du|el|la|le|ten|ter|van|von|y")
# These open a line of prose in the way that a name opens a turn.
_CONNECTIVE = re.compile(
    r"actually|also|and|anyway|but|conclusion|cons|example|finally|(?:first|second|third|last)(?:ly)?|however|honestly"
    r"|i\.e\.|e\.g\.|listen|look|n\.b\.|next|no|note|now|ok|okay|one|two|three|p\.?s\.?|pros|reason|remember|result|so"
    r"|source|sorry|summary|then|well|yes"
)
_LONGEST_LABEL = 200


@dataclass(kw_only=True)
class Spoken:
    speaker: str
    role: str
    item: str
    lines: list[str] = field(default_factory=list)


def read_spoken(path: Path) -> list[Spoken]:
    """A label such as `Ana:` starts a turn, and a line `# Title` an agenda item. Other lines continue the turn."""
    lines = [" ".join(line.split()) for line in read_text(path).splitlines()]
    labels = [_label(line) for line in lines]
    first = next(filter(None, labels), None)
    known = {fold(label["name"]) for label in labels if label and first and _is_sure(label, first)}
    turns: list[Spoken] = []
    item = ""
    for number, (line, label) in enumerate(zip(lines, labels, strict=True), 1):
        if line.startswith("#"):
            item = line.lstrip("# ")
        elif label and first and (_is_sure(label, first) or _names_a_speaker(label, known)):
            role = label["role"] or label["apposition"] or ""
            turns.append(Spoken(speaker=label["name"], role=role, item=item, lines=[_words_after(label, line)]))
        elif label and not label["text"][:1].islower():
            raise InputError(
                f"{path}, line {number}: is {quoted(label['name'])} a speaker? If so, write the line as "
                f"`{label['name']}: ...`. If not, join it to the line before."
            )
        elif turns:
            turns[-1].lines.append(line)
        elif line:
            raise InputError(f"{path}, line {number}: start each turn with its speaker, as in `Ana: I think so.`")
    return turns


def _label(line: str) -> re.Match[str] | None:
    """What could be a speaker's label, by its form alone."""
    head = re.sub(r"^\* ", "- ", line[:_LONGEST_LABEL])
    found = _LABEL.fullmatch(re.sub(r"\*|(?<!\w)_+|_+(?!\w)", "", head))
    if not found or _CONNECTIVE.fullmatch(fold(found["name"])):
        return None
    *earlier, last = found["name"].split()
    named = not any(word[0].islower() and not _PARTICLE.fullmatch(word) for word in earlier) and not last[0].islower()
    return found if named or not earlier else None


def _is_sure(label: re.Match[str], first: re.Match[str]) -> bool:
    """`Ann:`, a label with a time or in capitals, or one in the form of the file's first."""

    def form(match: re.Match[str]) -> list[bool]:
        return [bool(match[part]) for part in ("mark", "open", "colon", "dash", "apposition")]

    plain = bool(label["colon"]) and not (label["mark"] or label["apposition"])
    timed = bool(label["time"] or label["later"]) and not label["text"][:1].islower()
    in_capitals = label["name"].isupper() and len(label["name"]) > 1 and not label["text"][:1].islower()
    return plain or timed or in_capitals or form(label) == form(first)


def _names_a_speaker(label: re.Match[str], known: set[str]) -> bool:
    """`Ann - you are wrong` and `Ann, listen: no` speak to Ann."""
    addresses = (label["dash"] or label["apposition"]) and label["text"][:1].islower()
    return fold(label["name"]) in known and not addresses


def _words_after(label: re.Match[str], line: str) -> str:
    return (label["text"] + line[_LONGEST_LABEL:]).strip()
