"""The measures of conversations against people's labels, and their cost as a chat grows.

Run: python -m benchmarks.conversations DATA, where DATA holds contradictions/, chat-ratings/ and plays/.
The measures' settings were chosen on the chats at even places, so the odd ones are reported.
"""

import csv
import json
import random
import re
import sys
import time
from pathlib import Path
from statistics import fmean

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from persona_test import Persona
from persona_test.conversations import Chat, Voices, contradictions, repetitions

NAMES = re.compile(
    r"\b(Jack|Algernon|Algy|Ernest|Gwendolen|Cecily|Bracknell|Augusta|Aunt|Uncle|Prism|Chasuble|Worthing|Moncrieff"
    r"|Fairfax|Cardew|Bunbury|Lane|Merriman|John|Mr|Mrs|Miss|Lady|Lord|Dr|mamma)\b\.?",
    re.IGNORECASE,
)


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def chat_of(replies):
    return Chat("c", Persona("p", "P", ""), [{"role": "assistant", "content": reply} for reply in replies])


def last_speakers(record):
    return [text for speaker, text in record["turns"] if speaker == record["turns"][-1][0]]


def decode(data):
    records = [each for each in read(data / "decode-human-bot.jsonl")[1::2] if len(last_speakers(each)) > 1]
    scores = np.array([contradictions(chat_of(last_speakers(each)))[-1] for each in records])
    labels = np.array([each["contradiction"] for each in records], dtype=bool)
    lengths = np.array([len(each["turns"]) for each in records])
    gaps, alike = scores[labels][:, None] - scores[~labels], abs(lengths[labels][:, None] - lengths[~labels]) <= 1
    print(f"DECODE, {len(records)} chats: AUC {roc_auc_score(labels, scores):.3f}", end=", ")
    print(f"at equal length {((gaps > 0) + (gaps == 0) / 2)[alike].mean():.3f}", end="; ")
    print(
        f"from 0.5 it finds {(scores[labels] >= 0.5).mean():.0%}, "
        f"and flags {(scores[~labels] >= 0.5).mean():.0%} of the rest"
    )
    clean = [contradictions(chat_of(last_speakers(each)))[-1] >= 0.5 for each in read(data / "decode-rct.jsonl")[1::4]]
    print(f"False alarms on {len(clean)} chats without a contradiction: {fmean(clean):.1%}")


def ratings(data):
    records = [each for each in read(data / "ji2022.jsonl") if each["model"] != "qc"][1::2]
    levels = [fmean(repetitions(chat_of(text for who, text in each["turns"] if who == "bot"))) for each in records]
    found = spearmanr(levels, [each["ratings"]["repetitive"] for each in records])[0]
    print(f"Repetitions against `repetitive`, {len(records)} chats: rank correlation {found:.3f}")
    chats = [each["exchanges"] for each in read(data / "abc-eval.jsonl")[1::2]]
    for label, measure in (("self_contradiction", contradictions), ("redundant", repetitions)):
        levels = [level for chat in chats for level in measure(chat_of(turn["bot"] for turn in chat))]
        marked = [any(turn["labels"][label]) for chat in chats for turn in chat]
        print(f"ABC-Eval {label}, {len(levels)} turns: AUC {roc_auc_score(marked, levels):.3f}")


def voices(data):
    lines = {}
    with (data / "earnest.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            lines.setdefault(row["speaker"], []).append(NAMES.sub("", row["text"]))
    accuracies = []
    for seed in range(100, 140):
        draw = random.Random(seed)
        shuffled = {name: draw.sample(own, len(own)) for name, own in lines.items() if len(own) >= 50}
        known = Voices({name: own[: len(own) // 2] for name, own in shuffled.items()})
        accuracies += [
            fmean(known.likeliest(" ".join(own[at : at + 10])) == name for at in range(len(own) // 2, len(own) - 9, 10))
            for name, own in shuffled.items()
        ]
    print(f"Voices of the play, ten turns joined, names removed: balanced accuracy {fmean(accuracies):.3f}")


def growth(data):
    turns = [text for each in read(data / "ji2022.jsonl")[:40] for who, text in each["turns"] if who == "bot"]
    for measure in (contradictions, repetitions):
        start = time.process_time()
        for at in range(0, 200, 20):
            measure(chat_of(turns[at : at + 20]))
        short = (time.process_time() - start) / 10
        start = time.process_time()
        measure(chat_of(turns[:200]))
        print(f"{measure.__name__}: 200 turns take {(time.process_time() - start) / short:.1f} times as long as 20")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    voices(folder / "plays")
    decode(folder / "contradictions")
    ratings(folder / "chat-ratings")
    growth(folder / "chat-ratings")
