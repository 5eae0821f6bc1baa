"""Members' own words, and the press releases that some come from."""

from __future__ import annotations

import datetime
import html
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from persona_test.fidelity.importers.legislature import Member, as_sentence
from persona_test.files.problems import Problems
from persona_test.files.tables import SUFFIXES, Row, read_table
from persona_test.files.values import parse_dates
from persona_test.suites import Memory

# Not the splitter for replies: legislative prose abbreviates far more, and a change here changes built suites.
_SENTENCE_END = re.compile(r"(?<=[.?!])[\"”’]? +(?=[\"“]?[A-Z])")
_ABBREVIATION = re.compile(r"\b(?:[A-Z]|Mr|Mrs|Ms|Dr|St|Jr|Sen|Sens|Rep|Gov|Gen|No|Res|vs?|Inc|Lt|Col)\.$")
_QUOTE = re.compile(r'“([^“”]*)(?:”|$)|"([^"]*)(?:"|$)')
_SAID = re.compile(r"\b(?:said|stated|says|added|continued|concluded|statement)\b", re.I)
_FORMALITY = re.compile(r"unanimous consent|I yield|quorum|yeas and nays")
_MEMORY_WORDS, _MEMORIES_EACH = 70, 3


@dataclass(frozen=True, kw_only=True)
class Statement:
    id: str
    speaker: str
    date: datetime.date
    # "floor" or "press"
    source: str
    title: str
    paragraphs: list[str] = field(repr=False)

    def memories(self) -> Iterator[Memory]:
        """Its first passages, each short enough that five fit in a prompt."""
        if not self.paragraphs:
            yield Memory(as_sentence(f"My office announced: {self.title}"), self.date)
        occasion = "In a press release" if self.source == "press" else "On the floor"
        occasion += f' ("{self.title}")' if self.title else ""
        passages = [""]
        for sentence in sentences(" ".join(self.paragraphs)):
            if self.source == "floor" and _FORMALITY.search(sentence):
                continue
            if passages[-1] and len(f"{passages[-1]} {sentence}".split()) > _MEMORY_WORDS:
                passages.append("")
            passages[-1] = f"{passages[-1]} {sentence}".strip()
        for passage in passages[:_MEMORIES_EACH]:
            if len(passage.split()) >= 8:
                yield Memory(f"{occasion} I said: {passage}", self.date)


def sentences(text: str) -> list[str]:
    found, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        if not _ABBREVIATION.search(text, max(start, end.start() - 6), end.start()):
            found.append(text[start : end.end()].strip())
            start = end.end()
    return [*found, text[start:]] if text[start:] else found


def read_press(folder: Path, members: Mapping[str, Member]) -> list[Statement]:
    """Files of dwillis/congress-press. Only quotations attributed to the member are kept, so boilerplate falls away."""
    statements, seen = [], set()
    with Problems() as problems:
        for path in sorted(path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES):
            with problems.catch():
                rows = read_table(path, required=("member", "date", "title"), problems=problems).rows
                for row, date in zip(rows, parse_dates(rows, "date", problems), strict=True):
                    member = members.get(_bioguide_id(row))
                    if not member or not date:
                        continue
                    title = " ".join(html.unescape(row["title"]).split())
                    quotes = _quotations(html.unescape(row.get("text", "")), member.surname)
                    key = member.id, " ".join(quotes) or title
                    if key[1] and key not in seen:
                        seen.add(key)
                        id = f"press-{path.stem}-{row.number}"
                        statements.append(
                            Statement(
                                id=id, speaker=member.id, date=date, source="press", title=title, paragraphs=quotes
                            )
                        )
    return statements


def _bioguide_id(row: Row) -> str:
    try:
        return str(json.loads(row["member"])["bioguide_id"])
    except (ValueError, KeyError, TypeError):
        return row["member"]


def _quotations(text: str, surname: str) -> list[str]:
    """A paragraph that is all quotation continues the last speaker."""
    named = re.compile(rf"\b{re.escape(surname)}\b")
    quotations, is_speaking = [], False
    for paragraph in filter(None, (" ".join(line.split()) for line in text.split("\n"))):
        parts = [(curly or straight).strip() for curly, straight in _QUOTE.findall(paragraph)]
        frame = _QUOTE.sub(" ", paragraph).strip()
        if len(frame) > 3:
            is_speaking = _attributes(frame, named)
        words = " ".join(re.sub(r",$", ".", part) for part in parts if len(part.split()) >= 5)
        if is_speaking and words and (paragraph[0] in '“"' or words[0].isupper()) and words not in quotations:
            quotations.append(words)
    return quotations


def _attributes(frame: str, named: re.Pattern[str]) -> bool:
    """Whether the words around a quotation give it to this member: "said Senator X", "X said", "X released ...:"."""
    said, name = _SAID.search(frame), named.search(frame)
    if not said or not name or re.search(r"\b(?:senators|lawmakers|members|joint)\b", frame, re.I):
        return False
    if said[0].lower() == "statement":
        return frame.endswith(":") and not re.search(r"\bSens\.| and (?:U\.S\. )?(?:Sen|Rep|Congress)", frame)
    between = frame[said.end() : name.start()] if said.start() < name.start() else frame[name.end() : said.start()]
    return len(between.split()) <= 4 and "," not in between
