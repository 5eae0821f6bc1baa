"""Takes a Character Card's JSON out of a PNG or a CHARX archive."""

from __future__ import annotations

import base64
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from persona_test.core.errors import InputError
from persona_test.files.limits import MEGABYTE
from persona_test.files.text import check_file

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
ZIP_SIGNATURE = b"PK\x03\x04"

CARD_BYTES = 16 * MEGABYTE
# Pictures and sound make up the rest, and are never read.
_CONTAINER_BYTES = 256 * MEGABYTE
_PARTS = 100_000
# The first wins: a V3 card keeps an older copy under `chara`.
_KEYWORDS = (b"ccv3", b"chara")


def card_in_png(path: Path) -> str:
    check_file(path, _CONTAINER_BYTES)
    try:
        with path.open("rb") as file:
            chunks = {keyword: (kind, value) for keyword, kind, value in _card_chunks(file, path)}
        if not chunks:
            raise InputError(
                f"{path}: this picture holds no character card. Editors and chat services drop the card when they "
                "save a picture again: export it anew, as PNG or JSON."
            )
        encoded = _chunk_text(*next(chunks[keyword] for keyword in _KEYWORDS if keyword in chunks), path)
        return (encoded if encoded.lstrip().startswith(b"{") else base64.b64decode(encoded + b"==")).decode("utf-8-sig")
    except (ValueError, struct.error, zlib.error) as error:
        raise _damaged(path, error) from None


def card_in_charx(path: Path) -> str:
    check_file(path, _CONTAINER_BYTES)
    try:
        _check_entries(path)
        with zipfile.ZipFile(path) as archive:
            if "card.json" not in archive.namelist():
                raise InputError(f"{path}: this archive has no card.json at its top, so it is not a CHARX card.")
            # Python unpacks the other methods with no limit on the output.
            if archive.getinfo("card.json").compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path}: card.json is packed in an unusual way. Zip it again with the defaults.")
            with archive.open("card.json") as file:
                return _within_limit(file.read(CARD_BYTES + 1), path).decode("utf-8-sig")
    except (ValueError, EOFError, RuntimeError, OSError, struct.error, zipfile.BadZipFile, zlib.error) as error:
        raise _damaged(path, error) from None


def _card_chunks(file: BinaryIO, path: Path) -> Iterator[tuple[bytes, bytes, bytes]]:
    """The keyword, type and value of each text chunk that holds a card."""
    position = len(PNG_SIGNATURE)
    for _ in range(_PARTS):
        file.seek(position)
        length, kind = struct.unpack(">I4s", file.read(8))
        if kind == b"IEND":
            return
        keyword = file.read(min(length, 8)).partition(b"\0")[0].lower()
        if kind in (b"tEXt", b"zTXt", b"iTXt") and keyword in _KEYWORDS:
            file.seek(position + 8)
            data = _within_limit(file.read(min(length, CARD_BYTES + 1)), path)
            if file.read(4) != struct.pack(">I", zlib.crc32(kind + data)):
                raise ValueError("its checksum is wrong")
            yield keyword, kind, data.partition(b"\0")[2]
        position += 12 + length
    raise InputError(f"{path}: over the limit of {_PARTS:,} chunks. Export the card as JSON.")


def _chunk_text(kind: bytes, value: bytes, path: Path) -> bytes:
    if kind == b"tEXt":
        return value
    # An iTXt value has two flags, a language and a translated keyword before its text.
    packed, text = (True, value[1:]) if kind == b"zTXt" else (value[:1] == b"\1", value[2:].split(b"\0", 2)[-1])
    return _within_limit(zlib.decompressobj().decompress(text, CARD_BYTES + 1), path) if packed else text


def _check_entries(path: Path) -> None:
    """zipfile builds an object for every entry before anything can be asked of it."""
    with path.open("rb") as file:
        entries = sum(block.count(b"PK\x01\x02") for block in iter(lambda: file.read(1 << 20), b""))
    if entries > _PARTS:
        raise InputError(f"{path}: over the limit of {_PARTS:,} files. Export the card as JSON.")


def _within_limit(data: bytes, path: Path) -> bytes:
    if len(data) > CARD_BYTES:
        raise InputError(f"{path}: the card is over the limit of {CARD_BYTES // MEGABYTE} MB. Shorten its lorebook.")
    return data


def _damaged(path: Path, error: Exception) -> InputError:
    reason = "it is cut short" if isinstance(error, struct.error | EOFError) else error
    return InputError(f"{path}: the file is damaged ({reason}). Export the card again.")
