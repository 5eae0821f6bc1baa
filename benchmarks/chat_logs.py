"""Peak memory and CPU time of `persona-test logs` on a generated log: python benchmarks/chat_logs.py MB SHAPE N.

SHAPE is chats (one chat a line), array (one JSON list), messages (interleaved) or requests (the history each time).
N is the number of sentences in each chat's system prompt. Time grows with the replies, so a long prompt is quicker.
"""

import contextlib
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SUBJECTS = ("The miller", "My sister", "That old captain", "A stranger", "Our neighbour", "The harbour master")
VERBS = ("carried", "sold", "painted", "lost", "mended", "found", "borrowed", "hid")
THINGS = ("a basket of rye", "the blue boat", "my best apron", "some copper pans", "a sack of oats", "the church key")
TIMES = ("on Monday", "before the storm", "at dawn", "last winter", "after the fair", "in the rain", "at the market")
TURNS = 10
INTERLEAVED = 50


def sentences(rng, count):
    return " ".join(" ".join(map(rng.choice, (SUBJECTS, VERBS, THINGS, TIMES))) + "." for _ in range(count))


def messages_of(rng, prompt):
    yield {"role": "system", "content": prompt}
    for _ in range(TURNS):
        yield {"role": "user", "content": sentences(rng, 2)}
        yield {"role": "assistant", "content": "As an AI, I cannot." if rng.random() < 0.01 else sentences(rng, 8)}


def records(shape, rng, first, prompt):
    chats = {f"c{first + number}": list(messages_of(rng, prompt)) for number in range(INTERLEAVED)}
    if shape == "messages":
        return [{"chat_id": name, **chat[at]} for at in range(2 * TURNS + 1) for name, chat in chats.items()]
    if shape == "requests":
        calls = ((chat[:at], chat[at]) for at in range(2, 2 * TURNS + 1, 2) for chat in chats.values())
        return [{"messages": sent, "response": {"choices": [{"message": reply}]}} for sent, reply in calls]
    return [{"id": name, "character": "Mara", "messages": chat} for name, chat in chats.items()]


def write_log(path, megabytes, shape, prompt):
    rng, first, (start, separator, end) = random.Random(0), 0, ("[", ",", "]") if shape == "array" else ("", "\n", "")
    with path.open("w") as file:
        while file.tell() < megabytes * 10**6:
            lines = map(json.dumps, records(shape, rng, first, prompt))
            file.write((separator if first else start) + separator.join(lines))
            first += INTERLEAVED
        file.write(end)
    return first


def main(megabytes="200", shape="chats", prompt_sentences="0"):
    prompt = sentences(random.Random(1), int(prompt_sentences))
    with tempfile.TemporaryDirectory() as folder:
        chats = write_log(log := Path(folder, "log.json"), float(megabytes), shape, prompt)
        command = [sys.executable, "-m", "persona_test.cli", "logs", log, "--out", Path(folder, "out")]
        peak = 0
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            while process.poll() is None:
                with contextlib.suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
                time.sleep(0.1)
            headline = process.stdout.readline().strip()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{megabytes} MB as {shape}, {chats:,} chats. {headline}")
    print(f"Peak memory of all its processes {peak / 10**6:.0f} MB, CPU time {used.ru_utime + used.ru_stime:.0f} s.")


if __name__ == "__main__":
    main(*sys.argv[1:])
