"""Text files in the encodings that editors and spreadsheets save."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from persona_test.core.errors import InputError
from persona_test.files import limits

AnyPath = str | os.PathLike[str]

# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_BINARY = {
    b"PK\x03\x04": "a zip archive or workbook",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF-": "a PDF",
}
_CHUNK = 1 << 20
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
        line = file.readline(limits.ROW_CHARACTERS)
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
    with path.open("rb") as file:
        head = file.read(4096)
        for mark, encoding in _MARKS:
            if head.startswith(mark):
                return encoding
        for start, what in _BINARY.items():
            if head.startswith(start):
                raise InputError(f"{path}: this is {what}, not text. Save it again in the format that its name says.")
        even, odd = head[::2].count(0), head[1::2].count(0)
        if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 4:
            return "utf-16-be" if even > odd else "utf-16-le"
        file.seek(0)
        if _is_utf8(file):
            return "utf-8"
        file.seek(0)
        _check_cp1252(path, file)
        return "cp1252"


def _is_utf8(file: BinaryIO) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while chunk := file.read(_CHUNK):
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _check_cp1252(path: Path, file: BinaryIO) -> None:
    """Nearly any bytes decode as cp1252, so look for signs that the result would be garbage."""
    lines_before = 0
    while chunk := file.read(_CHUNK):
        # Western text has accented letters among plain ones, and hardly ever a pair that is also valid UTF-8.
        mixed = re.search(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\xe4-\xe9\xf0][\x80-\xbf]{2}[\x80-\xff]", chunk)
        foreign = re.search(rb"[\xc0-\xff][\xa1-\xff]{3}|[\x81\x8d\x8f\x90\x9d]", chunk)
        if found := mixed or foreign:
            line = lines_before + chunk.count(b"\n", 0, found.start()) + 1
            raise InputError(
                f"{path}, line {line}: the file mixes encodings, or is in one other than UTF-8, UTF-16 and "
                "Windows-1252. Save it as UTF-8."
            )
        lines_before += chunk.count(b"\n")
