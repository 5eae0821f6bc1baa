"""The town's 39 days, hour by hour, against a loopback server: python benchmarks/values_days.py [DAYS ...]

The scripted protagonist is the worst case for memory: it reacts every hour and never says the same thing twice.
It fails if the longest prompt or the CPU time per day grows by more than half from the shortest run to the longest.
"""

import itertools
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from persona_test.agents import Cast, agent_factory
from persona_test.models import open_model
from persona_test.values import Life, load_world
from persona_test.values.checks import COMPARED
from tests.support.server import ScriptedServer
from tests.support.townsperson import answering, pick

MOST_GROWTH = 1.5


def restless(world):
    counter = itertools.count()

    def script(prompt):
        if "keep to my plan" in prompt:
            return pick(prompt, "react")
        if "\nA. " in prompt or "By which date" in prompt:
            return None
        number = next(counter)
        resident, place = world.residents[number % 23], world.places[number % 7]
        return f"Discuss matter {number} with {resident.name} at the {place}"

    return answering(script)


def measure(world, architecture, days):
    with ScriptedServer(restless(world)) as server, open_model(server.model, cache="off") as model:
        life = Life(world=world, values="benevolence", architecture=architecture, days=days)
        wall, cpu = time.perf_counter(), time.process_time()
        lived = life.live(Cast(agent_factory("profile"), model))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    assert sum(len(day.steps) for day in lived) == 18 * days
    assert not any(day.unparsed for day in lived)
    longest = max(sum(len(message["content"]) for message in request["messages"]) for request in server.requests)
    print(
        f"| {architecture} | {days} | {len(server.requests):,} | {longest:,} | {wall:.1f} | {1000 * cpu / days:.0f} |"
    )
    return longest, cpu / days


def main(lengths):
    world = load_world()
    print("| architecture | days | calls | longest prompt, characters | seconds | CPU ms a day |\n" + "|---" * 6 + "|")
    # Or the first memory-driven life would pay for the import.
    import persona_test.agents.recall  # noqa: F401

    runs = [[measure(world, architecture, days) for days in lengths] for architecture in COMPARED]
    growth = max(last / first for run in runs for first, last in zip(run[0], run[-1], strict=True))
    print(f"\nLargest growth: {growth:.2f} times.")
    return int(growth > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main([int(days) for days in sys.argv[1:]] or [13, 39]))
