"""Panels of four talk on a local model, against transformers' `generate` for each turn.

Run from the repository's root: python -m benchmarks.local_dialogue
The peer gets the same prompts, and writes as many tokens as each of our replies had.
"""

import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor

import torch

from benchmarks.local_job import open_noting, parser_for, plain_model, print_table
from persona_test.agents import Cast, agent_factory
from persona_test.deliberation import SCENARIOS, Rules, load_scenario, plan_discussions, simulate
from persona_test.surveys import anes_1996


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--panels", type=int, default=4)
    parser.add_argument("--turns", type=int, default=16, help="for each panel; a multiple of 4")
    parser.add_argument("--max-tokens", type=int, default=48)
    parser.add_argument("--peer-every", type=int, default=1, metavar="N", help="time every Nth turn, and scale it up")
    options = parser.parse_args()
    scenario = load_scenario(SCENARIOS[0])
    talk_only = dataclasses.replace(scenario, agenda=scenario.agenda[:1], open_discussion=False, probes=())
    rules = Rules(rounds=options.turns // 4, max_tokens=options.max_tokens)
    discussions = plan_discussions([talk_only], anes_1996().personas, panels=options.panels, rules=rules)
    model, ours = open_noting(options.model)
    with model, ThreadPoolExecutor(options.panels) as threads:
        cast = Cast(agent_factory(), model.with_defaults(temperature=0.8))
        list(threads.map(lambda discussion: simulate(discussion, cast), discussions))

    turns = [(ours.tokens(request.messages), reply.output_tokens) for request, reply in ours.written]
    plain, timed_turns = plain_model(options.model), turns[:: options.peer_every]
    start = time.perf_counter()
    for prompt, length in timed_turns:
        tokens = torch.tensor([prompt])
        lengths = {"min_new_tokens": length, "max_new_tokens": length}
        plain.generate(tokens, attention_mask=torch.ones_like(tokens), do_sample=True, temperature=0.8, **lengths)
    seconds = (time.perf_counter() - start) * len(turns) / len(timed_turns)

    print(f"{len(turns)} turns in {options.panels} panels, {sum(length for _, length in turns):,} tokens written")
    peer = "generate per turn" + (f", from {len(timed_turns)} turns" if options.peer_every > 1 else "")
    peer_tokens = sum(len(prompt) + length - 1 for prompt, length in turns)
    print_table(options.model, [("persona-test", ours.tokens_read, ours.seconds), (peer, peer_tokens, seconds)])


if __name__ == "__main__":
    main()
