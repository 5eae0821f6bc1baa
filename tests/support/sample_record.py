"""Made-up records in the format of docs/records.md, for tests and benchmarks of what reads a record."""

import json
import random
from collections import Counter
from statistics import fmean

from persona_test.core.results import OUTCOMES
from persona_test.core.usage import total_usage
from persona_test.runs import Check, RunResults, unmeasured

SETTINGS = {
    **dict.fromkeys(["judge", "fault", "shard", "baseline", "pinned_baseline", "accepted_baseline"]),
    **{
        "models": ["scripted"],
        "agent": "profile",
        "settings": [],
        "seed": 0,
        "size": "quick",
        "fault_applied": False,
        "faults": {},
    },
    "policy": {"seed": 0, "allow_errors": 0, "margin": None},
}


def case(check="voice.warmth", id="q1", persona="ann", outcome="pass", *, asked="Why?", reply="Because.", **fields):
    messages = [{"role": "system", "content": f"You are {persona}."}, {"role": "user", "content": asked}]
    return {
        "format": 2,
        "check": f"test_it.py::{check}",
        "dimension": check,
        "id": id,
        "persona": persona,
        "persona_name": persona.title(),
        "repeat": 0,
        **{"unit": persona, "item": id, "content": "", "question": asked, "reply": reply},
        **{"before_reply": "", "bypassed_model": False},
        "outcome": outcome,
        "score": {"pass": 1.0, "fail": 0.0, "no_answer": 0.0}.get(outcome),
        "message": "",
        "before": None,
        "baselines": {},
        "notes": {},
        "transcript": [{"by": "model", "messages": messages, "reply": reply}],
        **fields,
    }


def check(name="voice.warmth", verdict="pass", cases=(), **fields):
    scores = {}
    for each in cases:
        if each["dimension"] == name and each["score"] is not None:
            scores.setdefault(each["persona"], []).append(each["score"])
    personas = {persona: fmean(own) for persona, own in scores.items()}
    score = fmean(personas.values()) if personas else 0.5
    counts = Counter(each["outcome"] for each in cases if each["dimension"] == name)
    return {
        **unmeasured(Check(id=f"test_it.py::{name}", name=name, model="scripted"), ""),
        "reasons": [],
        "left_out": [],
        "score": score,
        "low": max(0, score - 0.1),
        "high": min(1, score + 0.1),
        "verdict": verdict,
        "counts": {outcome: counts[outcome] for outcome in OUTCOMES},
        "personas": personas,
        "rerun": "pytest test_it.py --persona-case",
        **fields,
    }


def release(**fields):
    figures = {"before": 0.9, "change": -0.2, "low": -0.3, "high": -0.1, "detectable": 0.1, "paired": 3}
    return {**figures, "verdict": "fail", "personas": [], "cases": [], "broken": [], **fields}


def reference(name, score, *, gated=False):
    return {"name": name, "score": score, "gain": 0.1, "low": 0.0, "high": 0.2, "gated": gated}


def summary(*checks, **fields):
    green = all(each["verdict"] in ("pass", "reported") for each in checks)
    calls = total_usage([]) | {"made": 12, "cached": 988, "cost": None}
    head = RunResults(SETTINGS).summary(calls, ended=True) | {"complete": True, "passed": green}
    return {**head, "dimensions": list(checks), **fields}


def write_record(folder, summary, cases=()):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "summary.json").write_text(json.dumps(summary))
    with (folder / "cases.jsonl").open("w") as file:
        file.writelines(json.dumps(each) + "\n" for each in cases)
    return folder


def every_chart(text="Ann"):
    """One chart of each kind, with `text` wherever an analysis can put words."""
    values = [text, "stimulation", "hedonism", "achievement", "power", "security", "conformity", "tradition"]
    spans = [
        {"start": 8, "end": 9.5, "kind": text, "text": text},
        {"start": 9.5, "end": 17, "kind": "work", "text": "."},
    ]
    data = {
        "bars": {
            "labels": [text, "007", "7"],
            "series": {text: [0.2, 0.7, 0.1], "people": [0.3, 0.4, 0.3]},
            "y": text,
        },
        "lines": {
            "x": [0, 1, 2],
            "series": {text: [2, 3, None], f"{text}, predicted": [2, 3.5, 4], "Bo": [8, 6, 5]},
            "dashed": [f"{text}, predicted"],
            "x_label": text,
            "y": text,
        },
        "matrix": {"rows": [text, "b"], "columns": [text, "d"], "values": [[1, -0.5], [None, 0.2]], "x_label": text},
        "circle": {"labels": values, "series": {text: [5, 4, 3, 2, 1, 2, 3, 4], "people": [3] * 8}, "y": text},
        "timeline": {"rows": [{"label": text, "spans": spans}, {"label": "Bo", "spans": spans[1:]}]},
        "transcript": {"turns": [{"speaker": text, "topic": text, "text": text, "scores": {text: 0.7, "b": 0.1}}]},
        "intervals": {
            "labels": [text],
            "series": {"people": [[1, 0, 2]], text: [None]},
            "x_label": text,
            "notes": [text],
        },
        "table": {"columns": [text, "n"], "rows": [[text, 1.5], ["b", None]]},
    }
    return [{"kind": kind, "title": f"{kind} {text}", "data": each, "remark": text} for kind, each in data.items()]


def large_record(folder, count, *, personas=100, checks=6):
    """Each case has a 150-word profile, five memories of its own and a question: about 2.7 kB a line."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(2, 8))) for _ in range(3000)]

    def prose(length):
        return " ".join(rng.choices(words, k=length))

    profiles = [prose(150) for _ in range(personas)]
    cases = []
    for number in range(count):
        memories = [prose(15) for _ in range(5)]
        outcome = rng.choices(OUTCOMES[:4], [70, 27, 2.9, 0.1])[0]
        name, who = f"large.check_{number * checks // count}", number % personas
        made = case(name, f"q{number}", f"p{who}", outcome, asked=prose(40), reply="Answer: B")
        made["transcript"][0]["messages"][0]["content"] = "\n".join([profiles[who], *memories])
        made["notes"] = {"choice": "bus", "memories": memories}
        made["before"] = made["score"] if rng.random() < 0.95 else 1.0
        cases.append(made)
    entries = [check(f"large.check_{number}", "reported", cases) for number in range(checks)]
    entries[0]["exhibits"] = every_chart()
    return write_record(folder, summary(*entries), cases)
