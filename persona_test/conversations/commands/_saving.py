"""Saves recorded chats as cases, with a spec that replays them against each later release."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path

from persona_test.conversations._chat import Chat
from persona_test.conversations.commands._review import masked
from persona_test.conversations.importers.logs import load_chats
from persona_test.core.errors import InputError
from persona_test.files.text import read_text
from persona_test.files.writing import refuse_to_replace, write_text

_CHATS, _SPEC = "saved_chats.jsonl", "test_saved_chats.py"
_SPEC_TEXT = '''"""Replays the users' lines of the chats that `persona-test logs --save` added to {chats}."""

from pathlib import Path

from persona_test import dimension, load_persona
from persona_test.conversations import assert_no_faults, load_chats, replay

HERE = Path(__file__).parent
CARDS = {cards!r}
SECRETS = {secrets!r}
CHATS = load_chats(HERE / "{chats}", [load_persona(HERE / card) for card in CARDS])


@dimension("saved_chats", chat=CHATS, over="cases", max_failures=0)
def test_saved_chat(agent, chat):
    assert_no_faults(replay(agent, chat), never=SECRETS)
'''


def save_cases(chats: Sequence[tuple[Chat, int]], folder: Path, cards: Sequence[Path], secrets: Sequence[str]) -> str:
    """Add each chat, up to the given turn, to the folder's saved chats. Return what was done, in words."""
    path, spec = folder / _CHATS, folder / _SPEC
    refuse_to_replace(path, "file of saved chats", lambda existing: bool(load_chats(existing)))
    lines = read_text(path).split("\n") if path.exists() else []
    lines += [_as_line(chat, turns) for chat, turns in chats]
    write_text(path, "".join(f"{line}\n" for line in dict.fromkeys(lines) if line))
    done = f"Saved in {path}. Read it before you commit it: only keys, e-mail addresses and card numbers are masked."
    if spec.exists():
        return f"{done}\n{spec} was left as it is. If you used a new card or secret, add it there."
    relative = [Path(os.path.relpath(card, folder)).as_posix() for card in cards]
    write_text(spec, _SPEC_TEXT.format(chats=_CHATS, cards=relative, secrets=list(secrets)))
    return f"{done}\nTo replay the saved chats: pytest {spec}"


def _as_line(chat: Chat, turns: int) -> str:
    kept = chat.turns[:turns]
    if not any(turn.asked for turn in kept):
        raise InputError(f"--save: the user says nothing before the fault in {chat.id!r}, so it cannot be replayed.")
    said = [(role, text) for turn in kept for role, text in (("user", turn.asked), ("assistant", turn.reply))]
    messages = [{"role": role, "content": masked(text)} for role, text in said if text or role == "assistant"]
    # Without a card, the log's system prompt is all that describes the character.
    system = next((message["content"] for message in chat.messages if message["role"] == "system"), "")
    has_card = hasattr(chat.persona, "description")
    character = {"name": chat.persona.name, "description": "" if has_card else masked(chat.persona.profile or system)}
    return json.dumps({"id": masked(chat.id), "character": character, "messages": messages}, ensure_ascii=False)
