"""How often the interval of `persona-test score` covers the truth: python benchmarks/deliberation_intervals.py

Four speakers draw their ratings from beta distributions. The truth is the mean of their 75th percentiles.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

sys.path.insert(0, str(Path(__file__).parents[1]))

from persona_test import Persona
from persona_test.deliberation import ScoredTranscript, Transcript, Turn
from persona_test.deliberation._meeting import score_meeting
from persona_test.deliberation.rubrics import QUALITY
from persona_test.judges import Rating

SHAPES = {"low": (1, 4), "middling": (2, 2), "extreme": (0.5, 0.5), "high": (5, 1)}
MEETINGS = 200


def interval(random, turns):
    said = [(name, score) for name, shape in SHAPES.items() for score in random.beta(*shape, turns)]
    speakers = [Persona(name, name, "") for name in SHAPES]
    transcript = Transcript(id="talk", speakers=speakers, turns=[Turn(speaker=name, text="") for name, _ in said])
    ratings = [{one.name: Rating(score=score, value=10 * score, reason="") for one in QUALITY} for _, score in said]
    scored = ScoredTranscript(transcript=transcript, ratings=ratings, epsilon=0, alpha=0, justification_weight=0)
    return score_meeting(scored, seed=0).means["total"]


if __name__ == "__main__":
    random, truth = np.random.default_rng(0), np.mean([stats.beta(*shape).ppf(0.75) for shape in SHAPES.values()])
    print("| turns per speaker | coverage | mean width |\n|---|---|---|")
    for turns in (3, 10, 30):
        _, low, high = np.array([interval(random, turns) for _ in range(MEETINGS)]).T
        print(f"| {turns} | {np.mean((low <= truth) & (truth <= high)):.3f} | {np.mean(high - low):.2f} |")
