"""Tells which format a character file has, and loads it."""

from __future__ import annotations

from pathlib import Path

from persona_test.conversations.importers import _containers
from persona_test.conversations.importers._agent_files import ElizaFile, tinytroupe_draft
from persona_test.conversations.importers._cards import Card
from persona_test.conversations.importers._draft import Draft
from persona_test.conversations.importers._markdown import markdown_draft
from persona_test.core.errors import InputError
from persona_test.core.personas import Character
from persona_test.files.documents import parse_json_values
from persona_test.files.limits import STREAM_BYTES
from persona_test.files.text import AnyPath, check_file, read_text, without_fence
from persona_test.files.typed import convert

PROSE_SUFFIXES = (".md", ".markdown", ".txt")
CARD_SUFFIXES = (".png", ".charx", ".json", *PROSE_SUFFIXES)
_FORMATS = "a Character Card (JSON, PNG or CHARX), an ElizaOS or TinyTroupe file, or Markdown"


def load_persona(path: AnyPath) -> Character:
    """Load a character from its file.

    Macros such as `{{char}}` are filled in. Lorebook and knowledge entries become memories.

    Args:
        path: A Character Card (V1, V2 or V3; JSON, PNG or CHARX), an ElizaOS or TinyTroupe file, or Markdown.

    Returns:
        The character.

    Raises:
        InputError: The file is none of these, is damaged, or says nothing about the character.
    """
    draft = _draft(Path(path))
    try:
        return draft.finished()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _draft(path: Path) -> Draft:
    check_file(path, STREAM_BYTES)
    with path.open("rb") as file:
        head, suffix = file.read(8), path.suffix.lower()
    if head == _containers.PNG_SIGNATURE:
        text = _containers.card_in_png(path)
    elif head.startswith(_containers.ZIP_SIGNATURE) or suffix == ".charx":
        text = _containers.card_in_charx(path)
    elif suffix in (".json", *PROSE_SUFFIXES):
        text = without_fence(read_text(path, max_bytes=_containers.CARD_BYTES))
        is_json = text.lstrip().startswith("{") and not text.lstrip().startswith("{{")
        if suffix in PROSE_SUFFIXES and not is_json:
            return markdown_draft(text, path.stem)
    else:
        raise InputError(f"{path}: this is not {_FORMATS}. Export the character as one of these.")
    return _from_document(_pruned(parse_json_values(text, path)), path)


def _from_document(values: object, path: Path) -> Draft:
    while isinstance(values, list) and len(values) == 1:
        (values,) = values
    if not isinstance(values, dict):
        raise InputError(f"{path}: this is not one character. It must be {_FORMATS}.")
    if values.get("spec") == "lorebook_v3":
        raise InputError(f"{path}: this is a lorebook on its own. Load the card that it belongs to.")
    if isinstance(values.get("data"), dict):
        return convert(values["data"], Card, f"{path}, data").draft()
    if isinstance(values.get("persona"), dict):
        return tinytroupe_draft(values["persona"])
    if values.keys() & {"bio", "lore", "messageExamples", "adjectives", "system", "knowledge"}:
        return convert(values, ElizaFile, path).draft()
    if values.keys() & set(Card.__struct_fields__):
        return convert(values, Card, path).draft()
    raise InputError(f"{path}: it has no name or description, so it is not {_FORMATS}.")


def _pruned(value: object) -> object:
    """Editors write null, "" or [] for any field that is left blank, whatever its type."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _pruned(item))}
    return [kept for item in value if (kept := _pruned(item))] if isinstance(value, list) else value
