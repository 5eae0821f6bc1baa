"""How much faster int8 is than float32 on a CPU, and how it changes the votes of ANES 1996 respondents.

Run from the repository's root: python -m benchmarks.local_int8 --model HuggingFaceTB/SmolLM2-360M-Instruct
"""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.local_job import open_noting, parser_for
from persona_test.agents import Cast, agent_factory
from persona_test.surveys import anes_1996


def measure(name, questions):
    model, backend = open_noting(name)
    with model, ThreadPoolExecutor(16) as threads:
        cast = Cast(agent_factory(), model)
        weights = list(threads.map(lambda question: cast.agent(question.persona).weigh(question), questions))
        reading, start = backend.seconds, time.perf_counter()
        reply = model.complete([{"role": "user", "content": "Describe a harbour."}], max_tokens=40, allow_cut_off=True)
        return weights, reading, reply.output_tokens / (time.perf_counter() - start)


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--people", type=int, default=60)
    options = parser.parse_args()
    questions = anes_1996().sample(options.people, seed=0).questions("vote")
    print("| Precision | Seconds to weigh | Tokens written a second | Right | Choices changed | Mean, largest shift |")
    print("|---|---|---|---|---|---|")
    exact = None
    for precision in ("float32", "int8"):
        weights, seconds, writing_rate = measure(f"{options.model},precision={precision}", questions)
        exact = exact or weights
        right = sum(max(w, key=w.get) == question.answer for w, question in zip(weights, questions, strict=True))
        changed = sum(max(a, key=a.get) != max(b, key=b.get) for a, b in zip(weights, exact, strict=True))
        shifts = [max(abs(a[option] - b[option]) for option in a) for a, b in zip(weights, exact, strict=True)]
        print(
            f"| {precision} | {seconds:.1f} | {writing_rate:.1f} | {right} of {len(questions)} | {changed} |"
            f" {statistics.mean(shifts):.3f}, {max(shifts):.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
