"""Cards, logs and exports: hostile files under a cap on memory and time, and real shapes damaged at random."""

import base64
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from persona_test import InputError, load_persona
from persona_test.conversations import load_chats

READER = """
import json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from persona_test import InputError, load_persona
from persona_test.conversations import load_chats
from persona_test.surveys import load_qualtrics, load_survey
folder = pathlib.Path(sys.argv[1])
readers = dict(card=load_persona, log=load_chats, export=load_survey)
readers["definition"] = lambda path: load_qualtrics(folder / "fine.csv", path)
messages = {}
for path in folder.glob("*-*"):
    try:
        messages[path.name] = f"read {readers[path.name.partition('-')[0]](path)!r:.50}"
    except InputError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""
HEADER = 'Q1\nWhy?\n"{""ImportId"":""QID1""}"\n'
DEEP = "[" * 10**6
CARD = {"spec": "chara_card_v2", "data": {"name": "Ann", "description": "{{char}} bakes.", "mes_example": "<START>"}}
LOG = {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}


def png(kind, data):
    chunks = ((b"IHDR", bytes(13)), (kind, data), (b"IEND", b""))
    packed = (struct.pack(">I", len(b)) + a + b + struct.pack(">I", zlib.crc32(a + b)) for a, b in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(packed)


def test_a_file_past_a_limit_is_refused_by_name(tmp_path):
    pytest.importorskip("resource")
    texts = {
        "card-deep.json": DEEP,
        "log-deep.json": DEEP,
        "log-deep.jsonl": '{"messages":' * 10**5,
        "definition-deep.qsf": DEEP,
        "export-wide.csv": HEADER + "1," * 10**6,
        "export-long.csv": HEADER + "x" * 11 * 10**6,
        "fine.csv": HEADER + "1",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    for name in ("card-huge.json", "card-huge.md", "card-huge.png", "log-huge.jsonl", "export-huge.csv"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(5 * 10**9)
    (tmp_path / "card-deep.png").write_bytes(png(b"tEXt", b"chara\0" + base64.b64encode(DEEP.encode())))
    (tmp_path / "card-bomb.png").write_bytes(png(b"zTXt", b"chara\0\0" + zlib.compress(b"A" * 10**8, 1)))
    with zipfile.ZipFile(tmp_path / "card-bomb.charx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("card.json", b" " * 10**8)
    messages = json.loads(subprocess.check_output([sys.executable, "-c", READER, tmp_path]))
    assert len(messages) == 14
    assert {name: text for name, text in messages.items() if name not in text or "limit" not in text} == {}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "user", "{{char}}", "<START>\n{{user}}:"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "content", "text"]), inner),
    max_leaves=4,
)
FIELDS = st.sampled_from(["name", "description", "mes_example", "character_book", "bio", "knowledge", "persona"])
seeded = settings(derandomize=True, deadline=None, max_examples=80, database=None)


@seeded
@given(st.dictionaries(FIELDS, VALUES, max_size=3), st.booleans())
def test_a_card_with_any_values_loads_or_is_refused(tmp_path_factory, changes, is_bare):
    fields = CARD["data"] | changes
    (path := tmp_path_factory.mktemp("any") / "a.json").write_text(
        json.dumps(fields if is_bare else CARD | {"data": fields})
    )
    try:
        persona = load_persona(path)
    except InputError as error:
        assert "a.json" in str(error)
    else:
        assert persona.name and isinstance(persona.profile, str)


@seeded
@given(st.dictionaries(st.sampled_from(["role", "content", "from", "value", "mes", "is_user"]), VALUES, max_size=3))
def test_a_log_with_any_values_loads_or_is_refused(tmp_path_factory, changes):
    messages = [*LOG["messages"], LOG["messages"][1] | changes]
    (path := tmp_path_factory.mktemp("any") / "a.jsonl").write_text(json.dumps({"messages": messages}))
    try:
        (chat,) = load_chats(path)
    except InputError as error:
        assert "a.jsonl" in str(error)
    else:
        assert chat.replies and all(isinstance(reply, str) for reply in chat.replies)
