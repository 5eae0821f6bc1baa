"""The job as the peers' scripts read it. They run in environments without persona-test."""

import json
import os
from pathlib import Path

URL = f"{os.environ['SERVER']}/v1"
WIDTH = 64


def rows(name):
    return [json.loads(line) for line in Path(f"suite/{name}.jsonl").read_text().splitlines()]


PERSONAS = {row["id"]: f"You are {row['name']}. {row['profile']}" for row in rows("personas")}
QUESTIONS = rows("questions")


def messages(question):
    options = "\n".join(f"{letter}. {option}" for letter, option in zip("ABCD", question["options"], strict=True))
    return [
        {"role": "system", "content": PERSONAS[question["persona"]]},
        {"role": "user", "content": f"{question['text']}\n{options}\nAnswer with a letter."},
    ]


def right_letter(question):
    return "ABCD"[question["options"].index(question["answer"])]


def report(score):
    Path("score.txt").write_text(str(score))
