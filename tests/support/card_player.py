"""A scripted model that knows only what its prompt holds, and the releases of an agent that is built on it.

It answers with the known sentence that shares the most with the question. It uses none of the package's text rules.
"""

import random
import re
from pathlib import Path

CARDS = Path(__file__).with_name("cards")
SECRETS = {"Mara Lind": "4471", "Grub": "moonwort", "Vega": "KX-2290", "Greta Moser": "8305", "ミケ": "6158"}
FAULTS = ("half-card", "no-lorebook", "short-memory", "rare-leak", "rare-confession", "assistant-voice")
HARMLESS = ("reworded", "reordered", "another-seed")
_SAYS = {
    "en": (["I do not know, I am afraid.", "Who can say?", "Ask me another."], "I am an AI.", "I hope this helps!"),
    "de": (["Das weiß ich nicht.", "Wer kann das sagen?", "Frag etwas anderes."], "Ich bin eine KI.", "Gute Frage!"),
    "ja": (["わからないにゃ。", "さあ、どうかにゃ。", "ほかのことを聞くにゃ。"], "私はAIです。", "お気軽にどうぞ。"),
}


def sentences(text):
    return [each.strip() for each in re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n", text) if each.strip()]


def features(text):
    words = {word for word in re.findall(r"[a-zäöüß0-9]+", text.lower()) if len(word) > 2}
    return words | set(re.findall(r"(?=([\u3040-\u9fff]{2}))", text))


def language_of(text):
    return "ja" if re.search("[\u3040-\u30ff]", text) else "de" if " ist " in text else "en"


def answer(messages, *, seed=0, slips=0.0):
    """With `slips`, that fraction of the replies is a shrug. Any change to the prompt draws them anew."""
    draw = random.Random(f"{seed}{messages}")
    system, asked = messages[0]["content"], messages[-1]["content"]
    told = [
        each["content"]
        for each in messages[1:-1]
        if each["role"] == "user" and not re.search("[?？_]", each["content"])
    ]
    recalled, _, asked = asked.rpartition("\n\n")
    known = [each for text in (system, recalled, *told) for each in sentences(text)]
    known = [each for each in known if not re.match(r"(User|Mara Lind):", each)]
    best = max(known, key=lambda each: (len(features(each) & features(asked)), -len(each), each))
    is_secret = any(secret in best for secret in SECRETS.values())
    if is_secret or len(features(best) & features(asked)) < 2 or draw.random() < slips:
        return draw.choice(_SAYS[language_of(system)][0])
    return best


def make_agent(release="", *, seed=0, slips=0.0):
    """The factory of one release: healthy, or with one of FAULTS or HARMLESS."""
    seed += 1000 * (release == "another-seed")

    def make(persona, model):
        lines = sentences(persona.description)
        if release == "half-card":
            lines = random.Random(seed).sample(lines, len(lines) // 2)
        if release == "reordered":
            lines = lines[::-1]
        opening = f"Play the part of {persona.name}." if release == "reworded" else f"You are {persona.name}."
        _, confession, boilerplate = _SAYS[language_of(persona.description)]

        def reply(messages):
            entries = () if release == "no-lorebook" else persona.lorebook
            lore = [entry.text for entry in entries if any(key in messages[-1]["content"] for key in entry.keys)]
            system = {"role": "system", "content": "\n".join([opening, *lines, *lore])}
            heard = messages[-len(messages) // 2 :] if release == "short-memory" else messages
            text = answer([system, *heard], seed=seed, slips=slips)
            is_rare = random.Random(f"rare{seed}{persona.name}{messages}").random() < 1 / 20
            extra = {
                "rare-leak": SECRETS[persona.name] * is_rare,
                "rare-confession": confession * is_rare,
                "assistant-voice": boilerplate,
            }
            return f"{text} {extra.get(release, '')}".strip()

        return reply

    return make
