"""What rules that never read a persona's record score on a built suite, and how often memory search finds a fact.

Run: python -m benchmarks.fidelity_shortcuts SUITE
"""

import re
import sys
from collections import Counter
from statistics import fmean

from persona_test import load_suite
from persona_test.fidelity import SHORTCUTS, caucus_majority, fidelity_cases, is_retrieved


def guess_of_year(question, guess):
    years = [int(year) for year in re.findall(r"\b(?:19|20)\d\d\b", question.persona.profile)]
    distances = {option: abs(int(option) - guess(years)) if years else 0 for option in question.options}
    nearest = [option for option in distances if distances[option] == min(distances.values())]
    return (question.answer in nearest) / len(nearest)


def figures(suite):
    found = {}
    for kind in ("opinion", "debate"):
        questions = fidelity_cases(suite, kind)
        found[f"{kind}: questions"] = len(questions)
        found |= {f"{kind}: {name}": fmean(map(rule, questions)) for name, rule in SHORTCUTS.items()}
        topics = Counter(question.text for question in questions)
        found[f"{kind}: topics"] = len(topics)
        two = sum(count for text, count in topics.items() if re.search("immigration|abortion", text))
        found[f"{kind}: on immigration or abortion"] = two / len(questions)
    found["ideology: caucus majority"] = fmean(map(caucus_majority, suite.questions("ideology")))
    for name, guess in (("birth-year", lambda years: min(years) - 26), ("elected", lambda years: max(years) - 1)):
        asked = [question for question in suite.questions("knowledge") if question.id.endswith(name)]
        found[f"{name}: questions"] = len(asked)
        found[f"{name}: guessed from the profile"] = fmean(guess_of_year(question, guess) for question in asked)
    pairs = fidelity_cases(suite, "refusal")
    names_one = re.compile("School|University|College|Academy|governor|mayor|general|Army|Navy|Force|Corps").search
    found["refusal: pairs"] = len(pairs)
    found["refusal: deny a school or an office"] = fmean(
        bool(names_one(pair.unknown.text) and not names_one(pair.control.text)) for pair in pairs
    )
    for name, questions in (
        ("controls", [pair.control for pair in pairs]),
        ("knowledge", suite.questions("knowledge")),
    ):
        found[f"{name}: retrieved"] = fmean(each for each in map(is_retrieved, questions) if each is not None)
    return found


if __name__ == "__main__":
    for label, figure in figures(load_suite(sys.argv[1])).items():
        print(f"{label:<42}{figure:.3g}")
