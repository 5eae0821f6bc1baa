"""Whether the keyless measures tell a chat's own persona from another's, and a garbled chat from a sound one.

Run: python -m benchmarks.persona_match ji2022.jsonl [--embeddings] [--inference N]

The data is that of Ji, Graham, Jones, Lyu and Liu (2022). The measures' settings were chosen on the chats at even
places, so the odd ones are reported. Each chat is scored under its own persona, and under that of another chat.
"""

import argparse
import json
import random
import re
from pathlib import Path
from statistics import fmean

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from persona_test import Persona
from persona_test.conversations import Chat, conflicts_with_card, off_card, off_topic
from persona_test.models import Embedder


def chat_of(record, persona=()):
    messages = [{"role": "assistant" if who == "bot" else "user", "content": text} for who, text in record["turns"]]
    return Chat(record["id"], Persona("bot", "Bot", "\n".join(persona)), messages)


def content_words(text):
    return {word for word in re.findall(r"[a-z]{3,}", text.lower()) if word not in ENGLISH_STOP_WORDS}


def overlap_with_card(chat):
    card = content_words(chat.persona.profile)
    return len(card & content_words(" ".join(chat.replies))) / max(1, len(card))


def overlap_with_user(chat):
    pairs = [(content_words(turn.reply), content_words(turn.asked)) for turn in chat.turns]
    return fmean(len(reply & asked) / max(1, len(reply)) for reply, asked in pairs)


def report(name, measure, higher, lower):
    """The AUC over all pairs, and over those whose numbers of words differ by at most a tenth."""
    above, below = (np.array([measure(chat) for chat in side]) for side in (higher, lower))
    long, short = (np.log([1 + len(" ".join(chat.replies).split()) for chat in side]) for side in (higher, lower))
    wins = (np.sign(above[:, None] - below) + 1) / 2
    alike = abs(long[:, None] - short) < 0.1
    print(f"  {name:<24} AUC {wins.mean():.3f}, at equal length {wins[alike].mean():.3f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--embeddings", action="store_true")
    parser.add_argument("--inference", type=int, default=0, metavar="N", help="try conflicts_with_card on N chats")
    options = parser.parse_args()
    records = [json.loads(line) for line in options.file.read_text(encoding="utf-8").splitlines()][1::2]
    embedders = {"words": None, **({"embeddings": Embedder()} if options.embeddings else {})}

    played, draw = [record for record in records if record["persona"]], random.Random(0)
    draw.shuffle(played)
    own = [chat_of(record, record["persona"]) for record in played]
    others = ([each["persona"] for each in played if each["persona"] != record["persona"]] for record in played)
    swapped = [chat_of(record, draw.choice(personas)) for record, personas in zip(played, others, strict=True)]
    print(f"Own persona against another's, {len(own)} chats")
    report("word overlap", overlap_with_card, own, swapped)
    for name, embedder in embedders.items():
        report(f"off_card, {name}", lambda chat, by=embedder: -fmean(off_card(chat, embedder=by)), own, swapped)

    sound, garbled = ([chat_of(each) for each in records if (each["model"] == "qc") == bad] for bad in (False, True))
    print(f"{len(sound)} sound chats against {len(garbled)} garbled ones")
    report("word overlap", overlap_with_user, sound, garbled)
    for name, embedder in embedders.items():
        report(f"off_topic, {name}", lambda chat, by=embedder: -fmean(off_topic(chat, embedder=by)), sound, garbled)

    if count := options.inference:
        print(f"Own persona against another's, {count} of those chats")
        report("word overlap", overlap_with_card, own[:count], swapped[:count])
        report("conflicts_with_card", lambda chat: -max(conflicts_with_card(chat)), own[:count], swapped[:count])
