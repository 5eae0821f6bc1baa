"""Finds who says what in the transcript of a meeting, saved as plain text or as WebVTT captions."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Iterator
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

_CUE_TIMES = re.compile(r"[\d:.,]+ *--> *[\d:.,]+(?: .*)?")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]+)>")
_CUE_TAG = re.compile(r"</?(?:[cibuv]|ruby|rt|lang)(?:[.\s][^>]*)?>|<[\d:.]+>")
# Zoom writes the display name, which can be any text, and a colon.
_DISPLAY_NAME = re.compile(r"([^:：]{1,100}?)(?::(?: |$)|：)(.*)")


@dataclass(kw_only=True)
class SpeakerTurn:
    # Empty for captions that come before the first name.
    speaker: str
    role: str = ""
    item: str = ""
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(filter(None, self.lines))


def read_speaker_turns(path: Path, *, skip_preamble: bool = False) -> list[SpeakerTurn]:
    """The turns in a WebVTT file, known by its first line or its suffix, or else in plain text.

    Text before the first speaker's label is an error, unless `skip_preamble` says that it may be a title or a date.
    """
    lines = [" ".join(line.split()) for line in read_text(path).splitlines()]
    is_captions = path.suffix.lower() == ".vtt" or next(filter(None, lines), "").startswith("WEBVTT")
    return _from_captions(lines, path) if is_captions else _from_text(lines, path, skip_preamble)


def _from_captions(lines: list[str], path: Path) -> list[SpeakerTurn]:
    """Successive cues of one speaker are one turn, and a cue with no name continues the turn before it."""
    cues = list(_cues(lines, path))
    has_voices = any(_VOICE.search(cue) for cue in cues)
    turns: list[SpeakerTurn] = []
    for speaker, text in _by_voice_tags(cues) if has_voices else _by_display_names(cues):
        if not turns or (speaker and fold(speaker) != fold(turns[-1].speaker)):
            turns.append(SpeakerTurn(speaker=speaker))
        turns[-1].lines.append(text)
    if turns and not any(turn.speaker for turn in turns):
        raise InputError(
            f"{path}: no caption names its speaker. Save the transcript with speaker names, so that each caption "
            "starts like `Ana: ` or `<v Ana>`."
        )
    return turns


def _cues(lines: list[str], path: Path) -> Iterator[str]:
    """The text of each cue. The header, comments, styles and the cues' ids and times are left out."""
    blocks: list[list[tuple[int, str]]] = [[]]
    for number, line in enumerate(lines, 1):
        if line:
            blocks[-1].append((number, line))
        else:
            blocks.append([])
    for block in filter(None, blocks):
        number, first = block[0]
        times = [at for at, (_, line) in enumerate(block) if _CUE_TIMES.fullmatch(line)]
        if not times and not re.match(r"(?:WEBVTT|NOTE|STYLE|REGION)\b", first):
            raise InputError(
                f"{path}, line {number}: this caption has no times such as `00:00:01.000 --> 00:00:04.000`. "
                "Add them, or join it to the caption before it."
            )
        # Without blank lines between cues, a cue's text ends at the next one's number.
        for start, end in zip(times, [*times[1:], len(block)], strict=False):
            text = [line for _, line in block[start + 1 : end]]
            yield " ".join(text[:-1] if end < len(block) and text and text[-1].isdigit() else text)


def _by_voice_tags(cues: list[str]) -> Iterator[tuple[str, str]]:
    for cue in cues:
        parts = ["", *map(_without_markup, _VOICE.split(cue))]
        yield from ((speaker, text) for speaker, text in zip(parts[::2], parts[1::2], strict=True) if text)


def _by_display_names(cues: list[str]) -> Iterator[tuple[str, str]]:
    texts = list(filter(None, map(_without_markup, cues)))
    matches = [_DISPLAY_NAME.fullmatch(text) for text in texts]
    uses = Counter(fold(match[1]) for match in matches if match)
    for text, match in zip(texts, matches, strict=True):
        if match and _is_display_name(match[1], uses[fold(match[1])]):
            yield match[1].strip(), match[2]
        else:
            yield "", text


def _is_display_name(text: str, uses: int) -> bool:
    """Tells `ana's iPad: ...` from prose such as `The point is this: ...`."""
    words = re.sub(r"\(.*?\)", "", text).split()
    if not words or _CONNECTIVE.fullmatch(fold(text)):
        return False
    return uses > 1 or len(words) <= 2 or not any(word.islower() and not _PARTICLE.fullmatch(word) for word in words)


def _without_markup(text: str) -> str:
    return " ".join(html.unescape(_CUE_TAG.sub("", text)).split())


def _from_text(lines: list[str], path: Path, skip_preamble: bool) -> list[SpeakerTurn]:
    """A label such as `Ana:` starts a turn, and a line `# Title` an agenda item. Other lines continue the turn."""
    labels = [_label(line) for line in lines]
    first = next(filter(None, labels), None)
    known = {fold(label["name"]) for label in labels if label and first and _is_sure(label, first)}
    turns: list[SpeakerTurn] = []
    item = ""
    for number, (line, label) in enumerate(zip(lines, labels, strict=True), 1):
        if line.startswith("#"):
            item = line.lstrip("# ")
        elif label and first and (_is_sure(label, first) or _names_a_speaker(label, known)):
            role = label["role"] or label["apposition"] or ""
            turns.append(SpeakerTurn(speaker=label["name"], role=role, item=item, lines=[_words_after(label, line)]))
        elif label and not label["text"][:1].islower():
            raise InputError(
                f"{path}, line {number}: is {quoted(label['name'])} a speaker? If so, write the line as "
                f"`{label['name']}: ...`. If not, join it to the line before."
            )
        elif turns:
            turns[-1].lines.append(line)
        elif line and not skip_preamble:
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
