"""Character files, written as their editors write them. Mara is fictional."""

import base64
import io
import json
import struct
import zipfile
import zlib

MARA = {
    "name": "Mara Lind",
    "description": "{{char}} bakes bread in Skerry. She grew up on a farm.",
    "personality": "blunt",
    "scenario": "<USER> comes in from the rain.",
    "first_mes": "Shut that door, {{user}}!",
    "mes_example": "<START>\n{{user}}: Any rye?\n{{char}}: Rye is gone by eight.",
}


def card(version=2, **fields):
    return {"spec": f"chara_card_v{version}", "spec_version": f"{version}.0", "data": MARA | fields}


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def encoded(document):
    return base64.b64encode(json.dumps(document).encode())


def png(*chunks, **cards):
    texts = [chunk(b"tEXt", keyword.encode() + b"\0" + encoded(document)) for keyword, document in cards.items()]
    picture = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)) + chunk(b"IDAT", zlib.compress(b"\0\0"))
    return b"\x89PNG\r\n\x1a\n" + picture + b"".join([*texts, *chunks]) + chunk(b"IEND", b"")


def charx(text):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("assets/icon/images/1.png", png())
        archive.writestr("card.json", text)
    return packed.getvalue()
