"""Text files in the encodings that editors and spreadsheets save."""

from __future__ import annotations

import contextlib
import math
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from persona_test.core.errors import InputError
from persona_test.files import limits

AnyPath = str | os.PathLike[str]

# Where several fit, the lowest number wins. By its score alone the library takes some valid UTF-8 for Windows-1252.
_ENCODINGS = {"utf_8": 0, "utf_16": 0, "utf_32": 0, "cp1252": 1, "utf_16_le": 2, "utf_16_be": 2}
_SAMPLE_BYTES = 16 * limits.MEGABYTE
# Some publishers, such as the Congressional Record, pad their text with zeros. A literal start is found fast.
_PADDING = re.compile(bytes(8) + b"+")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FENCE = re.compile(r"```[\w-]*\s*")


def check_file(path: Path, max_bytes: int) -> None:
    if not path.is_file():
        what = "this is a folder or device, not a file" if path.exists() else "no such file"
        raise InputError(f"{path}: {what}.")
    size = path.stat().st_size
    if size > max_bytes:
        raise InputError(
            f"{path}: {size / limits.MEGABYTE:,.0f} MB is over the limit of {max_bytes // limits.MEGABYTE:,} MB for "
            "this kind of file. Split it; CSV and JSON Lines have the highest limits."
        )


def read_text(path: AnyPath, *, max_bytes: int = limits.DOCUMENT_BYTES) -> str:
    """The whole file, with `\\n` line ends and composed accents."""
    path = Path(path)
    check_file(path, max_bytes)
    with _reading(path):
        return _composed(path.read_text(encoding=_encoding(path)))


def read_lines(path: Path) -> Iterator[str]:
    """The same a line at a time. A Markdown fence around the content becomes blank lines."""
    with _reading(path), path.open(encoding=_encoding(path)) as file:
        line = file.readline(limits.ROW_CHARACTERS).removeprefix("\ufeff")
        fenced = bool(_FENCE.fullmatch(line))
        line = "\n" if fenced else line
        while line:
            if len(line) == limits.ROW_CHARACTERS:
                raise InputError(f"{path}: a line is over the limit of {limits.ROW_CHARACTERS:,} characters.")
            following = file.readline(limits.ROW_CHARACTERS)
            if not (fenced and line.strip() == "```" and not following.strip()):
                yield line if line.isascii() and "\0" not in line else _composed(line)
            line = following


def without_fence(text: str) -> str:
    first, _, rest = text.partition("\n")
    if _FENCE.fullmatch(first) and rest.rstrip().endswith("```"):
        return "\n" + rest.rstrip()[:-3]
    return text


def clean(text: str) -> str:
    """A value without padding, in the one spelling that all file types share."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii() and "\0" not in text:
        return text.strip()
    return _composed(_SURROGATE.sub("\ufffd", text)).strip()


def fold(text: str) -> str:
    """For comparing keywords: case, spacing, full-width letters and curly quotes do not count."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate({0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"'})
    return " ".join(text.casefold().split())


def _composed(text: str) -> str:
    if "\0" in text:
        text = text.replace("\0", "")
    if text.isascii():
        return text
    # A byte-order mark inside a file is left over from joining two files, and no-break spaces from a web page.
    return unicodedata.normalize("NFC", text.replace("\ufeff", "").replace("\xa0", " "))


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"{path}: the text is damaged or in an unknown encoding ({error}). Save it as UTF-8."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None


def _encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
        # A sample must not end inside a character.
        while sample[-1:] > b"\x7f" and file.tell() < _SAMPLE_BYTES + 4096 and (more := file.read(4)):
            sample += more
    sample = _PADDING.sub(b"", sample)
    found = from_bytes(sample, cp_isolation=list(_ENCODINGS), threshold=math.inf, preemptive_behaviour=False)
    # A byte-order mark, or valid UTF-8, settles it however odd the text looks.
    matches = [one for one in found if one.chaos < 0.5 or one.bom or (one.encoding == "utf_8" and b"\0" not in sample)]
    if not matches:
        raise InputError(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252. Save it as text in UTF-8.")
    return min((match.encoding for match in matches), key=_ENCODINGS.__getitem__)
